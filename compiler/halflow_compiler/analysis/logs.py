"""Checks a log one dump at a time: each different dump once, and without keeping its tree."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from halflow_compiler.analysis.file import Analysis, within_limit
from halflow_compiler.analysis.suppression import Silencer
from halflow_compiler.diagnostics import Diagnostic, Severity, rule, span_of
from halflow_compiler.settings import Settings
from halflow_parser.ir.tree import Span

Reports = list[Diagnostic[Span]]
Mapper = Callable[[Callable[[str], Reports], Iterable[str]], Iterable[Reports]]

UNCHECKED_DUMPS = rule(
    "internal/unchecked-dumps",
    Severity.INFORMATION,
    "The editor checks the dumps of a large log that are in view at once, and the others in the background. This "
    "note counts those that are left, and goes away when none is.",
)

_HEADER = "// -----// IR Dump\n"


class _Body(NamedTuple):
    """A document without the line that names its pass."""

    header: str
    start: int
    end: int


class LogCheck:
    """Of the text as it is now. Later edits do not disturb it, so it can work on any thread."""

    def __init__(self, analysis: Analysis, earlier: LogCheck | None = None) -> None:
        file, lines = analysis.file, analysis.file.lines
        self._text, self._path, self._given_settings = file.text, analysis.path, analysis.settings
        self._settings = replace(analysis.settings, ignore=tuple(sorted(Silencer(file, analysis.settings).everywhere)))
        self._bodies = [
            _Body(_HEADER, lines.line_start(lines.line_of(start) + 1), end) if is_dump else _Body("", start, end)
            for start, end, is_dump in file.documents.chunks
        ]
        self._keys: list[int] = []  # of the first bodies
        self._found: dict[int, Reports] = earlier._found if earlier and earlier._settings == self._settings else {}

    def is_of(self, analysis: Analysis) -> bool:
        return self._text is analysis.file.text and self._given_settings == analysis.settings

    def steps(self, mapper: Mapper = map) -> Iterator[None]:
        """Does the work, a dump at a time."""
        new: dict[int, _Body] = {}
        for body in self._bodies:
            self._keys.append(key := hash(self._text_of(body)))
            if key not in self._found:
                new.setdefault(key, body)
            yield
        check = functools.partial(_check, self._path, self._settings)
        for key, found in zip(new, mapper(check, map(self._text_of, new.values())), strict=True):
            self._found[key] = found
            yield

    def _text_of(self, body: _Body) -> str:
        return body.header + self._text[body.start : body.end]

    @property
    def unchecked(self) -> int:
        return len(self._bodies) - sum(key in self._found for key in self._keys)

    def reports(self, but: Iterable[int] = ()) -> Reports:
        """What has been found so far, but for the documents of some numbers."""
        skipped = set(but)
        return within_limit(
            [
                _moved(report, body.start - len(body.header))
                for number, (body, key) in enumerate(zip(self._bodies, self._keys, strict=False))
                if number not in skipped
                for report in self._found.get(key, ())
            ]
        )


def _check(path: Path | None, settings: Settings, text: str) -> Reports:
    found = [report.with_spans(span_of) for report in Analysis(text, path, settings).diagnostics()]
    gc.collect(1)  # a tree is full of cycles
    return found


def _moved(report: Diagnostic[Span], distance: int) -> Diagnostic[Span]:
    return report.with_spans(lambda span: Span(span.start + distance, span.end + distance))
