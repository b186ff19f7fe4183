"""Diagnostics as the editor wants them. They are plain JSON, which is fast and needs none of LSP's classes."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, NamedTuple

from halflow_compiler.diagnostics import Diagnostic, FilePosition, Severity, span_of
from halflow_lsp.documents.positions import Encoding
from halflow_lsp.presentation.other_ends import marks
from halflow_parser.ir.tree import Location, Span
from halflow_parser.text.lines import LineIndex

Json = dict[str, Any]

_SEVERITIES = {Severity.ERROR: 1, Severity.WARNING: 2, Severity.INFORMATION: 3, Severity.HINT: 4}


class Page(NamedTuple):
    """A text, as the editor names and measures it."""

    uri: str
    lines: LineIndex
    encoding: Encoding

    def publication(self, version: int, found: list[Diagnostic]) -> Json:
        diagnostics = [*map(self.diagnostic, found), *map(self.diagnostic, marks(self.lines, found))]
        return {"uri": self.uri, "version": version, "diagnostics": diagnostics}

    def diagnostic(self, report: Diagnostic | Diagnostic[Span]) -> Json:
        shown = {
            "range": self._range(report.location),
            "message": f"{report.message}\nhelp: {report.help}" if report.help else report.message,
            "severity": _SEVERITIES[report.severity],
            "code": report.code,
            "source": "halflow",
        }
        if link := _links().get(report.code):
            shown["codeDescription"] = {"href": link}
        if related := [{"location": self.location(note.location), "message": note.message} for note in report.related]:
            shown["relatedInformation"] = related
        return shown

    def location(self, place: Location | Span | FilePosition) -> Json:
        if not isinstance(place, FilePosition):
            return {"uri": self.uri, "range": self._range(place)}
        position = _position(max(place.line - 1, 0), max(place.column - 1, 0))
        return {"uri": place.path.absolute().as_uri(), "range": {"start": position, "end": position}}

    def _range(self, place: Location | Span) -> Json:
        start, end = (_position(*self.encoding.line_and_column(self.lines, offset)) for offset in span_of(place))
        return {"start": start, "end": end}


def _position(line: int, column: int) -> Json:
    return {"line": line, "character": column}


@functools.cache
def _links() -> dict[str, str]:
    """Into the manual: the copy that a wheel carries, or the one in the checkout. Editors open it as text, by line."""
    package = Path(__file__).parents[1]
    for manual in (package / "diagnostics.md", package.parent.parent / "docs" / "diagnostics.md"):
        if manual.is_file():
            lines = enumerate(manual.read_text(encoding="utf-8").splitlines(), 1)
            return {line[4:]: f"{manual.as_uri()}#L{number}" for number, line in lines if line.startswith("### ")}
    return {}
