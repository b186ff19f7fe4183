// The cases of `halflow test`, in the Test Explorer. The server reads a file from the editor if it is open, else from disk.

import * as vscode from "vscode";
import { messageOf } from "./errors";
import type { TestAnswer, TestInfo } from "./protocol";
import type { Server } from "./server";

const TYPING_PAUSE_MS = 400;

export class Tests {
  private readonly controller = vscode.tests.createTestController("halflow", "halflow");
  /** The run behind each verdict that is not yet outdated. */
  private readonly verdicts = new Map<vscode.TestItem, number>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private readonly subscriptions: vscode.Disposable;

  constructor(private readonly server: Server) {
    this.controller.refreshHandler = () => this.discover();
    this.controller.createRunProfile(
      "Run",
      vscode.TestRunProfileKind.Run,
      (request, token) => this.run(request, token),
      true,
    );
    // A folder that is moved or deleted gives one event, with its own name.
    const disk = vscode.workspace.createFileSystemWatcher("**");
    const follow = ({ uri, languageId }: vscode.TextDocument) => languageId === "mlir" && this.loadSoon(uri);
    this.subscriptions = vscode.Disposable.from(
      this.controller,
      disk,
      disk.onDidCreate((uri) => this.noteCreated(uri)),
      disk.onDidChange((uri) => isMlir(uri) && this.loadSoon(uri)),
      disk.onDidDelete((uri) => this.forgetUnder(uri)),
      vscode.workspace.onDidOpenTextDocument(follow),
      vscode.workspace.onDidCloseTextDocument(follow),
      vscode.workspace.onDidChangeTextDocument(({ document }) => follow(document)),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.discover()),
      server.onDidOutdate(() => this.outdate((run) => server.whyOutdated(run) !== undefined)),
      server.onDidChangeStatus(({ state }) => {
        if (state !== "running") return this.outdate(() => true);
        vscode.workspace.textDocuments.forEach(follow);
        void this.discover();
      }),
    );
  }

  dispose(): void {
    this.timers.forEach(clearTimeout);
    this.subscriptions.dispose();
  }

  private async discover(pattern: vscode.GlobPattern = "**/*.mlir"): Promise<void> {
    for (const uri of await vscode.workspace.findFiles(pattern)) if (isMlir(uri)) await this.loadQuietly(uri);
  }

  private async noteCreated(uri: vscode.Uri): Promise<void> {
    if (isMlir(uri)) return this.loadSoon(uri);
    const found = await vscode.workspace.fs.stat(uri).then(undefined, () => undefined);
    const isFolder = found?.type === vscode.FileType.Directory && !isHidden(uri);
    if (isFolder) await this.discover(new vscode.RelativePattern(uri, "**/*.mlir"));
  }

  private forgetUnder(uri: vscode.Uri): void {
    for (const [id] of this.controller.items) if (`${id}/`.startsWith(`${uri}/`)) this.controller.items.delete(id);
  }

  private loadSoon(uri: vscode.Uri): void {
    if (uri.scheme !== "file") return;
    clearTimeout(this.timers.get(uri.path));
    this.timers.set(
      uri.path,
      setTimeout(() => this.loadQuietly(uri), TYPING_PAUSE_MS),
    );
  }

  private loadQuietly(uri: vscode.Uri): Promise<void> {
    return this.load(uri).catch((error: unknown) => this.server.log.debug(messageOf(error)));
  }

  /** Items that are still there are kept, and with them their verdicts. */
  private async load(uri: vscode.Uri): Promise<void> {
    const id = uri.toString();
    const tests = await this.server.ask("halflow.listTests", { uri: id });
    if (tests.length === 0) return this.controller.items.delete(id);
    const file =
      this.controller.items.get(id) ?? this.controller.createTestItem(id, vscode.workspace.asRelativePath(uri), uri);
    this.controller.items.add(file);
    file.children.replace(tests.map((test) => this.itemFor(file, test)));
  }

  private itemFor(file: vscode.TestItem, { id, name, line, problem }: TestInfo): vscode.TestItem {
    const item = file.children.get(id) ?? this.controller.createTestItem(id, name, file.uri);
    item.range = new vscode.Range(line, 0, line, 0);
    item.description = problem && `cannot run: ${problem}`;
    return item;
  }

  private outdate(isOutdated: (run: number) => boolean): void {
    const items = [...this.verdicts].filter(([, run]) => isOutdated(run)).map(([item]) => item);
    for (const item of items) this.verdicts.delete(item);
    if (items.length > 0) this.controller.invalidateTestResults(items);
  }

  private async run(request: vscode.TestRunRequest, token: vscode.CancellationToken): Promise<void> {
    const run = this.controller.createTestRun(request);
    const fail = (item: vscode.TestItem) => (error: unknown) => {
      if (!token.isCancellationRequested) run.errored(item, new vscode.TestMessage(messageOf(error)));
      return [];
    };
    for (const chosen of request.include ?? [...this.controller.items].map(([, file]) => file)) {
      for (const item of await this.casesOf(chosen).catch(fail(chosen))) {
        const isExcluded = request.exclude?.some((excluded) => excluded === item || excluded === item.parent);
        if (!token.isCancellationRequested && !isExcluded) await this.runOne(run, item, token).catch(fail(item));
      }
    }
    run.end();
    this.outdate((number) => this.server.whyOutdated(number) !== undefined);
  }

  private async runOne(run: vscode.TestRun, item: vscode.TestItem, token: vscode.CancellationToken): Promise<void> {
    run.started(item);
    const answer = await this.server.ask("halflow.runTest", { uri: item.uri!.toString(), id: item.id }, token);
    this.verdicts.set(item, answer.run);
    report(run, item, answer);
  }

  /** Lists the file again, since it may have been edited a moment ago. */
  private async casesOf(chosen: vscode.TestItem): Promise<vscode.TestItem[]> {
    const file = chosen.parent ?? chosen;
    await this.load(file.uri!);
    return [...file.children].map(([, item]) => item).filter(({ id }) => chosen === file || id === chosen.id);
  }
}

/** As `halflow test` does, this leaves out hidden folders. */
function isMlir(uri: vscode.Uri): boolean {
  return uri.path.endsWith(".mlir") && !isHidden(uri);
}

function isHidden(uri: vscode.Uri): boolean {
  return /(^|\/)\./.test(vscode.workspace.asRelativePath(uri, false));
}

function report(run: vscode.TestRun, item: vscode.TestItem, answer: TestAnswer): void {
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
