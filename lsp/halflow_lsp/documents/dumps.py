"""The dumps of an open `--mlir-print-ir-after-all` log. Only their headers are read, so that none has to be parsed."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from halflow_lsp.documents.open_file import OpenFile
from halflow_parser.ir.tree import Span
from halflow_runner.discovery.dumps import Dump, split_log

_dumps: WeakKeyDictionary[OpenFile, tuple[int, list[Dump]]] = WeakKeyDictionary()


def dumps_of(file: OpenFile) -> list[Dump]:
    """Empty for any other file."""
    digest, dumps = _dumps.get(file, (None, []))
    if digest != hash(file.text):
        dumps = split_log(file.text) if file.analysis.file.ends_in_dump else []
        _dumps[file] = hash(file.text), dumps
    return dumps


def header_of(file: OpenFile, dump: Dump) -> Span:
    return Span(dump.span.start, file.lines.line_end(file.lines.line_of(dump.span.start)))
