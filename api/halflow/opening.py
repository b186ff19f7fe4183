"""Reads a file in order to run it, through IREE where it is bytecode or needs a front end."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from halflow.checking import InputError, read_file, settings_for
from halflow_compiler.analysis.conversion import bytecode_as_text
from halflow_compiler.settings import Settings
from halflow_parser.text.reading import UnreadableError
from halflow_runner.discovery.dumps import is_log
from halflow_runner.discovery.front_ends import translate


class RunnableText(Struct, frozen=True):
    text: str
    path: Path  # absolute
    label: str  # what reports call the file
    settings: Settings
    remark: str | None = None  # what IREE has done to it


def open_to_run(path: Path, *, is_translated: bool = True) -> RunnableText:
    """`-` is standard input. Raises InputError."""
    source, path = (Path("/dev/stdin"), Path("<stdin>")) if str(path) == "-" else (path, path)
    try:
        settings = settings_for(path)
        text = bytecode_as_text(path, settings) or read_file(source).text
        done = translate(path, text, settings) if is_translated and not is_log(text) else None
    except UnreadableError as error:
        raise InputError(str(error)) from None
    if done is None:
        return RunnableText(text, path.absolute(), str(path), settings)
    return RunnableText(done.text, path.absolute(), f"{path} (after --compile-to={done.phase})", settings, done.reason)
