"""Finds symbols in the open files and in the workspace's other MLIR files."""

from __future__ import annotations

import asyncio
import functools
import os
import re
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from lsprotocol import types

from halflow_lsp.documents.names import definition_of
from halflow_lsp.documents.positions import Encoding
from halflow_lsp.features.outline import kind_of, label_of, symbols_within
from halflow_lsp.server.core import Server
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.tree import ALIAS
from halflow_parser.text.reading import UnreadableError, read_source

_MOST_RESULTS = 500
_LARGEST_CLOSED_FILE = 1_000_000  # bytes
_LONGEST_SEARCH = 2.0  # seconds; what was parsed is remembered, so the next keystroke gets further


def register(server: Server) -> None:
    @server.feature(types.WORKSPACE_SYMBOL)
    async def workspace_symbols(params: types.WorkspaceSymbolParams) -> list[types.WorkspaceSymbol]:
        query = params.query.casefold().replace(" ", "")
        files, found = list(server.files.values()), []
        for file in files:
            symbols = await file.read(lambda file=file: _symbols(file.uri, file.analysis.file, file.encoding))  # type: ignore[misc]
            found += _matching(symbols, query)
        closed = _closed_symbols(server.folders, {file.path for file in files}, server.encoding)
        found += await asyncio.to_thread(_matching, closed, query)
        return found[:_MOST_RESULTS]


def _matching(symbols: Iterable[types.WorkspaceSymbol], query: str) -> list[types.WorkspaceSymbol]:
    """Those that have the query's letters in order. Editors rank them."""
    letters = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query)))
    return list(islice((symbol for symbol in symbols if letters.match(symbol.name.casefold())), _MOST_RESULTS))


def _symbols(uri: str, source: SourceFile, encoding: Encoding) -> list[types.WorkspaceSymbol]:
    return [
        types.WorkspaceSymbol(
            location=types.Location(uri, encoding.range(source.lines, definition_of(op))),
            name=label_of(op),
            kind=kind_of(op),
            container_name="::".join(reversed([label_of(outer) for outer in op.ancestors() if outer.symbol])) or None,
        )
        for document in source.documents
        for op in symbols_within(document)
        if op.name != ALIAS
    ]


def _closed_symbols(
    folders: list[Path], open_paths: set[Path | None], encoding: Encoding
) -> Iterator[types.WorkspaceSymbol]:
    deadline = time.monotonic() + _LONGEST_SEARCH
    for folder, subfolders, names in (entry for root in folders for entry in os.walk(root)):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name != "node_modules")
        for path in (Path(folder, name) for name in sorted(names) if name.endswith(".mlir")):
            if time.monotonic() < deadline and path not in open_paths:
                yield from _symbols_on_disk(path, encoding)
        if time.monotonic() > deadline:
            return


def _symbols_on_disk(path: Path, encoding: Encoding) -> list[types.WorkspaceSymbol]:
    try:
        status = path.stat()
        return _read_symbols(path, status.st_mtime_ns, encoding) if 0 < status.st_size < _LARGEST_CLOSED_FILE else []
    except (OSError, UnreadableError):
        return []


@functools.lru_cache(maxsize=10_000)
def _read_symbols(path: Path, _modified: int, encoding: Encoding) -> list[types.WorkspaceSymbol]:
    return _symbols(path.as_uri(), SourceFile(read_source(path).text), encoding)
