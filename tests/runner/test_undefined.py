"""Undefined memory is reported where it reaches a result, and only there."""

import numpy as np
import pytest

from halflow_runner.execution import undefined
from support.kernels import each_element
from support.running import arrays_of, only_report, run


def reduction(element, combine, start="%raw"):
    return f"""func.func @main(%x: tensor<4x{element}>) -> tensor<{element}> {{
      %unread = tensor.empty() : tensor<4x{element}>
      %copy = linalg.copy ins(%x : tensor<4x{element}>) outs(%unread : tensor<4x{element}>) -> tensor<4x{element}>
      %raw = tensor.empty() : tensor<{element}>
      %y = linalg.reduce {{ {combine} }} ins(%copy : tensor<4x{element}>) outs({start} : tensor<{element}>) dimensions = [0]
      return %y : tensor<{element}>
    }}"""


@pytest.mark.parametrize(
    ("element", "combine", "value"),
    [
        *((element, "arith.addf", "1") for element in ("f32", "f64", "f16", "bf16", "f8E4M3FN")),
        *((element, "arith.addi", "1") for element in ("i64", "i32", "i8", "i4")),
        ("f32", "arith.maxnumf", "1"),
        ("f32", "arith.minnumf", "-1"),
        ("i8", "arith.minsi", "-100"),
        ("i1", "arith.ori", "00 00 00 00"),
    ],
)
def test_an_accumulator_that_starts_empty(element, combine, value):
    text = reduction(element, combine)
    report, line = only_report(run(text, "main", f"4x{element}={value}"), text)
    assert report.code == "run/uninitialized" and line.startswith("%raw = tensor.empty")


def test_the_message_shows_what_changes():
    text = reduction("i32", "arith.addi")
    outcome = run(text, "main", "4xi32=1")
    assert arrays_of(outcome) == [4]
    assert only_report(outcome, text)[0].message == (
        "%raw is read before it is written: with other contents than zeros, the result is 2071690111, not 4"
    )


PADDED = """func.func @main(%x: tensor<3xf32>) -> tensor<{0}xf32> {{
  %raw = tensor.empty() : tensor<4xf32>
  %padded = tensor.insert_slice %x into %raw[0] [3] [1] : tensor<3xf32> into tensor<4xf32>
  %kept = util.optimization_barrier %padded : tensor<4xf32>
  %y = arith.mulf %kept, %kept : tensor<4xf32>
  %cut = tensor.extract_slice %y[0] [{0}] [1] : tensor<4xf32> to tensor<{0}xf32>
  return %cut : tensor<{0}xf32>
}}"""


def test_padding_may_be_read_and_thrown_away():
    assert run(PADDED.format(3), "main", "3xf32=2").reports == ()
    report, _ = only_report(run(PADDED.format(4), "main", "3xf32=2"), PADDED.format(4))
    assert "element 3 of the result" in report.message


def test_unwritten_elements_of_a_dispatch_may_be_thrown_away():
    cut = """%cut = tensor.extract_slice %result[0] [%c16] [1] : tensor<?xf32> to tensor<?xf32>
    return %cut"""
    text = each_element(rounding="floordiv").replace("return %result", "%c16 = arith.constant 16 : index\n" + cut)
    assert run(text, "main", "19xf32=1").reports == ()


@pytest.mark.parametrize("allocation", ["memref.alloca()", "memref.alloc()"])
@pytest.mark.parametrize("written", [0, 1])
def test_scratch_memory_of_a_kernel(allocation, written):
    text = each_element(
        f"""%scratch = {allocation} : memref<2xi32>
        memref.store %v, %scratch[%c{written}] : memref<2xi32>
        %y = memref.load %scratch[%c0] : memref<2xi32>""",
        element="i32",
    )
    outcome = run(text, "main", "19xi32=7")
    marked = [text[slice(*report.location)] for report in outcome.reports if report.code.startswith("run/")]
    assert marked == [allocation.strip("()")] * written
    assert set(arrays_of(outcome)[0]) == {0 if written else 7}


def test_integers_accumulate_into_a_fresh_result():
    text = each_element("%old = memref.load %out[%i] : memref<?xi32>\n%y = arith.addi %old, %v : i32", element="i32")
    report, line = only_report(run(text, "main", np.ones(8, "i4")), text)
    assert report.code == "run/unwritten" and "flow.dispatch" in line


