"""Diagnostics as the editor wants them."""

from __future__ import annotations

import functools
from pathlib import Path

from lsprotocol import types

from halflow_compiler.diagnostics import Diagnostic, FilePosition, Severity
from halflow_lsp.documents.open_file import OpenFile
from halflow_parser.ir.tree import Location, Span

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.INFORMATION: types.DiagnosticSeverity.Information,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}


def to_lsp(file: OpenFile, diagnostic: Diagnostic | Diagnostic[Span]) -> types.Diagnostic:
    related = [
        types.DiagnosticRelatedInformation(location_of(file, other.location), other.message)
        for other in diagnostic.related
    ]
    return types.Diagnostic(
        range=file.range(diagnostic.location),
        message=f"{diagnostic.message}\nhelp: {diagnostic.help}" if diagnostic.help else diagnostic.message,
        severity=_SEVERITIES[diagnostic.severity],
        code=diagnostic.code,
        code_description=_describe_code(diagnostic.code),
        source="halflow",
        related_information=related or None,
    )


def location_of(file: OpenFile, place: Location | Span | FilePosition) -> types.Location:
    if not isinstance(place, FilePosition):
        return file.location(place)
    position = types.Position(max(place.line - 1, 0), max(place.column - 1, 0))
    return types.Location(place.path.absolute().as_uri(), types.Range(position, position))


def _describe_code(code: str) -> types.CodeDescription | None:
    link = _links().get(code)
    return types.CodeDescription(link) if link else None


@functools.cache
def _links() -> dict[str, str]:
    """Into the manual: the copy that a wheel carries, or the one in the checkout. Editors open it as text, by line."""
    package = Path(__file__).parents[1]
    for manual in (package / "diagnostics.md", package.parent.parent / "docs" / "diagnostics.md"):
        if manual.is_file():
            lines = enumerate(manual.read_text(encoding="utf-8").splitlines(), 1)
            return {line[4:]: f"{manual.as_uri()}#L{number}" for number, line in lines if line.startswith("### ")}
    return {}
