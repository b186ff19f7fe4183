"""The shell commands that compile a file with IREE, and run it as its run comments say."""

from __future__ import annotations

import functools
import shlex
from collections.abc import Sequence
from pathlib import Path

from halflow_compiler.abi.objects import LINK_UNITS, targets_of
from halflow_compiler.abi.shipping import DEVICES, Shipped, compile_flags, search_path, short_path
from halflow_compiler.settings import Settings
from halflow_parser.incremental.source import SourceFile
from halflow_runner.discovery.listing import Case, list_runnables
from halflow_runner.protocol.requests import FunctionCall, anchored, anchored_plugin


def iree_commands(
    file: SourceFile, path: Path, settings: Settings, shipped: Sequence[Shipped], module: Path, working_folder: Path
) -> list[str]:
    """One for `iree-compile`, then one for each host function, all to be started in `working_folder`."""

    short = functools.partial(short_path, folder=working_folder)
    search = [
        f"--iree-hal-executable-object-search-path={short(each)}" for each in search_path(shipped) if short(each) != "."
    ]
    flags = compile_flags(file.documents, path, settings)
    commands = [["iree-compile", short(path), *flags, *search, "-o", short(module)]]
    targets = [
        target
        for document in file.documents
        for op in document.walk()
        if op.name in LINK_UNITS
        for target in targets_of(op)
    ]
    devices = [DEVICES.get(target.backend, "local-task") for target in targets]
    device = "local-task" if "local-task" in devices or not devices else devices[0]
    for runnable in list_runnables(file).runnables:
        case = runnable.cases[0]
        if isinstance(case.call, FunctionCall) and not case.problem:
            run = ["iree-run-module", f"--device={device}", f"--module={short(module)}", f"--function={runnable.name}"]
            commands.append([*run, *_flags_of(case, case.call, path.parent, working_folder)])
    return [" ".join(map(_quoted, command)) for command in commands]


def _flags_of(case: Case, call: FunctionCall, folder: Path, working_folder: Path) -> list[str]:
    def located(value: object) -> str:
        """A file in a comment is named from the MLIR file's folder."""
        shape, at, name = str(value).partition("@")
        return f"{shape}@{folder / name}" if at and folder != working_folder else str(value)

    return [
        *(f"--executable_plugin={anchored_plugin(plugin, folder)}" for plugin in case.plugins),
        *(f"--parameters={anchored(each, folder)}" for each in case.parameters),
        *(f"--input={located(value)}" for value in call.inputs),
    ]


def _quoted(word: str) -> str:
    flag, equals, value = word.partition("=")
    return f"{flag}={shlex.quote(value)}" if equals and flag.startswith("--") else shlex.quote(word)
