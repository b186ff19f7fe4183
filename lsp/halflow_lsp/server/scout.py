"""Puts a second core to work on a file of many documents.

A fork checks them from the last one back, and only says which are clean. So nothing is copied between the processes,
and nobody waits for the fork.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import signal
import sys
import threading
from typing import NoReturn

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.diagnostics import Diagnostic

_CHARACTERS_WORTH_A_FORK = 50_000


def diagnostics_with_scout(analysis: Analysis) -> list[Diagnostic]:
    """What `analysis.diagnostics()` gives. The clean documents of a lazy analysis may be left unparsed."""
    documents = analysis.file.documents
    is_worth_it = len(documents) > 1 and len(analysis.file.text) > _CHARACTERS_WORTH_A_FORK
    if not is_worth_it or sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        return analysis.diagnostics()
    is_clean, (lifeline, held_end) = mmap.mmap(-1, len(documents)), os.pipe()
    if not (scout := os.fork()):
        os.close(held_end)
        _scout(analysis, is_clean, lifeline)
    try:
        return analysis.diagnostics(documents=(documents[n] for n in range(len(documents)) if not is_clean[n]))
    finally:
        os.kill(scout, signal.SIGKILL)
        threading.Thread(target=os.waitpid, args=(scout, 0), daemon=True).start()
        os.close(lifeline)
        os.close(held_end)


def _scout(analysis: Analysis, is_clean: mmap.mmap, lifeline: int) -> NoReturn:
    def end_with_the_server() -> None:
        os.read(lifeline, 1)
        os._exit(0)

    with contextlib.suppress(BaseException):  # the server meets the same failure, and reports it
        threading.Thread(target=end_with_the_server, daemon=True).start()
        for number in reversed(range(len(is_clean))):
            is_clean[number] = not analysis.diagnostics(documents=[analysis.file.documents[number]])
    os._exit(0)
