// Adds, after the server's lenses on a runnable function, those that need VS Code's own interface.

import * as vscode from "vscode";
import type { RunRequest } from "./protocol";

const EDITOR_LENSES = [
  { title: "Run with inputs...", command: "halflow.runWithInputs" },
  { title: "Results panel", command: "halflow.showResults" },
];

export function withEditorLenses(lenses: vscode.CodeLens[]): vscode.CodeLens[] {
  const rows = new Map<number, vscode.CodeLens[]>();
  for (const { range, command } of lenses) {
    const request = command?.arguments?.[0] as RunRequest | undefined;
    if (command?.command !== "halflow.runDispatch" || request?.workgroup || rows.has(range.start.line)) continue;
    const row = EDITOR_LENSES.map((lens) => new vscode.CodeLens(range, { ...lens, arguments: [request] }));
    rows.set(range.start.line, row);
  }
  return [...lenses, ...[...rows.values()].flat()];
}
