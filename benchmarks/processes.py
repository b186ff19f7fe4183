"""Runs the command-line tools of this environment, and measures them."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from msgspec import Struct

# Linux counts a parent's peak memory as its child's, so the command is started from a small process.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Cost(Struct, frozen=True):
    seconds: float
    megabytes: float


def tool(name: str) -> Path:
    """IREE's own programs, without the Python scripts that wrap them, which take 0.1 s to start."""
    import iree.compiler
    import iree.runtime

    packages = Path(iree.runtime.__file__).parent.parent, Path(iree.compiler.__file__).parent
    native = [packages[0] / "_runtime_libs" / name, packages[1] / "_mlir_libs" / name]
    return next((path for path in native if path.is_file()), Path(sys.executable).with_name(name))


def run_tool(name: str, *arguments: str | Path, may_fail: bool = False) -> Cost:
    command = [sys.executable, "-IS", "-c", _LAUNCHER, tool(name), *arguments]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode and not may_fail:
        raise RuntimeError(f"{name} {' '.join(map(str, arguments))} failed:\n{done.stderr[-2000:]}")
    seconds, kibibytes = map(float, done.stdout.split())
    return Cost(seconds, kibibytes * 1024 / 1e6)
