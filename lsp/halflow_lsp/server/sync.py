"""Follows the editor's files and settings."""

from __future__ import annotations

import asyncio
import logging

from lsprotocol import types

from halflow_lsp.documents.open_file import OpenFile, path_of
from halflow_lsp.server.checking import POLL_INTERVAL, keep_checked
from halflow_lsp.server.core import Server
from halflow_lsp.server.lifetime import exit_with

logger = logging.getLogger(__name__)


def register(server: Server) -> None:
    server.hooks.verified.append(
        lambda file: server.notify("halflow/didVerify", {"uri": file.uri, "status": file.verifier_status})
    )

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        _receive_settings(server, params.initialization_options)
        server.spawn(_keep_reloading(server))
        if params.process_id:
            server.spawn(exit_with(params.process_id))

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def did_change_configuration(params: types.DidChangeConfigurationParams) -> None:
        _receive_settings(server, params.settings)
        server.refresh_inlay_hints()

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def did_open(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        _close(server, item.uri)
        look, settings = server.first_looks.get(item.uri), server.settings_for(path_of(item.uri))
        file = server.files[item.uri] = OpenFile(item, server.encoding, settings, look.analysis if look else None)
        server.spawn(keep_checked(server, file))

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def did_change(params: types.DidChangeTextDocumentParams) -> None:
        file = server.files.get(params.text_document.uri)
        if file is None or params.text_document.version < file.latest_version:
            logger.warning("Ignored an edit to a closed file or an old version of %s", params.text_document.uri)
        else:
            file.enqueue(params.content_changes, params.text_document.version)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    async def did_save(params: types.DidSaveTextDocumentParams) -> None:
        if params.text_document.uri in server.files:
            file = await server.file(params.text_document.uri)
            server.call_each(server.hooks.saved, file)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def did_close(params: types.DidCloseTextDocumentParams) -> None:
        _close(server, params.text_document.uri)
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


def _receive_settings(server: Server, sent: object) -> None:
    server.editor_settings, problems = server.editor_settings.updated(sent)
    for problem in problems:
        server.tell(problem)
    _reload_settings(server)


async def _keep_reloading(server: Server) -> None:
    while True:
        await asyncio.sleep(POLL_INTERVAL)
        _reload_settings(server)


def _reload_settings(server: Server) -> None:
    for file in server.files.values():
        if (settings := server.settings_for(file.path)) != file.settings:
            file.change_settings(settings)


def _close(server: Server, uri: str) -> None:
    if file := server.files.pop(uri, None):
        file.is_closed = True
        server.first_looks.pop(uri, None)
        file.needs_attention.set()
        server.call_each(server.hooks.closed, file)
