import * as vscode from "vscode";

/** VS Code draws a hover's table with no space between the columns. A bar inside a cell is always escaped. */
export function withPaddedTables(hover: vscode.Hover | null | undefined): vscode.Hover | null | undefined {
  for (const part of hover?.contents ?? []) {
    if (!(part instanceof vscode.MarkdownString)) continue;
    part.value = part.value.replace(/^\| (?!:?-{2,}|:-).*$/gm, (row) => row.replaceAll(" | ", "&emsp; | "));
  }
  return hover;
}
