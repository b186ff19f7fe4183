"""The settings that `halflow.toml`, flags and the editor give."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import Struct

# Flags that only change how C is read. Others, such as -fplugin or -B, can make the compiler run a program, and gcc
# takes a value that starts with `@` for a file of more flags.
HARMLESS_C_FLAG = re.compile(r"-[IDU][^@].*|-O[0-3sgz]?|-std=[\w+]+|-m(?!llvm)[\w.=+-]+")


class Settings(Struct, frozen=True):
    """Paths are absolute."""

    ignore: tuple[str, ...] = ()  # codes or families to silence
    iree_verifier: bool | None = None  # whether to ask `iree-opt` too; None: if one is found
    object_search_paths: tuple[Path, ...] = ()
    object_sources: tuple[tuple[str, Path], ...] = ()  # an object's path as the MLIR spells it, and its C source
    c_flags: tuple[str, ...] = ()
    # Never read from `halflow.toml`: opening a file must not run a program that the workspace names.
    c_compiler: str = "cc"
    iree_path: Path | None = None  # `iree-opt`, or its folder
    is_trusted: bool = True  # when false, no compiler is started and nothing is run
    timeout: float = 10.0  # seconds of native execution
    threads: int | None = None  # None: one for each core
