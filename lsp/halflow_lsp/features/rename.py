"""Renames values, blocks, aliases and symbols, and refuses a name that would change what the file means."""

from __future__ import annotations

import re

from lsprotocol import types

from halflow_lsp.documents.names import Name, NameKind, Target, names_within
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.navigation import mentions_of, name_under, namesakes
from halflow_lsp.server.core import RequestError, Server
from halflow_parser.ir.symbols import nearest_table, symbols_of
from halflow_parser.ir.tree import Block, Span, Value
from halflow_parser.syntax.names import values_in_scope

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
    edits = [file.text_edit(_bare_span(mention), bare) for mention in mentions_of(file, targets)]
    return types.WorkspaceEdit({file.uri: edits})


def _bare_span(name: Name) -> Span:
    start = name.span.start + name.spelling.index(name.bare, 1)
    return Span(start, start + len(name.bare))


def _is_taken(spelling: str, target: Target) -> bool:
    if isinstance(target, Value):
        return _is_value_taken(spelling, target)
    if isinstance(target, Block):
        return any(block.label == spelling for block in target.region.blocks)
    return (
        spelling[1:] in symbols_of(nearest_table(target)) if spelling[0] == "@" else spelling in target.document.aliases
    )


def _is_value_taken(spelling: str, value: Value) -> bool:
    """Whether the name is in scope at the value, or is defined anywhere in the value's own scope."""
    block = value.block or value.op.block
    if block is None:
        return False
    region, origin = block.region, block.region.op.start
    inside = Span(origin + region.start, origin + region.end)
    if any(other.name.partition("#")[0] == spelling for other in values_in_scope(region.op, inside.end - 1)):
        return True
    later = Span(max(inside.start, value.location.span.start), inside.end)
    return any(name.is_definition and name.spelling == spelling for name in names_within(region.op, later))
