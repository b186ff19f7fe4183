"""Shares work out among forks of a command, which has one thread."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_MOST_PROCESSES = 8
_CHARACTERS_WORTH_A_FORK = 300_000
_BATCH = 8


def map_on_all_cores(function: Callable[[str], T], texts: Iterable[str]) -> Iterator[T]:
    waiting = list(texts)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    processes = min(cores, _MOST_PROCESSES, sum(map(len, waiting)) // _CHARACTERS_WORTH_A_FORK)
    if processes < 2:
        yield from map(function, waiting)
        return
    import multiprocessing  # here, since it would slow the check of a small file
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _end_with_parent)
    try:
        yield from pool.map(function, waiting, chunksize=_BATCH)
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
