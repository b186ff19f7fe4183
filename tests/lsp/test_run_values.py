"""The commands behind an input form, a list of tests and a results panel."""

import numpy as np
import pytest
from pygls.exceptions import JsonRpcException

from support.lsp import editor_fixture
from support.lsp_runs import DOUBLE, REVERSE, SQUARES, execute, lenses, run, value_of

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
    assert (result["elements"], result["expected"]) == (["9", "36", "81"], ["9", "37", "81"])
    assert (result["differs"], result["differences"]) == ([False, True, False], ["0", "-1", "0"])
    assert (await read(file, answer, "%n"))["elements"] == ["10"]


async def test_a_thread_can_be_picked_and_is_named_as_a_writer(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", REVERSE)
    found = await read(file, await run(file, workgroup=[1], thread=[1]), "result[0]")
    assert found["writers"] == [[1, 0, 0]] * 4 + [[0, 0, 0]] * 4
    assert found["threads"] == [[x, 0, 0] for x in (3, 2, 1, 0)] * 2
    assert await value_of(file, "%mine") == "50"
    await execute(file, (await lenses(file))["Next thread"])
    assert await value_of(file, "%mine") == "60"
    await run(file, thread=[4])
    assert editor.client.messages[-1].message == "@main: there is no thread (4, 0, 0): a workgroup is 4×1×1"


async def compared(editor, folder, actual, expected, type_="?x?x?xf32"):
    np.save(folder / "x.npy", actual)
    np.save(folder / "y.npy", expected)
    comment = "// --function=main --input=@x.npy --expected_output=@y.npy\n"
    function = f"func.func @main(%x: tensor<{type_}>) -> tensor<{type_}> {{\n  return %x : tensor<{type_}>\n}}\n"
    file = await editor.open(folder / "a.mlir", comment + function)
    return file, await run(file)


async def test_a_block_shows_its_worst_element_and_counts_cover_the_whole_value(editor, tmp_path):
    expected = np.ones((2, 512, 511), np.float32)
    actual = expected.copy()
    actual[1, :, 509], actual[1, 7, 508], actual[1, 511, 1] = 0.5, -3, np.nan
    file, answer = await compared(editor, tmp_path, actual, expected)
    assert (answer["values"][0]["differing"], answer["values"][0]["firstDifference"]) == (514, [1, 0, 509])
    slices = [[1, 2, 1], [0, 512, 2], [0, 511, 2]]
    found = await read(file, answer, "result[0]", slices=slices, worst="difference")
    differs = np.reshape(found["differs"], (256, 256))
    assert differs[:, 254].all() and differs[255, 0] and differs.sum() == 257
    assert found["differences"][3 * 256 + 254] == "-4"
    assert np.unravel_index(found["positions"][3 * 256 + 254], actual.shape) == (1, 7, 508)
    found = await read(file, answer, "result[0]", slices=slices, worst="value")
    assert (found["elements"][255 * 256], found["notFinite"]) == ("NAN", 1)


async def test_a_block_shows_an_element_that_no_workgroup_wrote(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", DOUBLE.replace("s0 ceildiv 4", "s0 floordiv 4"))
    found = await read(file, await run(file, inputs=["9xf32=1"]), "%doubled", slices=[[0, 9, 3]], worst="writer")
    assert (found["writers"], found["positions"], found["unwritten"]) == ([[0, 0, 0], [0, 0, 0], None], [0, 3, 8], 1)


@pytest.mark.parametrize(
    ("type_", "actual", "expected", "element", "difference"),
    [
        ("1xi32", np.int32(12345676), np.int32(12345700), "12345676", "-24"),
        ("1xf32", np.float32(1234566), np.float32(1234590), "1.23457E+06", "-24"),
        ("1xi64", np.int64(-(2**63)), np.int64(2**63 - 1), str(-(2**63)), str(1 - 2**64)),
        ("1xcomplex<f32>", np.complex64(3 + 4j), np.complex64(3 - 4j), "(3,4)", "(0,8)"),
    ],
)
async def test_differences_come_from_the_numbers(editor, tmp_path, type_, actual, expected, element, difference):
    file, answer = await compared(editor, tmp_path, np.array([actual]), np.array([expected]), type_)
    found = await read(file, answer, "result[0]")
    assert (found["elements"], found["differences"], found["differs"]) == ([element], [difference], [True])


async def test_only_the_newest_run_keeps_its_elements(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", DOUBLE)
    older, _ = await run(file), await run(file)
    with pytest.raises(JsonRpcException, match="newest run"):
        await read(file, older, "result[0]")
