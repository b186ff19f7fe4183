"""Grows a selection: from a name through the brackets around it to its op, and on through those outside."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from halflow_lsp.documents.brackets import brackets_in
from halflow_lsp.documents.names import name_at, op_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Location, Span

_DEEPEST = 100  # the answer nests, and is written by recursion


def register(server: Server) -> None:
    server.answer(types.TEXT_DOCUMENT_SELECTION_RANGE, selection_ranges)


def selection_ranges(file: OpenFile, params: types.SelectionRangeParams) -> list[types.SelectionRange]:
    return [_selection(file, file.offset(position)) for position in params.positions]


def _selection(file: OpenFile, offset: int) -> types.SelectionRange:
    chain = [Span(offset, offset)]
    for span in sorted(set(_candidates(file, offset)), key=lambda span: span.end - span.start):
        if span != chain[-1] and span.start <= chain[-1].start and chain[-1].end <= span.end:
            chain.append(span)
    outermost, *inner = reversed(chain[1:_DEEPEST] or chain)
    selection = types.SelectionRange(file.range(outermost))
    for span in inner:
        selection = types.SelectionRange(file.range(span), selection)
    return selection


def _candidates(file: OpenFile, offset: int) -> Iterator[Span]:
    document = file.document_at(offset)
    if name := name_at(document, offset):
        yield name.span
    op = op_at(document, offset)
    for brackets in brackets_in(op, offset):
        if brackets.end is not None:
            yield from (Span(brackets.start + 1, brackets.end - 1), brackets.with_word())
    yield op.location.span
    for holder in (op, *op.ancestors()):
        yield holder.extent.span
        if region := holder.region_at(offset - holder.start):
            yield Location(holder, region.start, region.end).span
            if ops := region.ops:
                yield Span(ops[0].start, ops[-1].extent.span.end)
