"""A file's text and its IR, kept in step through edits."""

from __future__ import annotations

import bisect

from halflow_parser.incremental.reparse import reparse
from halflow_parser.incremental.splicing import Change
from halflow_parser.ir.tree import Document, Op
from halflow_parser.syntax.documents import SEPARATOR_MARK, SPLIT_FLAG, Chunk, parse_document, split
from halflow_parser.text.editable import Text
from halflow_parser.text.lines import LineIndex


class SourceFile(Text):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.lines = LineIndex(text)
        self.documents = [parse_document(self, chunk) for chunk in split(self)]

    def edit(self, start: int, end: int, new_text: str) -> int | None:
        """Replaces a range of the text. Gives the number of ops read again, or None if whole documents were."""
        start = min(max(start, 0), len(self.text))
        end = min(max(end, start), len(self.text))
        change = Change(start, end, start + len(new_text))
        could_split = self._could_split(start, end)
        self.replace(start, end, new_text)
        self.lines.update(self.text, *change)
        if not could_split and not self._could_split(start, change.new_end):
            document = self.document_at(start)
            if (ops_read := reparse(document, change)) is not None:
                for later in self.documents[self.documents.index(document) + 1 :]:
                    later.offset += change.growth
                return ops_read
        self._split_again(change)
        return None

    def _could_split(self, start: int, end: int) -> bool:
        """Whether the lines of a range have a say in where documents start."""
        lines = self.lines
        start, end = lines.line_start(lines.line_of(start)), lines.line_end(lines.line_of(end))
        return any(self.text.find(mark, start, end) >= 0 for mark in (SEPARATOR_MARK, SPLIT_FLAG))

    def _split_again(self, change: Change) -> None:
        """Keeps the documents that lie wholly before or after the change."""
        edited = self.document_at(change.start)
        kept: dict[Chunk, Document] = {}
        for document in self.documents:
            if document is edited or edited.offset < document.offset <= change.old_end:
                continue
            document.offset = change.moved(document.offset)
            kept[Chunk(document.offset, document.offset + document.length, document.is_dump)] = document
        self.documents = [kept.get(chunk) or parse_document(self, chunk) for chunk in split(self)]

    def document_at(self, offset: int) -> Document:
        return self.documents[max(bisect.bisect_right(self.documents, offset, key=lambda op: op.offset) - 1, 0)]

    def op_at(self, offset: int) -> Op | None:
        """The innermost op whose text holds the offset or ends at it."""
        return self.document_at(offset).descendant_at(offset)


def parse(text: str) -> Document:
    """The first document of a text."""
    return SourceFile(text).documents[0]
