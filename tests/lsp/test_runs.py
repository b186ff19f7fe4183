"""Running from the editor: the command, lenses, actions and what is shown inline."""

import importlib.util
import re

import pytest
import pytest_asyncio
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from halflow_lsp.documents.open_file import path_of
from support.lsp import editor_fixture, eventually, start_editor
from support.lsp_runs import DOUBLE, SQUARES, actions, execute, hints_after, label_of, lenses, run, until, value_of

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture("utf-8", "utf-16")

BROKEN_ELSEWHERE = "func.func @unfinished(%a: i32) {\n  %b = arith.addi %a,\n}\n"
RETURN = "return %square : tensor<?xf32>"
OVERRUN = ("%begin to %end", "%begin to %next")


@pytest.fixture(autouse=True)
def default_settings(editor):
    editor.configure(rerun="off")


@pytest_asyncio.fixture(loop_scope="module")
async def file(editor, tmp_path):
    return await editor.open(tmp_path / "double.mlir", DOUBLE + BROKEN_ELSEWHERE)


def starting(commands, start):
    (found,) = (command for title, command in commands.items() if title.startswith(start))
    return found


async def test_runs_the_unsaved_text_with_the_inputs_of_its_comment(file):
    assert (await run(file))["results"] == [SQUARES]
    file.replace("2.0 : f32", "1.0 : f32")
    assert (await run(file, inputs=["2xf32=1 2"]))["results"] == ["2xf32=4 16"]


async def test_runs_an_untitled_buffer(editor):
    assert (await run(await editor.open("untitled:Untitled-1", DOUBLE)))["results"] == [SQUARES]


async def test_lens_shows_the_inputs_and_runs(file):
    answer = await execute(file, (await lenses(file))["▶ Run with 10xf32=0 1 2 3 4 5 6 7 8 9"])
    assert (answer["status"], answer["results"]) == ("done", [SQUARES])
    assert starting(await lenses(file), "ran in ").title.endswith(f"s: {SQUARES}")


async def test_lens_says_when_inputs_are_generated(file):
    file.replace("// --function", "// function")
    file.replace(" --input", " input")
    answer = await execute(file, (await lenses(file))["▶ Run with generated 8xf32=1 2 3 4 5 6 7 8"])
    assert answer["results"] == ["8xf32=9 36 81 144 225 324 441 576"]


async def test_an_export_runs_alone(file):
    answer = await run(file, export="twice", workload=[3], constants=[3], bindings=["3xf32=1 2 3", "3xf32"])
    assert answer["results"] == ["3xf32=2 4 6"]
    assert await hints_after(file, "public @twice") == ["⇒ binding[1] 3xf32=2 4 6"]


async def test_a_bare_function_has_a_lens(editor, tmp_path):
    file = await editor.open(
        tmp_path / "bare.mlir",
        """#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
        func.func @seven() {
          %c0 = arith.constant 0 : index
          %c7 = arith.constant 7 : i32
          %out = hal.interface.binding.subspan layout(#layout) binding(0) : memref<1xi32>
          memref.store %c7, %out[%c0] : memref<1xi32>
          return
        }""",
    )
    assert (await execute(file, (await lenses(file))["▶ Run"]))["results"] == ["1xi32=7"]


async def test_the_line_chooses_among_functions_of_one_name(editor, tmp_path):
    part = "func.func @main() -> i32 {{\n  %0 = arith.constant {} : i32\n  return %0 : i32\n}}\n"
    file = await editor.open(tmp_path / "split.mlir", "// -----\n".join(map(part.format, (1, 2))))
    assert [(await run(file, line=line))["results"] for line in (0, 5)] == [["i32=1"], ["i32=2"]]
    assert {hint.position.line: hint.label for hint in await file.inlay_hints()} == {2: "⇒ i32=1", 7: "⇒ i32=2"}


async def test_run_is_also_a_code_action(file):
    answer = await execute(file, starting(await actions(file, "%sum ="), "Run @main"))
    assert answer["results"] == [SQUARES]
    assert "Run @twice" in await actions(file, "%begin =")


