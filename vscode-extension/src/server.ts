// Starts and stops the language server, and carries commands to it.

import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  ExecuteCommandRequest,
  LanguageClient,
  type Middleware,
  RevealOutputChannelOn,
  State,
  type StaticFeature,
} from "vscode-languageclient/node";
import { messageOf, withoutLinks } from "./errors";
import { locateServer, trustedFolders } from "./locate";
import { type Commands, DID_RUN, type RunAnswer } from "./protocol";
import { serverSettings } from "./settings";

export type Status = { state: "starting" | "running" | "missing" | "stopped"; detail: string };

const STATES = {
  [State.Starting]: "starting",
  [State.Running]: "running",
  [State.StartFailed]: "stopped",
  [State.Stopped]: "stopped",
} as const;

const ASK_FOR_RUN_NOTIFICATIONS: StaticFeature = {
  fillClientCapabilities(capabilities) {
    capabilities.experimental = { ...capabilities.experimental, halflowDidRun: true };
  },
  initialize() {},
  getState: () => ({ kind: "static" }),
  clear() {},
};

export class Server {
  readonly log = vscode.window.createOutputChannel("halflow", { log: true });
  private readonly statusChanged = new vscode.EventEmitter<Status>();
  private readonly ran = new vscode.EventEmitter<RunAnswer>();
  readonly onDidChangeStatus = this.statusChanged.event;
  readonly onDidRun = this.ran.event;
  private client: LanguageClient | undefined;
  private transition: Promise<void> = Promise.resolve();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly middleware: Middleware,
  ) {}

  /** Restarts queue up, so that two servers never run at once. */
  restart(): Promise<void> {
    this.transition = this.transition.then(() => this.stop()).then(() => this.start());
    return this.transition;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error: unknown) => this.log.warn(messageOf(error)));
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
    if (!this.client?.isRunning()) throw new Error("the server is not running. Click halflow in the status bar.");
    return this.client.sendRequest(ExecuteCommandRequest.type, { command, arguments: [argument] }, token);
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
    this.log.info(`Starting ${program}`);
    this.client = this.createClient(program);
    await this.client.start().catch((error: unknown) => {
      this.statusChanged.fire({ state: "stopped", detail: program });
      void this.offerHelp(`${program} did not start: ${messageOf(error)}`);
    });
  }

  private createClient(program: string): LanguageClient {
    const client = new LanguageClient(
      "halflow",
      "halflow",
      { command: program, args: ["lsp"], options: { cwd: trustedFolders()[0] ?? homedir() } },
      {
        documentSelector: ["file", "untitled"].map((scheme) => ({ language: "mlir", scheme })),
        initializationOptions: () => ({ halflow: serverSettings() }),
        middleware: this.middleware,
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
      },
    );
    client.registerFeature(ASK_FOR_RUN_NOTIFICATIONS);
    client.onNotification(DID_RUN, (answer: RunAnswer) => this.ran.fire(answer));
    client.onDidChangeState(({ newState }) => this.statusChanged.fire({ state: STATES[newState], detail: program }));
    return client;
  }

  private async offerHelp(problem: string): Promise<void> {
    this.log.error(problem);
    const actions = [
      { title: "Install or Locate...", command: "halflow.setUpServer" },
      { title: "Show Log", command: "halflow.showLog" },
    ];
    const choice = await vscode.window.showErrorMessage(`halflow: ${withoutLinks(problem)}`, ...actions);
    if (choice) await vscode.commands.executeCommand(choice.command);
  }
}
