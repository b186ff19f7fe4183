"""Kernels in the llvm dialect, called with the structs of IREE's dispatch ABI."""

import numpy as np
import pytest

from support.compiling import TARGET, layout
from support.running import assert_clean, only_report, run_export

STATE = "!llvm.struct<(i32, i32, i16, i16, i32, i32, i16, i8, i8, ptr, ptr, ptr)>"
WORKGROUP = "!llvm.struct<(i32, i32, i16, i16, i32, ptr, i32)>"
COUNT = """count(%device: !hal.device) -> (index, index, index) {
      %n = arith.constant 4 : index
      %one = arith.constant 1 : index
      hal.return %n, %one, %one : index, index, index
    }"""


def kernel(body, status=0, count=COUNT, globals_=""):
    """The body has the pointers %in and %out, the first constant %k, the workgroup's %id, and its element %x of %in."""
    return f"""hal.executable private @exe {{
  hal.executable.variant public @cpu target({TARGET}) {{
    hal.executable.export public @k ordinal(0) layout({layout("ReadOnly", "", constants=1)}) {count}
    builtin.module {{
      {globals_}
      llvm.func @k(%environment: !llvm.ptr, %dispatch: !llvm.ptr, %workgroup: !llvm.ptr) -> i32 {{
        %state = llvm.load %dispatch : !llvm.ptr -> {STATE}
        %constants = llvm.extractvalue %state[9] : {STATE}
        %k = llvm.load %constants : !llvm.ptr -> i32
        %bindings = llvm.extractvalue %state[10] : {STATE}
        %in = llvm.load %bindings : !llvm.ptr -> !llvm.ptr
        %second = llvm.getelementptr %bindings[1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
        %out = llvm.load %second : !llvm.ptr -> !llvm.ptr
        %own = llvm.load %workgroup : !llvm.ptr -> {WORKGROUP}
        %id = llvm.extractvalue %own[0] : {WORKGROUP}
        %from = llvm.getelementptr %in[%id] : (!llvm.ptr, i32) -> !llvm.ptr, i32
        %to = llvm.getelementptr %out[%id] : (!llvm.ptr, i32) -> !llvm.ptr, i32
        %x = llvm.load %from : !llvm.ptr -> i32
        {body}
        %status = llvm.mlir.constant({status} : i32) : i32
        llvm.return %status : i32
      }}
    }}
  }}
}}"""


def run(text, **fields):
    return run_export(text, "k", constants=("3",), bindings=(np.int32([1, -2, 7, 40]), "4xi32=0"), **fields)


def computing(lines, **options):
    return kernel(f"{lines}\n llvm.store %y, %to : i32, !llvm.ptr", **options)


LANES = """%all = llvm.load %in : !llvm.ptr -> vector<4xi32>
  %mask = llvm.mlir.constant(dense<[true, false, true, false]> : vector<4xi1>) : vector<4xi1>"""
SUM = '%y = "llvm.intr.vector.reduce.add"(%v) : (vector<4xi32>) -> i32'
VALUES = {
    "constant": ("%y = llvm.mul %x, %k : i32", "3 -6 21 120"),
    "count": (f"%y = llvm.extractvalue %state[4] : {STATE}", "4 4 4 4"),
    "float": (
        """%f = llvm.sitofp %x : i32 to f32
        %g = llvm.intr.fmuladd(%f, %f, %f) : (f32, f32, f32) -> f32
        %y = llvm.fptosi %g : f32 to i32""",
        "2 2 56 1640",
    ),
    "loop": (
        """llvm.br ^head(%id, %x : i32, i32)
        ^head(%i: i32, %y: i32):
          %more = llvm.icmp "slt" %i, %k : i32
          llvm.cond_br %more, ^body, ^done
        ^body:
          %one = llvm.mlir.constant(1 : i32) : i32
          %next = llvm.add %i, %one : i32
          %twice = llvm.add %y, %y : i32
          llvm.br ^head(%next, %twice : i32, i32)
        ^done:""",
        "8 -8 14 40",
    ),
    "stack": (
        """%slot = llvm.alloca %k x i32 : (i32) -> !llvm.ptr
        %last = llvm.getelementptr %slot[2] : (!llvm.ptr) -> !llvm.ptr, i32
        llvm.store %x, %last : i32, !llvm.ptr
        %y = llvm.load %last : !llvm.ptr -> i32""",
        "1 -2 7 40",
    ),
    "masked": (
        f"""{LANES}
        %ones = llvm.mlir.constant(dense<1> : vector<4xi32>) : vector<4xi32>
        %v = llvm.intr.masked.load %in, %mask, %ones {{alignment = 4 : i32}} : (!llvm.ptr, vector<4xi1>, vector<4xi32>) -> vector<4xi32>
        {SUM}""",
        "10 10 10 10",
    ),
    "table": (
        """%table = llvm.mlir.addressof @table : !llvm.ptr
        %entry = llvm.getelementptr %table[%id] : (!llvm.ptr, i32) -> !llvm.ptr, i32
        %y = llvm.load %entry : !llvm.ptr -> i32""",
        "9 8 7 6",
    ),
}
TABLE = "llvm.mlir.global private constant @table(dense<[9, 8, 7, 6]> : tensor<4xi32>) : !llvm.array<4 x i32>"


