"""The shell commands that compile a file with IREE, and run it as its run comments say."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from halflow_compiler.abi.shipping import Shipped, compile_flags, device_name, search_path, short_path
from halflow_compiler.settings import Settings
from halflow_parser.incremental.source import SourceFile
from halflow_runner.discovery.listing import Case, list_runnables
from halflow_runner.protocol.requests import FunctionCall, anchored, anchored_plugin

_SPECIAL_TO_A_SHELL = re.compile(r"[^\w./+,:=@%-]")


def iree_commands(
    file: SourceFile, path: Path, settings: Settings, shipped: Sequence[Shipped], module: Path, working_folder: Path
) -> list[str]:
    """One for `iree-compile`, then one for each host function, all to be started in `working_folder`."""
    flags = compile_flags(file.documents, path, settings)
    commands = [_compile_command(path, flags, search_path(shipped), module, working_folder)]
    run = [
        "iree-run-module",
        f"--device={device_name(file.documents)}",
        f"--module={short_path(module, working_folder)}",
    ]
    for runnable in list_runnables(file).runnables:
        case = runnable.cases[0]
        if isinstance(case.call, FunctionCall) and not case.problem:
            inputs = _flags_of(case, case.call, path.parent, working_folder)
            commands.append(_joined([*run, f"--function={runnable.name}", *inputs]))
    return commands


def _compile_command(path: Path, flags: list[str], folders: list[Path], module: Path, working_folder: Path) -> str:
    """IREE hands its linker's arguments to a shell unquoted, so it must start inside a folder with an awkward name."""
    awkward = (each for each in folders if _SPECIAL_TO_A_SHELL.search(short_path(each, working_folder)))
    start = next(awkward, working_folder)
    search = [
        f"--iree-hal-executable-object-search-path={short_path(each, start)}" for each in folders if each != start
    ]
    command = _joined(["iree-compile", short_path(path, start), *flags, *search, "-o", short_path(module, start)])
    return command if start == working_folder else f"(cd {shlex.quote(str(start))} && {command})"


def _flags_of(case: Case, call: FunctionCall, folder: Path, working_folder: Path) -> list[str]:
    def located(value: object) -> str:
        """A file in a comment is named from the MLIR file's folder."""
        named = re.fullmatch(r"((?:[^=@]*=)?(?:@|[+*](?=.*\.(?:npy|bin)$)))(.+)", str(value))
        return f"{named[1]}{short_path(folder / named[2], working_folder)}" if named else str(value)

    return [
        *(f"--executable_plugin={anchored_plugin(plugin, folder)}" for plugin in case.plugins),
        *(f"--parameters={anchored(each, folder)}" for each in case.parameters),
        *(f"--input={located(value)}" for value in call.inputs),
    ]


def _joined(words: list[str]) -> str:
    """Only the value of a flag is quoted, as people write it."""
    parts = (word.partition("=") if word.startswith("--") and "=" in word else ("", "", word) for word in words)
    return " ".join(flag + equals + shlex.quote(value) for flag, equals, value in parts)
