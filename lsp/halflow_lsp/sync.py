"""Follows the editor's files and settings, and keeps each file's diagnostics published."""

from __future__ import annotations

import asyncio
import logging
from pathlib import Path

from lsprotocol import types

from halflow_compiler.settings import Settings
from halflow_compiler.settings_file import SettingsError, load_settings
from halflow_lsp.diagnostics import to_lsp
from halflow_lsp.open_file import OpenFile, path_of
from halflow_lsp.server import Server

logger = logging.getLogger(__name__)


def register(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        _configure(server, params.initialization_options)

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def did_change_configuration(params: types.DidChangeConfigurationParams) -> None:
        _configure(server, params.settings)
        server.refresh_inlay_hints()

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        _close(server, item.uri)
        file = server.files[item.uri] = OpenFile(item, server.encoding, _settings_for(server, path_of(item.uri)))
        server.wake_ups[file] = asyncio.Event()
        server.spawn(_keep_checked(server, file, server.wake_ups[file]))

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        file = server.files.get(params.text_document.uri)
        if file is None or params.text_document.version < file.latest_version:
            logger.warning("Ignored an edit to a closed file or an old version of %s", params.text_document.uri)
            return
        file.enqueue(params.content_changes, params.text_document.version)
        server.republish(file)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    async def did_save(params: types.DidSaveTextDocumentParams) -> None:
        if params.text_document.uri in server.files:
            server.call_each(server.hooks.saved, await server.file(params.text_document.uri))

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        _close(server, params.text_document.uri)
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


def _configure(server: Server, sent: object) -> None:
    server.editor_settings, problems = server.editor_settings.updated(sent)
    for problem in problems:
        server.tell(problem)
    for file in server.files.values():
        reload_settings(server, file)


def reload_settings(server: Server, file: OpenFile) -> None:
    settings = _settings_for(server, file.path)
    if settings != file.settings:
        file.change_settings(settings)
        server.republish(file)


def _settings_for(server: Server, path: Path | None) -> Settings:
    try:
        settings = load_settings(path)
    except SettingsError as error:
        server.tell(str(error))
        settings = Settings()
    around = (folder for folder in server.folders if path is None or path.is_relative_to(folder))
    return server.editor_settings.over(settings, next(around, path.parent if path else Path.cwd()))


def _close(server: Server, uri: str) -> None:
    if file := server.files.pop(uri, None):
        file.is_closed = True
        server.wake_ups.pop(file).set()
        server.call_each(server.hooks.closed, file)


async def _keep_checked(server: Server, file: OpenFile, wake_up: asyncio.Event) -> None:
    """There is no delay: the edits that arrive during one round are handled together in the next."""
    is_new = True
    while True:
        wake_up.clear()
        edits = await file.catch_up()
        if file.is_closed:
            return
        if is_new:
            server.call_each(server.hooks.opened, file)
        if edits:
            server.call_each(server.hooks.edited, file, edits)
        is_new = False
        found = await file.read(file.analysis.diagnostics)
        if file.is_current and not file.is_closed:
            diagnostics = [to_lsp(file, diagnostic) for diagnostic in found]
            diagnostics += server.collect(server.hooks.diagnostics, file)
            server.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(file.uri, diagnostics, file.version)
            )
        await wake_up.wait()