@pytest.mark.parametrize("name", VALUES)
def test_values(name):
    body, expected = VALUES[name]
    assert [it.text for it in assert_clean(run(computing(body, globals_=TABLE))).results] == [f"4xi32={expected}"]


def moved(pointer, steps):
    return f"%far = llvm.getelementptr {pointer}[{steps}] : (!llvm.ptr) -> !llvm.ptr, i32\n"


FAULTS = {
    "past_a_binding": (moved("%to", 1) + "llvm.store %x, %far : i32, !llvm.ptr", "run/out-of-bounds"),
    "before_a_binding": (moved("%from", -1) + "%y = llvm.load %far : !llvm.ptr -> i32", "run/out-of-bounds"),
    "a_vector_that_sticks_out": ("%y = llvm.load %from : !llvm.ptr -> vector<2xi32>", "run/out-of-bounds"),
    "past_the_constants": (moved("%constants", 1) + "%y = llvm.load %far : !llvm.ptr -> i32", "run/out-of-bounds"),
    "past_the_stack": (
        f"%slot = llvm.alloca %k x i32 : (i32) -> !llvm.ptr\n{moved('%slot', 3)}llvm.store %x, %far : i32, !llvm.ptr",
        "run/out-of-bounds",
    ),
    "into_an_input": ("llvm.store %k, %from : i32, !llvm.ptr", "run/readonly"),
    "division_by_zero": ("%y = llvm.sdiv %x, %id : i32", "run/crash"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_at_its_op(name):
    body, code = FAULTS[name]
    report, line = only_report(run(text := kernel(body)), text)
    assert (report.code, line) == (code, body.splitlines()[-1])


def test_an_access_that_cannot_be_checked_is_owned_up_to():
    either = """%is_first = llvm.icmp "slt" %id, %k : i32
      %either = llvm.select %is_first, %from, %to : i1, !llvm.ptr
      %y = llvm.load %either : !llvm.ptr -> i32"""
    outcome = run(computing(either))
    assert outcome.results[0].text == "4xi32=1 -2 7 0"
    assert [report.message.split(" and")[0] for report in outcome.reports] == ["accesses through %either"]
    assert not run(computing(VALUES["constant"][0])).reports


def test_a_status_other_than_zero_fails_the_run():
    assert "it returned 5" in run(kernel("", status=5)).message


def test_a_kernel_whose_grid_is_gone_asks_for_it():
    text = computing(VALUES["constant"][0], count="")
    assert "does not say how many workgroups" in run(text).message
    assert run(text, workgroup_count=(2, 1, 1)).results[0].text == "4xi32=3 -6 0 0"


def test_an_intrinsic_of_the_target_is_refused_by_name():
    text = computing('%y = llvm.call_intrinsic "llvm.x86.bmi.pext.32"(%x, %k) : (i32, i32) -> i32')
    assert "llvm.x86.bmi.pext.32" in run(text).message
