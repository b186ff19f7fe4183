"""What a run tells: values, dispatches, expectations, and which errors stop it."""

import numpy as np
import pytest

from halflow_runner.protocol.requests import Expected, Workgroup
from halflow_runner.values.arrays import from_tensor
from support.kernels import DOUBLE_IN_C, each_element, write_c_program
from support.running import assert_clean, printed, run, run_export

X = np.arange(1, 20, dtype="f4")
CHAIN = """\
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %sum = arith.addf %x, %x : tensor<4xf32>
  %product = arith.mulf %sum, %x : tensor<4xf32>
  return %product : tensor<4xf32>
}"""


def summaries(outcome, **wanted):
    values = (each for each in outcome.values if all(getattr(each, key) == value for key, value in wanted.items()))
    return {each.name: each.value and each.value.summary for each in values}


def test_host_values_and_dispatches():
    text = each_element()
    outcome = assert_clean(run(text, "main", "3xf32=1 2 3", trace=True))
    assert summaries(outcome) == {"%x": "3xf32=1 2 3", "%n": "3", "%word": "3", "%result": "3xf32=2 4 6"}
    assert all(text[slice(*each.span)] == each.name for each in outcome.values)
    (dispatch,) = outcome.dispatches
    assert (dispatch.name, dispatch.grid, dispatch.count) == ("kernel", (1, 1, 1), 1)
    assert text[slice(*dispatch.span)] == "flow.dispatch" and dispatch.milliseconds > 0


def test_values_before_a_crash_are_kept():
    outcome = run(each_element(end="%full"), "main", X, trace=True)
    assert not outcome.finished and summaries(outcome)["%n"] == "19"


def test_a_fused_value_is_computed_on_request():
    fused = run(CHAIN, "main", "4xf32=3", trace=True)
    assert summaries(fused)["%sum"] is None
    asked = run(CHAIN, "main", "4xf32=3", trace=True, materialize=(CHAIN.index("%sum"),))
    assert summaries(asked)["%sum"] == "4xf32=6 6 6 6"


def test_a_picked_workgroup():
    outcome = assert_clean(run(each_element(), "main", X, workgroup=Workgroup((2, 0, 0))))
    found = summaries(outcome, in_kernel=True)
    assert (found["%id"], found["%begin"], found["%end"]) == ("2", "16", "19")
    assert next(each.history for each in outcome.values if each.name == "%y") == ("34", "36", "38")


def test_a_picked_workgroup_outside_the_grid():
    (note,) = run(each_element(), "main", X, workgroup=Workgroup((7, 0, 0))).reports
    assert note.message == "there is no workgroup (7, 0, 0) in a grid of 3x1x1"


def test_the_code_of_a_dynamic_export_needs_no_constants():
    assert "fadd" in assert_clean(run_export(each_element(), "kernel", emit="llvm", guards=False)).code


def test_which_workgroup_wrote_each_element():
    (result,) = run(each_element(rounding="floordiv"), "main", X, trace=True).results
    assert result.grid == (2, 1, 1) and from_tensor(result.writers).data.tolist() == [0] * 8 + [1] * 8 + [-1] * 3


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        (Expected("4xf32=18"), None),
        (Expected("(ignored)"), None),
        (Expected("4xf32=18 18 17 18"), "result[0]: element 2 is 18, expected 17"),
        (Expected("2x2xf32=18"), "result[0]: it is 4xf32, expected 2x2xf32"),
        (Expected("4xf32=18 18", is_check_line=True), None),
        (Expected("4xf32=18 19", is_check_line=True), "result[0]: element 1 is 18, expected 19"),
    ],
)
def test_expectations(expected, message):
    outcome = run(CHAIN, "main", "4xf32=3", expected=(expected,))
    assert (outcome.status, outcome.message) == (("failed", message) if message else ("ok", ""))


def test_check_lines_may_skip_results():
    text = """func.func @main(%k: i8, %x: tensor<2xf32>) -> (i8, tensor<2xf32>, i8) {
      return %k, %x, %k : i8, tensor<2xf32>, i8
    }"""
    lines = tuple(Expected(value, is_check_line=True) for value in ("2xf32=1 1", "i32=-5"))
    outcome = assert_clean(run(text, "main", -5, "2xf32=1", expected=lines))
    assert [each.result for each in outcome.expectations] == [1, 2]


