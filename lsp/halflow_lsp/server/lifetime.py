"""Ends the server with its editor, also when another process keeps the server's input open."""

from __future__ import annotations

import asyncio
import os
import sys

_INTERVAL = 1.0  # seconds


async def exit_with(editor: int) -> None:
    """An editor that cannot be seen from the start runs on another machine, or outside this container."""
    if os.name != "posix" or not _exists(editor):
        return
    is_parent = os.getppid() == editor  # which exists until it is reaped, but gives up its children at once
    while os.getppid() == editor if is_parent else _exists(editor):
        await asyncio.sleep(_INTERVAL)
    sys.exit(1)


def _exists(process: int) -> bool:
    try:
        os.kill(process, 0)
    except PermissionError:
        return True
    except (OSError, OverflowError):
        return False
    return True
