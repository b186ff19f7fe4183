// The cases of `halflow test`, in the Test Explorer.

import * as vscode from "vscode";
import { messageOf } from "./errors";
import type { RunAnswer, RunRequest } from "./protocol";
import type { Server } from "./server";

// Discovery opens only files that may hold a test. A larger one shows its tests once the user opens it.
const MAY_HOLD_TESTS = /\bcheck\.expect|--expected_output|CHECK[\w-]*:\s*(\d+x)*[a-z]+\d+=/;
const MOST_FILES = 2000;
const MOST_BYTES = 2_000_000;

export class Tests {
  private readonly controller = vscode.tests.createTestController("halflow", "halflow");
  private readonly requests = new WeakMap<vscode.TestItem, RunRequest>();
  private readonly subscriptions: vscode.Disposable;

  constructor(private readonly server: Server) {
    this.controller.resolveHandler = (file) => (file?.uri ? this.load(file.uri) : this.discover());
    this.controller.refreshHandler = () => this.discover();
    this.controller.createRunProfile(
      "Run",
      vscode.TestRunProfileKind.Run,
      (request, token) => this.run(request, token),
      true,
    );
    const files = vscode.workspace.createFileSystemWatcher("**/*.mlir", true, true);
    this.subscriptions = vscode.Disposable.from(
      this.controller,
      files,
      files.onDidDelete((uri) => this.controller.items.delete(uri.toString())),
      vscode.workspace.onDidOpenTextDocument((document) => this.follow(document)),
      vscode.workspace.onDidSaveTextDocument((document) => this.follow(document)),
      server.onDidChangeStatus(({ state }) => {
        if (state === "running") vscode.workspace.textDocuments.forEach((document) => this.follow(document));
      }),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private follow(document: vscode.TextDocument): void {
    if (document.languageId !== "mlir" || document.uri.scheme !== "file") return;
    this.load(document.uri).catch((error: unknown) => this.server.log.debug(messageOf(error)));
  }

  private async discover(): Promise<void> {
    for (const uri of await vscode.workspace.findFiles("**/*.mlir", undefined, MOST_FILES)) {
      if ((await vscode.workspace.fs.stat(uri)).size > MOST_BYTES) continue;
      if (MAY_HOLD_TESTS.test(Buffer.from(await vscode.workspace.fs.readFile(uri)).toString())) this.itemOf(uri);
    }
  }

  private itemOf(uri: vscode.Uri): vscode.TestItem {
    let file = this.controller.items.get(uri.toString());
    if (!file) {
      file = this.controller.createTestItem(uri.toString(), vscode.workspace.asRelativePath(uri), uri);
      file.canResolveChildren = true;
      this.controller.items.add(file);
    }
    return file;
  }

  private async load(uri: vscode.Uri): Promise<void> {
    await vscode.workspace.openTextDocument(uri);
    const runnables = await this.server.ask("halflow.listRuns", { uri: uri.toString() });
    const items = runnables.flatMap(({ test, request }, index) => {
      if (test === undefined) return [];
      const item = this.controller.createTestItem(`${uri} ${index} ${test}`, test, uri);
      item.range = new vscode.Range(request.line, 0, request.line, 0);
      this.requests.set(item, request);
      return [item];
    });
    if (items.length > 0) this.itemOf(uri).children.replace(items);
    else this.controller.items.delete(uri.toString());
  }

  private async run(request: vscode.TestRunRequest, token: vscode.CancellationToken): Promise<void> {
    const run = this.controller.createTestRun(request);
    for (const chosen of request.include ?? [...this.controller.items].map(([, file]) => file)) {
      try {
        for (const item of await this.casesOf(chosen)) {
          const isExcluded = request.exclude?.some(({ id }) => id === item.id || id === item.parent?.id);
          if (token.isCancellationRequested || isExcluded) continue;
          run.started(item);
          report(run, item, await this.server.ask("halflow.runDispatch", this.requests.get(item)!, token));
        }
      } catch (error) {
        if (!token.isCancellationRequested) run.errored(chosen, new vscode.TestMessage(messageOf(error)));
      }
    }
    run.end();
  }

  /** Lists the file again, since it may have been edited or closed. */
  private async casesOf(chosen: vscode.TestItem): Promise<vscode.TestItem[]> {
    const file = chosen.parent ?? chosen;
    await this.load(file.uri!);
    return [...file.children].map(([, item]) => item).filter(({ id }) => chosen === file || id === chosen.id);
  }
}

function report(run: vscode.TestRun, item: vscode.TestItem, answer: RunAnswer): void {
  const messages = answer.problems.map(({ message, line }) => {
    const shown = new vscode.TestMessage(message);
    shown.location = new vscode.Location(item.uri!, new vscode.Position(line, 0));
    return shown;
  });
  run.appendOutput([item.label, ...answer.results, ""].join("\r\n"), undefined, item);
  if (answer.status === "cancelled") run.skipped(item);
  else if (answer.status === "error") run.errored(item, messages, answer.milliseconds);
  else if (answer.status === "fail") run.failed(item, messages, answer.milliseconds);
  else run.passed(item, answer.milliseconds);
}
