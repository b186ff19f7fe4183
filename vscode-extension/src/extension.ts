// A thin client: the server does the checking and running, and this adds what LSP has no words for.

import * as vscode from "vscode";
import { Diffs } from "./diffs";
import { command } from "./errors";
import { withReadableTables } from "./hovers";
import { runWithInputs } from "./inputs";
import { withEditorLenses } from "./lenses";
import { treatCompilerLogsAsMlir } from "./logs";
import { ResultsPanel } from "./panel";
import { DIFF_DUMP, type RunRequest, symbolOf } from "./protocol";
import { chooseRunnable, pickIds, runAtCursor } from "./runs";
import { Server } from "./server";
import { setUpServer } from "./setup";
import { showStatus } from "./status";
import { unlessLate } from "./suggestions";
import { Tests } from "./tests";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const diffs = new Diffs();
  const server = new Server(context, {
    executeCommand: async (name, args, next) =>
      name === DIFF_DUMP ? diffs.show(await next(name, args)) : next(name, args),
    provideCompletionItem: async (document, position, context, token, next) =>
      unlessLate(await next(document, position, context, token), document, position),
    provideHover: async (document, position, token, next) => withReadableTables(await next(document, position, token)),
    provideCodeLenses: async (document, token, next) => withEditorLenses((await next(document, token)) ?? []),
  });
  const panel = new ResultsPanel(server, context.extensionUri);
  context.subscriptions.push(
    server.log,
    diffs,
    panel,
    new Tests(server),
    showStatus(server),
    treatCompilerLogsAsMlir(),
    command("halflow.run", () => runAtCursor(server)),
    command("halflow.showLlvm", () => runAtCursor(server, { emit: "llvm" })),
    command("halflow.showAssembly", () => runAtCursor(server, { emit: "asm" })),
    command("halflow.pickWorkgroup", () => pickIds(server, panel.last, "workgroup")),
    command("halflow.pickThread", () => pickIds(server, panel.last, "workgroup", "thread")),
    command("halflow.runWithInputs", async (request?: RunRequest) => {
      const runnable = await chooseRunnable(server, request);
      if (runnable) await runWithInputs(server, context.workspaceState, runnable);
    }),
    command("halflow.showResults", async (request?: RunRequest) => {
      panel.show();
      const shown = panel.last?.request;
      const isShown = shown && request && shown.uri === request.uri && symbolOf(shown) === symbolOf(request);
      if (request && !isShown) await server.ask("halflow.runDispatch", request);
    }),
    command("halflow.restartServer", () => server.restart()),
    command("halflow.showLog", () => server.log.show(true)),
    command("halflow.setUpServer", () => setUpServer(context)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("halflow.serverPath")) await server.restart();
      else if (change.affectsConfiguration("halflow")) await server.sendSettings();
    }),
  );
  running = server;
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
