// Hosts the results panel, which shows the newest run. What it draws is in panel/.

import * as vscode from "vscode";
import { messageOf, showError } from "./errors";
import type { FromPanel, ToPanel } from "./messages";
import type { RunAnswer } from "./protocol";
import type { Server } from "./server";

export class ResultsPanel {
  last: RunAnswer | undefined;
  private whyStale: string | undefined;
  private panel: vscode.WebviewPanel | undefined;
  private readonly subscriptions: vscode.Disposable;

  constructor(
    private readonly server: Server,
    private readonly extensionUri: vscode.Uri,
  ) {
    this.subscriptions = vscode.Disposable.from(
      server.onDidRun((run) => {
        this.last = run;
        this.whyStale = server.whyOutdated(run.run);
        this.sendRun();
      }),
      server.onDidOutdate(() => this.markStale(this.last && server.whyOutdated(this.last.run))),
      server.onDidChangeStatus(() => this.markStale("the server has restarted")),
    );
  }

  dispose(): void {
    this.panel?.dispose();
    this.subscriptions.dispose();
  }

  show(): void {
    if (this.panel) return this.panel.reveal(undefined, true);
    const assets = vscode.Uri.joinPath(this.extensionUri, "dist");
    this.panel = vscode.window.createWebviewPanel(
      "halflow.results",
      "halflow results",
      { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
      { enableScripts: true, enableForms: false, localResourceRoots: [assets] },
    );
    this.panel.onDidDispose(() => (this.panel = undefined));
    this.panel.webview.onDidReceiveMessage((message: FromPanel) => this.receive(message).catch(showError));
    this.panel.webview.html = page(this.panel.webview, assets);
  }

  private markStale(why: string | undefined): void {
    this.whyStale ??= why;
    if (this.whyStale) this.send({ kind: "stale", why: this.whyStale });
  }

  private sendRun(): void {
    if (this.last) this.send({ kind: "run", run: this.last, whyStale: this.whyStale });
  }

  private send(message: ToPanel): void {
    void this.panel?.webview.postMessage(message);
  }

  private async receive(message: FromPanel): Promise<void> {
    const run = this.last;
    if (!run) return;
    switch (message.kind) {
      case "ready":
        return this.sendRun();
      case "read": {
        const { ticket, value, slices, worst } = message;
        return this.server.ask("halflow.readValue", { run: run.run, value, slices, worst }).then(
          (answer) => this.send({ kind: "elements", ticket, answer }),
          (error: unknown) => this.send({ kind: "failed", ticket, message: messageOf(error) }),
        );
      }
      case "save":
        return this.save(run, message.value);
      case "reveal":
        return reveal(run, message.line);
      case "workgroup":
        await this.server.ask("halflow.runDispatch", {
          ...run.request,
          workgroup: message.workgroup,
          thread: message.thread,
        });
    }
  }

  private async save(run: RunAnswer, value: number): Promise<void> {
    const source = vscode.Uri.parse(run.request.uri);
    const name = `${run.values[value]?.name.replace(/\W/g, "")}.npy`;
    const target = await vscode.window.showSaveDialog({
      title: "Save As .npy",
      defaultUri: source.scheme === "file" ? vscode.Uri.joinPath(source, "..", name) : undefined,
      filters: { NumPy: ["npy"] },
    });
    if (!target) return;
    await this.server.ask("halflow.readValue", { run: run.run, value, saveTo: target.fsPath });
    vscode.window.setStatusBarMessage(`Saved ${vscode.workspace.asRelativePath(target)}`, 5000);
  }
}

function documentOf(run: RunAnswer): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find(({ uri }) => uri.toString() === run.request.uri);
}

async function reveal(run: RunAnswer, line: number): Promise<void> {
  const editor = vscode.window.visibleTextEditors.find(({ document }) => document === documentOf(run));
  await vscode.window.showTextDocument(vscode.Uri.parse(run.request.uri), {
    viewColumn: editor?.viewColumn ?? vscode.ViewColumn.One,
    selection: new vscode.Range(line, 0, line, 0),
  });
}

/** The page holds none of the user's text, which arrives in messages and is only ever set as text. */
function page(webview: vscode.Webview, assets: vscode.Uri): string {
  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assets, name));
  const nonce = crypto.randomUUID();
  return `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'">
    <link rel="stylesheet" href="${asset("panel.css")}">
  </head>
  <body>
    <p class="note">Click Run above a function, and its values appear here.</p>
    <script nonce="${nonce}" src="${asset("panel.js")}"></script>
  </body>
</html>`;
}
