"""Check and run hand-written IREE dispatches. docs/python-api.md describes what is here."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from halflow.bisecting import BisectRow, bisect
    from halflow.checking import InputError, check
    from halflow.loading import Module, RunError, RunWarning, load
    from halflow.reports import Related, Report

__version__ = "0.1.0"
__all__ = [
    "BisectRow",
    "InputError",
    "Module",
    "Related",
    "Report",
    "RunError",
    "RunWarning",
    "__version__",
    "bisect",
    "check",
    "load",
]

# Loaded on first use, so that checking does not wait for numpy and LLVM.
_HOMES = {
    "BisectRow": "bisecting",
    "bisect": "bisecting",
    "InputError": "checking",
    "check": "checking",
    "Module": "loading",
    "RunError": "loading",
    "RunWarning": "loading",
    "load": "loading",
    "Related": "reports",
    "Report": "reports",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'halflow' has no attribute {name!r}")
    return getattr(importlib.import_module(f"halflow.{_HOMES[name]}"), name)
