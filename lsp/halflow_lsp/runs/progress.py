"""Tells the editor how a long run is going, and hears its Cancel button."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections.abc import Callable

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from halflow_lsp.server.core import Server
from halflow_runner.protocol.outcomes import Progress

_QUIET_SECONDS = 0.3  # most runs end sooner, and a progress bar would only flicker
_REPORT_SECONDS = 0.1


class ProgressBar:
    def __init__(self, server: Server, title: str, cancel: Callable[[], None]) -> None:
        self._server = server
        self._title = title
        self._cancel = cancel
        self._latest: Progress | None = None
        self._ended = asyncio.Event()
        self.is_shown = False
        server.spawn(self._show())

    def note(self, progress: Progress) -> None:
        """May be called from any thread."""
        self._latest = progress

    def end(self) -> None:
        self.is_shown = False
        self._ended.set()

    async def _ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), seconds)
        return self._ended.is_set()

    async def _show(self) -> None:
        if await self._ends_within(_QUIET_SECONDS):
            return
        self.is_shown = True
        self._server.refresh_code_lenses()
        if self._server.supports("window.work_done_progress"):
            with contextlib.suppress(JsonRpcException):
                await self._report()

    async def _report(self) -> None:
        bars, token = self._server.work_done_progress, str(uuid.uuid4())
        await bars.create_async(token)
        bars.begin(token, types.WorkDoneProgressBegin(title=self._title, cancellable=True))
        bars.tokens[token].add_done_callback(lambda _: self._cancel())
        reported = None
        while not await self._ends_within(_REPORT_SECONDS):
            if (latest := self._latest) is not None and latest is not reported:
                share = "" if latest.fraction is None else f" ({latest.fraction:.0%})"
                bars.report(token, types.WorkDoneProgressReport(message=latest.message + share, cancellable=True))
                reported = latest
        bars.end(token, types.WorkDoneProgressEnd())
