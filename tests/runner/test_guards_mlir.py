"""Each run diagnostic, from a kernel that is broken in MLIR."""

import re

import numpy as np
import pytest

from halflow_compiler.settings import Settings
from halflow_runner.execution import call as execution
from support.kernels import each_element, on_a_constant, program
from support.running import arrays_of, assert_clean, call, only_report, run

X = np.arange(1, 20, dtype="f4")
QUICK = Settings(timeout=0.2)


def diagnose(text, x=X, **fields):
    return only_report(run(text, "main", x, **fields), text)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("size", [0, 1, 19, 64, 20_000, 5_000_001])
def test_a_correct_kernel_gets_no_report(size, in_place):
    x = np.arange(size, dtype="f4")
    outcome = run(each_element(in_place=in_place), "main", x)
    assert [report.code for report in outcome.reports] == ["run/unguarded"] * (size > 8192)
    np.testing.assert_array_equal(arrays_of(outcome)[0], 2 * x)


def test_a_constant_in_a_writable_binding():
    np.testing.assert_array_equal(call(on_a_constant(each_element()), "main"), 2 * X[:9])


def test_read_past_the_end():
    report, line = diagnose(each_element(end="%full"))
    assert report.code == "run/out-of-bounds" and "memref.load" in line
    assert "%x[19]" in report.message and "binding 0" in report.message
    assert "workgroup (2, 0, 0) of @kernel" in report.message
    assert "3x1x1" in report.related[0].message


def test_write_past_the_end():
    text = each_element("%y = arith.addf %v, %v : f32\nmemref.store %y, %out[%end] : memref<?xf32>")
    report, line = diagnose(text)
    assert report.code == "run/out-of-bounds" and "%out[%end]" in line
    assert "writes %out[19]" in report.message and "binding 1" in report.message


def test_write_to_read_only():
    text = each_element("%y = arith.addf %v, %v : f32\nmemref.store %y, %x[%i] : memref<?xf32>")
    outcome = run(text, "main", X)
    assert outcome.status == "failed"
    assert [report.code for report in outcome.reports] == ["run/readonly"]
    assert "binding 0 is ReadOnly, in workgroup (0, 0, 0)" in outcome.message


def test_without_guards_a_write_to_read_only_is_not_run():
    text = each_element("%y = arith.addf %v, %v : f32\nmemref.store %y, %x[%i] : memref<?xf32>")
    outcome = run(text, "main", X, guards=False)
    assert not outcome.started and outcome.reports[0].code == "layout/write-to-read-only"


def test_division_by_zero():
    text = each_element("%k = arith.constant 6 : i32\n%y = arith.divsi %k, %v : i32", element="i32")
    report, line = diagnose(text, np.arange(-9, 10, dtype="i4"))
    assert report.code == "run/crash" and "arith.divsi" in line
    assert "division by zero" in report.message and "workgroup (1, 0, 0)" in report.message


def test_stack_overflow():
    recursion = """func.func private @down(%v: f32) -> f32 {
      %inner = func.call @down(%v) : (f32) -> f32
      %sum = arith.addf %inner, %v : f32
      return %sum : f32
    }"""
    report, _ = diagnose(each_element("%y = func.call @down(%v) : (f32) -> f32", declarations=recursion))
    assert report.code == "run/crash" and "stack overflow" in report.message


def test_assert():
    check = """%y = arith.addf %v, %v : f32
    %ok = arith.cmpi ule, %i, %c8 : index
    cf.assert %ok, "index is small" """
    report, line = diagnose(each_element(check))
    assert report.code == "run/assert" and "cf.assert" in line
    assert "index is small" in report.message and "workgroup (1, 0, 0)" in report.message


ENDLESS = """\
%y = scf.while (%a = %v) : (f32) -> f32 {
  %stuck = arith.cmpi uge, %i, %c8 : index
  scf.condition(%stuck) %a : f32
} do {
^bb0(%b: f32):
  scf.yield %b : f32
}"""


def test_timeout_names_the_loop_and_the_workgroup():
    report, line = diagnose(each_element(ENDLESS), settings=QUICK)
    assert report.code == "run/timeout" and "scf.while" in line
    assert report.message == "still running after 0.2 s, in workgroup (1, 0, 0) of @kernel"


def test_timeout_on_threads_without_guards():
    report, _ = diagnose(each_element(ENDLESS), settings=Settings(timeout=0.2, threads=3), guards=False)
    assert report.code == "run/timeout"
    np.testing.assert_array_equal(call(each_element(), "main", X, settings=Settings(threads=3), guards=False), 2 * X)