async def test_results_values_and_dispatches_show_inline(file):
    await run(file)
    assert await hints_after(file, RETURN) == [f"⇒ {SQUARES}"]
    assert await hints_after(file, "%c0 : tensor<?xf32>") == ["%n: 10"]
    assert await hints_after(file, "%doubled") == [": 10xf32=0 2 4 6 8 10 12 14 16 18"]
    assert re.fullmatch(r"3×1×1 in [\d.]+ [µm]?s", (await hints_after(file, "flow.dispatch"))[0])
    assert not [hint for hint in await file.inlay_hints() if label_of(hint).startswith("%c0")]
    assert (types.WORKSPACE_INLAY_HINT_REFRESH, None) in file.editor.requests


async def test_an_editor_that_cannot_redraw_hints_gets_a_message(tmp_path):
    async with start_editor(capabilities=types.ClientCapabilities()) as editor:
        await run(await editor.open(tmp_path / "a.mlir", DOUBLE))
        assert re.fullmatch(f"@main: ran in .*s: {SQUARES}", editor.client.messages[-1].message)


async def test_a_large_tensor_is_summarised(file):
    await run(file, inputs=["5000xf32=1"])
    (hint,) = (hint for hint in await file.inlay_hints() if label_of(hint).startswith("⇒"))
    assert len(hint.label) < 60
    assert "minimum 9, maximum 9, mean 9" in hint.tooltip.value


async def test_a_setting_thins_out_the_hints(file):
    await run(file)
    file.editor.configure(inlineValues="results")
    assert (await hints_after(file, RETURN), await hints_after(file, "%doubled")) == ([f"⇒ {SQUARES}"], [])
    file.editor.configure(inlineValues="off")
    assert await hints_after(file, RETURN) == []


async def test_a_fused_value_is_computed_on_request(file):
    await run(file, inputs=["2xf32=1 2"])
    assert await value_of(file, "%sum") == "fused"
    await execute(file, (await actions(file, "%sum ="))["Compute %sum"])
    assert await value_of(file, "%sum") == "2xf32=3 6"


async def test_steps_through_workgroups(file):
    await run(file)
    await execute(file, (await lenses(file))["Show values in workgroup (0, 0, 0) of 3×1×1"])
    assert await value_of(file, "%end") == "4"
    await execute(file, (await actions(file, "%begin ="))["Last workgroup"])
    assert [await value_of(file, name) for name in ("%begin", "%end", "%scaled")] == ["8", "10", "16, 18"]
    await execute(file, (await lenses(file))["Previous workgroup"])
    assert await value_of(file, "%begin") == "4"


async def test_expectations_show_as_pass_or_fail(file):
    file.replace("  return %square", f"  // CHECK: {SQUARES}\n  return %square")
    assert (await run(file))["status"] == "pass"
    assert await hints_after(file, SQUARES) == ["✓ pass"]
    file.replace("324 441", "325 441")
    answer = await run(file)
    assert answer["status"] == "fail"
    (label,) = await hints_after(file, "576 729")
    assert label.startswith("✗") and "324" in label and "325" in label
    assert (await run(file, inputs=["1xf32=1"]))["status"] == "done"


async def test_a_run_diagnostic_follows_its_line_goes_stale_and_is_cured(file):
    def of_run(diagnostics):
        return [each for each in diagnostics if each.code.startswith("run/")]

    file.replace(*OVERRUN)
    assert (await run(file))["status"] == "error"
    (found,) = of_run(await file.diagnostics(of_run))
    assert (found.code, found.severity) == ("run/out-of-bounds", types.DiagnosticSeverity.Error)
    assert file.line_of(found.range).startswith("%element = memref.load")
    file.edit(0, 0, "// one\n// two\n")
    file.replace(*reversed(OVERRUN))
    (stale,) = of_run(await file.diagnostics())
    assert stale.range.start.line == found.range.start.line + 2
    assert (stale.message, stale.severity) == (f"(stale) {found.message}", types.DiagnosticSeverity.Information)
    await run(file)
    await file.diagnostics(lambda diagnostics: not of_run(diagnostics))


