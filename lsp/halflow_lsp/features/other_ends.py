"""Marks the other end of each mismatch too, since the line that was just changed may be that end."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from halflow_compiler.diagnostics import Diagnostic, Related, Severity
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.diagnostics import to_lsp
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Location, Span

# Where two parts of a file disagree, and either may be the wrong one.
_FAMILIES = ("abi/", "dispatch/", "layout/", "ordinal/", "target/")


def register(server: Server) -> None:
    server.hooks.diagnostics.append(_marks)


def other_ends(file: OpenFile, diagnostic: Diagnostic) -> Iterator[tuple[Span, str]]:
    """Those on other lines of the file, each cut to its first line."""
    if diagnostic.severity not in (Severity.ERROR, Severity.WARNING) or not diagnostic.code.startswith(_FAMILIES):
        return
    for note in diagnostic.related:
        if isinstance(end := note.location, Location) and file.line_number(end) != file.line_number(
            diagnostic.location
        ):
            start, stop = end.span
            yield Span(start, min(stop, file.lines.line_end(file.lines.line_of(start)))), note.message


def _marks(file: OpenFile) -> Iterator[types.Diagnostic]:
    """Only information, so that one mistake counts as one problem."""
    ends: dict[tuple[Span, str, str], list[Diagnostic]] = {}
    for diagnostic in file.diagnostics or ():
        for span, remark in other_ends(file, diagnostic):
            ends.setdefault((span, diagnostic.code, remark), []).append(diagnostic)
    for (span, code, remark), reports in ends.items():
        message = f"{remark}\nline {file.line_number(reports[0].location)}: {reports[0].message}"
        related = tuple(Related(report.location.span, report.message) for report in reports)
        yield to_lsp(file, Diagnostic(code, Severity.INFORMATION, span, message, related))
