"""What is under the cursor."""

from __future__ import annotations

from msgspec import Struct

from halflow_lsp.documents.names import Name, NameKind
from halflow_lsp.documents.open_file import OpenFile
from halflow_parser.ir.attributes import Attribute
from halflow_parser.ir.tree import Location, Op, Span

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

    def _with_clause(self, span: Span) -> Span:
        text, (start, end) = self.file.text, span
        if text[start - 1 : start] != "(" or text[end : end + 1] != ")":
            return span
        start -= 1
        while start > 0 and text[start - 1].isalpha():
            start -= 1
        return Span(start, end + 1)
