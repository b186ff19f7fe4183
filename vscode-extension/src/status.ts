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
  let status: Status = { state: "starting", detail: "halflow" };
  const irees = new Map<string, string>(); // by file: which IREE was asked about it, or why none was
  const update = () => {
    const document = vscode.window.activeTextEditor?.document;
    describe(item, status, document && irees.get(document.uri.toString()));
    if (document?.languageId === "mlir") item.show();
    else item.hide();
  };
  update();
  return vscode.Disposable.from(
    item,
    server.onDidChangeStatus((changed) => {
      status = changed;
      irees.clear();
      update();
    }),
    server.onDidVerify((verified) => {
      irees.set(verified.uri, verified.status);
      update();
    }),
    vscode.window.onDidChangeActiveTextEditor(update),
    command("halflow.showMenu", showMenu),
  );
}

function describe(item: vscode.StatusBarItem, { state, detail }: Status, iree: string | undefined): void {
  const running = iree ? `$(check) halflow: ${iree.split(":")[0]}` : "$(check) halflow";
  item.text = {
    starting: "$(loading~spin) halflow",
    running: vscode.workspace.isTrusted ? running : "$(shield) halflow: checks only",
    missing: "$(warning) halflow: no server",
    stopped: "$(warning) halflow: stopped",
  }[state];
  item.tooltip = state === "missing" ? detail : [`${detail}: ${state}`, iree].filter(Boolean).join("\n");
  item.command = state === "missing" ? "halflow.setUpServer" : "halflow.showMenu";
  const needsAttention = state === "missing" || state === "stopped";
  item.backgroundColor = needsAttention ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
}

async function showMenu(): Promise<void> {
  const choice = await vscode.window.showQuickPick(MENU, { title: "halflow" });
  if (choice) await vscode.commands.executeCommand(choice.command);
}
