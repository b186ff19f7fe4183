"""A result depends on all that its run read, and the list of tests agrees with `halflow test`."""

import json
import subprocess

import numpy as np
import pytest
from lsprotocol import types
from pytest_lsp import client_capabilities

from support.lsp import SERVER_COMMAND, editor_fixture, eventually
from support.lsp_runs import ACT_IN_C, DOUBLE, FINE, hints_after, open_act, run, until

CAPABILITIES = client_capabilities("neovim@v0.11.0")
CAPABILITIES.experimental = {"halflowDidRun": True}

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture(capabilities=CAPABILITIES)

TESTS = """\
// --function=same --input=1 --expected_output=i32=1
// --function=same --input=2
// CHECK: i32=3
func.func @same(%x: i32) -> i32 {
  return %x : i32
}
// CHECK: i32=1
func.func @one() -> i32 {
  %one = arith.constant 1 : i32
  return %one : i32
}
// --function=gone --expected_output=i32=1
"""


async def why_outdated(editor, answer):
    def reasons():
        sent = (params for method, params in editor.requests if method == "halflow/didOutdate")
        return [params.reason for params in sent if answer["run"] in params.runs]

    await eventually(reasons)
    return reasons()[0]


async def test_a_saved_c_source_makes_a_result_stale_and_reruns_it(editor, tmp_path):
    file = await open_act(editor, tmp_path)
    answer = await run(file, inputs=[FINE])
    (tmp_path / "act.c").write_text(ACT_IN_C.replace("42", "43"))
    assert await why_outdated(editor, answer) == "act.c has changed"
    assert await hints_after(file, "return %0 : tensor<1xi32>") == ["(stale) ⇒ 1xi32=42"]
    editor.configure(rerun="save")
    await file.hover("%0 =")
    (tmp_path / "act.c").write_text(ACT_IN_C.replace("42", "44"))
    await until(lambda: hints_after(file, "return %0 : tensor<1xi32>"), lambda labels: labels == ["⇒ 1xi32=44"])
    editor.configure(rerun="off")


async def test_an_input_that_changes_or_appears_outdates_its_run(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", DOUBLE)
    for status in ("error", "done"):
        answer = await run(file, inputs=["@x.npy"])
        assert answer["status"] == status
        np.save(tmp_path / "x.npy", np.ones(4, np.float32))
        assert await why_outdated(editor, answer) == "x.npy has changed"


async def test_a_run_outlasts_its_closed_file_until_that_changes(editor, tmp_path):
    (path := tmp_path / "a.mlir").write_text(DOUBLE)
    file = await editor.open(path, DOUBLE)
    np.save(tmp_path / "x.npy", np.ones(4, np.float32))
    answer, witness = await run(file), await run(file, inputs=["@x.npy"])
    file.close()
    (tmp_path / "x.npy").unlink()
    await why_outdated(editor, witness)
    assert not any(
        method == "halflow/didOutdate" and answer["run"] in params.runs for method, params in editor.requests
    )
    path.write_text(DOUBLE.replace("2.0", "3.0"))
    assert await why_outdated(editor, answer) == "the file has changed"


async def test_a_workgroup_outside_the_grid_gets_a_message(editor, tmp_path):
    await run(await editor.open(tmp_path / "a.mlir", DOUBLE), workgroup=[3])
    message = editor.client.messages[-1]
    assert message.message == "@main: there is no workgroup (3, 0, 0): the grid is 3×1×1"
    assert message.type == types.MessageType.Warning


@pytest.mark.parametrize(
    ("old", "new", "statuses"),
    [
        ("", "", "pass fail pass error"),
        ("%x: i32)", "%x: i32", "error error pass error"),
        ("@one() -> i32 {", "@one() -> i32", "pass fail error error"),
    ],
)
async def test_the_tests_of_a_closed_file_keep_their_ids_and_agree_with_the_command(
    editor, tmp_path, old, new, statuses
):
    (path := tmp_path / "a.mlir").write_text(TESTS.replace(old, new))
    shown = len(editor.client.messages)
    tests = await editor.command("halflow.listTests", {"uri": path.as_uri()})
    answers = [await editor.command("halflow.runTest", {"uri": path.as_uri(), "id": test["id"]}) for test in tests]
    assert [test["id"] for test in tests] == ["same", "same#2", "one", "gone"]
    assert [answer["status"] for answer in answers] == statuses.split()
    assert editor.client.messages[shown:] == []
    printed = subprocess.run([SERVER_COMMAND[0], "test", "--format=json", path], capture_output=True).stdout
    assert [verdict["status"] for verdict in json.loads(printed)] == statuses.split()
    path.write_text(f"{TESTS}\n")
    assert [await why_outdated(editor, answer) for answer in answers] == ["the file has changed"] * 4
