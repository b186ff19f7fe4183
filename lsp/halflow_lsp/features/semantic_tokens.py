"""Colours that a grammar cannot give: what each name stands for, and which buffers are read-only."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from halflow_compiler.model.executables import EXPORTS
from halflow_compiler.model.functions import FUNCTIONS
from halflow_compiler.model.interface import SUBSPAN, slot_of
from halflow_compiler.model.layouts import layout_of
from halflow_lsp.documents.names import Name, NameKind, names_in, stretches
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.server.core import Server
from halflow_parser.ir.symbols import is_symbol_table
from halflow_parser.ir.tree import Op, Span, Value

_TYPES = ["keyword", "variable", "parameter", "label", "function", "namespace", "property", "macro", "type"]
_MODIFIERS = ["declaration", "readonly"]
_DECLARATION, _READ_ONLY = 1, 2


def register(server: Server) -> None:
    legend = types.SemanticTokensLegend(_TYPES, _MODIFIERS)
    server.answer_in_background(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, all_tokens, legend)
    server.answer_in_background(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE, tokens_in_range, legend)


def all_tokens(file: OpenFile, _params: object) -> types.SemanticTokens | None:
    """For a large file there is no answer, so the editor asks for what is in sight."""
    return None if file.is_large else _encode(file, Span(0, len(file.text)))


def tokens_in_range(file: OpenFile, params: types.SemanticTokensRangeParams) -> types.SemanticTokens:
    return _encode(file, file.span(params.range))


def _encode(file: OpenFile, span: Span) -> types.SemanticTokens:
    data: list[int] = []
    last = types.Position(0, 0)
    for (start, end), kind, modifiers in file.while_current(_tokens(file, span)):
        here = file.position(start)
        column = here.character - (last.character if here.line == last.line else 0)
        data += here.line - last.line, column, file.encoding.width(file.text[start:end]), _TYPES.index(kind), modifiers
        last = here
    return types.SemanticTokens(data)


def _tokens(file: OpenFile, span: Span) -> Iterator[tuple[Span, str, int]]:
    for document in file.documents_within(span):
        for op, stretch in stretches(document, span):
            tokens = [(name.span, _kind(name), _modifiers(name)) for name in names_in(op, stretch) if name.target]
            if op.definition is not None and stretch.start <= op.location.span.start < stretch.end:
                tokens.append((op.location.span, "keyword", 0))
            yield from sorted(token for token in tokens if token[0].start < token[0].end)


def _kind(name: Name) -> str:
    if isinstance(name.target, Value):
        return "parameter" if name.target.block else "variable"
    if name.kind is NameKind.ALIAS:
        return "type" if name.spelling.startswith("!") else "macro"
    if not isinstance(name.target, Op):
        return "label"
    if name.target.name in (*FUNCTIONS, *EXPORTS):
        return "function"
    return "namespace" if is_symbol_table(name.target) else "property"


def _modifiers(name: Name) -> int:
    is_read_only = isinstance(name.target, Value) and _is_read_only_subspan(name.target.op)
    return _DECLARATION * name.is_definition | _READ_ONLY * is_read_only


def _is_read_only_subspan(op: Op) -> bool:
    layout = layout_of(op) if op.name == SUBSPAN else None
    return layout is not None and (slot := slot_of(op, layout)) is not None and layout.is_read_only(slot)
