"""Checks the files that the editor opens at once, before the half second that LSP's classes take to import."""

from __future__ import annotations

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.settings import Settings
from halflow_lsp.documents.positions import Encoding
from halflow_lsp.documents.uris import path_of
from halflow_lsp.presentation.published import Json, Page
from halflow_lsp.server.configuration import StoredSettings
from halflow_lsp.server.editor_settings import EditorSettings
from halflow_lsp.server.greeting import Greeting
from halflow_lsp.server.scout import diagnostics_with_scout
from halflow_lsp.server.streams import Streams

logger = logging.getLogger(__name__)

_MOST_CHARACTERS = 1_000_000  # in all, since no request is answered meanwhile
_PATIENCE = 2.0  # seconds


class _Opened(Struct):
    uri: str
    version: int
    text: str


class FirstLook(NamedTuple):
    """The server goes on from here."""

    analysis: Analysis
    published: Json


def look_at_first_files(streams: Streams, greeting: Greeting) -> dict[str, FirstLook]:
    """By URI. What goes wrong or takes long, such as a C compiler, is left to the server, which meets it again."""
    found: queue.SimpleQueue[FirstLook | None] = queue.SimpleQueue()
    threading.Thread(target=_look, args=(list(streams.held), greeting, found), daemon=True).start()
    looks, deadline = {}, time.monotonic() + _PATIENCE
    with contextlib.suppress(queue.Empty):
        while look := found.get(timeout=max(deadline - time.monotonic(), 0)):
            streams.send(method="textDocument/publishDiagnostics", params=look.published)
            looks[look.published["uri"]] = look
    return looks


def _look(messages: list[Any], greeting: Greeting, found: queue.SimpleQueue[FirstLook | None]) -> None:
    try:
        for opened, settings in _first_files(messages, greeting):
            analysis = Analysis(opened.text, path_of(opened.uri), settings, is_lazy=True)
            page = Page(opened.uri, analysis.file.lines, Encoding(greeting.encoding))
            if not analysis.file.ends_in_dump:
                found.put(FirstLook(analysis, page.publication(opened.version, diagnostics_with_scout(analysis))))
    except Exception:
        logger.debug("The first look failed", exc_info=True)
    found.put(None)


def _first_files(messages: list[Any], greeting: Greeting) -> Iterator[tuple[_Opened, Settings]]:
    """Nothing once the editor has gone on to change or close a file."""
    editor_settings, _ = EditorSettings().updated(greeting.params.initialization_options)
    files: list[_Opened] = []
    for message in messages:
        match message:
            case {"method": "workspace/didChangeConfiguration", "params": {"settings": sent}}:
                editor_settings, _ = editor_settings.updated(sent)
            case {"method": "textDocument/didOpen", "params": {"textDocument": sent}}:
                files.append(msgspec.convert(sent, _Opened))
            case {"method": "textDocument/didChange" | "textDocument/didClose" | "shutdown" | "exit"}:
                return
    stored, left = StoredSettings(lambda _problem: None), _MOST_CHARACTERS
    for opened in files:
        if (left := left - len(opened.text)) >= 0:
            yield opened, stored.under(editor_settings, path_of(opened.uri), greeting.folder_uris)
