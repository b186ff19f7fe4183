"""Formatting, selection ranges, the call hierarchy, and links to sources."""

import re
from pathlib import Path

import pytest
from lsprotocol import types

from support.lsp import editor_fixture
from support.lsp_sample import WIDE_OP, sample_fixture

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture("utf-8")
file = sample_fixture()

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").rglob("*.mlir"))
TWO_SPACES = types.FormattingOptions(2, insert_spaces=True)

LAID_OUT = """\
// A comment.
#target = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {
  target_triple = "x86_64-none-elf"
}>
func.func @f(%flag: i1, %n: index) -> index {
  // Größe
  %r = scf.index_switch %n -> index
  case 1 {
    scf.yield %n : index
  }
  default {
    %m = arith.addi %n, %n
        : index

    scf.yield %m : index
    // Last.
  }
  "some.op"() ({
    "some.end"() : () -> ()
  }, {
  ^bb0(%x: i32):
    "some.end"() : () -> ()
  }) : () -> ()
  cf.br ^next
^next:
  return %r : index
}
"""


async def formatted(editor, path, text, options=TWO_SPACES):
    file = await editor.open(path, text)
    edits = await file.client.text_document_formatting_async(types.DocumentFormattingParams(file.id, options))
    file.apply(types.WorkspaceEdit({file.uri: edits}))
    return file.text


def flattened(text, indent=""):
    return re.sub(r"(?m)^ *(?=\S)", indent, text)


@pytest.mark.parametrize("indent", ["", "\t   "])
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
async def test_formatting_reindents(editor, tmp_path, indent, line_break):
    text = flattened(LAID_OUT, indent).replace("\n", line_break)
    assert await formatted(editor, tmp_path / "a.mlir", text) == LAID_OUT.replace("\n", line_break)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
async def test_formatting_leaves_the_examples_as_they_are(editor, tmp_path, example):
    assert await formatted(editor, tmp_path / "a.mlir", example.read_text()) == example.read_text()


async def test_formatting_takes_tabs_and_leaves_a_file_that_lacks_a_brace(editor, tmp_path):
    text = "func.func @f() {\nreturn\n}\n"
    tabs = types.FormattingOptions(4, insert_spaces=False)
    assert await formatted(editor, tmp_path / "a.mlir", text, tabs) == "func.func @f() {\n\treturn\n}\n"
    assert await formatted(editor, tmp_path / "a.mlir", text[:-2]) == text[:-2]


async def test_formatting_a_range(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", flattened(LAID_OUT))
    lines = types.Range(file.position("scf.yield %n"), file.position("}\ndefault"))
    params = types.DocumentRangeFormattingParams(file.id, lines, TWO_SPACES)
    (edit,) = await file.client.text_document_range_formatting_async(params)
    assert (file.line_of(edit.range), edit.new_text) == ("scf.yield %n : index", "    ")


async def test_a_selection_grows(file):
    params = types.SelectionRangeParams(file.id, [file.position("%in[%i‸d]")])
    (selection,), texts = await file.client.text_document_selection_range_async(params), []
    while selection:
        texts.append(file.text_of(selection.range))
        selection = selection.parent
    assert texts[:3] == ["%id", "%in[%id]", "%element = memref.load %in[%id] : memref<?xf32>"]
    starts = ["%c0 = arith", "{", "func.func @scale()", WIDE_OP, "{", "builtin.module"]
    assert [text[: len(start)] for text, start in zip(texts[3:], starts, strict=False)] == starts
    assert texts[-1] == file.text


async def test_the_call_hierarchy_leads_through_dispatches(file):
    async def callers(item):
        found = await file.client.call_hierarchy_incoming_calls_async(types.CallHierarchyIncomingCallsParams(item))
        return [(call.from_, [file.text_of(place) for place in call.from_ranges]) for call in found]

    params = types.CallHierarchyPrepareParams(**file.at("func.call @bump‸_tile"))
    (declaration,) = await file.client.text_document_prepare_call_hierarchy_async(params)
    ((kernel, calls),) = await callers(declaration)
    assert (kernel.name, kernel.detail, calls) == ("@bump", "@native::@cpu::@bump", ["@bump_tile"])
    ((host, dispatches),) = await callers(kernel)
    assert (host.name, dispatches) == ("@scale", ["@native::@cpu::@bump"])
    assert await callers(host) == []
    callees = await file.client.call_hierarchy_outgoing_calls_async(types.CallHierarchyOutgoingCallsParams(host))
    assert [call.to.detail for call in callees] == ["@kernels::@x86_64::@scale", "@native::@cpu::@bump"]


async def test_a_location_links_to_its_source(editor, tmp_path):
    (source := tmp_path / "my model.py").write_text("")
    text = f'#a = loc("my model.py":12:8)\n#b = loc(callsite("{source}":3:1 at "gone.py":1:1))\n'
    file = await editor.open(tmp_path / "a.mlir", text)
    links = await file.client.text_document_document_link_async(types.DocumentLinkParams(file.id))
    assert [link.target for link in links] == [f"{source.as_uri()}#L12,8", f"{source.as_uri()}#L3,1"]
    found = await file.client.text_document_definition_async(types.DefinitionParams(**file.at("my mo‸del")))
    assert (found.uri, found.range.start) == (source.as_uri(), types.Position(11, 7))
