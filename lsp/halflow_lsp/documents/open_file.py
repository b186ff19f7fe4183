"""A file that is open in the editor, and who may touch its IR when.

The parser edits the IR in place. So edits wait in a queue, and are applied on a thread while nobody reads:

- Code on the event loop may read from `await file.current()` until its next `await`.
- `await file.read(function)` runs a long reader on a thread, beside other readers. Edits wait for it.
- `await file.in_turn(function)` runs a short reader between the edits that came before it and those that come after.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from lsprotocol import types
from msgspec import Struct, field

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.fixes import line_break_of
from halflow_compiler.diagnostics import Diagnostic, Edit, span_of
from halflow_compiler.settings import Settings
from halflow_lsp.documents.changes import AppliedEdit, Change, ParsedText
from halflow_lsp.documents.positions import Encoding
from halflow_lsp.documents.uris import path_of
from halflow_parser.ir.tree import Document, Location, Span
from halflow_parser.text.lines import LineIndex

__all__ = ["AppliedEdit", "OpenFile", "OutdatedError", "path_of", "range_in"]

T = TypeVar("T")

_LARGE = 500_000  # characters, which take tenths of a second to parse
_MOST_IN_VIEW = 40  # dumps


class OutdatedError(Exception):
    """A reader gave way to an edit."""


class _Batch(Struct):
    """Edits that are applied together, and the readers whose turn comes after them."""

    version: int
    changes: list[Change] = field(default_factory=list)
    turns: list[Callable[[], None]] = field(default_factory=list)


class OpenFile:
    def __init__(
        self, item: types.TextDocumentItem, encoding: Encoding, settings: Settings, analysis: Analysis | None = None
    ) -> None:
        """An `analysis` of the same text is taken over."""
        self.uri = item.uri
        self.path = path_of(item.uri)
        self.encoding = encoding
        self.version = item.version  # of the text in `analysis`
        self.latest_version = item.version  # of the last edit in the queue
        self.settings = settings
        self.diagnostics: list[Diagnostic] | None = None  # of the checks, once they have seen the last edit
        self.verifier_status = ""  # which IREE was asked about it, or why none was
        self.checked_documents: set[int] = set()  # of a large log, the numbers of those that `diagnostics` cover
        self.is_closed = False
        self.needs_attention = asyncio.Event()  # wakes the task that applies edits and publishes diagnostics
        self._content: ParsedText | str = item.text
        if analysis and analysis.file.text is item.text:
            self._content = ParsedText(analysis, self.path, encoding)
        self._queue = deque([_Batch(item.version)])  # empty only while the file is current
        self._is_current = asyncio.Event()
        self._is_checked = asyncio.Event()
        self._readers: set[asyncio.Future[Any]] = set()

    @property
    def _parsed(self) -> ParsedText:
        assert isinstance(self._content, ParsedText), "await `current()` first"
        return self._content

    @property
    def analysis(self) -> Analysis:
        return self._parsed.analysis

    @property
    def parse_failure(self) -> Exception | None:
        return self._parsed.failure

    @property
    def lines(self) -> LineIndex:
        return self._parsed.lines

    @property
    def text(self) -> str:
        return self._content if isinstance(self._content, str) else self.lines.text

    @property
    def is_large(self) -> bool:
        return len(self.text) > _LARGE

    @property
    def is_large_log(self) -> bool:
        """If so, a dump is parsed only when someone looks into it."""
        return self.is_large and self.analysis.file.ends_in_dump

    @property
    def is_current(self) -> bool:
        return self._is_current.is_set()

    def is_overtaken(self) -> bool:
        """Whether a reader's work has become useless."""
        return not self.is_current or self.is_closed

    async def current(self) -> None:
        """Waits until the IR holds every edit received."""
        while not self.is_current:
            await self._is_current.wait()

    async def checked(self) -> None:
        """Waits, beyond `current`, for `diagnostics`."""
        while self.diagnostics is None:
            await self._is_checked.wait()

    async def read(self, reader: Callable[[], T]) -> T:
        await self.current()
        reading = asyncio.get_running_loop().run_in_executor(None, reader)
        self._readers.add(reading)
        reading.add_done_callback(self._readers.discard)
        # A cancelled request does not stop its thread, so edits must go on waiting for it.
        return await asyncio.shield(reading)

    async def in_turn(self, reader: Callable[[], T]) -> T:
        if self.is_current:
            return reader()
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        def take_turn() -> None:
            try:
                if not answer.cancelled():
                    answer.set_result(reader())
            except Exception as error:
                answer.set_exception(error)

        self._queue[-1].turns.append(take_turn)
        return await answer

    def while_current(self, items: Iterable[T]) -> Iterator[T]:
        """For the loops of a long reader, so that a keystroke never waits for an answer that it makes useless."""
        for item in items:
            if not self.is_current:
                raise OutdatedError
            yield item

    def enqueue(self, changes: Sequence[Change], version: int) -> None:
        # The first batch may be being applied.
        if len(self._queue) < 2 or self._queue[-1].turns:
            self._queue.append(_Batch(version))
        self._queue[-1].changes += changes
        self._queue[-1].version = self.latest_version = version
        self.diagnostics = None
        self._is_current.clear()
        self._is_checked.clear()
        self.needs_attention.set()

    def change_settings(self, settings: Settings) -> None:
        self.settings = settings
        self.enqueue([], self.latest_version)

    def finish_check(self, diagnostics: list[Diagnostic]) -> None:
        self.diagnostics = diagnostics
        self._is_checked.set()

    async def catch_up(self) -> list[AppliedEdit]:
        """Applies all that is queued. Only one task may call this."""
        applied: list[AppliedEdit] = []
        while not self.is_current:
            if self._readers:
                await asyncio.wait(self._readers)
            applied += await asyncio.to_thread(self._apply, self._queue[0].changes)
            batch = self._queue.popleft()
            self.version = batch.version
            for take_turn in batch.turns:
                take_turn()
            if not self._queue:
                self.analysis.settings = self.settings
                self._is_current.set()
        return applied

    def _apply(self, changes: list[Change]) -> list[AppliedEdit]:
        if isinstance(self._content, str):
            self._content = ParsedText(self._content, self.path, self.encoding)
        return self._content.apply(changes)

    def document_at(self, offset: int) -> Document:
        return self.analysis.file.document_at(offset)

    def documents_within(self, span: Span) -> list[Document]:
        documents = self.analysis.file.documents
        first, last = map(documents.number_at, span)
        # Some editors ask about the whole file.
        return documents[first : min(last + 1, first + _MOST_IN_VIEW) if self.is_large_log else last + 1]

    def documents_to_search(self) -> Sequence[Document]:
        return [] if self.is_large_log else self.analysis.file.documents

    def documents_to_check(self) -> Sequence[Document]:
        """Of a large log, the first dump and those that were looked at last."""
        documents = self.analysis.file.documents
        if not self.is_large_log:
            return documents
        documents.forget_dumps(but=_MOST_IN_VIEW)
        self.checked_documents = set(documents.parsed) | {1}
        return [documents[number] for number in sorted(self.checked_documents)]

    @property
    def has_unchecked_view(self) -> bool:
        return self.is_large_log and not self.checked_documents.issuperset(list(self.analysis.file.documents.parsed))

    def line_number(self, location: Location) -> int:
        """Counted from 1, for people."""
        return self.lines.line_of(location.span.start) + 1

    def offset(self, position: types.Position) -> int:
        return self.encoding.offset(self.lines, position)

    def span(self, range_: types.Range) -> Span:
        return self.encoding.span(self.lines, range_)

    def position(self, offset: int) -> types.Position:
        return types.Position(*self.encoding.line_and_column(self.lines, offset))

    def range(self, place: Span | Location) -> types.Range:
        return range_in(self.lines, self.encoding, place)

    def location(self, place: Span | Location) -> types.Location:
        return types.Location(self.uri, self.range(place))

    def text_edit(self, place: Span | Location, text: str) -> types.TextEdit:
        """Line breaks in the text become those of the file."""
        return types.TextEdit(self.range(place), text.replace("\r\n", "\n").replace("\n", line_break_of(self.text)))

    def workspace_edit(self, edits: Sequence[Edit]) -> types.WorkspaceEdit:
        return types.WorkspaceEdit({self.uri: [self.text_edit(edit.location, edit.text) for edit in edits]})


def range_in(lines: LineIndex, encoding: Encoding, place: Span | Location) -> types.Range:
    return types.Range(*(types.Position(*encoding.line_and_column(lines, offset)) for offset in span_of(place)))
