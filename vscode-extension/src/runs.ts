// Which function a command is about, and the commands that simply run it.

import * as vscode from "vscode";
import { type RunAnswer, type Runnable, type RunRequest, symbolOf } from "./protocol";
import type { Server } from "./server";

type Unit = "workgroup" | "thread";

const ID = /^\s*\d+(\s*[, ]\s*\d+){0,2}\s*$/;

function activeEditor(): vscode.TextEditor {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.languageId !== "mlir") throw new Error("open an MLIR file first.");
  return editor;
}

/** The one that a lens names, else the one around the cursor, else the one that the user picks. */
export async function chooseRunnable(server: Server, wanted?: RunRequest): Promise<Runnable | undefined> {
  const uri = wanted?.uri ?? activeEditor().document.uri.toString();
  const all = await server.ask("halflow.listRuns", { uri });
  if (all.length === 0) throw new Error("this file has no function or export to run.");
  const found = wanted ? namedBy(wanted, all) : around(activeEditor().selection.active.line, all);
  if (found || all.length === 1) return found ?? all[0];
  const items = all.map((runnable) => ({
    label: runnable.name,
    description: `${runnable.request.export ? "export" : "function"}, line ${runnable.request.line + 1}`,
    runnable,
  }));
  return (await vscode.window.showQuickPick(items, { title: "Run" }))?.runnable;
}

/** A lens keeps its line number for a moment after an edit has moved it, so the name counts first. */
function namedBy(wanted: RunRequest, all: Runnable[]): Runnable | undefined {
  const distance = ({ request }: Runnable) => Math.abs(request.line - (wanted.line ?? 0));
  const namesakes = all.filter(
    ({ request }) => request.function === wanted.function && request.export === wanted.export,
  );
  return namesakes.sort((a, b) => distance(a) - distance(b))[0];
}

function around(line: number, all: Runnable[]): Runnable | undefined {
  return all.find(({ lines }) => lines.some(([first, last]) => first <= line && line <= last));
}

export async function runAtCursor(server: Server, extra: Partial<RunRequest> = {}): Promise<void> {
  const runnable = await chooseRunnable(server);
  if (runnable) await server.ask("halflow.runDispatch", { ...runnable.request, ...extra });
}

/** Asks for the id of each unit in turn, and shows the values there. */
export async function pickIds(server: Server, last: RunAnswer | undefined, ...units: Unit[]): Promise<void> {
  const isThisFile = last?.request.uri === activeEditor().document.uri.toString();
  const found = isThisFile ? last.request : (await chooseRunnable(server))?.request;
  if (!found) return;
  const request = { ...found };
  for (const unit of units) {
    const text = await vscode.window.showInputBox({
      title: `Run ${symbolOf(request)} and show the values inside one ${units.at(-1)}`,
      prompt: `The ${unit}'s id: x, y, z`,
      value: (request[unit] ?? [0, 0, 0]).join(", "),
      validateInput: (id) => (ID.test(id) ? undefined : "Give one to three whole numbers, such as 2, 0, 0."),
    });
    if (!text) return;
    request[unit] = text.match(/\d+/g)?.map(Number);
  }
  await server.ask("halflow.runDispatch", request);
}
