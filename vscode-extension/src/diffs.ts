// Shows two dumps of a log side by side.

import * as vscode from "vscode";
import type { DiffAnswer } from "./protocol";

const SCHEME = "halflow-dump";

export class Diffs implements vscode.TextDocumentContentProvider {
  private readonly texts = new Map<string, string>();
  private count = 0;
  private readonly subscriptions = vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => this.texts.delete(uri.toString())),
  );

  dispose(): void {
    this.subscriptions.dispose();
  }

  provideTextDocumentContent(uri: vscode.Uri): string | undefined {
    return this.texts.get(uri.toString());
  }

  async show({ title, before, after }: DiffAnswer): Promise<void> {
    await vscode.commands.executeCommand("vscode.diff", this.hold(before), this.hold(after), title);
  }

  private hold(text: string): vscode.Uri {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${++this.count}/dump.mlir` });
    this.texts.set(uri.toString(), text);
    return uri;
  }
}
