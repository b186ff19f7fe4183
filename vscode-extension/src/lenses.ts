// Adds, after the server's Run lenses, those that need VS Code's own interface.

import * as vscode from "vscode";

const EDITOR_LENSES = [
  { title: "Run with inputs...", command: "halflow.runWithInputs" },
  { title: "Results panel", command: "halflow.showResults" },
];

export function withEditorLenses(lenses: vscode.CodeLens[]): vscode.CodeLens[] {
  return lenses.flatMap((lens, at) => {
    const next = lenses[at + 1];
    if (!isRun(lens) || (next && isRun(next) && next.range.isEqual(lens.range))) return [lens];
    const args = lens.command?.arguments;
    return [lens, ...EDITOR_LENSES.map((added) => new vscode.CodeLens(lens.range, { ...added, arguments: args }))];
  });
}

function isRun({ command }: vscode.CodeLens): boolean {
  return command?.title.startsWith("▶") ?? false;
}
