"""A position in the text, and the tokens that can be taken there."""

from __future__ import annotations

import re

from halflow_parser.syntax import scanner
from halflow_parser.syntax.scanner import ParseError, ascii_pattern

_ANY_TOKEN = ascii_pattern(r'[%@#!^]?[\w$.]++|->|"[ !#-~]{0,30}"|(?s:.)')
_WORD_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$.")
_skip_gap = scanner.GAP.match


class Cursor:
    """`position` is always at a token or at `end`: blanks and comments are skipped as each token is taken."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text = text
        self.end = end
        self.position = start
        self.token_end = start  # of the last token taken
        # Some editors send a file's byte order mark along.
        self.move_past(start + (start == 0 and text.startswith("\ufeff", 0, end)))

    def move_past(self, token_end: int) -> None:
        self.token_end = token_end
        self.position = _skip_gap(self.text, token_end, self.end).end()  # type: ignore[union-attr]

    @property
    def character(self) -> str:
        return self.text[self.position] if self.position < self.end else ""

    def starts_line(self) -> bool:
        return scanner.indentation(self.text, self.position) >= 0

    def at(self, literal: str) -> bool:
        if not self.text.startswith(literal, self.position, self.end):
            return False
        after = self.position + len(literal)
        return literal[-1] not in _WORD_CHARACTERS or self.text[after : after + 1] not in _WORD_CHARACTERS

    def accept(self, literal: str) -> bool:
        if self.at(literal):
            self.move_past(self.position + len(literal))
            return True
        return False

    def expect(self, literal: str) -> None:
        if not self.at(literal):
            raise self.expected(f"`{literal}`")
        self.move_past(self.position + len(literal))

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position, self.end)

    def take(self, pattern: re.Pattern[str], description: str) -> str:
        match = pattern.match(self.text, self.position, self.end)
        if match is None:
            raise self.expected(description)
        self.move_past(match.end())
        return match[0]

    def integer(self) -> int:
        start = self.position
        return scanner.to_integer(self.take(scanner.INTEGER, "an integer"), start)

    def expected(self, description: str) -> ParseError:
        """The error for a missing token. When the next token is on another line, it marks where that one belongs."""
        found = self.peek(_ANY_TOKEN)
        if found and found[0] in ("%", "^") and self.starts_line():
            return ParseError(f"expected a name after this `{found[0]}`", *found.span())
        if found is None or self.starts_line():
            return ParseError(f"expected {description} after this", max(self.token_end - 1, 0), self.token_end)
        return ParseError(f"expected {description}, found {self.describe_token()}", *found.span())

    def describe_token(self) -> str:
        found = self.peek(_ANY_TOKEN)
        token = found[0][:40] if found else ""
        return f"`{token}`" if token.isascii() and token.isprintable() else f"the character U+{ord(token[0]):04X}"
