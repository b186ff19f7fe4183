"""How much memory and time a run may take."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path

MOST_THREADS = 256
LONGEST_TIMEOUT = 1e6
COMPILE_SECONDS = 900.0  # the longest that a child may stay silent outside native code

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@functools.cache
def buffer_limit() -> int:
    """The bytes that all buffers of a run may take together: half of the machine's memory, or of the container's."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):
        memory = min(memory, int(_CONTAINER_LIMIT.read_text()))
    return memory // 2


def describe_excess(size: int) -> str:
    if size <= buffer_limit():
        return f"{spell_bytes(size)}, which is more memory than is left"
    return f"{spell_bytes(size)}, but the buffers of a run are limited to {spell_bytes(buffer_limit())} on this machine"


def spell_bytes(size: int) -> str:
    for power, unit in ((12, "TB"), (9, "GB"), (6, "MB")):
        if size >= 10**power:
            return f"{min(size, 10**40) / 10**power:.3g} {unit}"
    return f"{size} bytes"
