"""Paths on the command line."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

SUFFIX = ".mlir"


def add_search_path_flag(flags: argparse._ActionsContainer) -> None:
    flags.add_argument(
        "--iree-hal-executable-object-search-path",
        dest="search_paths",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="also look for object files here",
    )


def mlir_files(paths: Iterable[str | Path]) -> list[Path]:
    """Each file as it is, and for a folder the `.mlir` files below it, outside hidden folders."""
    found = (file for path in map(Path, paths) for file in (_below(path) if os.path.isdir(path) else [path]))  # noqa: PTH112  never raises
    return list(dict.fromkeys(found))


def _below(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (path for name in sorted(files) if name.endswith(SUFFIX) and (path := Path(parent, name)).is_file())
