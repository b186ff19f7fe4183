"""Lets a command line that was written for `iree-run-module` be pasted."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from halflow.checking import InputError, read_file

# These choose how IREE loads, schedules or measures a program, not what it computes.
_WITHOUT_EFFECT = re.compile(
    r"--(?:module|module_mode|parameter_mode|trace_execution|instrument_file|print_\w*statistics|time_unit"
    r"|(?:benchmark|device|task|cuda|hip|amdgpu|vulkan|metal)_\w+)(?:=|$)"
)
_DEEPEST_FLAGFILE = 8


def expand_flags(arguments: Sequence[str], depth: int = 0) -> Iterator[str]:
    """With each `--flagfile` replaced by its flags, and without those that mean nothing here. Raises InputError."""
    rest = iter(arguments)
    for argument in rest:
        flag, equals, value = argument.partition("=")
        if argument == "--":
            yield from (argument, *rest)
        elif flag == "--flagfile":
            path = Path(value if equals else next(rest, ""))
            if depth == _DEEPEST_FLAGFILE:
                raise InputError(f"{path}: the flag files include each other")
            yield from expand_flags(list(_read_flagfile(path)), depth + 1)
        elif not _WITHOUT_EFFECT.match(argument):
            yield argument


def _read_flagfile(path: Path) -> Iterator[str]:
    for number, line in enumerate(map(str.strip, read_file(path).text.splitlines()), 1):
        if line.startswith("--"):
            flag, equals, value = (part.strip() for part in line.partition("="))
            is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
            if value != '""':  # as `iree-run-module --help` writes a flag that is not set
                yield flag + equals + (value[1:-1] if is_quoted else value)
        elif line and not line.startswith(("#", "//")):
            raise InputError(f"{path}:{number}: each line of a flag file is one flag, such as --input=4xf32=1")
