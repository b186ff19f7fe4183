"""The commands behind an input form, a list of tests and a results panel."""

import numpy as np
import pytest
from pygls.exceptions import JsonRpcException

from support.lsp import editor_fixture
from support.lsp_runs import DOUBLE, SQUARES, run

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture()

NEGATE = """\
func.func @main(%x: tensor<?x?x?xf32>) -> tensor<?x?x?xf32> {
  %0 = arith.negf %x : tensor<?x?x?xf32>
  return %0 : tensor<?x?x?xf32>
}
"""


async def read(file, answer, name, **arguments):
    value = [each["name"] for each in answer["values"]].index(name)
    return await file.editor.command("halflow.readValue", {"run": answer["run"], "value": value, **arguments})


async def test_lists_what_can_run_with_its_arguments(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", DOUBLE)
    export, function = await editor.command("halflow.listRuns", {"uri": file.uri})
    assert [(each["field"], each["name"]) for each in export["arguments"]] == [
        ("workload", "workload 0 (%size)"),
        ("constants", "constant 0 (%length)"),
        ("bindings", "binding 0 (%in)"),
        ("bindings", "binding 1 (%out)"),
    ]
    assert export["lines"] == [[8, 12], [14, 32]]
    assert function["arguments"] == [
        {"field": "inputs", "name": "%x", "type": "tensor<?xf32>", "value": "10xf32=0 1 2 3 4 5 6 7 8 9"}
    ]
    assert "test" not in function


async def test_each_listed_test_runs_by_its_request(editor, tmp_path):
    comments = "".join(
        f"// --function=main --input=1x1x1xf32={given} --expected_output=1x1x1xf32=-1\n" for given in (1, 2)
    )
    file = await editor.open(tmp_path / "a.mlir", comments + NEGATE)
    tests = await editor.command("halflow.listRuns", {"uri": file.uri})
    answers = {test["test"]: await editor.command("halflow.runDispatch", test["request"]) for test in tests}
    assert {name: answer["status"] for name, answer in answers.items()} == {"main": "pass", "main#2": "fail"}
    assert [problem["line"] for problem in answers["main#2"]["problems"]] == [1]


async def test_reads_slices_and_saves_npy(editor, tmp_path):
    given = np.arange(2 * 300 * 400, dtype=np.float32).reshape(2, 300, 400)
    np.save(tmp_path / "x.npy", given)
    file = await editor.open(tmp_path / "a.mlir", NEGATE)
    answer = await run(file, inputs=["@x.npy"])
    assert answer["values"][0]["shape"] == [2, 300, 400]
    found = await read(file, answer, "result[0]", slices=[[1, 2, 1], [10, 999, 100], [5, 9, 2]])
    assert [float(text) for text in found["elements"]] == list(-given[1, 10::100, 5:9:2].ravel())
    await read(file, answer, "result[0]", saveTo=str(tmp_path / "y.npy"))
    assert np.array_equal(np.load(tmp_path / "y.npy"), -given)
    for arguments, complaint in [
        ({}, "narrower slices"),
        ({"slices": [[0, 1, 1]]}, "3 dimensions"),
        ({"saveTo": str(tmp_path / "missing" / "y.npy")}, "Could not save"),
    ]:
        with pytest.raises(JsonRpcException, match=complaint):
            await read(file, answer, "result[0]", **arguments)


async def test_tells_who_wrote_each_element_and_which_differ(editor, tmp_path):
    expected = SQUARES.replace(" 36 ", " 37 ")
    file = await editor.open(tmp_path / "a.mlir", DOUBLE.replace('8 9"', f'8 9" --expected_output="{expected}"'))
    answer = await run(file)
    assert (await read(file, answer, "%doubled"))["writers"] == [[n // 4, 0, 0] for n in range(10)]
    result = await read(file, answer, "result[0]", slices=[[1, 4, 1]])
    assert result == {"elements": ["9", "36", "81"], "expected": ["9", "37", "81"], "differs": [False, True, False]}
    assert (await read(file, answer, "%n"))["elements"] == ["10"]


async def test_only_the_newest_run_keeps_its_elements(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", DOUBLE)
    older, _ = await run(file), await run(file)
    with pytest.raises(JsonRpcException, match="newest run"):
        await read(file, older, "result[0]")
