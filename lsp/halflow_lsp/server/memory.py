"""Keeps the garbage collector out of the user's way.

The IR is full of cycles, and a full collection with a large file open stops every thread for hundreds of
milliseconds. So only young objects are collected as we go, and the rest when nothing has happened for a while.
"""

from __future__ import annotations

import asyncio
import gc
import sys

from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.server.core import Server

_NEVER = 2**31 - 1
_QUIET_TIME = 10.0  # seconds


def tame_collector(server: Server) -> None:
    gc.freeze()
    gc.set_threshold(5000, 2, _NEVER)
    gc.enable()
    collector = _Collector(server)
    server.hooks.closed.append(collector.note_closed)
    server.spawn(collector.collect_when_quiet())


class _Collector:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._blocks_in_use = sys.getallocatedblocks()

    def note_closed(self, file: OpenFile) -> None:
        if file.is_large:
            self._blocks_in_use = 0

    async def collect_when_quiet(self) -> None:
        while True:
            messages = self._server.protocol.messages_received
            await asyncio.sleep(_QUIET_TIME)
            is_quiet = messages == self._server.protocol.messages_received
            if is_quiet and sys.getallocatedblocks() > 2 * self._blocks_in_use:
                gc.collect()
                self._blocks_in_use = sys.getallocatedblocks()
