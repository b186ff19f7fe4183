"""How a run ends early, and how diagnostics leave the child."""

from __future__ import annotations

from halflow_compiler.diagnostics import Diagnostic, FilePosition, Related
from halflow_runner.protocol.outcomes import Remark, Report


class RunFailure(Exception):
    """Errors in the program, each with its place."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(diagnostics[0].message)
        self.diagnostics = diagnostics


def to_report(diagnostic: Diagnostic) -> Report:
    related = tuple(map(_to_remark, diagnostic.related))
    span = diagnostic.location.span
    return Report(diagnostic.code, diagnostic.severity, span, diagnostic.message, related, diagnostic.help)


def _to_remark(related: Related) -> Remark:
    if isinstance(related.location, FilePosition):
        return Remark(related.message, position=related.location)
    return Remark(related.message, related.location.span)
