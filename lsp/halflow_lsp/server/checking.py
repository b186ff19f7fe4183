"""Keeps the diagnostics of an open file published."""

from __future__ import annotations

import asyncio
import functools
import logging
from typing import NamedTuple

from lsprotocol import types

from halflow_compiler.analysis.file import Interrupted
from halflow_compiler.analysis.second_opinion import SecondOpinion, is_about_a_name
from halflow_compiler.checks.registry import CHECK_FAILED
from halflow_compiler.diagnostics import Diagnostic, Severity
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.diagnostics import page_of
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Location

logger = logging.getLogger(__name__)

# Objects and sources are polled. Few editors can watch files outside the workspace, and some watch none.
POLL_INTERVAL = 0.5  # seconds
_VIEW_INTERVAL = 0.1  # seconds between looks at which dumps of a large log the editor has asked about
# IREE is asked when typing pauses, and the pause grows with the text, which it must be sent whole.
_PAUSE, _PAUSE_PER_CHARACTER = 0.2, 2e-7  # seconds
_MOST_VERIFIED = 1 << 25  # characters


class _Outcome(NamedTuple):
    found: list[Diagnostic]
    is_complete: bool = True


async def keep_checked(server: Server, file: OpenFile) -> None:
    """Runs until the file is closed. Nothing is delayed: the edits that arrive in one round share the next."""
    opinion, asking = SecondOpinion(), asyncio.Event()
    verifying = asyncio.create_task(_keep_verified(server, file, opinion, asking))
    edits = await file.catch_up()
    if not file.is_closed:
        server.call_each(server.hooks.opened, file)
    while not file.is_closed:
        if edits:
            server.call_each(server.hooks.edited, file, edits)
        file.needs_attention.clear()
        outcome = await file.read(functools.partial(_check, file, opinion, may_stop_early=bool(edits)))
        if outcome is not None and not file.is_overtaken():
            _publish(server, file, outcome.found)
            if outcome.is_complete:
                file.finish_check(outcome.found)
                asking.set()
                await _wait_for_a_change(file)
        edits = await file.catch_up()
    verifying.cancel()
    file.finish_check([])


async def _keep_verified(server: Server, file: OpenFile, opinion: SecondOpinion, asking: asyncio.Event) -> None:
    """IREE gets a copy of the text, so typing and our own checks go on while it runs."""
    while await asking.wait():
        asking.clear()
        await asyncio.sleep(_PAUSE + _PAUSE_PER_CHARACTER * min(len(file.text), _MOST_VERIFIED))
        if asking.is_set() or not file.is_current:
            continue
        had_a_say = opinion.has_a_say
        if opinion.prepare(file.analysis, _MOST_VERIFIED):
            await asyncio.to_thread(opinion.ask, file.text)
            had_a_say = had_a_say or any(map(is_about_a_name, file.diagnostics or ()))
        elif opinion.status == file.verifier_status:
            continue
        if had_a_say or opinion.has_a_say:
            file.needs_attention.set()
        if opinion.status != file.verifier_status:
            file.verifier_status = opinion.status
            server.call_each(server.hooks.verified, file)


def _check(file: OpenFile, opinion: SecondOpinion, *, may_stop_early: bool) -> _Outcome | None:
    """None if an edit came in between. An early outcome has an error, so it never says too soon that all is well."""
    failure, analysis = file.parse_failure, file.analysis
    if failure is None:
        try:
            if may_stop_early and (early := analysis.first_errors(file.is_overtaken)):
                early = opinion.merge(analysis, early)
                if any(report.severity is Severity.ERROR for report in early):
                    return _Outcome(early, is_complete=False)
            return _Outcome(opinion.merge(analysis, analysis.diagnostics(file.is_overtaken, file.documents_to_check())))
        except Interrupted:
            return None
        except Exception as error:
            logger.exception("Checking failed")
            failure = error
    start = Location(file.analysis.file.documents[0], 0, 0)
    return _Outcome([CHECK_FAILED.at(start, f"this file is not checked: halflow failed with {type(failure).__name__}")])


def _publish(server: Server, file: OpenFile, found: list[Diagnostic]) -> None:
    for published in server.call_each([page_of(file).publication], file.version, found):
        published["diagnostics"] += server.collect(server.hooks.diagnostics, file)
        look = server.first_looks.pop(file.uri, None)
        if look is None or look.published != published:
            server.protocol.notify_as_is(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, published)


async def _wait_for_a_change(file: OpenFile) -> None:
    while True:
        try:
            async with asyncio.timeout(_VIEW_INTERVAL if file.is_large_log else POLL_INTERVAL):
                await file.needs_attention.wait()
                return
        except TimeoutError:
            if file.is_current and (file.has_unchecked_view or await file.read(file.analysis.refresh_files)):
                return
