import * as vscode from "vscode";

const ROW = /^\| (?!:?-{2,}|:-).*$/gm;
const WORD_JOINER = "\u2060";

/** VS Code draws a hover's table with no space between the columns, and breaks a type at any `?`, `-` or blank. */
export function withReadableTables(hover: vscode.Hover | null | undefined): vscode.Hover | null | undefined {
  for (const part of hover?.contents ?? []) {
    if (!(part instanceof vscode.MarkdownString)) continue;
    // A bar inside a cell is always escaped.
    part.value = part.value.replace(ROW, (row) => row.replace(/`[^`]+`/g, unbroken).replaceAll(" | ", "&emsp; | "));
  }
  return hover;
}

/** Code in which only what stands between `<` and `>` is held together, unless that alone would fill the hover. */
function unbroken(code: string): string {
  return code.replace(/<.{1,60}>/g, (type) => type.replaceAll(" ", "\u00a0").replace(/[?-]/g, `$&${WORD_JOINER}`));
}
