// Finds the `halflow` program.

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { chosen } from "./settings";

const IS_WINDOWS = process.platform === "win32";
const PROGRAM = IS_WINDOWS ? "halflow.exe" : "halflow";

/** Where a virtual environment keeps its programs. */
export function programsOf(environment: string): string {
  return path.join(environment, IS_WINDOWS ? "Scripts" : "bin");
}

/** The virtual environment that "Install" fills. */
export function ownEnvironment(context: vscode.ExtensionContext): string {
  return path.join(context.globalStorageUri.fsPath, "server");
}

export function expandHome(file: string): string {
  return file.replace(/^~(?=[\\/]|$)/, () => homedir());
}

/** The server's path. Throws an error that says where it was sought. */
export function locateServer(context: vscode.ExtensionContext): string {
  const configured = chosen<string>("serverPath");
  const candidates = configured ? configuredPlaces(configured) : usualPlaces(context);
  const found = candidates.find(isProgram);
  if (found) return found;
  throw new Error(
    configured
      ? `the setting halflow.serverPath is "${configured}", which is not a program.`
      : "the server is not installed: there is no halflow program in the workspace's .venv or on PATH.",
  );
}

function configuredPlaces(configured: string): string[] {
  const file = expandHome(configured).replace(/^\$\{workspaceFolder\}/, ".");
  if (path.isAbsolute(file)) return [file];
  const folders = path.basename(file) === file ? searchPath() : trustedFolders();
  return folders.map((folder) => path.join(folder, file));
}

function usualPlaces(context: vscode.ExtensionContext): string[] {
  const folders = [
    ...trustedFolders().flatMap((folder) => [".venv", "venv"].map((name) => programsOf(path.join(folder, name)))),
    ...searchPath(),
    path.join(homedir(), ".local", "bin"),
    programsOf(ownEnvironment(context)),
  ];
  return folders.map((folder) => path.join(folder, PROGRAM));
}

export function trustedFolders(): string[] {
  return vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath) : [];
}

/** A relative entry would find a program in whatever folder is open. */
function searchPath(): string[] {
  return (process.env.PATH ?? "").split(path.delimiter).filter((folder) => path.isAbsolute(folder));
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
