// VS Code goes by a file's ending before its first line, so it takes `passes.log` for any other log.

import * as vscode from "vscode";

const GENERIC_LANGUAGES = ["log", "plaintext"];
const DUMP_HEADER = /^\/\/ -----\/\/ IR Dump /m;
const HEAD = new vscode.Range(0, 0, 20, 0); // warnings may come before the first dump

export function treatCompilerLogsAsMlir(): vscode.Disposable {
  const seen = new Set<string>(); // so that the user can choose another language afterwards
  const adopt = (document: vscode.TextDocument) => {
    const uri = document.uri.toString();
    if (seen.has(uri) || document.uri.scheme === "output" || !GENERIC_LANGUAGES.includes(document.languageId)) return;
    if (!DUMP_HEADER.test(document.getText(HEAD))) return;
    seen.add(uri);
    void vscode.languages.setTextDocumentLanguage(document, "mlir");
  };
  vscode.workspace.textDocuments.forEach(adopt);
  return vscode.Disposable.from(
    vscode.workspace.onDidOpenTextDocument(adopt),
    vscode.workspace.onDidCloseTextDocument((document) => {
      if (document.isClosed) seen.delete(document.uri.toString());
    }),
  );
}
