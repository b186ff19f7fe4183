"""Completion. The text before the cursor decides what is wanted, and the IR around it gives the candidates."""

from __future__ import annotations

import re

from lsprotocol import types

from halflow_lsp.documents.names import op_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.completion import names, ops, slots
from halflow_lsp.features.completion.request import Request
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
        (r"(?:(?:^|[\r\n{])[ \t]*|(?P<results>%[\w$.:-]+\s*=\s*))(?P<word>(?:[a-z][\w.]*)?)", ops.op_names),
        (r"(?P<op>\w+\.[\w.]+) +(?P<word>\w*)", ops.enum_cases),
    )
]


def register(server: Server) -> None:
    def complete(file: OpenFile, params: types.CompletionParams) -> types.CompletionList:
        has_snippets = server.supports("text_document.completion.completion_item.snippet_support")
        return types.CompletionList(False, items_at(file, file.offset(params.position), has_snippets))

    options = types.CompletionOptions(trigger_characters=list("%@#!^.(<|:"))
    server.answer(types.TEXT_DOCUMENT_COMPLETION, complete, options)


def items_at(file: OpenFile, offset: int, has_snippets: bool) -> list[types.CompletionItem]:
    line_start = file.lines.line_start(file.lines.line_of(offset))
    if offset - line_start < 100 * _LOOK_BACK and _IN_COMMENT_OR_STRING.match(file.text, line_start, offset):
        return []
    before = file.text[max(offset - _LOOK_BACK, 0) : offset]
    for pattern, completer in _COMPLETERS:
        if match := pattern.search(before):
            start = offset - len(match["word"])
            op = op_at(file.document_at(offset), start)
            return list(completer(Request(file, op, start, offset, match, has_snippets)))
    return []
