"""Renames values, blocks, aliases and symbols, and refuses a name that would change what the file means."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lsprotocol import types

from halflow_compiler.model.executables import export_of, variant_around
from halflow_lsp.documents.names import Name, NameKind, Target, names_within, occurrences
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.comment_names import comment_mentions
from halflow_lsp.features.navigation import mentions_of, name_under, namesakes
from halflow_lsp.server.core import RequestError, Server
from halflow_parser.ir.symbols import is_symbol_table, nearest_table, symbols_of
from halflow_parser.ir.tree import Block, Op, Span, Value
from halflow_parser.syntax.names import is_scope, values_in_scope

_LOCAL = (r"\d+|[A-Za-z_$.-][\w$.-]*", "digits alone, or letters, digits and `_$.-` with no digit first")
_SPELLINGS = {
    NameKind.VALUE: _LOCAL,
    NameKind.BLOCK: _LOCAL,
    NameKind.ALIAS: (r"[A-Za-z_][\w$]*", "letters, digits and `_$` with no digit first"),
    NameKind.SYMBOL: (r"[A-Za-z_][\w$.]*", "letters, digits and `_$.` with no digit first"),
}


def register(server: Server) -> None:
    server.answer(types.TEXT_DOCUMENT_PREPARE_RENAME, prepare)
    server.answer_in_background(types.TEXT_DOCUMENT_RENAME, rename)


def prepare(file: OpenFile, params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder | None:
    name = name_under(file, params.position)
    if name is None or name.target is None:
        return None
    return types.PrepareRenamePlaceholder(file.range(_bare_span(name)), name.bare)


def rename(file: OpenFile, params: types.RenameParams) -> types.WorkspaceEdit:
    name = name_under(file, params.position)
    if name is None or name.target is None:
        raise RequestError("Only a value, block, alias or symbol that is defined in this file can be renamed.")
    sigil = "@" if name.kind is NameKind.SYMBOL else name.spelling[0]
    bare = params.new_name.strip().removeprefix(sigil)
    pattern, rule = _SPELLINGS[name.kind]
    if not re.fullmatch(pattern, bare, re.ASCII):
        raise RequestError(f"`{bare}` cannot name this {name.kind}: use {rule}.")
    targets = namesakes(name.target)
    if bare != name.bare and any(_is_taken(sigil + bare, target) for target in targets):
        raise RequestError(f"{sigil}{bare} is already defined.")
    spans = [_bare_span(mention) for mention in mentions_of(file, targets)]
    if name.kind is NameKind.SYMBOL:
        spans += comment_mentions(file, [target for target in targets if isinstance(target, Op)])
    return types.WorkspaceEdit({file.uri: [file.text_edit(span, bare) for span in sorted(spans)]})


def _bare_span(name: Name) -> Span:
    start = name.span.start + name.spelling.index(name.bare, 1)
    return Span(start, start + len(name.bare))


def _is_taken(spelling: str, target: Target) -> bool:
    if isinstance(target, Value):
        return _is_value_taken(spelling, target)
    if isinstance(target, Block):
        return any(block.label == spelling for block in target.region.blocks)
    if spelling[0] != "@":
        return spelling in target.document.aliases
    return any(spelling[1:] in symbols_of(table) for table in _tables_of(target))


def _tables_of(symbol: Op) -> Iterator[Op]:
    """An export finds its function by name, so neither may take the name of a stranger of the other kind."""
    yield nearest_table(symbol)
    variant = variant_around(symbol)
    if variant and variant.module and export_of(symbol):
        yield variant.module
    elif variant and variant.module is symbol.parent:
        yield variant.op


def _is_value_taken(spelling: str, value: Value) -> bool:
    """Whether the name means something else wherever the value is named, or is written later in the value's scope."""
    block = value.block or value.op.block
    if block is None:
        return False
    region, origin = block.region, block.region.op.start
    places = [(region.op, origin + region.end - 1), *((name.op, name.span.start) for name in occurrences(value))]
    if any(other.name.partition("#")[0] == spelling for op, offset in places for other in _values_around(op, offset)):
        return True
    later = Span(max(origin + region.start, value.location.span.start), origin + region.end)
    names = names_within(region.op, later)
    return any(name.spelling == spelling and (name.is_definition or name.target is None) for name in names)


def _values_around(op: Op, offset: int) -> Iterator[Value]:
    """An isolated region cannot use the values outside it, but MLIR's parser may still refuse their names."""
    yield from values_in_scope(op, offset)
    for holder in (op, *op.ancestors()):
        if is_scope(holder) and holder.parent and not is_symbol_table(holder.parent):
            yield from values_in_scope(holder.parent, holder.start)
