"""Notices when a run's result no longer holds: its text, its settings or a file that it read has changed."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct, field

from halflow_compiler.analysis.cached_checks import FileState, file_state
from halflow_compiler.settings import Settings
from halflow_lsp.server.checking import POLL_INTERVAL
from halflow_lsp.server.core import Server
from halflow_parser.text.reading import UnreadableError, read_source
from halflow_runner.protocol.requests import RunRequest


class _Text(Struct):
    """An MLIR file as its runs saw it. It is followed in the editor while it is open, and else on disk."""

    path: Path | None
    digest: int
    settings: Settings
    runs: set[int] = field(default_factory=set)
    on_disk: FileState = None  # when it was last found to be the same there


class _Input(Struct):
    state: FileState
    runs: set[int] = field(default_factory=set)


class Freshness:
    def __init__(
        self, server: Server, outdate: Callable[[set[int], str], None], note_change: Callable[[Path], None]
    ) -> None:
        """`outdate` hears of runs by number, with the reason. `note_change` hears of each change to an input."""
        self._server, self._outdate, self._note_change = server, outdate, note_change
        self._texts: dict[str, _Text] = {}
        self._inputs: dict[Path, _Input] = {}
        self._task: asyncio.Task[None] | None = None

    def watch(self, run: int, uri: str, request: RunRequest, inputs: Iterable[Path], began_ns: int) -> None:
        self._task = self._task or self._server.spawn(self._poll())
        self._compare(uri, request.text, request.settings)
        self._texts.setdefault(uri, _Text(request.path, hash(request.text), request.settings)).runs.add(run)
        self._follow_editor(uri)
        for path in inputs:
            state = file_state(path)
            watched = self._inputs.setdefault(path, _Input(state))
            self._update(path, state)
            watched.runs.add(run)
            if state and began_ns < state[0] <= time.time_ns():  # it may have been read before it was written
                watched.state = None

    def note_edit(self, uri: str, reason: str = "the file has changed") -> None:
        if text := self._texts.pop(uri, None):
            self._outdate(text.runs, reason)

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            for path in list(self._inputs):
                if self._update(path, file_state(path)):
                    self._note_change(path)
            for uri, text in list(self._texts.items()):
                if uri in self._server.files:
                    text.on_disk = None
                    self._follow_editor(uri)
                elif not await asyncio.to_thread(_is_on_disk, text) and self._texts.get(uri) is text:
                    self.note_edit(uri)

    def _update(self, path: Path, state: FileState) -> bool:
        watched = self._inputs[path]
        if watched.state == state:
            return False
        runs, watched.runs, watched.state = watched.runs, set(), state
        self._outdate(runs, f"{path.name} has changed")
        return True

    def _follow_editor(self, uri: str) -> None:
        if (file := self._server.files.get(uri)) and file.is_current:
            self._compare(uri, file.text, file.settings)

    def _compare(self, uri: str, text: str, settings: Settings) -> None:
        known = self._texts.get(uri)
        if known and known.digest != hash(text):
            self.note_edit(uri)
        elif known and known.settings != settings:
            self.note_edit(uri, "the settings have changed")


def _is_on_disk(text: _Text) -> bool:
    if text.path is None or (state := file_state(text.path)) is None:
        return False
    try:
        is_same = state == text.on_disk or hash(read_source(text.path).text) == text.digest
    except UnreadableError:
        return False
    text.on_disk = state
    return is_same
