"""A file's text and its IR, kept in step through edits."""

from __future__ import annotations

import bisect

from halflow_parser.documents import parse_document, split
from halflow_parser.ir import Document, HasText, Op
from halflow_parser.lines import LineIndex


class SourceFile(HasText):
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = LineIndex(text)
        self.documents = [parse_document(self, chunk) for chunk in split(text)]

    def edit(self, start: int, end: int, new_text: str) -> None:
        self.__init__(self.text[:start] + new_text + self.text[end:])

    def document_at(self, offset: int) -> Document:
        return self.documents[max(bisect.bisect_right(self.documents, offset, key=lambda op: op.offset) - 1, 0)]

    def op_at(self, offset: int) -> Op | None:
        """The innermost op whose text holds the offset or ends at it."""
        return self.document_at(offset).descendant_at(offset)


def parse(text: str) -> Document:
    """The first document of a text."""
    return SourceFile(text).documents[0]
