"""Checks files on disk."""

from __future__ import annotations

import os
import threading
from pathlib import Path

from halflow.reports import Report, to_report
from halflow_compiler.analysis.conversion import bytecode_as_text
from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.logs import LogCheck, Mapper, Reports
from halflow_compiler.analysis.second_opinion import SecondOpinion
from halflow_compiler.diagnostics import Diagnostic
from halflow_compiler.settings import Settings
from halflow_compiler.settings_file import SettingsError, load_settings
from halflow_parser.text.reading import SourceText, UnreadableError, read_source


class InputError(Exception):
    """A file cannot be read, or its `halflow.toml` is wrong. The message names the file and the cause."""


def check(path: str | os.PathLike[str]) -> list[Report]:
    """The reports for one MLIR file, in the order of its text. Nothing in the file is run."""
    settings = settings_for(Path(path))
    analysis = Analysis(text_to_check(Path(path), settings), Path(path).absolute(), settings)
    found = all_diagnostics(analysis, SecondOpinion())
    return [to_report(each, os.fspath(path), analysis.file.lines) for each in found]


def open_file(path: Path) -> tuple[SourceText, Settings]:
    return read_file(path), settings_for(path)


def text_to_check(path: Path, settings: Settings) -> str:
    """That of bytecode too, if there is an IREE to print it."""
    try:
        return bytecode_as_text(path, settings) or read_file(path).text
    except UnreadableError as error:
        raise InputError(str(error)) from None


def read_file(path: Path) -> SourceText:
    try:
        return read_source(path, may_map=True)
    except UnreadableError as error:
        raise InputError(str(error)) from None


def settings_for(path: Path) -> Settings:
    try:
        return load_settings(path)
    except (UnreadableError, SettingsError) as error:
        raise InputError(str(error)) from None


def all_diagnostics(analysis: Analysis, opinion: SecondOpinion, mapper: Mapper = map) -> list[Diagnostic] | Reports:
    """Ours and IREE's, which works meanwhile. `mapper` goes through the dumps of a log."""
    asking = threading.Thread(target=opinion.ask, args=[analysis.file.text], daemon=True)
    if is_asked := opinion.prepare(analysis):
        asking.start()
    if analysis.is_log:
        log = LogCheck(analysis)
        for _ in log.steps(mapper):
            pass
        return log.reports()
    ours = analysis.diagnostics()
    if is_asked:
        asking.join()
    return opinion.merge(analysis, ours)
