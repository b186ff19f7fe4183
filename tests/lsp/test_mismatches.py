"""Both ends of a mismatch between a dispatch and its export: their marks and their fixes."""

import pytest
from lsprotocol import types

from support.lsp import editor_fixture
from support.lsp_runs import DOUBLE

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture()

OPERANDS = "(%n_i32, %x) : (i32, tensor<?xf32>{%n})"
TENSOR = "tensor<?xf32>{%n}"


async def fixes(file, needle):
    return {action.title: action for action in await file.code_actions(needle, only=["quickfix"])}


async def test_the_layout_is_marked_too_and_offers_the_fixes(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", DOUBLE.replace("constants = 1", "constants = 2"))
    marks = {each.severity: each for each in await file.diagnostics() if each.code == "layout/constant-count"}
    echo, error = marks[types.DiagnosticSeverity.Information], marks[types.DiagnosticSeverity.Error]
    assert file.text_of(echo.range) == "2"
    assert "line 41: @twice takes 2 push constants, but this dispatch passes 1" in echo.message
    assert [related.location.range for related in echo.related_information] == [error.range]
    offered = await fixes(file, "constants = 2")
    assert offered.keys() == (await fixes(file, "flow.dispatch")).keys()
    file.apply(offered["Change the layout to `constants = 1`"].edit)
    assert (file.text, await file.diagnostics()) == (DOUBLE, [])


@pytest.mark.parametrize(
    ("operands", "title", "mended"),
    [
        (f"(%x) : ({TENSOR})", "Pass %n_i32 as constant 0", OPERANDS),
        (f"(%x) : ({TENSOR})", "Pass a new 0 as constant 0", OPERANDS.replace("%n_i32", "%constant0")),
        ("(%n_i32) : (i32)", "Pass %x as binding 0", OPERANDS.replace("{%n}", "{%x_dim0}")),
        (f"(%n_i32, %x, %n_i32) : (i32, {TENSOR}, i32)", "Remove %n_i32 from the dispatch", OPERANDS),
        (f"(%c0, %n_i32, %x) : (index, i32, {TENSOR})", "Remove %c0 from the dispatch", OPERANDS),
        (f"(%n_i32, %x, %x, %x) : (i32, {TENSOR}, {TENSOR}, {TENSOR})", "Remove %x and %x from the dispatch", OPERANDS),
    ],
)
async def test_a_missing_or_surplus_operand_has_a_fix(editor, tmp_path, operands, title, mended):
    file = await editor.open(tmp_path / "a.mlir", DOUBLE.replace(OPERANDS, operands))
    actions = await file.code_actions("flow.dispatch", only=["quickfix"])
    file.apply(next(action for action in actions if action.title == title).edit)
    assert mended in file.text
    assert await file.problems() == []


async def test_a_dispatch_without_operands_gets_its_first(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", DOUBLE.replace(OPERANDS, "() : ()"))
    file.apply((await fixes(file, "flow.dispatch"))["Pass %n_i32 as constant 0"].edit)
    assert "[%n](%n_i32) : (i32) ->" in file.text


async def test_a_surplus_binding_can_be_taken_from_the_layout(editor, tmp_path):
    longer = DOUBLE.replace("<storage_buffer>\n", "<storage_buffer>,\n  #hal.pipeline.binding<storage_buffer>\n")
    file = await editor.open(tmp_path / "a.mlir", longer)
    file.apply((await fixes(file, "#layout ="))["Give the layout 2 bindings"].edit)
    assert file.text == DOUBLE


async def test_swapped_ordinals_get_a_note_and_the_hover_gives_both(editor, tmp_path):
    exports = "".join(
        f"  hal.executable.export public @{name} ordinal({ordinal}) layout(<bindings = [<storage_buffer>]>)\n"
        for name, ordinal in (("a", 1), ("b", 0))
    )
    file = await editor.open(tmp_path / "a.mlir", f"hal.executable.source @e {{\n{exports}}}\n")
    notes = [each for each in await file.diagnostics() if each.code == "ordinal/export-order"]
    assert [note.message.partition("\n")[0] for note in notes] == [
        "@a claims ordinal 1, which IREE gives to @b",
        "@b claims ordinal 0, which IREE gives to @a",
    ]
    for needle in ("@‸a ", "ordinal(‸1)"):
        assert "ordinal 0 by its position, **not the written 1**" in await file.hover(needle)
