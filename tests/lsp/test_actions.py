"""Slot hints, quick fixes and the other code actions."""

import subprocess

import pytest
from lsprotocol import types

from support.lsp import editor_fixture
from support.lsp_sample import KERNEL_C, SAMPLE, open_sample, sample_fixture

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture("utf-8", "utf-16")
file = sample_fixture()


async def action(file, needle, title):
    (found,) = [action for action in await file.code_actions(needle) if title in action.title]
    return found


async def families(file):
    return [code.partition("/")[0] for code, _ in await file.problems()]


async def test_each_operand_and_result_gets_its_slot(file):
    hints = [(hint.label, file.text[file.offset_of(hint.position) :][:4]) for hint in await file.inlay_hints()]
    assert hints == [
        ("binding 1:", "%r ="),
        ("constant 0:", "%len"),
        ("binding 0:", "%x, "),
        ("constant 1:", "%bit"),
        ("binding 0, tied:", "%sma"),
    ]


async def test_slot_hints_can_be_switched_off(editor, file):
    editor.configure(slotHints=False)
    assert len(await file.inlay_hints()) == 0
    editor.configure(slotHints=None)
    assert len(await file.inlay_hints()) == 5


async def test_a_quick_fix_is_offered_at_once_anywhere_on_its_line(file):
    file.replace("%alpha, %element", "%alpha, %elemnt")
    (fix,) = await file.code_actions("%scaled =", only=[types.CodeActionKind.QuickFix])
    assert file.text_of(fix.diagnostics[0].range) == "%elemnt"
    file.apply(fix.edit)
    assert file.text == SAMPLE


async def test_run_is_offered_only_when_the_user_asks(file):
    async def titles(trigger):
        here = types.Range(*[file.position("%length =")] * 2)
        params = types.CodeActionParams(file.id, here, types.CodeActionContext([], trigger_kind=trigger))
        return [action.title for action in await file.client.text_document_code_action_async(params)]

    assert await titles(types.CodeActionTriggerKind.Automatic) == []
    assert (await titles(types.CodeActionTriggerKind.Invoked))[0].startswith("Run @scale")


async def test_all_safe_fixes_at_once(editor, tmp_path):
    old = SAMPLE.replace("constant.load layout(#layout) ordinal(0)", "constant.load[0]")
    old = old.replace("constant.load layout(#layout) ordinal(1)", "constant.load[1]")
    file = await open_sample(editor, tmp_path, old)
    file.apply((await action(file, "load[1]", "Apply the")).edit)
    assert file.text == SAMPLE


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_extract_a_layout(editor, tmp_path, line_end):
    file = await open_sample(editor, tmp_path, SAMPLE.replace("\n", line_end))
    file.apply((await action(file, "layout(<bind‸ings", "Extract this layout into #layout1 (2 places)")).edit)
    assert f"#layout1 = #hal.pipeline.layout<bindings = [<storage_buffer>]>{line_end}module" in file.text
    assert file.text.count("layout(#layout1)") == 2
    assert await families(file) == ["syntax"]


async def test_an_equal_alias_is_used_instead_of_a_new_one(file):
    inline = "<constants = 2, bindings = [<storage_buffer, ReadOnly>, <storage_buffer>]>"
    file.replace("layout(#layout) binding(1)", f"layout({inline}) binding(1)")
    file.apply((await action(file, inline, "Use #layout")).edit)
    assert file.text == SAMPLE


def written_text(action, path):
    create, change = action.edit.document_changes
    assert create.uri == change.text_document.uri == path.as_uri()
    assert create.options.ignore_if_exists
    return change.edits[0].new_text


async def test_a_stub_is_appended_to_the_source_and_satisfies_the_check(editor, tmp_path):
    file = await open_sample(editor, tmp_path)
    assert not [action for action in await file.code_actions("@bump_tile") if "stub" in action.title]
    file.replace("private @bump_tile", "private @drop_tile")
    file.replace("call @bump_tile", "call @drop_tile")
    assert await families(file) == ["syntax", "abi"]
    stub = await action(file, "call @drop_‸tile", "Write a C stub for drop_tile in kernel.c")
    assert stub.edit.document_changes[1].edits[0].range.start.line > KERNEL_C.count("\n")
    (tmp_path / "kernel.c").write_text(KERNEL_C + written_text(stub, tmp_path / "kernel.c"))
    await file.diagnostics(
        until=lambda found: not any(each.code.startswith("abi/") and each.severity <= 2 for each in found)
    )


async def test_the_header_agrees_with_the_source(editor, tmp_path):
    file = await open_sample(editor, tmp_path)
    header = tmp_path / "sample.h"
    header.write_text(written_text(await action(file, "@bump_tile", "Write the C header sample.h"), header))
    assert "void bump_tile(" in header.read_text()
    subprocess.run(["cc", "-fsyntax-only", "-Werror", "-include", header, tmp_path / "kernel.c"], check=True)
    file.replace("(memref<f32>, index, index) attributes", "(memref<f32>, index) attributes")
    await action(file, "@bump_tile", "Update the C header")


async def test_a_header_that_the_user_wrote_is_left_alone(editor, tmp_path):
    file = await open_sample(editor, tmp_path)
    (tmp_path / "sample.h").write_text("// Mine.\n")
    assert not [action for action in await file.code_actions("@bump_tile") if "header" in action.title]
