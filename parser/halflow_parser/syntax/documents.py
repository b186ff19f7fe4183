"""Splits a file into documents, and parses one whole."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from halflow_parser.ir.tree import ALIAS, Block, Document, Region
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.aliases import AliasScope
from halflow_parser.syntax.names import resolve_names
from halflow_parser.syntax.structure import Parser
from halflow_parser.text.editable import Text

SEPARATOR_MARK = "// -----"
SPLIT_FLAG = "split-input-file"
_REST_OF_LINE = re.compile(r"[^\n\r]*")


class Chunk(NamedTuple):
    start: int
    end: int
    is_dump: bool


def split(source: Text) -> Iterator[Chunk]:
    """A line of just `// -----` splits any file. In a lit test, so does any line that starts like it."""
    text, start, is_dump = source.text, 0, False
    for position in source.offsets_of(SEPARATOR_MARK):
        if (column := scanner.indentation(text, position)) < 0:
            continue
        rest = _REST_OF_LINE.match(text, position + len(SEPARATOR_MARK))
        assert rest is not None
        starts_dump = rest[0].startswith("// IR Dump")
        if starts_dump or (column == 0 and not rest[0].strip()) or source.offsets_of(SPLIT_FLAG):
            yield Chunk(start, position, is_dump)
            start, is_dump = position, starts_dump
    yield Chunk(start, len(text), is_dump)


def parse_document(source: Text, chunk: Chunk) -> Document:
    document = _parse(source, chunk, trusts_indentation=False)
    if document.unclosed and document.is_misindented:
        return _parse(source, chunk, trusts_indentation=True)
    return document


def _parse(source: Text, chunk: Chunk, *, trusts_indentation: bool) -> Document:
    document = Document(source, chunk.start)
    document.length, document.is_dump, document.understood = chunk.end - chunk.start, chunk.is_dump, True
    region = Region(document)
    region.name, region.end = "body", document.length
    block = Block(region)
    region.blocks.append(block)
    document.regions.append(region)

    parser = Parser(source.text, chunk.start, chunk.end, AliasScope({}, 0), trusts_indentation=trusts_indentation)
    parser.op = document
    while parser.character:
        block.ops.append(parser.read_op(block))
    document.unclosed = parser.unclosed
    document.is_misindented = parser.is_misindented and not trusts_indentation
    index_aliases(document)
    resolve_names(document)
    return document


def index_aliases(document: Document) -> None:
    """Of two aliases with one name, the first counts."""
    document.aliases = {op.symbol or "": op for op in reversed(document.children) if op.name == ALIAS}
