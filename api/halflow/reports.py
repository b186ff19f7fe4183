"""Diagnostics as users get them: with files, lines and columns, as text or JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import TextIO

import msgspec

from halflow_compiler.diagnostics import Diagnostic, FilePosition, span_of
from halflow_parser.ir.tree import Location, Span
from halflow_parser.text.lines import LineIndex

_EXCERPT_WIDTH = 160
_STYLES = {"error": "bold red", "warning": "bold yellow", "information": "bold blue", "hint": "bold cyan"}
# A file's text must not be able to steer the terminal.
_CONTROL_CHARACTERS = dict.fromkeys((*range(32), *range(127, 160), 8232, 8233), "�") | {9: " "}


class Related(msgspec.Struct, frozen=True, kw_only=True):
    """The other end of a mistake, in the same file or in a C source."""

    file: str
    line: int
    column: int
    message: str


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Lines and columns count from 1, columns in characters. The end is just past the marked text."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    severity: str  # error, warning, information or hint
    code: str
    message: str
    related: tuple[Related, ...] = ()
    help: str | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.severity}[{self.code}]: {self.message}"


def to_report(diagnostic: Diagnostic | Diagnostic[Span], file: str, lines: LineIndex) -> Report:
    def related(place: Location | Span | FilePosition, message: str) -> Related:
        if isinstance(place, FilePosition):
            return Related(file=_short_path(str(place.path)), line=place.line, column=place.column, message=message)
        line, column = lines.position(span_of(place).start)
        return Related(file=file, line=line + 1, column=column + 1, message=message)

    (line, column), (end_line, end_column) = map(lines.position, span_of(diagnostic.location))
    return Report(
        file=file,
        line=line + 1,
        column=column + 1,
        end_line=end_line + 1,
        end_column=end_column + 1,
        severity=diagnostic.severity.value,
        code=diagnostic.code,
        message=diagnostic.message,
        related=tuple(related(note.location, note.message) for note in diagnostic.related),
        help=diagnostic.help,
    )


def _short_path(path: str) -> str:
    try:
        relative = os.path.relpath(path)
    except (OSError, ValueError):  # the working directory is gone, or on another drive
        return path
    return path if relative.startswith("..") else relative


def as_json(reports: Iterable[Report]) -> str:
    return json.dumps(msgspec.to_builtins(list(reports)), indent=2)


def print_reports(reports: Iterable[Report], lines: LineIndex, stream: TextIO) -> None:
    """Each report with its source line, in colour on a terminal."""
    rows = [row for report in reports for row in _rows(report, lines)]
    rows = [[(text.translate(_CONTROL_CHARACTERS), style) for text, style in row] for row in rows]
    if not rows or not stream.isatty():
        stream.writelines("".join(text for text, _ in row) + "\n" for row in rows)
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, soft_wrap=True)
    for row in rows:
        console.print(Text.assemble(*row))


def _rows(report: Report, lines: LineIndex) -> list[list[tuple[str, str]]]:
    style = _STYLES[report.severity]
    excerpt, indent, width = _excerpt(report, lines)
    gutter = f"{report.line:>5} | "
    return [
        [
            (f"{report.file}:{report.line}:{report.column}: ", "bold"),
            (f"{report.severity}[{report.code}]", style),
            (f": {report.message}", "bold"),
        ],
        [(gutter, "dim"), (excerpt, "")],
        [("| ".rjust(len(gutter)), "dim"), (" " * indent + "^" * width, style)],
        *([("   note: ", "bold"), (f"{it.file}:{it.line}:{it.column}: {it.message}", "")] for it in report.related),
        *([[("   help: ", "bold green"), (report.help, "")]] if report.help else []),
    ]


def _excerpt(report: Report, lines: LineIndex) -> tuple[str, int, int]:
    """The part of the line around the mark, and the mark's column and width in it."""
    line_start, line_end = lines.line_start(report.line - 1), lines.line_end(report.line - 1)
    start = min(line_start + report.column - 1, line_end)
    end = line_start + report.end_column - 1 if report.end_line == report.line else line_end
    first = line_start if start - line_start < _EXCERPT_WIDTH - 40 else start - _EXCERPT_WIDTH // 2
    last = min(line_end, first + _EXCERPT_WIDTH)
    before = ("..." if first > line_start else "") + lines.text[first:start].lstrip()
    excerpt = before + lines.text[start:last] + ("..." if last < line_end else "")
    return excerpt, len(before), max(min(end, last) - start, 1)
