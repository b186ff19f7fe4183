"""Starts the server in steps, so that the editor waits only for the imports that each answer needs."""

from __future__ import annotations

import gc
import logging
import sys
from typing import NoReturn

from halflow_lsp.server.greeting import greet
from halflow_lsp.server.streams import Streams


def start(version: str) -> NoReturn:
    """Serves one editor over standard input and output, and ends the process."""
    gc.disable()  # imports make many objects and no garbage; the server sets its own policy
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    # A request needs the interpreter several times, and waits this long each time while a thread parses.
    sys.setswitchinterval(0.001)
    streams = Streams()
    greeting = greet(streams, version)

    from halflow_compiler.checks.registry import load_checks
    from halflow_lsp.server.first_look import look_at_first_files

    load_checks()  # or the threads of the first files would race to import them
    first_looks = look_at_first_files(streams, greeting) if greeting else {}

    from halflow_lsp.main import serve

    serve(streams, greeting, first_looks)
