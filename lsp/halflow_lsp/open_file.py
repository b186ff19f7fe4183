"""A file that is open in the editor, and who may touch its IR when.

The parser edits the IR in place. So edits wait in a queue, and are applied on a thread while nobody reads:

- Code on the event loop may read from `await file.current()` until its next `await`.
- `await file.read(function)` runs a long reader on a thread, beside other readers. Edits wait for it.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from lsprotocol import types
from pygls.uris import to_fs_path

from halflow_compiler.analysis import Analysis
from halflow_compiler.diagnostics import Edit
from halflow_compiler.settings import Settings
from halflow_lsp.positions import Encoding
from halflow_parser.ir import Location, Span
from halflow_parser.lines import LineIndex

T = TypeVar("T")

_LARGE = 500_000  # characters, which take about a tenth of a second to parse
_LINE_END = re.compile(r"\r\n?|\n")


class AppliedEdit(NamedTuple):
    """`start:old_end` of the text before became `start:new_end`."""

    start: int
    old_end: int
    new_end: int


class OpenFile:
    def __init__(self, item: types.TextDocumentItem, encoding: Encoding, settings: Settings) -> None:
        self.uri = item.uri
        self.path = path_of(item.uri)
        self.encoding = encoding
        self.version = item.version  # of the text in `analysis`
        self.latest_version = item.version  # of the last edit in the queue
        self.settings = settings
        self.is_closed = False
        self._analysis: Analysis | None = None
        self._first_text = item.text
        self._queue: list[types.TextDocumentContentChangeEvent] = []
        self._is_current = asyncio.Event()
        self._readers: set[asyncio.Future[object]] = set()

    @property
    def analysis(self) -> Analysis:
        assert self._analysis is not None, "await `current()` first"
        return self._analysis

    @property
    def text(self) -> str:
        return self.analysis.file.text

    @property
    def lines(self) -> LineIndex:
        return self.analysis.file.lines

    @property
    def is_large(self) -> bool:
        return len(self._first_text if self._analysis is None else self.text) > _LARGE

    @property
    def is_current(self) -> bool:
        return self._is_current.is_set()

    async def current(self) -> None:
        """Waits until the IR holds every edit received."""
        while not self.is_current:
            await self._is_current.wait()

    async def read(self, reader: Callable[[], T]) -> T:
        await self.current()
        reading = asyncio.get_running_loop().run_in_executor(None, reader)
        self._readers.add(reading)  # type: ignore[arg-type]
        reading.add_done_callback(self._readers.discard)
        # A cancelled request does not stop its thread, so edits must go on waiting for it.
        return await asyncio.shield(reading)

    def enqueue(self, changes: Sequence[types.TextDocumentContentChangeEvent], version: int) -> None:
        self._queue += changes
        self.latest_version = version
        self._is_current.clear()

    def change_settings(self, settings: Settings) -> None:
        self.settings = settings
        self._is_current.clear()

    async def catch_up(self) -> list[AppliedEdit]:
        """Applies all that is queued. Only one task may call this."""
        applied: list[AppliedEdit] = []
        while not self.is_current:
            if self._readers:
                await asyncio.wait(self._readers)
            changes, self._queue = self._queue, []
            version, settings = self.latest_version, self.settings
            applied += await asyncio.to_thread(self._apply, changes, settings)
            self.version = version
            if not self._queue and settings is self.settings:
                self._is_current.set()
        return applied

    def _apply(self, changes: list[types.TextDocumentContentChangeEvent], settings: Settings) -> list[AppliedEdit]:
        if self._analysis is None or self._analysis.settings != settings:
            text = self._first_text if self._analysis is None else self.text
            self._analysis, self._first_text = Analysis(text, self.path, settings), ""
        return [self._apply_change(change) for change in changes]

    def _apply_change(self, change: types.TextDocumentContentChangeEvent) -> AppliedEdit:
        if isinstance(change, types.TextDocumentContentChangePartial):
            (start, end), new_text = self.span(change.range), change.text
        else:
            start, end, new_text = _difference(self.text, change.text)
        self.analysis.edit(start, end, new_text)
        return AppliedEdit(start, end, start + len(new_text))

    def offset(self, position: types.Position) -> int:
        return self.encoding.offset(self.lines, position)

    def span(self, range_: types.Range) -> Span:
        return self.encoding.span(self.lines, range_)

    def position(self, offset: int) -> types.Position:
        return self.encoding.position(self.lines, offset)

    def range(self, place: Span | Location) -> types.Range:
        return self.encoding.range(self.lines, place.span if isinstance(place, Location) else place)

    def location(self, place: Span | Location) -> types.Location:
        return types.Location(self.uri, self.range(place))

    def text_edit(self, place: Span | Location, text: str) -> types.TextEdit:
        """Line breaks in the text become those of the file."""
        line_end = _LINE_END.match(self.text, self.lines.line_end(0))
        return types.TextEdit(self.range(place), text.replace("\n", line_end.group()) if line_end else text)

    def workspace_edit(self, edits: Sequence[Edit]) -> types.WorkspaceEdit:
        return types.WorkspaceEdit({self.uri: [self.text_edit(edit.location, edit.text) for edit in edits]})


def path_of(uri: str) -> Path | None:
    """None for an untitled buffer, or anything else that is not a local file."""
    try:
        path = to_fs_path(uri)
    except ValueError:
        return None
    return Path(path) if path and "\0" not in path else None


def _difference(old: str, new: str) -> tuple[int, int, str]:
    """One edit that turns a text into another, so that editors which send whole texts are served incrementally."""
    shorter = min(len(old), len(new))
    prefix = _longest_run(shorter, lambda a, b: old[a:b] == new[a:b])
    suffix = _longest_run(
        shorter - prefix, lambda a, b: old[len(old) - b : len(old) - a] == new[len(new) - b : len(new) - a]
    )
    return prefix, len(old) - suffix, new[prefix : len(new) - suffix]


def _longest_run(limit: int, agrees: Callable[[int, int], bool]) -> int:
    length, step = 0, 1 << 16
    while step:
        if length + step <= limit and agrees(length, length + step):
            length += step
        else:
            step //= 2
    return length
