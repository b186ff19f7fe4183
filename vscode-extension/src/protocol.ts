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
  thread?: number[];
  emit?: "llvm" | "asm";
}

export interface ValueInfo {
  name: string;
  type: string;
  shape: number[];
  summary: string;
  line: number;
  /** How many of all its elements are out of tolerance, if it has an expectation. */
  differing?: number;
  firstDifference?: number[];
}

export interface Problem {
  message: string;
  line: number;
  severity: "error" | "warning" | "information" | "hint";
}

export interface RunAnswer {
  request: RunRequest;
  run: number;
  version: number;
  status: "done" | "pass" | "fail" | "error" | "cancelled";
  results: string[];
  values: ValueInfo[];
  problems: Problem[];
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
}

export interface TestInfo {
  id: string;
  name: string;
  line: number;
  problem?: string;
}

export type TestAnswer = Pick<RunAnswer, "run" | "status" | "results" | "problems" | "milliseconds">;

export interface Outdated {
  runs: number[];
  reason: string;
}

export interface Verified {
  uri: string;
  status: string;
}

export interface DiffAnswer {
  title: string;
  before: string;
  after: string;
}

/** Start, stop and step, as in a Python slice. */
export type Slice = [number, number, number];

/** What makes an element the worst of its block. */
export type Worst = "value" | "difference" | "writer";

export interface ValueRequest {
  run: number;
  value: number;
  slices?: Slice[];
  worst?: Worst;
  saveTo?: string;
}

/** The chosen elements, in row-major order. */
export interface ValueAnswer {
  elements: string[];
  expected?: string[];
  differs?: boolean[];
  differences?: string[];
  /** The workgroup that wrote each element; null where none did. */
  writers?: (number[] | null)[];
  /** In a GPU kernel, the thread of that workgroup. */
  threads?: (number[] | null)[];
  /** The row-major position of each in the whole value. */
  positions: number[];
  /** Counts over the whole value. */
  notFinite?: number;
  unwritten?: number;
}

export interface Commands {
  "halflow.runDispatch": [RunRequest, RunAnswer];
  "halflow.listRuns": [{ uri: string }, Runnable[]];
  "halflow.listTests": [{ uri: string }, TestInfo[]];
  "halflow.runTest": [{ uri: string; id: string }, TestAnswer];
  "halflow.readValue": [ValueRequest, ValueAnswer];
}

export const DIFF_DUMP = "halflow.diffDump";
export const DID_RUN = "halflow/didRun";
export const DID_VERIFY = "halflow/didVerify";
export const DID_OUTDATE = "halflow/didOutdate";

export function symbolOf(request: RunRequest): string {
  return `@${request.function ?? request.export}`;
}
