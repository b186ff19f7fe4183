"""The settings that `halflow.toml`, flags and the editor give."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct


class Settings(Struct, frozen=True):
    """Paths are absolute."""

    ignore: tuple[str, ...] = ()  # codes or families to silence
    iree_verifier: bool = False  # also ask `iree-opt` on save
    object_search_paths: tuple[Path, ...] = ()
    object_sources: tuple[tuple[str, Path], ...] = ()  # an object's path as the MLIR spells it, and its C source
    c_flags: tuple[str, ...] = ()  # only -I, -D, -U, -O, -std= and -m flags, none of which can run a program
    # Never read from `halflow.toml`: opening a file must not run a program that the workspace names.
    c_compiler: str = "cc"
    is_trusted: bool = True  # when false, no compiler is started and nothing is run
    timeout: float = 10.0  # seconds of native execution
    threads: int | None = None  # None: one for each core
