// The server's process. The language client can neither end one that hangs nor say why one ended.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";

const GRACE_MS = 2000;
const LONGEST_TAIL = 2000;

export class ServerProcess {
  readonly child: ChildProcessWithoutNullStreams;
  private readonly ending: Promise<string>;

  constructor(program: string, cwd: string) {
    this.child = spawn(program, ["lsp"], { cwd });
    let tail = "";
    this.child.stderr.on("data", (chunk) => (tail = (tail + chunk).slice(-LONGEST_TAIL)));
    this.ending = new Promise((resolve) => {
      this.child.on("error", (error) => resolve(error.message));
      this.child.on("close", (status, signal) => {
        const how = signal ? `it was ended by ${signal}` : `it exited with status ${status}`;
        resolve([how, tail.trim().split("\n").at(-1)].filter(Boolean).join(": "));
      });
    });
  }

  /** How it ended, with its last words; nothing if it is still running after a moment. */
  whyItEnded(): Promise<string | undefined> {
    return Promise.race([this.ending, delay(GRACE_MS, undefined)]);
  }

  async end(): Promise<void> {
    if (this.child.kill() && !(await this.whyItEnded())) this.child.kill("SIGKILL");
  }
}
