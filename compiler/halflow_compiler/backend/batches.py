"""Compiles many modules on all cores. llvmlite locks out other threads, so each helper is a fork."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence

from halflow_compiler.backend.optimize import InvalidCodeError, Source, cached_code, object_code

_OPTIMIZED_COST = 5  # for each character, where one that is not optimized costs 1
_COST_WORTH_A_FORK = 150_000  # about 50 ms


def compile_all(sources: Iterable[Source], progress: Callable[[int, int], None] | None = None) -> dict[Source, bytes]:
    """Leaves out a module that LLVM refuses or a helper fails on. `object_code` then says why, or does the work."""
    cached = {source: cached_code(source) for source in dict.fromkeys(sources)}
    missing = sorted((source for source, code in cached.items() if code is None), key=_cost, reverse=True)
    processes = min(len(os.sched_getaffinity(0)), len(missing), sum(map(_cost, missing)) // _COST_WORTH_A_FORK)
    own, *others = _share_out(missing, max(processes, 1))
    helpers = [pid for share in others if (pid := _start_helper(share))]
    try:
        for done, source in enumerate(own):
            if progress:
                progress(done * len(missing) // len(own), len(missing))
            with contextlib.suppress(InvalidCodeError):
                cached[source] = object_code(source)
    finally:
        for pid in helpers:
            os.waitpid(pid, 0)
    cached |= {source: cached_code(source) for share in others for source in share}
    return {source: code for source, code in cached.items() if code is not None}


def _cost(source: Source) -> int:
    return len(source.text) * (_OPTIMIZED_COST if source.is_optimized else 1)


def _share_out(costliest_first: Sequence[Source], count: int) -> list[list[Source]]:
    shares: list[list[Source]] = [[] for _ in range(count)]
    costs = [0] * count
    for source in costliest_first:
        lightest = costs.index(min(costs))
        shares[lightest].append(source)
        costs[lightest] += _cost(source)
    return shares


def _start_helper(share: Sequence[Source]) -> int | None:
    """It leaves its code in the cache."""
    try:
        pid = os.fork()
    except OSError:
        return None
    if not pid:
        try:
            os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # whoever waits for our parent's pipes must not wait for us
            for source in share:
                object_code(source)
        finally:
            os._exit(0)
    return pid
