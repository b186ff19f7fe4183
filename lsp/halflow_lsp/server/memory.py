"""Keeps the garbage collector out of the user's way.

The IR is full of cycles, and a full collection with a large file open stops every thread for hundreds of
milliseconds. So only young objects are collected as we go, and the rest once the heap has grown by half. Such a pause
is then a small part of the time that it took to make the garbage.
"""

from __future__ import annotations

import asyncio
import gc
import sys

from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.server.core import Server

_NEVER = 2**31 - 1
_GROWTH = 1.5
_INTERVAL = 0.5  # seconds


def tame_collector(server: Server) -> None:
    gc.freeze()
    gc.set_threshold(5000, 2, _NEVER)
    gc.enable()
    collector = _Collector(server)
    server.hooks.opened.append(collector.note_opened)
    server.hooks.edited.append(collector.collect_if_grown)
    server.hooks.closed.append(collector.note_closed)
    server.spawn(collector.keep_collecting())


class _Collector:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._blocks_in_use = sys.getallocatedblocks()

    def note_opened(self, file: OpenFile) -> None:
        if file.is_large:  # what has grown is its tree
            self._blocks_in_use = sys.getallocatedblocks()

    def note_closed(self, file: OpenFile) -> None:
        if file.is_large:
            self._blocks_in_use = 0

    def collect_if_grown(self, *_: object) -> None:
        if sys.getallocatedblocks() > _GROWTH * self._blocks_in_use:
            gc.collect()
            self._blocks_in_use = sys.getallocatedblocks()

    async def keep_collecting(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            if all(file.diagnostics is not None for file in self._server.files.values()):
                self.collect_if_grown()
