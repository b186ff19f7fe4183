"""Finds where a type or attribute ends, without reading it."""

from __future__ import annotations

from halflow_parser.syntax import scanner
from halflow_parser.syntax.cursor import Cursor
from halflow_parser.syntax.scanner import ascii_pattern

WORD = ascii_pattern(rf"[#!]{scanner.SUFFIX_TEXT}|{scanner.NAME_TEXT}")
SPACED_BRACKET = ascii_pattern(r"(?:tensor|memref|vector|complex|affine_map|affine_set|array)\s++<")
_NUMBER = ascii_pattern(rf"-?\s*+(?:{scanner.NUMBER_TEXT})")
_MORE_FLAGS = ascii_pattern(rf"(?:\s*+\|\s*+{scanner.NAME_TEXT})++")


class Skipper(Cursor):
    def skip_brackets(self, opener: str) -> None:
        if self.character != opener:
            raise self.expected(f"`{opener}`")
        self.move_past(scanner.brackets_end(self.text, self.position, self.end))

    def accept_colon(self) -> bool:
        return not self.at("::") and self.accept(":")

    def word_end(self, name_end: int) -> int:
        """The end of a word, with its `<...>` if it has one."""
        if spaced := self.peek(SPACED_BRACKET):
            name_end = spaced.end() - 1
        if self.text.startswith("<", name_end, self.end):
            return scanner.brackets_end(self.text, name_end, self.end)
        return name_end

    def skip_type(self) -> None:
        if self.character == "(":
            self.skip_brackets("(")
            self.expect("->")
            if self.character == "(":
                self.skip_brackets("(")
                return
        word = self.peek(WORD)
        if word is None or self.peek(scanner.SURE_OP_START):
            raise self.expected("a type")
        self.move_past(self.word_end(word.end()))

    def skip_value(self) -> bool:
        """Moves past an attribute's value, and says whether a type may follow it."""
        first = self.character
        if first == "(":
            self.skip_type()
        elif first in scanner.CLOSERS:
            self.skip_brackets(first)
        elif first == '"':
            self.move_past(scanner.string_end(self.text, self.position, self.end))
            return True
        elif number := self.peek(_NUMBER):
            self.move_past(number.end())
            return True
        elif (word := self.peek(WORD)) and not self.peek(scanner.SURE_OP_START):
            return self._skip_word(word[0], word.end())
        else:
            raise self.expected("an attribute")
        return False

    def _skip_word(self, word: str, name_end: int) -> bool:
        if word in ("loc", "distinct") and self.text.startswith(("(", "["), name_end, self.end):
            name_end = scanner.brackets_end(self.text, name_end, self.end)
        elif flags := _MORE_FLAGS.match(self.text, name_end, self.end):
            name_end = flags.end()
        self.move_past(self.word_end(name_end))
        if word[0] == "#":
            return "." in word or self.token_end > name_end
        return word in ("sparse", "dense", "dense_resource")
