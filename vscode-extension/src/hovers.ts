import * as vscode from "vscode";

// A bar inside a cell is always escaped.
const ROW = /^\| (?!:?-{2,}|:-).*$/gm;
const WORD_JOINER = "\u2060";

/** VS Code draws a hover's table with no space between the columns, and breaks a type at any `?`, `-` or blank. */
export function withReadableTables(hover: vscode.Hover | null | undefined): vscode.Hover | null | undefined {
  for (const part of hover?.contents ?? []) {
    if (!(part instanceof vscode.MarkdownString)) continue;
    part.value = part.value.replace(ROW, (row) => row.split(" | ").map(unbroken).join("&emsp; | "));
  }
  return hover;
}

/** A cell that breaks only after a comma or a colon, and in a type only if that alone would fill the hover. */
function unbroken(cell: string): string {
  const glued = (text: string) => text.replaceAll(" ", "\u00a0");
  return cell
    .replace(/`[^`]+`/g, (code) =>
      code.replace(/<.{1,60}>/g, (type) => glued(type).replace(/[?-]/g, `$&${WORD_JOINER}`)),
    )
    .replace(/(?<=[\w`]) (?=[\w`])/g, glued);
}
