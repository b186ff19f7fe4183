"""The outline of a file, and folding."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from lsprotocol import types

from halflow_compiler.model.executables import EXECUTABLES, EXPORTS, MODULE, VARIANT
from halflow_compiler.model.functions import FUNCTIONS
from halflow_lsp.documents.dumps import dumps_of, header_of
from halflow_lsp.documents.names import definition_of
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.descriptions import summarize
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import ALIAS, RESOURCES, Op, Span
from halflow_runner.discovery.dumps import Dump

_KINDS = {
    ALIAS: types.SymbolKind.Constant,
    MODULE: types.SymbolKind.Module,
    VARIANT: types.SymbolKind.Namespace,
    **dict.fromkeys(EXECUTABLES, types.SymbolKind.Package),
    **dict.fromkeys(EXPORTS, types.SymbolKind.Interface),
    **dict.fromkeys(FUNCTIONS, types.SymbolKind.Function),
}
_DEEPEST_OUTLINE = 32
_MOST_FOLDS = 5000  # VS Code shows no more
_COMMENT_LINES = re.compile(r"(?:^[ \t]*//(?! -----)[^\r\n]*(?:\r\n?|\n|\Z)){2,}", re.MULTILINE)


def register(server: Server) -> None:
    def symbols(file: OpenFile, _params: object) -> Sequence[object]:
        is_flat = server.lacks("document_symbol.hierarchical_document_symbol_support")
        return list(_flattened(file, outline(file), None)) if is_flat else outline(file)

    server.answer_in_background(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, symbols)
    server.answer_in_background(types.TEXT_DOCUMENT_FOLDING_RANGE, folding_ranges)


def outline(file: OpenFile) -> list[types.DocumentSymbol]:
    if dumps := dumps_of(file):
        return [_dump_symbol(file, dump) for dump in file.while_current(dumps)]
    return [symbol for document in file.documents_to_search() for symbol in _symbols_in(file, document, 0)]


def _dump_symbol(file: OpenFile, dump: Dump) -> types.DocumentSymbol:
    inside = [] if file.is_large_log else list(_symbols_in(file, file.document_at(dump.span.start), 0))
    name = f"Before {dump.pass_name}" if dump.is_before else dump.pass_name or dump.title
    detail = f"{dump.subject}, failed" if dump.has_failed else dump.subject
    whole, header = (
        file.range(Span(dump.span.start, max(dump.span.end - 1, header_of(file, dump).end))),
        file.range(header_of(file, dump)),
    )
    return types.DocumentSymbol(name, types.SymbolKind.Event, whole, header, detail, children=inside or None)


def _flattened(
    file: OpenFile, symbols: Sequence[types.DocumentSymbol], holder: str | None
) -> Iterator[types.SymbolInformation]:
    for symbol in symbols:
        place = types.Location(file.uri, symbol.range)
        yield types.SymbolInformation(location=place, name=symbol.name, kind=symbol.kind, container_name=holder)
        yield from _flattened(file, symbol.children or (), symbol.name)


def kind_of(op: Op) -> types.SymbolKind:
    return _KINDS.get(op.name, types.SymbolKind.Variable)


def label_of(op: Op) -> str:
    return (op.symbol or "") if op.name == ALIAS else f"@{op.symbol}"


def symbols_within(holder: Op) -> Iterator[Op]:
    """All ops that define a symbol or an alias, however deep, in the order of the text."""
    stack = [holder]
    while stack:
        op = stack.pop()
        if op.symbol is not None:
            yield op
        if op.name not in FUNCTIONS:
            stack.extend(reversed(op.children))


def _symbols_in(file: OpenFile, holder: Op, depth: int) -> Iterator[types.DocumentSymbol]:
    """A module without a name is left out, and its symbols take its place."""
    if depth > _DEEPEST_OUTLINE or holder.name in FUNCTIONS:
        return
    for op in file.while_current(holder.children):
        if op.symbol is None:
            yield from _symbols_in(file, op, depth + 1) if op.name == MODULE else ()
        else:
            children = list(_symbols_in(file, op, depth + 1))
            whole, name = file.range(op.extent), file.range(definition_of(op))
            yield types.DocumentSymbol(label_of(op), kind_of(op), whole, name, summarize(op), children=children or None)


def folding_ranges(file: OpenFile, _params: object) -> list[types.FoldingRange]:
    blocks = (fold for span in file.while_current(_foldable_spans(file)) if (fold := _fold(file, span)))
    folds = list(islice(blocks, _MOST_FOLDS))
    for comment in () if file.is_large else _COMMENT_LINES.finditer(file.text):
        first, last = file.lines.line_of(comment.start()), file.lines.line_of(comment.end() - 1)
        folds.append(types.FoldingRange(first, last, kind=types.FoldingRangeKind.Comment))
    return sorted(folds, key=lambda fold: fold.start_line)


def _foldable_spans(file: OpenFile) -> Iterator[Span]:
    """Outermost first, so that the innermost are what a huge file goes without."""
    yield from (Span(dump.span.start, dump.span.end + 1) for dump in dumps_of(file))
    level: Iterable[Op] = [op for document in file.documents_to_search() for op in document.children]
    while level:
        for op in level:
            if op.name in (ALIAS, RESOURCES):
                yield op.extent.span
            yield from (Span(op.start + region.start, op.start + region.end) for region in op.regions)
        level = [child for op in level for child in op.children if child.regions]


def _fold(file: OpenFile, span: Span) -> types.FoldingRange | None:
    """The line with the closing bracket stays in sight."""
    first, last = file.lines.line_of(span.start), file.lines.line_of(span.end - 1) - 1
    return types.FoldingRange(first, last) if last > first else None
