"""What checks and runs report."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from msgspec import Struct

from halflow_parser.ir.tree import Location, Span

# A `Location` follows its op through edits. A `Span` needs no IR, so a run's diagnostics leave their process with one.
if TYPE_CHECKING:
    import typing_extensions

    Where = typing_extensions.TypeVar("Where", bound=Location | Span, default=Location)
else:
    Where = TypeVar("Where")


class Severity(StrEnum):
    ERROR = "error"  # IREE would refuse it, crash or compute wrongly, or a documented rule is broken
    WARNING = "warning"  # very likely a mistake
    INFORMATION = "information"
    HINT = "hint"


class FilePosition(Struct, frozen=True):
    """A place in another file, such as a C source. Counted from 1."""

    path: Path
    line: int = 1
    column: int = 1


class Related(Struct, Generic[Where], frozen=True):
    """The other end of a mistake."""

    location: Where | FilePosition
    message: str


class Edit(Struct, frozen=True):
    location: Location
    text: str  # with "\n" for line breaks; whoever applies it uses the file's own


class Fix(Struct, frozen=True):
    title: str
    edits: tuple[Edit, ...]
    keeps_meaning: bool = False  # only these are applied by `check --fix`


class Diagnostic(Struct, Generic[Where], frozen=True):
    """Messages are plain text and hold no line numbers, since they are cached while lines move."""

    code: str
    severity: Severity
    location: Where
    message: str
    related: tuple[Related[Where], ...] = ()
    help: str | None = None
    fixes: tuple[Fix, ...] = ()

    def with_spans(self, to_span: Callable[[Where], Span]) -> Diagnostic[Span]:
        """The same report at other places, without its fixes."""
        related = tuple(
            Related(note.location if isinstance(note.location, FilePosition) else to_span(note.location), note.message)
            for note in self.related
        )
        return Diagnostic(self.code, self.severity, to_span(self.location), self.message, related, self.help)


def span_of(place: Location | Span) -> Span:
    return place.span if isinstance(place, Location) else place


class Rule(Struct, frozen=True):
    """One diagnostic code. Codes are public: once released, a code keeps its name and meaning."""

    code: str  # family/name
    severity: Severity
    explanation: str  # Markdown for docs/diagnostics.md: the mistake, what IREE does with it, the way out

    def at(
        self,
        location: Where,
        message: str,
        *,
        related: Iterable[Related[Where]] = (),
        help: str | None = None,
        fixes: Iterable[Fix] = (),
        severity: Severity | None = None,
    ) -> Diagnostic[Where]:
        return Diagnostic(self.code, severity or self.severity, location, message, tuple(related), help, tuple(fixes))


RULES: dict[str, Rule] = {}


def rule(code: str, severity: Severity, explanation: str) -> Rule:
    """Declares a code, once."""
    if code in RULES:
        raise ValueError(f"{code} is declared twice")
    RULES[code] = Rule(code, severity, explanation)
    return RULES[code]
