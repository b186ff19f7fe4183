"""Checks the files that the editor opens at once, before the half second that LSP's classes take to import."""

from __future__ import annotations

import logging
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
from halflow_lsp.server.streams import Streams

logger = logging.getLogger(__name__)

_MOST_CHARACTERS = 1_000_000  # in all, since no request is answered meanwhile


class _Opened(Struct):
    uri: str
    version: int
    text: str


class FirstLook(NamedTuple):
    """The server goes on from here."""

    analysis: Analysis
    published: Json


def look_at_first_files(streams: Streams, greeting: Greeting) -> dict[str, FirstLook]:
    """By URI. Whatever goes wrong is left to the server, which meets it again and reports it."""
    looks: dict[str, FirstLook] = {}
    try:
        for opened, settings in _first_files(list(streams.held), greeting):
            analysis = Analysis(opened.text, path_of(opened.uri), settings)
            page = Page(opened.uri, analysis.file.lines, Encoding(greeting.encoding))
            if not analysis.file.ends_in_dump:
                published = page.publication(opened.version, analysis.diagnostics())
                streams.send(method="textDocument/publishDiagnostics", params=published)
                looks[opened.uri] = FirstLook(analysis, published)
    except Exception:
        logger.debug("The first look failed", exc_info=True)
    return looks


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
