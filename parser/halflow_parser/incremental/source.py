"""A file's text and its IR, kept in step through edits."""

from __future__ import annotations

import bisect
import threading
from collections.abc import Sequence
from typing import overload

from halflow_parser.incremental.reparse import reparse
from halflow_parser.incremental.splicing import Change
from halflow_parser.ir.tree import Document, Op
from halflow_parser.syntax.documents import SEPARATOR_MARK, SPLIT_FLAG, Chunk, parse_document, split
from halflow_parser.text.editable import Text
from halflow_parser.text.lines import LineIndex


class Documents(Sequence[Document]):
    """A log may have thousands of dumps, so each is parsed when it is first asked for."""

    def __init__(self, source: Text, chunks: list[Chunk], kept: dict[Chunk, Document]) -> None:
        self.chunks = chunks
        self.parsed = {number: kept[chunk] for number, chunk in enumerate(chunks) if chunk in kept}
        self._source = source
        self._parsing = threading.Lock()

    def parse_all_but_dumps(self) -> None:
        for number, chunk in enumerate(self.chunks):
            if not chunk.is_dump:
                self._document(number)

    def __len__(self) -> int:
        return len(self.chunks)

    @overload
    def __getitem__(self, index: int) -> Document: ...
    @overload
    def __getitem__(self, index: slice) -> list[Document]: ...
    def __getitem__(self, index: int | slice) -> Document | list[Document]:
        numbers = range(len(self.chunks))[index]
        return self._document(numbers) if isinstance(numbers, int) else [*map(self._document, numbers)]

    def _document(self, number: int) -> Document:
        if (document := self.parsed.get(number)) is None:
            with self._parsing:
                document = self.parsed.get(number) or parse_document(self._source, self.chunks[number])
                self.parsed[number] = document
        return document

    def forget_dumps(self, but: int) -> None:
        """Lets go of the trees of all dumps but those that were parsed last."""
        with self._parsing:
            for number in [number for number in self.parsed if self.chunks[number].is_dump][:-but]:
                del self.parsed[number]

    def number_at(self, offset: int) -> int:
        return max(bisect.bisect_right(self.chunks, offset, key=lambda chunk: chunk.start) - 1, 0)


class SourceFile(Text):
    def __init__(self, text: str, *, is_lazy: bool = False) -> None:
        """A lazy file parses no document until it is asked for."""
        super().__init__(text)
        self.lines = LineIndex(text)
        self.documents = Documents(self, list(split(self)), {})
        if not is_lazy:
            self.documents.parse_all_but_dumps()

    @property
    def ends_in_dump(self) -> bool:
        return self.documents.chunks[-1].is_dump

    def edit(self, start: int, end: int, new_text: str) -> int | None:
        """Replaces a range of the text. Gives the number of ops read again, or None if whole documents were."""
        start = min(max(start, 0), len(self.text))
        end = min(max(end, start), len(self.text))
        change = Change(start, end, start + len(new_text))
        documents, edited = self.documents, self.documents.number_at(start)
        could_split = self._could_split(start, end)
        self.replace(start, end, new_text)
        self.lines.update(self.text, *change)
        moved = _moved(documents.chunks, edited, change.growth)
        chunks = list(split(self)) if could_split or self._could_split(start, change.new_end) else moved
        is_in_one = end <= documents.chunks[edited].end and chunks == moved
        ops_read = reparse(documents.parsed[edited], change) if is_in_one and edited in documents.parsed else None
        kept: dict[Chunk, Document] = {}
        for number, document in documents.parsed.items():
            if number < edited or (number > edited and document.offset >= end) or ops_read is not None:
                document.offset = moved[number].start
                kept[moved[number]] = document
        self.documents = Documents(self, chunks, kept)
        self.documents.parse_all_but_dumps()
        return ops_read

    def _could_split(self, start: int, end: int) -> bool:
        """Whether the lines of a range have a say in where documents start."""
        lines = self.lines
        start, end = lines.line_start(lines.line_of(start)), lines.line_end(lines.line_of(end))
        return any(self.text.find(mark, start, end) >= 0 for mark in (SEPARATOR_MARK, SPLIT_FLAG))

    def document_at(self, offset: int) -> Document:
        return self.documents[self.documents.number_at(offset)]

    def op_at(self, offset: int) -> Op | None:
        """The innermost op whose text holds the offset or ends at it."""
        return self.document_at(offset).descendant_at(offset)


def _moved(chunks: list[Chunk], edited: int, growth: int) -> list[Chunk]:
    """Where the documents lie if one has grown, and none has come or gone."""
    later = (Chunk(start + growth, end + growth, is_dump) for start, end, is_dump in chunks[edited + 1 :])
    return [*chunks[:edited], chunks[edited]._replace(end=chunks[edited].end + growth), *later]


def parse(text: str) -> Document:
    """The first document of a text."""
    return SourceFile(text).documents[0]
