"""The error for a program that cannot be run."""

from __future__ import annotations

from halflow_compiler.diagnostics import Related
from halflow_parser.ir.tree import Location


class LoweringError(Exception):
    """Why a program cannot be run. The message is for the user."""

    def __init__(self, location: Location, message: str, *related: Related, help: str | None = None) -> None:
        super().__init__(message)
        self.location, self.message, self.related, self.help = location, message, related, help
