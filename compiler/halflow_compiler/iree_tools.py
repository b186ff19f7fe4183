"""Finds the programs of `halflow[iree]`, without importing IREE and never through PATH."""

from __future__ import annotations

import importlib.util
from pathlib import Path

_FOLDERS = ("compiler/_mlir_libs", "_runtime_libs")


def iree_tool(name: str) -> Path | None:
    package = importlib.util.find_spec("iree")
    roots = (package.submodule_search_locations or ()) if package else ()
    return next((tool for root in roots for folder in _FOLDERS if (tool := Path(root, folder, name)).is_file()), None)


def wheel_version(tool: Path) -> str | None:
    """From the name of the wheel's record: `importlib.metadata` would take a tenth of a cold check."""
    records = (record for folder in tool.parents[:5] for record in folder.glob("iree_base_compiler-*.dist-info"))
    return next((record.stem.partition("-")[2] for record in records), None)


def has_iree() -> bool:
    return all(map(iree_tool, ("iree-compile", "iree-run-module")))
