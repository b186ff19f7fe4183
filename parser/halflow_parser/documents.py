"""Splits a file into documents, and parses one whole."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from halflow_parser import scanner
from halflow_parser.aliases import AliasScope
from halflow_parser.ir import ALIAS, Block, Document, HasText, Region
from halflow_parser.names import resolve_names
from halflow_parser.structure import Parser

SEPARATOR_MARK = "// -----"
SPLIT_FLAG = "split-input-file"
_SEARCH_STEP = 1 << 21
_REST_OF_LINE = re.compile(r"[^\n\r]*")


class Chunk(NamedTuple):
    start: int
    end: int
    is_dump: bool


def split(text: str) -> Iterator[Chunk]:
    """A line of just `// -----` splits any file. In a lit test, so does any line that starts like it."""
    start, is_dump, is_lit_test = 0, False, None
    position = _find(text, SEPARATOR_MARK, 0)
    while position >= 0:
        rest = _REST_OF_LINE.match(text, position + len(SEPARATOR_MARK))
        assert rest is not None
        column = scanner.indentation(text, position)
        starts_dump = rest[0].startswith("// IR Dump") and column >= 0
        if is_lit_test is None:
            is_lit_test = _find(text, SPLIT_FLAG, 0) >= 0
        if starts_dump or (column == 0 and not rest[0].strip()) or (is_lit_test and column >= 0):
            yield Chunk(start, position, is_dump)
            start, is_dump = position, starts_dump
        position = _find(text, SEPARATOR_MARK, rest.end())
    yield Chunk(start, len(text), is_dump)


def _find(text: str, word: str, start: int) -> int:
    """In steps, since no other thread can run during one search."""
    for step in range(start, len(text), _SEARCH_STEP):
        end = step + _SEARCH_STEP + len(word)
        first = text.find(word[0], step, end)  # one character is found many times as fast, and weights have none
        if first >= 0 and (found := text.find(word, first, end)) >= 0:
            return found
    return -1


def parse_document(source: HasText, chunk: Chunk) -> Document:
    document = _parse(source, chunk, trusts_indentation=False)
    if document.unclosed and document.is_misindented:
        return _parse(source, chunk, trusts_indentation=True)
    return document


def _parse(source: HasText, chunk: Chunk, *, trusts_indentation: bool) -> Document:
    document = Document(source, chunk.start)
    document.length, document.is_dump, document.understood = chunk.end - chunk.start, chunk.is_dump, True
    region = Region(document)
    region.name, region.end = "body", document.length
    block = Block(region)
    region.blocks.append(block)
    document.regions.append(region)

    parser = Parser(source.text, chunk.start, chunk.end, AliasScope({}, 0), trusts_indentation=trusts_indentation)
    parser.op, parser.may_keep_text = document, True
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
