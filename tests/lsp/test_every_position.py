"""Asks every feature about places all over broken files. The server would hide a failure, so this runs in process."""

import random

import pytest
from lsprotocol import types
from pytest_lsp import client_capabilities

from halflow_compiler.settings import Settings
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.documents.positions import Encoding
from halflow_lsp.features import (
    call_hierarchy,
    completion,
    formatting,
    hover,
    links,
    navigation,
    outline,
    rename,
    selection_ranges,
    semantic_tokens,
    signature_help,
    slot_hints,
)
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Span
from support.lsp_sample import SAMPLE

SERVER = Server()
SERVER.protocol.client_capabilities = client_capabilities("neovim@v0.11.0")
hover.register(SERVER)
slot_hints.register(SERVER)


async def parsed(text):
    file = OpenFile(types.TextDocumentItem("untitled:1", "mlir", 1, text), Encoding.UTF16, Settings())
    await file.catch_up()
    return file


def ask_about_the_file(file):
    pending = outline.outline(file)
    for symbol in pending:
        assert symbol.range.start <= symbol.selection_range.start <= symbol.selection_range.end <= symbol.range.end
        pending += symbol.children or ()
    assert min(semantic_tokens.all_tokens(file, None).data, default=0) >= 0
    assert all(fold.start_line < fold.end_line for fold in outline.folding_ranges(file, None))
    links.links(file, [])
    edits = formatting.format_file(file, types.DocumentFormattingParams(None, types.FormattingOptions(3, True)))
    assert all(file.text[slice(*file.span(edit.range))].strip() == edit.new_text.strip() == "" for edit in edits)
    for hints in SERVER.hooks.inlay_hints:
        list(hints(file, Span(0, len(file.text))))


def ask_about_a_place(file, offset):
    params = types.HoverParams(types.TextDocumentIdentifier(file.uri), file.position(offset))
    for explain in SERVER.hooks.hovers:
        span, text = explain(file, offset) or (Span(offset, offset), "nothing")
        assert text
        assert span.start <= offset <= span.end + len("#100")
    for item in completion.items_at(SERVER, file, offset):
        assert item.text_edit.range.end == file.position(offset)
    if name := rename.prepare(file, params):
        assert any(each.range.start < name.range.end <= each.range.end for each in navigation.highlights(file, params))
    navigation.definition(file, params)
    signature_help.signature_help(SERVER, file, params)
    selection_ranges.selection_ranges(file, types.SelectionRangeParams(None, [params.position]))
    for item in call_hierarchy.prepare(file, params) or ():
        call_hierarchy.incoming(file, types.CallHierarchyIncomingCallsParams(item))
        call_hierarchy.outgoing(file, types.CallHierarchyOutgoingCallsParams(item))


@pytest.mark.parametrize("seed", range(20))
async def test_no_feature_fails_on_a_damaged_file(seed):
    chance = random.Random(seed)
    cut = chance.randrange(len(SAMPLE))
    rest = chance.choice([len(SAMPLE), SAMPLE.find("\n", cut), cut + 1])
    file = await parsed(SAMPLE[:cut] + SAMPLE[rest:])
    ask_about_the_file(file)
    for offset in (cut, max(cut - 3, 0), *chance.sample(range(len(file.text)), min(cut, 25))):
        ask_about_a_place(file, offset)
