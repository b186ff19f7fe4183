"""Finds and runs the user's own tools, such as the C compiler and `iree-opt`.

Nothing is taken from the folder that halflow was started in, which may be a workspace that nobody has vetted. Neither a
tool nor its temporary files outlive this process, however it ends.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

# Lists of places from which programs and libraries are loaded. An empty or relative entry means the working directory.
_SEARCH_LISTS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "COMPILER_PATH", "PYTHONPATH")
# Its input ends when this process dies. It then ends its own process group, which the tools have joined.
_JANITOR = 'trap "" TERM; read _; kill -TERM 0; /bin/rm -rf -- "$0"; kill -KILL 0'


def find_program(name: str) -> str | None:
    """An absolute path as it is; a bare name in this Python's environment, else in the absolute folders of PATH."""
    if Path(name).name != name:
        return shutil.which(name) if Path(name).is_absolute() else None
    folders = (str(Path(sys.executable).parent), *_absolute_entries("PATH"))
    return next(filter(None, (shutil.which(Path(folder, name)) for folder in folders)), None)


class Scratch:
    """An empty folder to run tools in."""

    def __init__(self, folder: Path, process_group: int | None) -> None:
        self.folder = folder
        self._process_group = process_group

    def run(
        self, command: Sequence[str | Path], seconds: float, input: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        """Paths in the command must be absolute. Raises `OSError` or `subprocess.TimeoutExpired`."""
        environment = {name: value for name, value in os.environ.items() if name not in _SEARCH_LISTS}
        environment |= {name: os.pathsep.join(kept) for name in _SEARCH_LISTS if (kept := _absolute_entries(name))}
        return subprocess.run(
            command,
            cwd=self.folder,
            env=environment | {"LC_ALL": "C", "TMPDIR": str(self.folder)},
            input=input,
            capture_output=True,
            timeout=seconds,
            process_group=self._process_group,
        )


@contextlib.contextmanager
def scratch() -> Iterator[Scratch]:
    """Leaving it ends every process that a tool has started, and removes the folder."""
    with tempfile.TemporaryDirectory(prefix="halflow-") as folder:
        if sys.platform == "win32":
            yield Scratch(Path(folder), None)
            return
        command, silent = ["/bin/sh", "-c", _JANITOR, folder], subprocess.DEVNULL
        with subprocess.Popen(
            command, cwd=folder, env={}, stdin=subprocess.PIPE, stdout=silent, stderr=silent, process_group=0
        ) as janitor:
            try:
                yield Scratch(Path(folder), janitor.pid)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(janitor.pid, signal.SIGKILL)


def _absolute_entries(variable: str) -> list[str]:
    return [entry for entry in os.environ.get(variable, "").split(os.pathsep) if Path(entry).is_absolute()]
