"""Puts the server together and runs it."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from lsprotocol import converters, types
from pygls.capabilities import ServerCapabilitiesBuilder

from halflow_lsp import runs
from halflow_lsp.features import (
    c_actions,
    call_hierarchy,
    completion,
    extract_layout,
    formatting,
    hover,
    large_logs,
    links,
    navigation,
    outline,
    quick_fixes,
    rename,
    selection_ranges,
    semantic_tokens,
    shared,
    signature_help,
    slot_hints,
    workspace_symbols,
)
from halflow_lsp.server import sync
from halflow_lsp.server.core import Server
from halflow_lsp.server.first_look import FirstLook
from halflow_lsp.server.greeting import Greeting
from halflow_lsp.server.memory import tame_collector
from halflow_lsp.server.streams import Streams
from halflow_lsp.server.transport import serve_messages

_THREADS = 64  # so that a few large files cannot keep the others waiting

# Hovers and code actions are listed in this order.
_PARTS = (
    sync,
    shared,
    hover,
    large_logs,
    quick_fixes,
    runs,
    c_actions,
    extract_layout,
    slot_hints,
    completion,
    signature_help,
    navigation,
    rename,
    outline,
    workspace_symbols,
    semantic_tokens,
    links,
    formatting,
    selection_ranges,
    call_hierarchy,
)


def create_server() -> Server:
    server = Server()
    for part in _PARTS:
        part.register(server)

    @server.feature(types.INITIALIZED)
    def initialized(_params: types.InitializedParams) -> None:
        tame_collector(server)

    return server


def capabilities() -> str:
    """As JSON, for an editor that can prepare a rename."""
    protocol = create_server().protocol
    rename = types.TextDocumentClientCapabilities(rename=types.RenameClientCapabilities(prepare_support=True))
    features = protocol.fm
    names = {*features.features, *features.builtin_features}
    sync_kind = types.TextDocumentSyncKind.Incremental
    client = types.ClientCapabilities(text_document=rename)
    builder = ServerCapabilitiesBuilder(client, names, features.feature_options, list(features.commands), sync_kind)
    built = builder.build()  # type: ignore[no-untyped-call]
    return json.dumps(converters.get_converter().unstructure(built), indent=2) + "\n"


def serve(streams: Streams, greeting: Greeting | None, first_looks: dict[str, FirstLook]) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    server = create_server()
    server.protocol.greeted, server.first_looks = greeting.id if greeting else None, first_looks
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    status = 1
    try:
        loop.run_until_complete(serve_messages(server.protocol, streams))
    except SystemExit as request:
        status = 1 if request.code else 0
    except KeyboardInterrupt:
        pass
    server.call_each(server.hooks.exiting)
    # An orderly exit would wait for the thread that parses, and then free each op of each file.
    os._exit(status)
