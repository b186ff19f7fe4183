// "Run with inputs...": a form that remembers its values, takes .npy files and can write a run comment.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Argument, Runnable, RunRequest } from "./protocol";
import type { Server } from "./server";

const FLAGS = { inputs: "input", workload: "workload", constants: "constant", bindings: "binding" };
const NPY_BUTTON = { iconPath: new vscode.ThemeIcon("folder-opened"), tooltip: "Choose a .npy file" };

const WHOLE_NUMBER = /^[-+]?\d+$/;
const FRACTION = /^[-+]?\d*\.\d*(e[-+]?\d+)?$/i;
const FLOAT_TYPE = /^b?f\d/;

type Choice = vscode.QuickPickItem & { argument?: Argument; action?: "keep" | "reset" };

export async function runWithInputs(server: Server, memory: vscode.Memento, runnable: Runnable): Promise<void> {
  const uri = vscode.Uri.parse(runnable.request.uri);
  const keyOf = ({ field, name, type }: Argument) => ["input", uri, runnable.name, field, name, type].join("|");
  for (;;) {
    const args = runnable.arguments.map((argument) => ({
      ...argument,
      value: memory.get(keyOf(argument), argument.value),
    }));
    const isChanged = args.some(({ value }, at) => value !== runnable.arguments[at]?.value);
    const choice = await vscode.window.showQuickPick(choicesFor(args, isChanged), {
      title: `Run ${runnable.name}`,
      placeHolder: "Choose an input to change it",
      ignoreFocusOut: true,
    });
    if (!choice) return;
    if (choice.argument) {
      const value = await askForValue(choice.argument, uri);
      if (value !== undefined) await memory.update(keyOf(choice.argument), asLabelled(choice.argument, value));
    } else if (choice.action === "reset") {
      for (const argument of args) await memory.update(keyOf(argument), undefined);
    } else {
      const request = requestWith(runnable, args);
      if (choice.action === "keep") request.line = await writeRunComment(uri, runnable, args);
      await server.ask("halflow.runDispatch", request);
      return;
    }
  }
}

/** A push constant has no type of its own: `2` would go in as an integer's bits, and `2.0` as a float's. */
function asLabelled({ field, type }: Argument, value: string): string {
  if (field !== "constants" || !FLOAT_TYPE.test(type) || !WHOLE_NUMBER.test(value)) return value;
  return `${value}.0`;
}

function whyUnfit({ field, type }: Argument, value: string): string | undefined {
  const isInteger = field === "constants" && type !== "" && !FLOAT_TYPE.test(type);
  return isInteger && FRACTION.test(value) ? `The kernel reads it as ${type}: give a whole number.` : undefined;
}

function choicesFor(args: Argument[], isChanged: boolean): Choice[] {
  const reset: Choice = { label: "$(discard) Reset the inputs to those of the file", action: "reset" };
  return [
    { label: "$(play) Run" },
    { label: "$(comment) Run, and keep these inputs in a run comment", action: "keep" },
    ...(isChanged ? [reset] : []),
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
    box.onDidChangeValue((value) => (box.validationMessage = whyUnfit(argument, value.trim())));
    box.onDidAccept(() => whyUnfit(argument, box.value.trim()) ?? resolve(box.value.trim()));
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
  const document = await vscode.workspace.openTextDocument(uri);
  const line = document.lineAt(request.line);
  const flags = [
    request.export ? `--export=${quoted(request.export)}` : `--function=${quoted(request.function ?? "")}`,
    ...given(args).map(({ field, value }) => `--${FLAGS[field]}=${quoted(value)}`),
  ];
  // An empty comment line ends the run comment above, which would otherwise take these flags for its own.
  const followsComment = request.line > 0 && /^\s*\/\/.*[^\s/]/.test(document.lineAt(request.line - 1).text);
  const comment = [...(followsComment ? ["//"] : []), `// ${flags.join(" ")}`];
  const indent = line.text.slice(0, line.firstNonWhitespaceCharacterIndex);
  const edit = new vscode.WorkspaceEdit();
  edit.insert(uri, line.range.start, comment.map((text) => `${indent}${text}\n`).join(""));
  return request.line + ((await vscode.workspace.applyEdit(edit)) ? comment.length : 0);
}

/** As a shell would need it, so that the flags can be pasted after `halflow run`. */
function quoted(text: string): string {
  return /^[\w@=:.,+/-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}
