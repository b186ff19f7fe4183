"""Checks the dumps of a large log that nobody has looked at, in the background."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator

from lsprotocol import types

from halflow_compiler.analysis.logs import UNCHECKED_DUMPS, LogCheck
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.diagnostics import to_lsp
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Span

_HEAD_START = 2.0  # seconds, for what is in view
_SLICE = 0.1  # seconds
_SLICES_BETWEEN_REPORTS = 30


def register(server: Server) -> None:
    checks: dict[OpenFile, tuple[LogCheck, asyncio.Task[None]]] = {}

    def stop(file: OpenFile) -> None:
        if file in checks:
            checks.pop(file)[1].cancel()

    def diagnostics(file: OpenFile) -> Iterator[types.Diagnostic]:
        if not file.is_large_log:
            stop(file)
            return
        check = checks[file][0] if file in checks else None
        if check is None or not check.is_of(file.analysis):
            stop(file)
            check = LogCheck(file.analysis, check)
            checks[file] = check, server.spawn(_work(server, file, check))
        if unchecked := check.unchecked:
            message = f"{unchecked:,} dumps of this log are still being checked; those in view come first"
            yield to_lsp(file, UNCHECKED_DUMPS.at(Span(0, file.lines.line_end(0)), message))
        yield from (to_lsp(file, report) for report in check.reports(but=file.checked_documents))

    server.hooks.diagnostics.append(diagnostics)
    server.hooks.closed.append(stop)


async def _work(server: Server, file: OpenFile, check: LogCheck) -> None:
    await asyncio.sleep(_HEAD_START)
    steps, slices = check.steps(), 0
    while await asyncio.to_thread(_advance, steps):
        if (slices := slices + 1) % _SLICES_BETWEEN_REPORTS == 0:
            server.republish(file)
    server.republish(file)


def _advance(steps: Iterator[None]) -> bool:
    """Whether there is more to do."""
    end = time.monotonic() + _SLICE
    return any(time.monotonic() > end for _ in steps)
