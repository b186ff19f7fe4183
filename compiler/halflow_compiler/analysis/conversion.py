"""Has the user's own IREE turn a file into MLIR text that halflow reads."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from halflow_compiler.analysis.verifier import find_verifier
from halflow_compiler.programs import scratch
from halflow_compiler.settings import Settings
from halflow_parser import limits
from halflow_parser.text.reading import UnreadableError, looks_like_bytecode

_SECONDS = 600
_LONGEST_COMPLAINT = 300


def ask_iree(name: str, flags: Sequence[str], data: bytes, path: Path, settings: Settings, purpose: str) -> bytes:
    """What one of IREE's programs prints for a file's contents. `purpose` starts the message when there is no IREE.

    Raises UnreadableError.
    """
    verifier = find_verifier(settings)
    if verifier is None or not (tool := verifier.tool.with_name(name)).is_file():
        raise UnreadableError(f"{path}: {purpose} needs {name}, which is not installed: pip install 'halflow[iree]'")
    try:
        with scratch() as place:
            done = place.run([tool, *flags, "-"], _SECONDS, input=data)
    except subprocess.TimeoutExpired:
        raise UnreadableError(f"{path}: {name} gave no answer in {_SECONDS} s") from None
    except OSError as error:
        raise UnreadableError(f"{path}: {name} cannot be started: {error.strerror}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        found = re.search(r"(?m)^(?:(?:<stdin>|-)(:\d+:\d+): |.*?)error: (.*)", said)
        cause = "crashed" if done.returncode < 0 else f"refuses it: {found[2] if found else said}"
        raise UnreadableError(f"{path}{(found and found[1]) or ''}: {name} {cause[:_LONGEST_COMPLAINT]}")
    if len(done.stdout) > limits.FILE_BYTES:
        raise UnreadableError(f"{path}: as text it is larger than the limit of {limits.FILE_BYTES >> 20} MB")
    return done.stdout


def bytecode_as_text(path: Path, settings: Settings) -> str | None:
    """None unless the path is a regular file of MLIR bytecode. Raises UnreadableError."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            if not looks_like_bytecode(file.read(4).decode(errors="replace").ljust(4)):
                return None
            file.seek(0)
            data = file.read(limits.FILE_BYTES + 1)
    except OSError:
        return None  # whoever reads it as text says why
    if len(data) > limits.FILE_BYTES:
        return None
    flags = ["--allow-unregistered-dialect"]
    return ask_iree("iree-opt", flags, data, path, settings, "reading MLIR bytecode").decode(errors="replace")
