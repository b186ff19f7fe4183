"""The places in other files that `loc("model.py":12:8)` names."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from halflow_compiler.diagnostics import FilePosition
from halflow_lsp.documents.open_file import OpenFile
from halflow_parser.ir.tree import Span
from halflow_parser.syntax.scanner import unquote

_PLACE = re.compile(r'(?P<path>"(?:[^"\\\r\n]|\\.){1,1000}+"):(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?')
_MOST_PLACES = 10_000


def source_locations(file: OpenFile, within: Span, folders: Sequence[Path]) -> Iterator[tuple[Span, FilePosition]]:
    """Those whose file exists. A relative path starts at the MLIR file's folder or at one of the workspace's."""
    starts = [*([file.path.parent] if file.path else []), *folders, Path("/")]
    find = functools.cache(lambda literal: _find(unquote(literal), starts))
    first = file.text.find("loc(", *within)
    for place in islice(_PLACE.finditer(file.text, first, within.end), _MOST_PLACES) if first >= 0 else ():
        if path := find(place["path"]):
            yield Span(*place.span()), FilePosition(path, int(place["line"]), int(place["column"] or 1))


def _find(name: str, starts: Sequence[Path]) -> Path | None:
    try:
        return next((path for start in starts if (path := start / name).is_file()), None)
    except OSError:  # a name that is too long
        return None
