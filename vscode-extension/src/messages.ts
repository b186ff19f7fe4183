// What the extension and the results panel tell each other.

import type { RunAnswer, Slice, ValueAnswer } from "./protocol";

export type ToPanel =
  | { kind: "run"; run: RunAnswer; isStale: boolean }
  | { kind: "stale" }
  | { kind: "elements"; ticket: number; answer: ValueAnswer }
  | { kind: "failed"; ticket: number; message: string };

export type FromPanel =
  | { kind: "ready" }
  | { kind: "read"; ticket: number; value: number; slices: Slice[] }
  | { kind: "save"; value: number }
  | { kind: "reveal"; line: number }
  | { kind: "workgroup"; workgroup: number[] };