def test_a_check_counts_as_a_result():
    text = """func.func @main() {
      %raw = tensor.empty() : tensor<2xi32>
      check.expect_eq_const(%raw, dense<0> : tensor<2xi32>) : tensor<2xi32>
      return
    }"""
    assert only_report(run(text, "main"), text)[0].message.endswith("a checked or printed value changes")


def test_junk_as_an_index():
    text = """func.func @main(%x: tensor<4xf32>) -> f32 {
      %raw = tensor.empty() : tensor<index>
      %i = tensor.extract %raw[] : tensor<index>
      %y = tensor.extract %x[%i] : tensor<4xf32>
      return %y : f32
    }"""
    assert "the run fails: reads %x[" in only_report(run(text, "main", "4xf32=1"), text)[0].message


def test_each_culprit_is_named():
    text = """func.func @main() -> (tensor<2xf32>, tensor<2xi8>) {
      %a = tensor.empty() : tensor<2xf32>
      %b = tensor.empty() : tensor<2xi8>
      return %a, %b : tensor<2xf32>, tensor<2xi8>
    }"""
    assert [report.message[:2] for report in run(text, "main").reports] == ["%a", "%b"]


@pytest.mark.parametrize(
    ("compute", "culprit"),
    [
        ("%y = arith.shli %v, %v : i32", "arith.shli"),
        ("%f = arith.sitofp %v : i32 to f32\n%e = math.exp %f : f32\n%y = arith.fptosi %e : f32 to i32", "arith.fptosi"),
        ("%k = arith.index_cast %v : i32 to index\n%d:2 = affine.delinearize_index %k into (4, 8) : index, index\n%y = arith.index_cast %d#0 : index to i32", "affine.delinearize_index"),
        ("%k = arith.index_cast %v : i32 to index\n%l = affine.linearize_index disjoint [%c1, %k] by (2, 32) : index\n%y = arith.index_cast %l : index to i32", "affine.linearize_index"),
        ("%k = arith.index_cast %v : i32 to index\n%p = ub.poison : i32\n%w = vector.transfer_read %x[%k], %p : memref<?xi32>, vector<1xi32>\n%y = vector.extract %w[0] : i32 from vector<1xi32>", "ub.poison"),
    ],
    ids=lambda value: value[:24],
)  # fmt: skip
def test_poison_counts_only_where_it_reaches_a_result(compute, culprit):
    text = each_element(compute, element="i32")
    assert run(text, "main", "8xi32=7").reports == ()
    report, line = only_report(run(text, "main", "8xi32=32"), text)
    assert report.code == "run/poison" and culprit in line
    discard = "\n%limit = arith.constant 8 : i32\n%fits = arith.cmpi ult, %v, %limit : i32\n%y = arith.select %fits, %raw, %v : i32"
    assert run(each_element(compute.replace("%y", "%raw") + discard, element="i32"), "main", "8xi32=32").reports == ()


@pytest.mark.parametrize(("op", "fits", "too_far"), [("fptosi", "-128.9 127.9", "-129 128"), ("fptoui", "-0.9 255.9", "-1 256")])  # fmt: skip
def test_a_float_fits_its_integer_once_its_fraction_is_cut(op, fits, too_far):
    text = f"""func.func @main(%x: tensor<2xf32>) -> tensor<2xi8> {{
      %y = arith.{op} %x : tensor<2xf32> to tensor<2xi8>
      return %y : tensor<2xi8>
    }}"""
    assert run(text, "main", f"2xf32={fits}").reports == ()
    for number in (*too_far.split(), "nan"):
        assert "does not fit in i8" in only_report(run(text, "main", f"2xf32=0 {number}"), text)[0].message


def test_a_run_that_is_too_slow_for_every_filling_says_so(monkeypatch):
    monkeypatch.setattr(undefined, "_SECONDS_FOR_MORE_FILLINGS", -1)
    (report,) = run(reduction("f32", "arith.minnumf"), "main", "4xf32=-1").reports
    assert report.code == "run/unguarded" and "more than 1 of the 4 kinds of junk" in report.message


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_global_without_an_initial_value(is_stored):
    text = f"""util.global private mutable @state : tensor<2xf32>
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
      {"util.global.store %x, @state : tensor<2xf32>" * is_stored}
      %y = util.global.load @state : tensor<2xf32>
      return %y : tensor<2xf32>
    }}"""
    said = [report.message.partition(":")[0] for report in run(text, "main", "2xf32=1").reports]
    assert said == ["@state is read before it is written"] * (not is_stored)
