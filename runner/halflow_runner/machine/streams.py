"""The descriptors that kernels print to. In a child of the worker, both lead to the client."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

STDIN, STDOUT, STDERR = 0, 1, 2


@contextlib.contextmanager
def silenced(*descriptors: int) -> Iterator[None]:
    saved = {descriptor: os.dup(descriptor) for descriptor in descriptors}
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in descriptors:
        os.dup2(nowhere, descriptor)
    os.close(nowhere)
    try:
        yield
    finally:
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)
