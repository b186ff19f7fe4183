import * as vscode from "vscode";

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Notifications turn `[label](command:...)` into a link, and a file's text must never become one. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}

export function showError(error: unknown): void {
  void vscode.window.showErrorMessage(`halflow: ${withoutLinks(messageOf(error))}`);
}

/** Registers a command whose failure is shown as one plain sentence. */
export function command<A extends unknown[]>(name: string, action: (...args: A) => unknown): vscode.Disposable {
  return vscode.commands.registerCommand(name, async (...args: A) => {
    try {
      await action(...args);
    } catch (error) {
      showError(error);
    }
  });
}
