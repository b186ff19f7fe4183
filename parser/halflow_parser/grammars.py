"""Loads the lark grammars, whose tables take longer to build than a small file takes to check."""

from __future__ import annotations

import contextlib
import os
import zlib
from pathlib import Path
from typing import Any

import lark

from halflow_parser.cache import cache_folder


def load_grammar(name: str, **options: Any) -> lark.Lark:
    grammar = (Path(__file__).parent / "grammar" / f"{name}.lark").read_text(encoding="utf-8")
    # lark rebuilds a table that is stale, damaged or half written, and goes on without one that it cannot write.
    table = cache_folder("grammars") / f"{name}-{lark.__version__}-{zlib.crc32(grammar.encode()):08x}"
    with contextlib.suppress(OSError):
        table.parent.mkdir(parents=True, exist_ok=True)
    can_cache = table.is_absolute() and os.access(table.parent, os.W_OK)
    return lark.Lark(grammar, parser="lalr", cache=can_cache and str(table), **options)
