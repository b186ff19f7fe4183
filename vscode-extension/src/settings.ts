import * as vscode from "vscode";

const SERVER_SETTINGS = [
  "cCompiler",
  "cFlags",
  "ignore",
  "inlineValues",
  "ireePath",
  "ireeVerifier",
  "objectSearchPaths",
  "rerun",
  "slotHints",
  "threads",
  "timeout",
];

/** A setting that someone has set. Defaults are left out, since they would override `halflow.toml`. */
export function chosen<T>(name: string): T | undefined {
  const found = vscode.workspace.getConfiguration("halflow").inspect<T>(name);
  return (vscode.workspace.isTrusted ? found?.workspaceValue : undefined) ?? found?.globalValue ?? undefined;
}

export function serverSettings(): Record<string, unknown> {
  const settings = Object.fromEntries(SERVER_SETTINGS.map((name) => [name, chosen(name)]));
  return { ...settings, trusted: vscode.workspace.isTrusted };
}
