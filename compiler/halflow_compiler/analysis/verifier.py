"""Finds the user's own `iree-opt`, and has it parse and verify a text."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path
from typing import Literal, NamedTuple

from halflow_compiler.iree_tools import iree_tool, wheel_version
from halflow_compiler.programs import find_program, scratch
from halflow_compiler.settings import Settings

_TOOL = "iree-opt"
_SECONDS = 60
_FLAGS = ("--allow-unregistered-dialect", "--mlir-print-op-on-diagnostic=false", "--emit-bytecode", "-o", os.devnull)
_MESSAGE = re.compile(
    r"^(?:<stdin>|within split at <stdin>:(\d+) offset ):(\d+):(\d+): (error|note): (.*)$"
    r"|^(?:\S[^\n]{0,500}?:\d+(?::\d+)?: |loc\([^\n]*?\): )?error: (.*)$",
    re.MULTILINE,
)


class Verifier(NamedTuple):
    tool: Path
    name: str  # for the user: which IREE this is


class Finding(NamedTuple):
    line: int  # from 0
    column: int  # from 0, in UTF-8 bytes
    # An error is `elsewhere` when a `loc(...)` hides its place. After a `failure`, IREE has not judged the text.
    kind: Literal["error", "note", "elsewhere", "crash", "failure"]
    message: str


def find_verifier(settings: Settings) -> Verifier | None:
    """The one that the editor names, else the wheel's in this environment, else that on PATH.

    An untrusted workspace may have set the first and the last, so there it is the wheel's or none.
    """
    if settings.iree_path and settings.is_trusted:
        named = settings.iree_path
        found = find_program(str(named / _TOOL if named.is_dir() else named))
    elif tool := iree_tool(_TOOL):
        return Verifier(tool, f"IREE {wheel_version(tool) or 'in this environment'}")
    else:
        found = find_program(_TOOL) if settings.is_trusted else None
    return Verifier(Path(found), found) if found else None


def run_verifier(text: str, verifier: Verifier | None = None, *, splits: bool | None = None) -> list[Finding]:
    """Waits for `iree-opt`. It gives the first error of each document, and stops there."""
    verifier = verifier or find_verifier(Settings())
    if verifier is None:
        return [Finding(0, 0, "failure", "IREE's verifier is not installed; install halflow with its extra `iree`")]
    if splits is None:
        splits = re.search(r"^// -----\s*$", text, re.MULTILINE) is not None
    command = [str(verifier.tool), *_FLAGS, *(["--split-input-file"] if splits else []), "-"]
    try:
        with scratch() as place:
            done = place.run(command, _SECONDS, input=_as_iree_reads_it(text, splits))
    except subprocess.TimeoutExpired:
        return [Finding(0, 0, "failure", f"{verifier.name} gave no answer in {_SECONDS} s")]
    except OSError as error:
        return [Finding(0, 0, "failure", f"{verifier.name} cannot be started: {error.strerror}")]
    said = done.stderr.decode(errors="replace")
    found = [
        Finding(int(split or 1) + int(line) - 2, int(column) - 1, kind, message.rstrip())
        if kind
        else Finding(0, 0, "elsewhere", elsewhere.rstrip())
        for split, line, column, kind, message, elsewhere in _MESSAGE.findall(said)
    ]
    if done.returncode < 0:
        found.append(Finding(0, 0, "crash", f"{verifier.name} crashes while it reads this file"))
    elif done.returncode and not found:
        cause = said.strip().partition("\n")[0][:200] or "no message"
        found.append(Finding(0, 0, "failure", f"{verifier.name} failed: {cause}"))
    return found if done.returncode else []


def _as_iree_reads_it(text: str, splits: bool) -> bytes:
    """With the same lines, columns and documents as we see, however the file was saved."""
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if splits and "split-input-file" not in text:
        text = re.sub(r"// -----(?![ \t]*$)|(?<=[^\n])// -----", "// =====", text, flags=re.MULTILINE)
    return text.encode(errors="replace")
