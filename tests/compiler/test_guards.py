"""A broken kernel ends in a message at the op that broke."""

import numpy as np
import pytest

from halflow_runner.protocol.requests import Workgroup
from support.compiling import FLOATS, INTEGERS, failure_of, kernel_program, layout
from support.running import call, run

F = "memref<8x8xf32>"
ID = "%id = hal.interface.workgroup.id[0] : index\n"
ONE = "%one = arith.constant 1.0 : f32\n"


def failure(body, **options):
    return failure_of(kernel_program(body, **options), FLOATS, INTEGERS)


def test_a_load_one_past_the_end_names_index_binding_and_workgroup():
    code, line, message = failure(f"{ID}%v = memref.load %f[%c2, %id] : {F}", grid=(9, 1, 1))
    assert (code, line) == ("run/out-of-bounds", f"%v = memref.load %f[%c2, %id] : {F}")
    assert message.startswith("reads %f[2, 8], but %f (binding 0) has 8x8 elements")
    assert "8, 0, 0" in message


def test_a_negative_index_is_out_of_bounds():
    code, _, message = failure(f"{ONE}%back = arith.subi %c0, %c1 : index\nmemref.store %one, %fo[%c1, %back] : {F}")
    assert code == "run/out-of-bounds"
    assert message.startswith("writes %fo[1, -1]")


def test_a_vector_store_names_its_first_lane_outside():
    _, _, message = failure(
        f"%v = arith.constant dense<1.0> : vector<4xf32>\nvector.store %v, %fo[%c0, %c6] : {F}, vector<4xf32>"
    )
    assert message.startswith("writes %fo[0, 8]")


def test_masked_lanes_may_lie_outside():
    body = f"""%v = arith.constant dense<1.0> : vector<4xf32>
    %mask = vector.create_mask %c2 : vector<4xi1>
    vector.maskedstore %fo[%c7, %c6], %mask, %v : {F}, vector<4xi1>, vector<4xf32>"""
    assert call(kernel_program(body), "main", FLOATS, INTEGERS)[0][7, 5:].tolist() == [0, 1, 1]


def test_a_false_promise_of_in_bounds_is_caught():
    code, _, _ = failure(
        f"{ONE}%v = vector.transfer_read %f[%c0, %c6], %one {{in_bounds = [true]}} : {F}, vector<4xf32>"
    )
    assert code == "run/out-of-bounds"


def test_a_subspan_longer_than_its_binding_is_caught_where_it_is_read():
    body = f"""{ID}%size = affine.apply affine_map<(i) -> (i + 64)>(%id)
    %long = hal.interface.binding.subspan layout({layout("ReadOnly", "ReadOnly", "", "")}) binding(1) offset(%c8) : memref<?xi32>{{%size}}
    %at = arith.constant 62 : index
    %v = memref.load %long[%at] : memref<?xi32>"""
    assert failure(body)[2].startswith("reads %long[62], at byte offset 256, but binding 1 has 256 bytes")


def test_a_store_to_readonly_is_caught_through_a_view_and_a_call():
    row = "memref<8xf32, strided<[1], offset: 8>>"
    helper = f"func.func private @set(%row: {row}, %at: index) {{\n{ONE}memref.store %one, %row[%at] : {row}\nreturn }}"
    body = (
        f"%row = memref.subview %f[1, 0] [1, 8] [1, 1] : {F} to {row}\nfunc.call @set(%row, %c1) : ({row}, index) -> ()"
    )
    code, line, message = failure(body, helpers=helper)
    assert (code, line) == ("run/readonly", f"memref.store %one, %row[%at] : {row}")
    assert message.startswith("writes %row, but binding 0 is ReadOnly")


@pytest.mark.parametrize("name", ["divsi", "remui", "ceildivsi", "floordivsi"])
def test_division_by_zero(name):
    code, line, message = failure(f"{ID}%q = arith.{name} %c7, %id : index")
    assert (code, line) == ("run/crash", f"%q = arith.{name} %c7, %id : index")
    assert message.startswith("division by zero: 7 is divided by %id")


def test_division_that_overflows():
    text = "func.func @main(%a: i32, %b: i32) -> i32 {\n%q = arith.divsi %a, %b : i32\nreturn %q : i32 }"
    assert failure_of(text, "-2147483648", "-1")[2] == "divides -2147483648 by -1, which overflows 32 bits"


def test_a_loop_with_step_zero():
    assert failure(f"{ID}scf.for %k = %c0 to %c1 step %id {{\n}}")[2].startswith("the step of this loop is 0")


@pytest.mark.parametrize("guards", [True, False])
def test_an_assert_is_checked_with_and_without_guards(guards):
    text = kernel_program(f'{ID}%ok = arith.cmpi ne, %id, %c2 : index\ncf.assert %ok, "not {{2}}"', grid=(4, 1, 1))
    code, _, message = failure_of(text, FLOATS, INTEGERS, guards=guards)
    assert code == "run/assert"
    assert message.startswith("assertion failed: not {2}")


def test_without_guards_the_code_has_no_checks():
    text = kernel_program(f"{ID}%v = memref.load %f[%c2, %id] : {F}\n%q = arith.divui %c7, %id : index")
    guarded, fast = (run(text, "main", FLOATS, INTEGERS, emit="llvm", guards=guards).code for guards in (True, False))
    assert "halflow.report" in guarded
    assert "halflow.report" not in fast


def test_the_op_that_first_makes_a_nan_is_named():
    body = f"""%v = vector.load %f[%c0, %c0] : {F}, vector<8xf32>
    %root = math.sqrt %v : vector<8xf32>
    %twice = arith.addf %root, %root : vector<8xf32>
    vector.store %twice, %fo[%c0, %c0] : {F}, vector<8xf32>"""
    _, line, message = failure(body)
    assert line == "%root = math.sqrt %v : vector<8xf32>"
    assert f"{FLOATS[0][np.argmax(FLOATS[0] < 0)]:g}" in message


def test_traces_cover_host_values_and_one_workgroup():
    text = kernel_program(f"{ID}%square = arith.muli %id, %id : index", grid=(8, 1, 1))
    outcome = run(text, "main", FLOATS, INTEGERS, trace=True, workgroup=Workgroup((5, 0, 0)))
    assert {value.name: value.value.summary for value in outcome.values if value.in_kernel} == {
        "%id": "5",
        "%square": "25",
    }
    assert {"%f", "%fo", "%io"} <= {value.name for value in outcome.values if not value.in_kernel}


@pytest.mark.parametrize(("row", "fits"), [(6, True), (7, False)])
def test_a_vector_may_cover_several_short_rows(row, fits):
    body = f"""%v = vector.load %f[%c{row}, %c0] : memref<8x8xf32>, vector<16xf32>
    vector.store %v, %fo[%c0, %c0] : memref<8x8xf32>, vector<16xf32>"""
    if fits:
        np.testing.assert_array_equal(call(kernel_program(body), "main", FLOATS, INTEGERS)[0][:2], FLOATS[6:])
    else:
        assert "reads %f[64]" in failure_of(kernel_program(body), FLOATS, INTEGERS)[2]