def test_timeout_of_a_host_loop_that_dispatches_for_ever():
    dispatch = "flow.dispatch @kernels::@cpu::@kernel[%n](%word, %x) : (i32, tensor<?xf32>{%n}) -> tensor<?xf32>{%n}"
    loop = f"""scf.while (%a = %x) : (tensor<?xf32>) -> tensor<?xf32> {{
      %always = arith.cmpi ne, %n, %c0 : index
      scf.condition(%always) %a : tensor<?xf32>
    }} do {{
    ^bb0(%b: tensor<?xf32>):
      %next = {dispatch}
      scf.yield %next : tensor<?xf32>
    }}"""
    report, _ = diagnose(each_element().replace(dispatch, loop), settings=QUICK)
    assert report.code == "run/timeout"


def test_unwritten_tail():
    text = each_element(rounding="floordiv")
    outcome = run(text, "main", X)
    report, line = only_report(outcome, text)
    assert (outcome.status, report.code, report.severity) == ("ok", "run/unwritten", "warning")
    assert report.message == "elements 16 to 18 of binding 1 were never written by @kernel"
    assert "flow.dispatch" in line
    np.testing.assert_array_equal(arrays_of(outcome)[0], [*(2 * X[:16]), 0, 0, 0])


def test_a_warning_can_be_silenced():
    assert run(each_element(rounding="floordiv"), "main", X, settings=Settings(ignore=("run/unwritten",))).reports == ()


def test_unwritten_ranges_are_cut_short():
    text = each_element(begin="%second").replace("scf.for", "%second = arith.addi %begin, %c1 : index\nscf.for")
    report, _ = diagnose(text, np.ones(4_400_000, "f4"))
    assert report.message.startswith("elements 0, 8, 16 and 549997 more of binding 1")


def test_bytes_that_equal_the_poison_are_not_unwritten():
    x = np.tile(np.arange(-128, 128, dtype="i1"), 2).repeat(8)
    text = each_element("%y = arith.andi %v, %v : i8", element="i8")
    np.testing.assert_array_equal(call(text, "main", x), x)


def test_accumulating_into_a_fresh_result():
    report, _ = diagnose(each_element("%old = memref.load %out[%i] : memref<?xf32>\n%y = arith.addf %old, %v : f32"))
    assert report.code == "run/unwritten"
    assert report.message == "elements 0 to 18 of binding 1 were read by @kernel before being written"


def test_overlap_of_equal_values():
    text = each_element(begin="%c0")
    outcome = run(text, "main", X)
    report, line = only_report(outcome, text)
    assert report.code == "run/overlap" and "memref.store" in line
    assert report.message == (
        "workgroup (0, 0, 0) and workgroup (1, 0, 0) of @kernel both write elements 0 to 7 of binding 1"
    )
    np.testing.assert_array_equal(arrays_of(outcome)[0], 2 * X)


def test_overlap_in_place_keeps_the_serial_result():
    text = each_element(begin="%c0", in_place=True)
    outcome = run(text, "main", np.ones(16, "f4"))
    assert only_report(outcome, text)[0].code == "run/overlap"
    assert arrays_of(outcome)[0].tolist() == [4] * 8 + [2] * 8


def test_overlap_of_the_last_tile_in_a_large_grid():
    shifted = "%from = arith.subi %end, %c8 : index\nscf.for"
    report, _ = diagnose(each_element(begin="%from").replace("scf.for", shifted), np.ones(400_003, "f4"))
    assert "(49999, 0, 0) and workgroup (50000, 0, 0)" in report.message
    assert "elements 399995 to 399999" in report.message


def test_atomics_are_not_an_overlap():
    body = """%one = arith.constant 1 : i32
    %old = memref.atomic_rmw addi %one, %out[%c0] : (i32, memref<?xi32>) -> i32"""
    assert call(program(body, element="i32", in_place=True), "main", np.zeros(19, "i4"))[0] == 3


def test_a_guard_that_gives_up_says_why():
    atomic = "%old = memref.atomic_rmw addi %word, %out[%c0] : (i32, memref<?xi32>) -> i32"
    report, line = diagnose(program(atomic, element="i32", in_place=True), np.zeros(19, "i4"))
    assert (report.code, report.severity) == ("run/unguarded", "information") and "flow.dispatch" in line
    assert report.message == "@kernel uses atomics, so races between workgroups may go unnoticed"
    assert "is too large to watch each workgroup alone" in diagnose(each_element(), "20000xf32")[0].message


def neighbour(index):
    """In place, each workgroup adds an element of another to its own."""
    compute = f"""%other = affine.apply affine_map<(i)[n] -> ({index})>(%i)[%n]
    %w = memref.load %x[%other] : memref<?xf32>
    %y = arith.addf %v, %w : f32"""
    return each_element(compute, in_place=True)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (
            "i mod 8",
            "workgroup (1, 0, 0) of @kernel reads what workgroup (0, 0, 0) writes (elements 0 to 7 of binding 0): "
            "element 8 of binding 0 is 11 in one order of the workgroups, and 10 in another",
        ),
        ("i mod 8 + 8", "workgroup (0, 0, 0) of @kernel reads what workgroup (1, 0, 0) writes (elements 8 to 15 "),
    ],
)
def test_a_workgroup_reads_what_another_writes(index, message):
    report, line = diagnose(neighbour(index), X[:16])
    assert report.code == "run/race" and report.message.startswith(message) and "memref.store" in line


