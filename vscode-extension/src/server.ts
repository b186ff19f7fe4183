// Starts and stops the language server, and carries commands to it.

import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  DidChangeConfigurationNotification,
  ErrorAction,
  ExecuteCommandRequest,
  LanguageClient,
  type Middleware,
  RevealOutputChannelOn,
  State,
  type StaticFeature,
} from "vscode-languageclient/node";
import { messageOf, withoutLinks } from "./errors";
import { locateServer, trustedFolders } from "./locate";
import { ServerProcess } from "./process";
import {
  type Commands,
  DID_OUTDATE,
  DID_RUN,
  DID_VERIFY,
  type Outdated,
  type RunAnswer,
  type Verified,
} from "./protocol";
import { serverSettings } from "./settings";

export type Status = { state: "starting" | "running" | "missing" | "stopped"; detail: string };

const PATIENCE_SECONDS = 30;

const STATES = {
  [State.Starting]: "starting",
  [State.Running]: "running",
  [State.StartFailed]: "stopped",
  [State.Stopped]: "stopped",
} as const;

const OWN_CAPABILITIES: StaticFeature = {
  fillClientCapabilities(capabilities) {
    capabilities.experimental = { ...capabilities.experimental, halflowDidRun: true, halflowDiff: true };
  },
  initialize() {},
  getState: () => ({ kind: "static" }),
  clear() {},
};

/** Until the server has answered, the client's own pop-ups name only symptoms, such as "write EPIPE". */
class Client extends LanguageClient {
  override error(message: string, data?: unknown, show?: boolean | "force"): void {
    super.error(message, data, this.isRunning() ? show : false);
  }
}

export class Server {
  readonly log = vscode.window.createOutputChannel("halflow", { log: true });
  private readonly statusChanged = new vscode.EventEmitter<Status>();
  private readonly ran = new vscode.EventEmitter<RunAnswer>();
  private readonly outdated = new vscode.EventEmitter<void>();
  private readonly verified = new vscode.EventEmitter<Verified>();
  readonly onDidChangeStatus = this.statusChanged.event;
  readonly onDidRun = this.ran.event;
  readonly onDidVerify = this.verified.event;
  /** After this, `whyOutdated` has an answer for more runs. */
  readonly onDidOutdate = this.outdated.event;
  private client: LanguageClient | undefined;
  private process: ServerProcess | undefined;
  private transition: Promise<void> = Promise.resolve();
  private started: Promise<void> = Promise.resolve();
  private readonly reasons = new Map<number, string>();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly middleware: Middleware,
  ) {}

  /** Restarts queue up, so that two servers never run at once. None waits for a server to answer. */
  restart(): Promise<void> {
    this.transition = this.transition.then(() => this.stop()).then(() => void (this.started = this.start()));
    return this.transition;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error: unknown) => this.log.debug(messageOf(error)));
    await this.process?.end();
  }

  async sendSettings(): Promise<void> {
    if (!this.client?.isRunning()) return;
    const settings = { halflow: serverSettings() };
    await this.client.sendNotification(DidChangeConfigurationNotification.type, { settings });
  }

  async ask<C extends keyof Commands>(
    command: C,
    argument: Commands[C][0],
    token?: vscode.CancellationToken,
  ): Promise<Commands[C][1]> {
    await this.transition;
    await this.started;
    if (!this.client?.isRunning()) throw new Error("the server is not running. Click halflow in the status bar.");
    return this.client.sendRequest(ExecuteCommandRequest.type, { command, arguments: [argument] }, token);
  }

  /** What has changed since a run of the present server, if anything has. */
  whyOutdated(run: number): string | undefined {
    return this.reasons.get(run);
  }

  private async start(): Promise<void> {
    let program: string;
    try {
      program = locateServer(this.context);
    } catch (error) {
      this.statusChanged.fire({ state: "missing", detail: messageOf(error) });
      void this.offerHelp(messageOf(error));
      return;
    }
    const client = (this.client = this.createClient(program));
    const complain = (problem: string) => this.client === client && void this.offerHelp(`${program} ${problem}`);
    const timer = setTimeout(complain, PATIENCE_SECONDS * 1000, `has not answered for ${PATIENCE_SECONDS} seconds.`);
    try {
      await client.start();
    } catch (error) {
      if (this.client !== client) return;
      this.statusChanged.fire({ state: "stopped", detail: program });
      complain(`did not start: ${(await this.process?.whyItEnded()) ?? messageOf(error)}`);
    } finally {
      clearTimeout(timer);
    }
  }

  private createClient(program: string): LanguageClient {
    const launch = async () => {
      this.log.info(`Starting ${program}`);
      this.reasons.clear();
      this.process = new ServerProcess(program, trustedFolders()[0] ?? homedir());
      return this.process.child;
    };
    const client: LanguageClient = new Client("halflow", "halflow", launch, {
      documentSelector: ["file", "untitled"].map((scheme) => ({ language: "mlir", scheme })),
      initializationOptions: () => ({ halflow: serverSettings() }),
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        // Only a server that has worked is worth starting again.
        closed: () => (client.isRunning() ? usual.closed() : { action: CloseAction.DoNotRestart, handled: true }),
      },
      middleware: this.middleware,
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
    });
    const usual = client.createDefaultErrorHandler();
    client.registerFeature(OWN_CAPABILITIES);
    client.onNotification(DID_RUN, (answer: RunAnswer) => this.ran.fire(answer));
    client.onNotification(DID_VERIFY, (verified: Verified) => this.verified.fire(verified));
    client.onNotification(DID_OUTDATE, ({ runs, reason }: Outdated) => {
      for (const run of runs) this.reasons.set(run, reason);
      this.outdated.fire();
    });
    client.onDidChangeState(({ newState }) => {
      if (this.client === client) this.statusChanged.fire({ state: STATES[newState], detail: program });
    });
    return client;
  }

  /** Someone who has opened no MLIR file has not asked for halflow, and finds the problem in the status bar later. */
  private async offerHelp(problem: string): Promise<void> {
    this.log.error(problem);
    if (!vscode.workspace.textDocuments.some(({ languageId }) => languageId === "mlir")) return;
    const actions = [
      { title: "Install or Locate...", command: "halflow.setUpServer" },
      { title: "Show Log", command: "halflow.showLog" },
    ];
    const choice = await vscode.window.showErrorMessage(`halflow: ${withoutLinks(problem)}`, ...actions);
    if (choice) await vscode.commands.executeCommand(choice.command);
  }
}
