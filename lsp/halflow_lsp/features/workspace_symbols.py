"""Finds symbols in the open files and in the workspace's other MLIR files."""

from __future__ import annotations

import asyncio
import functools
import os
import re
import threading
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from pathlib import Path

from lsprotocol import types

from halflow_lsp.documents.names import definition_of
from halflow_lsp.documents.open_file import OpenFile, range_in
from halflow_lsp.documents.positions import Encoding
from halflow_lsp.features.outline import kind_of, label_of, symbols_within
from halflow_lsp.server.core import Server
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.tree import ALIAS, Document
from halflow_parser.syntax.scanner import STRING_TEXT, SYMBOL_TEXT
from halflow_parser.text.lines import LineIndex
from halflow_parser.text.reading import UnreadableError, read_source

_MOST_RESULTS = 500
_LARGEST_CLOSED_FILE = 1_000_000  # bytes
_SPELLED_SYMBOL = re.compile(rf"{SYMBOL_TEXT}|sym_name\s*=\s*{STRING_TEXT}")


def register(server: Server) -> None:
    @server.feature(types.WORKSPACE_SYMBOL)
    async def workspace_symbols(params: types.WorkspaceSymbolParams) -> list[types.WorkspaceSymbol]:
        query = _letters(params.query)
        files, found = list(server.files.values()), []
        for file in files:
            symbols = await file.read(functools.partial(_symbols_of_open, file))
            found += _matching(symbols, query)
        open_paths, is_over = {file.path for file in files}, threading.Event()
        paths = takewhile(lambda _: not is_over.is_set(), _mlir_files(server.folders))
        closed = (_symbols_on_disk(path, query, server.encoding) for path in paths if path not in open_paths)
        try:
            found += await asyncio.to_thread(_matching, chain.from_iterable(closed), query)
        finally:
            is_over.set()  # the next keystroke cancels the request, but not its thread
        return found[:_MOST_RESULTS]


def _letters(query: str) -> re.Pattern[str]:
    """Matches a name that has the query's letters in order. Editors rank them."""
    letters = map(re.escape, query.casefold().replace(" ", ""))
    return re.compile("".join(f"[^{letter}]*+{letter}" for letter in letters))


def _matching(symbols: Iterable[types.WorkspaceSymbol], query: re.Pattern[str]) -> list[types.WorkspaceSymbol]:
    return list(islice((symbol for symbol in symbols if query.match(symbol.name.casefold())), _MOST_RESULTS))


def _symbols_of_open(file: OpenFile) -> list[types.WorkspaceSymbol]:
    return _symbols(file.uri, file.documents_to_search(), file.lines, file.encoding)


def _symbols(
    uri: str, documents: Iterable[Document], lines: LineIndex, encoding: Encoding
) -> list[types.WorkspaceSymbol]:
    return [
        types.WorkspaceSymbol(
            location=types.Location(uri, range_in(lines, encoding, definition_of(op))),
            name=label_of(op),
            kind=kind_of(op),
            container_name="::".join(reversed([label_of(outer) for outer in op.ancestors() if outer.symbol])) or None,
        )
        for document in documents
        for op in symbols_within(document)
        if op.name != ALIAS
    ]


def _mlir_files(folders: list[Path]) -> Iterator[Path]:
    for folder, subfolders, names in (entry for root in folders for entry in os.walk(root)):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name != "node_modules")
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".mlir"))


def _symbols_on_disk(path: Path, query: re.Pattern[str], encoding: Encoding) -> list[types.WorkspaceSymbol]:
    """Only a file that spells a fitting name is parsed, so that thousands can be searched."""
    try:
        status = path.stat()
        if 0 < status.st_size < _LARGEST_CLOSED_FILE and any(map(query.match, _spelled(path, status.st_mtime_ns))):
            return _read_symbols(path, status.st_mtime_ns, encoding)
    except (OSError, UnreadableError):
        pass
    return []


@functools.lru_cache(maxsize=100_000)
def _spelled(path: Path, _modified: int) -> set[str]:
    return {f"@{name.casefold()}" for name in _SPELLED_SYMBOL.findall(read_source(path).text)}


@functools.lru_cache(maxsize=10_000)
def _read_symbols(path: Path, _modified: int, encoding: Encoding) -> list[types.WorkspaceSymbol]:
    source = SourceFile(read_source(path).text)
    return _symbols(path.as_uri(), source.documents, source.lines, encoding)
