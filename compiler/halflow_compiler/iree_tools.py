"""Finds the programs of `halflow[iree]`, without importing IREE and never through PATH."""

from __future__ import annotations

import importlib.util
from pathlib import Path

_FOLDERS = ("compiler/_mlir_libs", "_runtime_libs")


def iree_tool(name: str) -> Path | None:
    package = importlib.util.find_spec("iree")
    roots = (package.submodule_search_locations or ()) if package else ()
    return next((tool for root in roots for folder in _FOLDERS if (tool := Path(root, folder, name)).is_file()), None)


def has_iree() -> bool:
    return all(map(iree_tool, ("iree-compile", "iree-run-module")))
