"""What a file offers to run, and what its comments say."""

import subprocess
import sys

import pytest

from halflow_parser.incremental.source import SourceFile
from halflow_runner.discovery.listing import list_runnables
from halflow_runner.protocol.requests import FunctionCall, KernelCall
from support.kernels import each_element

F = "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }\n"
G = F.replace("@f", "@g")


def cases(text):
    listed = list_runnables(SourceFile(text)).runnables
    return {case.name: case for runnable in listed for case in runnable.cases}


def expected(case):
    return [each.value for each in case.expected]


def test_functions_exports_and_bare_functions():
    bare = "// -----\nfunc.func @bare() {\n%id = hal.interface.workgroup.id[0] : index\nreturn\n}\n"
    private = "func.func private @helper() { return }\nfunc.func @declared_elsewhere(%d: !hal.device) { return }\n"
    listed = list_runnables(SourceFile(each_element() + bare + private)).runnables
    assert [(each.kind, each.name) for each in listed] == [
        ("export", "kernels::cpu::kernel"),
        ("function", "main"),
        ("bare", "bare"),
    ]


def test_generated_inputs():
    text = "func.func @f(%a: tensor<?xf32>, %b: tensor<2x2xi1>, %c: tensor<64x64xf16>, %n: index) { return }"
    case = cases(text)["f"]
    assert case.call.inputs == ("8xf32=1 2 3 4 5 6 7 8", "2x2xi1=1 0 1 0", "64x64xf16=3", "8")
    assert case.span is None and not case.is_test


def test_run_lines_and_a_comment_that_repeats_them():
    text = (
        "// RUN: iree-compile %s | \\\n// RUN: iree-run-module --module=- \\\n// RUN:  --function=f \\\n"
        "// RUN:  --input=2xf32=2 | \\\n// RUN: FileCheck %s\n\n"
        f"{G}// Invoke with:\n//  --function=f\n//  --input=2xf32=2\n// CHECK-LABEL: EXEC @f\n"
        "func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {\n// CHECK: 2xf32=2 2\nreturn %x : tensor<?xf32>\n}"
    )
    found = cases(text)
    assert list(found) == ["g", "f"]
    assert found["f"].call == FunctionCall("f", ("2xf32=2",)) and found["f"].is_test
    (line,) = found["f"].expected
    assert text[slice(*line.span)] == line.value == "2xf32=2 2"


@pytest.mark.parametrize(
    "flags",
    [
        '--input="3xf32=1 -2 3e1" --function=f',
        "'--input=3xf32=1 -2 3e1' --function=f",
        '--input=3xf32="1 -2 3e1"',
        "--function=f --input=3xf32=1 -2 3e1 2>&1 | FileCheck %s",
        "--input=3xf32=1 -2 3e1 is what to pass",
        "Try `--input=3xf32=1 -2 3e1`.",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_spellings_of_an_input(flags, line_end):
    text = f"{G}// {flags}\n{F}".replace("\n", line_end)
    assert cases(text)["f"].call.inputs == ("3xf32=1 -2 3e1",)


def test_several_runs_of_one_function():
    text = (
        "// --function=f --input=1xf32=1 --expected_output=1xf32=1\n"
        "// --function=f --input=1xf32=2\n// CHECK: 1xf32=2\n"
        "// --function=g --input=1xf32=3\n// CHECK: result[0]: hal.buffer_view\n// CHECK-NEXT: 1xf32=3\n\n" + F + G
    )
    found = cases(text)
    assert {name: expected(case) for name, case in found.items()} == {
        "f": ["1xf32=1"],
        "f#2": ["1xf32=2"],
        "g": ["1xf32=3"],
    }


def test_check_lines_of_a_pass_test_are_no_expectations():
    text = f"// CHECK-LABEL: func.func @f\n// CHECK: 2xf32=1 1\n// CHECK: tensor<4xf32>\n{F}"
    assert not cases(text)["f"].is_test


def test_check_ops_count_through_calls_but_not_with_generated_inputs():
    text = """func.func @helper(%x: i32) { check.expect_true(%x) : i32 return }
    func.func @wrapper() { %x = arith.constant 1 : i32 call @helper(%x) : (i32) -> () return }"""
    assert {name: case.is_test for name, case in cases(text).items()} == {"helper": False, "wrapper": True}


def test_prose_about_flags_is_no_run_comment():
    assert cases(f"// Scalars use the form `--input=value`, as does --expected_output= too.\n{F}")["f"].span is None


def test_export_flags():
    text = "// --export=kernel --workload=19 --workgroup_count=2,3 --constant=19 --binding=19xf32=1\n" + each_element()
    call = cases(text)["kernels::cpu::kernel"].call
    assert call == KernelCall("kernels::cpu::kernel", (19,), (2, 3, 1), ("19",), ("19xf32=1",))


def test_each_document_has_its_own_comments():
    text = f"// --function=f --input=1xf32=1\n{F}// -----\n// --function=f --input=1xf32=2\n{F}"
    listed = list_runnables(SourceFile(text)).runnables
    assert [each.cases[0].call.inputs for each in listed] == [("1xf32=1",), ("1xf32=2",)]


def test_a_comment_that_names_nothing():
    (orphan,) = list_runnables(SourceFile(f"// --function=gone --expected_output=1\n{F}")).orphans
    assert orphan.is_test and orphan.problem == "the file has no function @gone"


def test_the_server_needs_neither_numpy_nor_llvmlite():
    script = "import sys, halflow_runner.process.client, halflow_runner.discovery.listing; print({'numpy', 'llvmlite'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
