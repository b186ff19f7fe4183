"""What the rewrites of older spellings share."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.diagnostics import Edit, Fix
from halflow_compiler.model.spelling import COMMENT_OR_STRING
from halflow_parser.ir import notes
from halflow_parser.ir.tree import Location, Op
from halflow_parser.syntax import scanner


def old_spellings(op: Op, *kinds: str) -> Iterator[Location]:
    """The places where the parser met one of these kinds of old spelling."""
    for note in op.notes:
        if note.kind == notes.OLD_SPELLING and note.detail in kinds:
            yield Location(op, note.start, note.end)


def indent_at(location: Location) -> str:
    text, start = location.op.document.text, location.span.start
    line = text[max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1 : start]
    return line[: len(line) - len(line.lstrip())]


def rewrite(location: Location, text: str) -> Edit:
    """Replaces a range. A comment in it that the new text lacks goes first, on a line of its own."""
    comments = [match[1] for match in COMMENT_OR_STRING.finditer(location.text) if match[1] and match[1] not in text]
    line_break = f"\n{indent_at(location)}"
    return Edit(location, "".join(f" {comment}{line_break}" for comment in comments) + text)


def upgrade(*edits: Edit) -> list[Fix]:
    return [Fix("Use today's spelling", edits, keeps_meaning=True)]


def closing_of(code: str, opener: int) -> int | None:
    """The position of the bracket that closes the one at `opener`."""
    try:
        return scanner.brackets_end(code, opener, len(code)) - 1
    except scanner.ParseError:
        return None
