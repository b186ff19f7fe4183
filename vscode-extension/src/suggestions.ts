import * as vscode from "vscode";

/**
 * Nothing, if the cursor has left the word that the answer is about. VS Code would keep the items for the next word,
 * where none of them fits, and it asks again only if it has none.
 */
export function unlessLate<T>(answer: T, document: vscode.TextDocument, asked: vscode.Position): T | undefined {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document !== document) return answer;
  const typedSince = document.getText(new vscode.Range(asked, editor.selection.active));
  return /[^\w$.]/.test(typedSince) ? undefined : answer;
}
