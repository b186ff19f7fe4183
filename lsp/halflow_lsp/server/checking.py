"""Keeps the diagnostics of an open file published."""

from __future__ import annotations

import asyncio
import logging

from lsprotocol import types

from halflow_compiler.analysis.file import Interrupted
from halflow_compiler.analysis.verifier import run_verifier, to_diagnostics
from halflow_compiler.checks.registry import CHECK_FAILED
from halflow_compiler.diagnostics import Diagnostic
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.diagnostics import to_lsp
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Location

logger = logging.getLogger(__name__)

# Objects and sources are polled. Few editors can watch files outside the workspace, and some watch none.
POLL_INTERVAL = 0.5  # seconds


async def keep_checked(server: Server, file: OpenFile) -> None:
    """Runs until the file is closed. Nothing is delayed: the edits that arrive in one round share the next."""
    edits = await file.catch_up()
    if not file.is_closed:
        server.call_each(server.hooks.opened, file)
    while not file.is_closed:
        if edits:
            server.call_each(server.hooks.edited, file, edits)
        file.needs_attention.clear()
        found = await file.read(lambda: _check(file))
        if found is not None and file.is_current and not file.is_closed:
            _publish(server, file, found)
            await _wait_for_a_change(file)
        edits = await file.catch_up()
    file.finish_check([])


async def ask_verifier(file: OpenFile, turn: asyncio.Lock) -> None:
    """IREE's verifier gets a copy of the text, so typing goes on while it runs."""
    text = file.text
    async with turn:
        if file.text is text and file.verifier_findings is None:
            findings = await asyncio.to_thread(run_verifier, text)
            if file.text is text and file.is_current:
                file.verifier_findings = findings
                file.needs_attention.set()


def _check(file: OpenFile) -> list[Diagnostic] | None:
    """None if an edit came in between."""
    failure = file.parse_failure
    if failure is None:
        try:
            found = file.analysis.diagnostics(lambda: not file.is_current or file.is_closed)
            findings = file.verifier_findings
            return found + to_diagnostics(file.analysis, findings) if findings else found
        except Interrupted:
            return None
        except Exception as error:
            logger.exception("Checking failed")
            failure = error
    start = Location(file.analysis.file.documents[0], 0, 0)
    return [CHECK_FAILED.at(start, f"this file is not checked: halflow failed with {type(failure).__name__}")]


def _publish(server: Server, file: OpenFile, found: list[Diagnostic]) -> None:
    file.finish_check(found)
    diagnostics = server.collect([lambda: (to_lsp(file, diagnostic) for diagnostic in found)])
    diagnostics += server.collect(server.hooks.diagnostics, file)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(file.uri, diagnostics, file.version))


async def _wait_for_a_change(file: OpenFile) -> None:
    while True:
        try:
            async with asyncio.timeout(POLL_INTERVAL):
                await file.needs_attention.wait()
                return
        except TimeoutError:
            if file.is_current and await file.read(file.analysis.refresh_files):
                return
