"""Marks the other end of each mismatch too, since the line that was just changed may be that end."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from halflow_compiler.diagnostics import Diagnostic, Related, Severity
from halflow_parser.ir.tree import Location, Span
from halflow_parser.text.lines import LineIndex

# Where two parts of a file disagree, and either may be the wrong one.
_FAMILIES = ("abi/", "dispatch/", "layout/", "ordinal/", "target/")


def other_ends(lines: LineIndex, diagnostic: Diagnostic) -> Iterator[tuple[Span, str]]:
    """Those on other lines of the file, each cut to its first line."""
    if diagnostic.severity not in (Severity.ERROR, Severity.WARNING) or not diagnostic.code.startswith(_FAMILIES):
        return
    for note in diagnostic.related:
        if isinstance(note.location, Location):
            start, stop = note.location.span
            if (line := lines.line_of(start)) != lines.line_of(diagnostic.location.span.start):
                yield Span(start, min(stop, lines.line_end(line))), note.message


def marks(lines: LineIndex, found: Iterable[Diagnostic]) -> Iterator[Diagnostic[Span]]:
    """Only information, so that one mistake counts as one problem."""
    ends: dict[tuple[Span, str, str], list[Diagnostic]] = {}
    for diagnostic in found:
        for span, remark in other_ends(lines, diagnostic):
            ends.setdefault((span, diagnostic.code, remark), []).append(diagnostic)
    for (span, code, remark), reports in ends.items():
        message = f"{remark}\nline {lines.line_of(reports[0].location.span.start) + 1}: {reports[0].message}"
        related = tuple(Related(report.location.span, report.message) for report in reports)
        yield Diagnostic(code, Severity.INFORMATION, span, message, related)
