// "Run with inputs...": a form that remembers its values, takes .npy files and can write a run comment.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Argument, Runnable, RunRequest } from "./protocol";
import type { Server } from "./server";

const FLAGS = { inputs: "input", workload: "workload", constants: "constant", bindings: "binding" };
const NPY_BUTTON = { iconPath: new vscode.ThemeIcon("folder-opened"), tooltip: "Choose a .npy file" };

type Choice = vscode.QuickPickItem & { argument?: Argument; writesComment?: boolean };

export async function runWithInputs(server: Server, memory: vscode.Memento, runnable: Runnable): Promise<void> {
  const uri = vscode.Uri.parse(runnable.request.uri);
  const keyOf = ({ field, name, type }: Argument) => ["input", uri, runnable.name, field, name, type].join("|");
  const args = runnable.arguments.map((argument) => ({
    ...argument,
    value: memory.get(keyOf(argument), argument.value),
  }));
  for (;;) {
    const choice = await vscode.window.showQuickPick(choicesFor(args), {
      title: `Run ${runnable.name}`,
      placeHolder: "Choose an input to change it",
      ignoreFocusOut: true,
    });
    if (!choice) return;
    if (!choice.argument) {
      const request = requestWith(runnable, args);
      if (choice.writesComment) request.line = await writeRunComment(uri, runnable, args);
      await server.ask("halflow.runDispatch", request);
      return;
    }
    choice.argument.value = (await askForValue(choice.argument, uri)) ?? choice.argument.value;
    await memory.update(keyOf(choice.argument), choice.argument.value);
  }
}

function choicesFor(args: Argument[]): Choice[] {
  return [
    { label: "$(play) Run" },
    { label: "$(comment) Run, and keep these inputs in a run comment", writesComment: true },
    { label: "inputs", kind: vscode.QuickPickItemKind.Separator },
    ...args.map((argument) => ({
      label: `${argument.name} = ${argument.value || "(automatic)"}`,
      description: argument.type,
      argument,
    })),
  ];
}

/** An empty value is needed only to hold the place of a later one. */
function given(args: Argument[]): Argument[] {
  return args.filter(({ field }, at) => args.slice(at).some((later) => later.field === field && later.value));
}

function requestWith(runnable: Runnable, args: Argument[]): RunRequest {
  const request: RunRequest = { ...runnable.request, case: undefined };
  for (const { field, value } of given(args)) request[field] = [...(request[field] ?? []), value];
  return request;
}

async function askForValue(argument: Argument, document: vscode.Uri): Promise<string | undefined> {
  const box = vscode.window.createInputBox();
  box.title = `${argument.name}: ${argument.type}`;
  box.prompt = "For example 2x2xf32=[1 2][3 4], 8xf32=1 (all alike), 2.5 (a scalar) or @x.npy";
  box.value = argument.value;
  box.buttons = [NPY_BUTTON];
  box.ignoreFocusOut = true;
  const answer = await new Promise<string | vscode.QuickInputButton | undefined>((resolve) => {
    box.onDidAccept(() => resolve(box.value.trim()));
    box.onDidTriggerButton(resolve);
    box.onDidHide(() => resolve(undefined));
    box.show();
  });
  box.dispose();
  return typeof answer === "object" ? askForNpy(document) : answer;
}

/** A relative path, where there is a folder to start from, so that a run comment works in another checkout. */
async function askForNpy(document: vscode.Uri): Promise<string | undefined> {
  const folder = document.scheme === "file" ? vscode.Uri.joinPath(document, "..") : undefined;
  const [file] = (await vscode.window.showOpenDialog({ defaultUri: folder, filters: { NumPy: ["npy"] } })) ?? [];
  return file && `@${folder ? path.relative(folder.fsPath, file.fsPath) : file.fsPath}`;
}

/** Returns the line to which the function has moved. */
async function writeRunComment(uri: vscode.Uri, { request }: Runnable, args: Argument[]): Promise<number> {
  const line = (await vscode.workspace.openTextDocument(uri)).lineAt(request.line);
  const flags = [
    request.export ? `--export=${quoted(request.export)}` : `--function=${quoted(request.function ?? "")}`,
    ...given(args).map(({ field, value }) => `--${FLAGS[field]}=${quoted(value)}`),
  ];
  const edit = new vscode.WorkspaceEdit();
  edit.insert(
    uri,
    line.range.start,
    `${line.text.slice(0, line.firstNonWhitespaceCharacterIndex)}// ${flags.join(" ")}\n`,
  );
  return request.line + ((await vscode.workspace.applyEdit(edit)) ? 1 : 0);
}

/** As a shell would need it, so that the flags can be pasted after `halflow run`. */
function quoted(text: string): string {
  return /^[\w@=:.,+/-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}
