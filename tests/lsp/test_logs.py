"""A log of `--mlir-print-ir-after-all` in the editor."""

import asyncio
from pathlib import Path
from textwrap import indent

import pytest
from lsprotocol import types
from pygls.uris import to_fs_path

from support.lsp import editor_fixture
from support.lsp_logs import LOG, PASSES
from support.lsp_runs import actions, execute, label_of, lenses, until

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture()


@pytest.mark.parametrize("padding", [0, 500_000], ids=["small", "large"])
async def test_the_outline_and_the_folds_go_by_pass(editor, tmp_path, padding):
    file = await editor.open(tmp_path / "log.mlir", LOG + " " * padding)
    symbols = await file.client.text_document_document_symbol_async(types.DocumentSymbolParams(file.id))
    assert [(symbol.name, symbol.detail) for symbol in symbols] == [(f"{name}Pass", "@f") for name in PASSES]
    assert [child.name for child in symbols[0].children or ()] == ([] if padding else ["@f"])
    folds = await file.client.text_document_folding_range_async(types.FoldingRangeParams(file.id))
    assert {(fold.start_line, fold.end_line) for fold in folds} >= {(0, 5), (6, 11), (12, 17), (18, 23)}


async def test_a_dump_is_compared_with_the_one_before(editor, tmp_path):
    file = await editor.open(tmp_path / "log.mlir", LOG)
    assert "No change" in await actions(file, "After CSEPass")
    answer = await execute(file, (await actions(file, "After BadPass"))["Show the change"])
    assert answer["after"] == answer["before"].replace("addf", "mulf")
    shown = Path(to_fs_path(editor.client.shown_documents[-1].uri)).read_text()
    assert "\n-  %0 = arith.addf" in shown and "\n+  %0 = arith.mulf" in shown


def variant(kernel, op):
    function = f"func.func @{kernel}(%a: f32) {{\n  %0 = arith.{op} %a, %a : f32\n  return\n}}"
    module = f"builtin.module {{\n{indent(function, '  ')}\n}}"
    export = f"hal.executable.export public @{kernel} ordinal(0) layout(<bindings = []>)"
    inside = indent(f"{export}\n{module}", "  ")
    return {"function": function, "module": module, "variant": f'hal.executable.variant @cpu target(<"a", "b">) {{\n{inside}\n}}'}  # fmt: skip


@pytest.mark.parametrize("level", ["function", "module", "variant"])
async def test_an_op_is_compared_with_itself_inside_an_earlier_dump(editor, tmp_path, level):
    executables = (f"hal.executable @{name} {{\n{indent(variant(name, 'addf')['variant'], '  ')}\n}}" for name in "ab")
    whole = "module {\n" + indent("\n".join(executables), "  ") + "\n}"
    dumps = {"Whole": whole, "Other": variant("b", "subf")[level], "Mine": variant("a", "mulf")[level]}
    log = "".join(f"// -----// IR Dump After {name} (x) //----- //\n{text}\n\n" for name, text in dumps.items())
    file = await editor.open(tmp_path / "log.mlir", log)
    answer = await execute(file, (await actions(file, "After Mine"))["Show the change"])
    assert answer["before"] == variant("a", "addf")[level] + "\n"
    assert "Whole (line 1) to Mine" in answer["title"]


async def test_the_guilty_pass_is_marked_and_shown_until_an_edit(editor, tmp_path):
    file = await editor.open(tmp_path / "log.mlir", LOG)
    await execute(file, (await lenses(file))["Find the guilty pass"])
    assert list(map(label_of, await file.inlay_hints())) == ["✓ same", "✓ same", "✗ differs", "✗ differs"]
    (report,) = await file.diagnostics(until=bool)
    assert "BadPass" in file.text_of(report.range)
    assert editor.client.messages[-1].message.startswith("BadPass (line 13) breaks @f")
    assert editor.client.shown_documents[-1].selection.start.line == 12
    file.edit(0, 0, "\n")
    assert not await file.inlay_hints()


async def test_one_dump_runs_against_the_earliest(editor, tmp_path):
    file = await editor.open(tmp_path / "log.mlir", LOG)
    answer = await execute(file, (await actions(file, "arith.mulf"))["Run this dump"])
    assert [(verdict["line"], verdict["status"]) for verdict in answer["dumps"]] == [(12, "differs")]


async def test_the_search_can_be_cancelled(editor, tmp_path):
    spin = "  cf.br ^again\n^again:\n  cf.br ^again\n^never:\n  return"
    file = await editor.open(tmp_path / "log.mlir", LOG.replace("  return", spin))
    search = asyncio.create_task(editor.command("halflow.bisect", {"uri": file.uri}))
    offered = await until(lambda: lenses(file), lambda found: "■ Cancel the run" in found)
    await execute(file, offered["■ Cancel the run"])
    assert await search == {"dumps": [], "conclusions": []}
