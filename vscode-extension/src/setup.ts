// The way forward when there is no server: install one from a checkout or a git URL, or point at one.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { expandHome, ownEnvironment, programsOf } from "./locate";

const INSTALL = "Install from a Checkout or Git URL...";
const LOCATE = "Locate the halflow Program...";
const GIT_URL = /^(git\+)?(https|ssh|file):\/\/\S+$/;

export async function setUpServer(context: vscode.ExtensionContext): Promise<void> {
  const choice = await vscode.window.showQuickPick(
    [
      { label: INSTALL, detail: "Into a virtual environment of this extension's own. Needs Python 3.11 or later." },
      { label: LOCATE, detail: "If you have installed it already, such as .venv/bin/halflow in a checkout." },
    ],
    { title: "Set up the halflow server" },
  );
  const program = choice && (choice.label === INSTALL ? await install(ownEnvironment(context)) : await pickProgram());
  if (!program) return;
  const settings = vscode.workspace.getConfiguration("halflow");
  if (settings.get("serverPath") === program) await vscode.commands.executeCommand("halflow.restartServer");
  else await settings.update("serverPath", program, vscode.ConfigurationTarget.Global);
}

async function pickProgram(): Promise<string | undefined> {
  const files = await vscode.window.showOpenDialog({ title: "The halflow program", openLabel: "Use This Server" });
  return files?.[0]?.fsPath;
}

async function install(environment: string): Promise<string | undefined> {
  const source = await vscode.window.showInputBox({
    title: "Install halflow",
    prompt: "The folder of a halflow checkout, or its git URL. halflow is not on PyPI.",
    ignoreFocusOut: true,
    validateInput: (text) => (requirementFor(text) ? undefined : "Neither a git URL nor a folder with pyproject.toml."),
  });
  const requirement = source && requirementFor(source);
  if (!requirement) return undefined;
  const programs = programsOf(environment);
  await runStep("create an environment", process.platform === "win32" ? "py" : "python3", ["-m", "venv", environment]);
  await runStep("install the server", path.join(programs, "python"), ["-m", "pip", "install", requirement]);
  return path.join(programs, process.platform === "win32" ? "halflow.exe" : "halflow");
}

/** Never a bare name, which pip would look up in a package index. */
function requirementFor(source: string): string | undefined {
  const text = expandHome(source.trim()).replace(/^(\w+@[\w.-]+):/, "ssh://$1/");
  if (GIT_URL.test(text)) return text.startsWith("git+") ? text : `git+${text}`;
  return path.isAbsolute(text) && existsSync(path.join(text, "pyproject.toml")) ? text : undefined;
}

/** Runs a program, with no shell, in a terminal where the user can follow it. */
async function runStep(purpose: string, program: string, args: string[]): Promise<void> {
  const execution = new vscode.ProcessExecution(program, args, { cwd: homedir() });
  const task = new vscode.Task({ type: "process" }, vscode.TaskScope.Workspace, purpose, "halflow", execution);
  const exitCode = await new Promise<number | undefined>((resolve, reject) => {
    const listener = vscode.tasks.onDidEndTaskProcess((event) => {
      if (event.execution.task.name !== purpose) return;
      listener.dispose();
      resolve(event.exitCode);
    });
    vscode.tasks.executeTask(task).then(undefined, reject);
  });
  if (exitCode !== 0) throw new Error(`could not ${purpose}. The terminal shows why.`);
}
