// What the extension and the results panel tell each other.

import type { RunAnswer, Slice, ValueAnswer, Worst } from "./protocol";

export type ToPanel =
  | { kind: "run"; run: RunAnswer; whyStale: string | undefined }
  | { kind: "stale"; why: string }
  | { kind: "elements"; ticket: number; answer: ValueAnswer }
  | { kind: "failed"; ticket: number; message: string };

export type FromPanel =
  | { kind: "ready" }
  | { kind: "read"; ticket: number; value: number; slices: Slice[]; worst: Worst }
  | { kind: "save"; value: number }
  | { kind: "reveal"; line: number }
  | { kind: "workgroup"; workgroup: number[]; thread: number[] | undefined };