def test_a_failed_check_op_is_reported_on_its_line():
    text = """func.func @main() {
      %x = util.unfoldable_constant dense<[1.0, 2.0]> : tensor<2xf32>
      check.expect_almost_eq_const(%x, dense<[1.00005, 2.0]> : tensor<2xf32>) : tensor<2xf32>
      check.expect_almost_eq_const(%x, dense<[1.0, 2.2]> : tensor<2xf32>, atol 0.0, rtol 0.1) : tensor<2xf32>
      check.expect_eq_const(%x, dense<[1.0, 2.5]> : tensor<2xf32>) : tensor<2xf32>
      return
    }"""
    outcome = run(text, "main")
    assert [each.passed for each in outcome.expectations] == [True, True, False]
    (report,) = outcome.reports
    assert (report.message, text[slice(*report.location)]) == (
        "%x: element 1 is 2, expected 2.5",
        "check.expect_eq_const",
    )


def test_an_export_alone():
    outcome = assert_clean(run_export(each_element(), "kernel", constants=("3",), workload=(3,)))
    assert (outcome.result_names, outcome.results[0].text) == (("binding[1]",), "3xf32=2 4 6")


def test_an_export_alone_is_guarded():
    outcome = run_export(each_element(), "kernel", constants=("19",), workgroup_count=(2, 1, 1))
    assert [report.code for report in outcome.reports] == ["run/unwritten"]


def test_a_dynamic_export_says_what_it_needs():
    outcome = run_export(each_element(), "kernel")
    assert outcome.status == "refused" and "--constant=N" in outcome.message


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mian", "there is no function @mian; did you mean @main?"),
        ("kernel", "@kernel is a kernel: run it with --export=kernel"),
    ],
)
def test_a_wrong_name(name, message):
    outcome = run(each_element(), name)
    assert (outcome.status, outcome.message) == ("refused", message)


def test_a_wrong_dispatch_is_not_run():
    outcome = run(each_element().replace("(%word, %x) : (i32, ", "(%x) : ("), "main", X)
    assert not outcome.started and outcome.reports[0].code == "layout/constant-count"


def test_an_error_in_the_kernel_stops_the_run():
    outcome = run(each_element().replace("binding(1)", "binding(2)"), "main", X)
    assert not outcome.started and outcome.reports[0].code == "ordinal/binding-past-layout"


@pytest.mark.parametrize("broken", ["%a = arith.addi %gone, %gone : i32", "%a = arith.addi ,, :"])
def test_errors_elsewhere_do_not_stop_the_run(broken):
    other = f"func.func @other() {{\n{broken}\nreturn\n}}\n"
    text = each_element(declarations=other).replace("  func.func @main", f"{other}func.func @main")
    assert printed(text, "main", "1xf32=4") == ["1xf32=8"]


def test_an_op_that_cannot_be_run_is_named():
    outcome = run(each_element('%y = "mine.double"(%v) : (f32) -> f32'), "main", X)
    assert outcome.reports[0].code == "run/unsupported" and "mine.double" in outcome.message


@pytest.mark.iree
def test_comparing_with_iree_uses_the_object_that_we_built(tmp_path):
    text, path = write_c_program(tmp_path, DOUBLE_IN_C)
    (comparison,) = assert_clean(run(text, "main", "3xf32=1 2 3", path=path, compare_iree=True)).comparisons
    assert (comparison.agrees, comparison.largest_difference, comparison.theirs.text) == (True, 0, "3xf32=2 4 6")


@pytest.mark.iree
def test_a_difference_from_iree(tmp_path):
    # Under guard each binding starts on a page, and in IREE it does not.
    text, path = write_c_program(tmp_path, "out[0] = (uintptr_t)x % 4096 == 0 && (uintptr_t)out % 4096 == 0;")
    outcome = run(text, "main", "1xf32", path=path, compare_iree=True)
    assert outcome.message == "result[0] differs from IREE by up to 1: element 0 is 1, and in IREE 0"
