"""Completion. The text before the cursor decides what is wanted, and the IR around it gives the candidates."""

from __future__ import annotations

import re

from lsprotocol import types

from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.completion import names, slots, words
from halflow_lsp.features.completion.request import DOCUMENTATION_FORMAT, Request
from halflow_lsp.features.hover.ops import document_attribute, document_known_op
from halflow_lsp.server.core import Server

_LOOK_BACK = 500
_IN_COMMENT_OR_STRING = re.compile(r'(?:[^"/]|/(?!/)|"(?:[^"\\]|\\.)*+")*+(?://|")')

# The first whose pattern matches up to the cursor answers. The group `word` is what its items replace.
_COMPLETERS = [
    (re.compile(rf"(?:{pattern})\Z", re.ASCII), completer)
    for pattern, completer in (
        (r"(?P<word>%[\w$.#-]*)", names.values),
        (r"(?P<word>\^[\w$.-]*)", names.blocks),
        (r"(?P<word>@[\w$.]*(?:::@[\w$.]*)*(?:::)?)", names.symbols),
        (r"(?:\b(?P<clause>layout|target)\(\s*|(?=[#!]))(?P<word>(?:[#!][\w$.]*)?)", names.aliases),
        (r"\b(?P<clause>binding|ordinal)\(\s*(?P<word>\d*)", slots.ordinals),
        (r"(?:\bflags\s*[(=]|_buffer\s*,)\s*\"?(?:\w+\|)*(?P<word>\w*)", slots.flags),
        (r"\bpipeline\.binding<\s*(?P<word>\w*)", slots.descriptor_types),
        (r"<(?:[\d?*\[\]]+x)+(?P<word>(?:[a-z]\w*)?)", words.types),
        (r"(?<![\w.])(?P<word>(?:[A-Za-z_][\w.]*)?)", words.words),
    )
]


def register(server: Server) -> None:
    def complete(file: OpenFile, params: types.CompletionParams) -> types.CompletionList:
        return types.CompletionList(False, items_at(server, file, file.offset(params.position)))

    @server.feature(types.COMPLETION_ITEM_RESOLVE)
    def resolve(item: types.CompletionItem) -> types.CompletionItem:
        """What IREE says of a name is read only for the item that the user looks at."""
        document = document_attribute if item.label.startswith(("#", "!")) else document_known_op
        if not item.documentation and not item.detail and (text := document(item.label)):
            item.documentation = server.markup(text, DOCUMENTATION_FORMAT)
        return item

    options = types.CompletionOptions(trigger_characters=list("%@#!^.(<|:"), resolve_provider=True)
    server.answer_in_turn(types.TEXT_DOCUMENT_COMPLETION, complete, options)


def items_at(server: Server, file: OpenFile, offset: int) -> list[types.CompletionItem]:
    line_start = file.lines.line_start(file.lines.line_of(offset))
    if offset - line_start < 100 * _LOOK_BACK and _IN_COMMENT_OR_STRING.match(file.text, line_start, offset):
        return []
    before = file.text[max(offset - _LOOK_BACK, 0) : offset]
    for pattern, completer in _COMPLETERS:
        if match := pattern.search(before):
            return list(completer(Request(server, file, offset, match)))
    return []
