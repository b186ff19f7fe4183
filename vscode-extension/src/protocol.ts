// The server's commands, as docs/protocol.md describes them.

export interface RunRequest {
  uri: string;
  function?: string;
  export?: string;
  line?: number;
  case?: number;
  inputs?: string[];
  workload?: string[];
  constants?: string[];
  bindings?: string[];
  workgroup?: number[];
  emit?: "llvm" | "asm";
}

export interface ValueInfo {
  name: string;
  type: string;
  shape: number[];
  summary: string;
  line: number;
}

export interface RunAnswer {
  request: RunRequest;
  run: number;
  version: number;
  status: "done" | "pass" | "fail" | "error" | "cancelled";
  results: string[];
  values: ValueInfo[];
  problems: { message: string; line: number }[];
  milliseconds: number;
}

export interface Argument {
  field: "inputs" | "workload" | "constants" | "bindings";
  name: string;
  type: string;
  value: string;
}

export interface Runnable {
  name: string;
  request: RunRequest & { line: number };
  /** The first and last line of each op that belongs to it. */
  lines: [number, number][];
  arguments: Argument[];
  test?: string;
}

/** Start, stop and step, as in a Python slice. */
export type Slice = [number, number, number];

export interface ValueRequest {
  run: number;
  value: number;
  slices?: Slice[];
  saveTo?: string;
}

/** The chosen elements, in row-major order. */
export interface ValueAnswer {
  elements: string[];
  expected?: string[];
  differs?: boolean[];
  /** The workgroup that wrote each element; null where none did. */
  writers?: (number[] | null)[];
}

export interface Commands {
  "halflow.runDispatch": [RunRequest, RunAnswer];
  "halflow.listRuns": [{ uri: string }, Runnable[]];
  "halflow.readValue": [ValueRequest, ValueAnswer];
}

export const DID_RUN = "halflow/didRun";

export function symbolOf(request: RunRequest): string {
  return `@${request.function ?? request.export}`;
}
