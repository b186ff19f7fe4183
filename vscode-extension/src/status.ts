// The status bar item, and the menu behind it.

import * as vscode from "vscode";
import { command } from "./errors";
import type { Server, Status } from "./server";

const MENU = [
  { label: "$(debug-restart) Restart Server", command: "halflow.restartServer" },
  { label: "$(output) Show Log", command: "halflow.showLog" },
  { label: "$(table) Show Results Panel", command: "halflow.showResults" },
  { label: "$(desktop-download) Install or Locate the Server...", command: "halflow.setUpServer" },
];

export function showStatus(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("halflow.status", vscode.StatusBarAlignment.Left);
  item.name = "halflow";
  const followEditor = () =>
    vscode.window.activeTextEditor?.document.languageId === "mlir" ? item.show() : item.hide();
  followEditor();
  return vscode.Disposable.from(
    item,
    server.onDidChangeStatus((status) => describe(item, status)),
    vscode.window.onDidChangeActiveTextEditor(followEditor),
    command("halflow.showMenu", showMenu),
  );
}

function describe(item: vscode.StatusBarItem, { state, detail }: Status): void {
  item.text = {
    starting: "$(loading~spin) halflow",
    running: vscode.workspace.isTrusted ? "$(check) halflow" : "$(shield) halflow: checks only",
    missing: "$(warning) halflow: no server",
    stopped: "$(warning) halflow: stopped",
  }[state];
  item.tooltip = state === "missing" ? detail : `${detail}: ${state}`;
  item.command = state === "missing" ? "halflow.setUpServer" : "halflow.showMenu";
  const needsAttention = state === "missing" || state === "stopped";
  item.backgroundColor = needsAttention ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
}

async function showMenu(): Promise<void> {
  const choice = await vscode.window.showQuickPick(MENU, { title: "halflow" });
  if (choice) await vscode.commands.executeCommand(choice.command);
}
