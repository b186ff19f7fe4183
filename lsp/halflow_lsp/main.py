"""Puts the server together and runs it."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from lsprotocol import types

from halflow_compiler.checks.registry import load_checks
from halflow_lsp import runs
from halflow_lsp.features import (
    c_actions,
    call_hierarchy,
    completion,
    extract_layout,
    formatting,
    hover,
    links,
    navigation,
    other_ends,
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
from halflow_lsp.server.memory import tame_collector
from halflow_lsp.server.transport import serve_stdio

_THREADS = 64  # so that a few large files cannot keep the others waiting

# Hovers and code actions are listed in this order.
_PARTS = (
    sync,
    shared,
    hover,
    other_ends,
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
        load_checks()  # or the threads of the first files would race to import them
        tame_collector(server)

    return server


def serve() -> NoReturn:
    """Serves one editor over standard input and output, and ends the process."""
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    # A request needs the interpreter several times, and waits this long each time while a thread parses.
    sys.setswitchinterval(0.001)
    server = create_server()
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    status = 1
    try:
        loop.run_until_complete(serve_stdio(server.protocol))
    except SystemExit as request:
        status = 1 if request.code else 0
    except KeyboardInterrupt:
        pass
    server.call_each(server.hooks.exiting)
    # An orderly exit would wait for the thread that parses, and then free each op of each file.
    os._exit(status)
