"""Drops the reports that settings or comments silence, or that a lit test expects."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator

from halflow_compiler.diagnostics import Diagnostic, Severity
from halflow_compiler.settings import Settings
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.tree import Location
from halflow_parser.text.lines import LineIndex

_IGNORE = re.compile(r"//.*?\bhalflow:\s*ignore(?![\w-])(?:\s*\[([^\]]*)\])?")
_IGNORE_FILE = re.compile(r"//.*?\bhalflow:\s*ignore-file\b(?:\s*\[([^\]]*)\])?")
_EXPECTED = re.compile(r"//.*?\bexpected-(?:error|warning)(?:-re)?\s*(?:@\s*([+-]\d{1,9}|above|below))?")
_EVERYTHING = "*"


class Silencer:
    """For one version of a file. It reads the comments when it is first asked."""

    def __init__(self, file: SourceFile, settings: Settings) -> None:
        self._file, self._settings = file, settings

    @functools.cached_property
    def everywhere(self) -> set[str]:
        in_file = (code for _, match in _comments(self._file, "halflow:", _IGNORE_FILE) for code in _codes(match))
        return {*self._settings.ignore, *in_file}

    @functools.cached_property
    def _expected(self) -> set[int]:
        comments = _comments(self._file, "expected-", _EXPECTED)
        return {_expected_line(self._file.lines, line, match[1]) for line, match in comments}

    def silences(self, report: Diagnostic) -> bool:
        lines, has_comments = self._file.lines, self._file.offsets_of("halflow:")
        return bool(
            (self.everywhere and _is_among(report.code, self.everywhere))
            or (has_comments and _is_among(report.code, _ignored_at(report.location, lines)))
            or (self._expected and _is_expected(report, self._expected, lines))
        )

    def split(self, found: Iterable[Diagnostic]) -> tuple[list[Diagnostic], list[Diagnostic]]:
        """The reports to show, and the silenced ones."""
        parts: tuple[list[Diagnostic], list[Diagnostic]] = ([], [])
        for report in found:
            parts[self.silences(report)].append(report)
        return parts


def without_suppressed(found: list[Diagnostic], file: SourceFile, settings: Settings) -> list[Diagnostic]:
    return Silencer(file, settings).split(found)[0]


def _is_among(code: str, silenced: Iterable[str]) -> bool:
    family = code.partition("/")[0]
    return any(entry in (code, family, f"{family}/*", _EVERYTHING) for entry in silenced)


def _codes(match: re.Match[str]) -> list[str]:
    return [_EVERYTHING] if match[1] is None else match[1].replace(",", " ").split()


def _comments(file: SourceFile, word: str, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
    for line in dict.fromkeys(map(file.lines.line_of, file.offsets_of(word))):
        if match := _search_line(file.lines, line, pattern):
            yield line, match


def _search_line(lines: LineIndex, line: int, pattern: re.Pattern[str]) -> re.Match[str] | None:
    end = lines.line_end(line)
    comment = lines.text.find("//", lines.line_start(line), end)
    return None if comment < 0 else pattern.match(lines.text, comment, end)


def _is_comment_line(lines: LineIndex, line: int) -> bool:
    start = lines.line_start(line)
    return 0 <= line < len(lines) and lines.text[start : min(start + 200, lines.line_end(line))].lstrip().startswith(
        "//"
    )


def _ignored_at(location: Location, lines: LineIndex) -> Iterator[str]:
    """A comment counts at the end of the report's line or its op's first line, or in the comments just above either."""
    for line in {lines.line_of(location.span.start), lines.line_of(location.op.start)}:
        while True:
            if match := _search_line(lines, line, _IGNORE):
                yield from _codes(match)
            line -= 1
            if not _is_comment_line(lines, line):
                break


def _expected_line(lines: LineIndex, line: int, designator: str | None) -> int:
    if designator not in ("above", "below"):
        return line + int(designator or 0)
    step = 1 if designator == "below" else -1
    line += step
    while _is_comment_line(lines, line):
        line += step
    return line


def _is_expected(report: Diagnostic, expected: set[int], lines: LineIndex) -> bool:
    """MLIR often reports at the op around the mistake, or at its other end."""
    if report.severity not in (Severity.ERROR, Severity.WARNING):
        return False
    ends = [report.location, *(note.location for note in report.related if isinstance(note.location, Location))]
    starts = [end.span.start for end in ends] + [end.op.start for end in ends]
    starts += [op.start for op in report.location.op.ancestors() if op.parent is not None]
    return any(lines.line_of(start) in expected for start in starts)