async def test_results_follow_edits_and_go_with_their_text(file):
    await run(file)
    file.replace("  %sum =", "\n\n  // 🙂\n  %sum =")
    assert await hints_after(file, RETURN) == [f"(stale) ⇒ {SQUARES}"]
    assert "(stale) %n: 10" in map(label_of, await file.inlay_hints())
    file.replace(f"  {RETURN}\n", "")
    assert not [hint for hint in await file.inlay_hints() if "⇒" in label_of(hint)]


async def test_a_static_error_stops_the_run_and_is_reported_once(file):
    file.replace("binding(1)", "binding(2)")
    before = await file.problems()
    answer = await run(file)
    assert (answer["status"], answer["results"]) == ("error", [])
    assert "binding" in file.client.messages[-1].message
    file.edit(0, 0, " ")
    assert len([each for each in await file.diagnostics() if each.severity < 3]) == len(before)


@pytest.mark.parametrize("when", ["save", "type"])
async def test_reruns_only_when_asked_to(editor, tmp_path, when):
    editor.configure(rerun=when)
    file = await editor.open(tmp_path / "rerun.mlir", DOUBLE)
    file.replace("2.0 : f32", "3.0 : f32")
    file.save()
    await file.diagnostics()
    assert await hints_after(file, RETURN) == []
    await run(file, inputs=["1xf32=1"])
    file.replace("3.0 : f32", "4.0 : f32")
    if when == "save":
        assert await hints_after(file, RETURN) == ["(stale) ⇒ 1xf32=16"]
        file.save()
    await until(lambda: hints_after(file, RETURN), lambda labels: labels == ["⇒ 1xf32=25"])


@pytest.mark.parametrize(("title", "sign"), [("LLVM IR", "fmul"), ("assembly", "ret")])
async def test_shows_the_code_of_a_dispatch(file, title, sign):
    file.replace("2.0 : f32", "2.5 : f32")
    shown = len(file.client.shown_documents)
    answer = await execute(file, (await actions(file, "flow.dispatch"))[f"Show the {title} of @twice"])
    assert sign in answer["code"]
    await eventually(lambda: len(file.client.shown_documents) > shown)
    assert path_of(file.client.shown_documents[-1].uri).read_text() == answer["code"]


@pytest.mark.iree
@pytest.mark.skipif(not importlib.util.find_spec("iree"), reason="needs halflow[iree]")
async def test_compares_with_iree(editor, tmp_path):
    text = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {\n  %0 = arith.addf %x, %x : tensor<2xf32>\n  return %0 : tensor<2xf32>\n}"
    file = await editor.open(tmp_path / "compare.mlir", text)
    await execute(file, (await lenses(file))["Compare with IREE"])
    assert await hints_after(file, "return %0 : tensor<2xf32>") == [
        "⇒ 2xf32=2 4",
        "✓ IREE agrees, largest difference 0",
    ]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"inputs": "8xf32=1"}, "Expected `array | null`, got `str` - at `$.inputs`"),
        ({"input": []}, "unknown field `input`"),
        ({"workgroup": [-1]}, "$.workgroup[0]"),
        ({"case": 5}, "no run comment number 6"),
        ({"constants": [1]}, "are for an export"),
        ({"export": "twice", "inputs": ["1"]}, "takes constants and bindings"),
        ({"export": "twice", "workload": ["many"]}, "whole numbers"),
        ({"uri": "file:///nowhere.mlir"}, "is not open"),
    ],
)
async def test_refuses_wrong_arguments(file, arguments, complaint):
    with pytest.raises(JsonRpcException, match=re.escape(complaint)):
        await run(file, **arguments)


@pytest.mark.parametrize(("arguments", "word"), [({"function": "mian"}, "@main"), ({"inputs": ["3xi32=1"]}, "%x")])
async def test_a_wrong_name_or_input_gets_a_message(editor, tmp_path, arguments, word):
    file = await editor.open(tmp_path / "sound.mlir", DOUBLE)
    answer = await run(file, **arguments)
    assert answer["status"] == "error"
    assert word in answer["problems"][0]["message"]
    assert word in file.client.messages[-1].message
