"""How a run ends early."""

from __future__ import annotations

from halflow_compiler.diagnostics import Diagnostic


class RunFailure(Exception):
    """Errors in the program, each with its place."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(diagnostics[0].message)
        self.diagnostics = diagnostics


class RunRefusal(Exception):
    """A name or a value cannot be used, or a tool is missing. The message is for the user."""
