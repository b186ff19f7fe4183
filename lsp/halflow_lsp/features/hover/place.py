"""What is under the cursor."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from halflow_lsp.documents.brackets import brackets_in
from halflow_lsp.documents.names import Name, NameKind, occurrences
from halflow_lsp.documents.open_file import OpenFile
from halflow_parser.ir.attributes import Attribute, DialectAttr, DictAttr, as_items
from halflow_parser.ir.tree import ALIAS, Location, Op, Span

_WORD = re.compile(r"#?[\w.]+")
_KEY = re.compile(r"([\w.]+)\s*=")
_LONGEST_WORD = 100

Explanation = tuple[Span, str] | None
"""The text that is explained, and Markdown."""


class Place(Struct, frozen=True):
    file: OpenFile
    offset: int
    op: Op
    name: Name | None

    @property
    def alias(self) -> Op | None:
        is_alias = self.name is not None and self.name.kind is NameKind.ALIAS
        return self.name.target if self.name and is_alias and isinstance(self.name.target, Op) else None

    def attribute(self) -> tuple[str, Attribute, Span] | None:
        """The op's attribute that is written here, as in `binding(1)`, with the keyword and the parentheses."""
        for key, (start, end) in self.op.attribute_spans.items():
            span = self._with_clause(Location(self.op, start, end).span)
            if span.start <= self.offset < span.end and key in self.op.attributes:
                return key, self.op.attributes[key], span
        return None

    def meaning(self) -> tuple[Attribute, Span] | None:
        """What the alias under the cursor stands for, else the attribute that is written here."""
        if self.name and self.alias:
            value = self.alias.attributes.get("value")
            return (value, self.name.span) if value else None
        return written[1:] if (written := self.attribute()) else None

    def dialect_attributes(self) -> Iterator[tuple[DialectAttr, Span]]:
        """Those written around the cursor, the innermost first; or the one that an alias or a key here stands for."""
        if self.name and self.alias:
            value, span = self.alias.attributes.get("value"), self.name.span
        elif key := _KEY.match(self.file.text, self.word.start):
            value, span = self.op.attributes.get(key[1]), Span(*key.span(1))
        else:
            value, span = None, self.word
        if isinstance(value, DialectAttr):
            yield value, span
        for brackets in () if self.name else brackets_in(self.op, self.word.end + 1):
            written = (each for value in self.op.attributes.values() for each in _nested(value))
            if found := next((each for each in written if f"#{each.name}" == brackets.word), None):
                yield found, brackets.with_word()

    @property
    def user(self) -> Op:
        """The op here or, at the definition of an alias, the first op that uses it."""
        uses = occurrences(self.op) if self.op.name == ALIAS else ()
        return next((name.op for name in uses if name.op.name != ALIAS), self.op)

    @property
    def word(self) -> Span:
        words = _WORD.finditer(self.file.text, max(self.offset - _LONGEST_WORD, 0), self.offset + _LONGEST_WORD)
        around = (Span(*word.span()) for word in words if word.start() <= self.offset < word.end())
        return next(around, Span(self.offset, self.offset - 1))

    def _with_clause(self, span: Span) -> Span:
        text, (start, end) = self.file.text, span
        if text[start - 1 : start] != "(" or text[end : end + 1] != ")":
            return span
        start -= 1
        while start > 0 and text[start - 1].isalpha():
            start -= 1
        return Span(start, end + 1)


def _nested(attribute: Attribute) -> Iterator[DialectAttr]:
    if isinstance(attribute, DialectAttr):
        yield attribute
    pairs = attribute.parameters if isinstance(attribute, DialectAttr) else ()
    pairs_of_dictionary = attribute.entries if isinstance(attribute, DictAttr) else ()
    for inner in (*as_items(attribute), *(value for _, value in (*pairs, *pairs_of_dictionary))):
        yield from _nested(inner)