def test_a_race_in_a_grid_too_large_to_watch():
    report, _ = diagnose(neighbour("i mod 8 + 2400000"), np.ones(4_800_000, "f4"))
    assert report.code == "run/race" and "element 0 of binding 0 is 2 in one order" in report.message


def test_a_workgroup_may_read_what_it_writes_itself():
    assert run(neighbour("i floordiv 8 * 8"), "main", X).reports == ()


def dealt(before, source):
    """A kernel that leaves its grid to IREE."""
    body = f"""{before}
    scf.forall (%i) in (%n) {{
      %v = memref.load %x[{source}] : memref<?xf32>
      %y = arith.addf %v, %v : f32
      memref.store %y, %out[%i] : memref<?xf32>
    }} {{mapping = [#iree_codegen.workgroup_mapping<x>]}}"""
    text = re.sub(r".*%(id|begin|full|end) = .*", "", program(body, in_place=True))
    return re.sub(r"%count = .*", "%count, %y, %z = iree_tensor_ext.dispatch.workgroup_count_from_slice(%n)", text)


def test_each_iteration_of_a_loop_over_workgroups_is_a_workgroup():
    outcome = run(dealt("", "%i"), "main", X)
    assert outcome.reports == () and outcome.dispatches[0].grid == (19, 1, 1)
    np.testing.assert_array_equal(arrays_of(outcome)[0], 2 * X)
    assert diagnose(dealt("", "%c0"))[0].code == "run/race"


def test_a_store_that_every_workgroup_repeats():
    store = "memref.store %nine, %out[%c0] : memref<?xf32>"
    report, line = diagnose(dealt(f"%nine = arith.constant 9.0 : f32\n{store}", "%i"))
    assert (report.code, line) == ("run/overlap", store) and "outside the `scf.forall`" in report.help


def test_first_nan():
    text = each_element("%root = math.sqrt %v : f32\n%y = arith.addf %root, %v : f32")
    outcome = run(text, "main", 10 - X)
    report, line = only_report(outcome, text)
    assert (outcome.status, report.code) == ("ok", "run/non-finite") and "math.sqrt" in line
    assert report.message == "`math.sqrt` makes NAN from -1, in workgroup (1, 0, 0) of @kernel"


def test_the_search_for_the_first_nan_ends_where_it_is_found(monkeypatch):
    dispatches, guard = [], execution.GuardedDispatch
    monkeypatch.setattr(execution, "GuardedDispatch", lambda *arguments: dispatches.append(1) or guard(*arguments))
    header = "@main(%x: tensor<?xf32>) -> tensor<?xf32> {"
    text = each_element().replace(header, header.replace("%x", "%a") + "\n%x = math.sqrt %a : tensor<?xf32>")
    report, line = only_report(run(text, "main", 10 - X), text)
    assert report.code == "run/non-finite" and "math.sqrt" in line and len(dispatches) == 1


def test_a_nan_that_was_passed_in_is_not_reported():
    assert assert_clean(run(each_element(), "main", "9xf32=nan")).reports == ()


def test_a_buffer_past_the_memory_limit():
    text = """func.func @main(%n: index) -> tensor<?xf32> {
      %one = arith.constant 1.0 : f32
      %big = flow.tensor.splat %one : tensor<?xf32>{%n}
      return %big : tensor<?xf32>
    }"""
    report, _ = only_report(run(text, "main", 10**12), text)
    assert report.code == "run/memory" and "4 TB" in report.message


@pytest.mark.parametrize("step", [4, 3])
def test_slices_of_a_tensor_that_two_workgroups_insert(step):
    text = program(f"""%t = iree_codegen.load_from_buffer %x : memref<?xf32> -> tensor<?xf32>
      %r = scf.forall (%i) in (2) shared_outs(%shared = %t) -> tensor<?xf32> {{
        %at = affine.apply affine_map<(d0) -> (d0 * {step})>(%i)
        %number = arith.index_cast %i : index to i32
        %value = arith.sitofp %number : i32 to f32
        %part = tensor.splat %value : tensor<4xf32>
        scf.forall.in_parallel {{ tensor.parallel_insert_slice %part into %shared[%at] [4] [1] : tensor<4xf32> into tensor<?xf32> }}
      }} {{mapping = [#iree_codegen.workgroup_mapping<x>]}}
      iree_codegen.store_to_buffer %r, %out : tensor<?xf32> into memref<?xf32>""")
    said = [report.message.partition(",")[0] for report in run(text, "main", "8xf32=9").reports]
    assert said == ["the workgroup of turn (1) writes element [3] of %shared"] * (step == 3)
