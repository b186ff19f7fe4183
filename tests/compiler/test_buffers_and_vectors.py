"""Ops that IREE's CPU backend does not take in a hand-written kernel, against numpy."""

import numpy as np
import pytest

from support.compiling import FLOATS, INTEGERS, kernel_program
from support.running import call

M = "memref<8x8xi32>"
A, B = INTEGERS[:3, :4], INTEGERS[3, :4]


def integers_after(body, **options):
    return call(kernel_program(body, **options), "main", FLOATS, INTEGERS)[1]


def vector_function(body, result):
    text = f"func.func @main(%a: vector<3x4xi32>, %b: vector<4xi32>) -> {result} {{ {body}\n return %r : {result} }}"
    return call(text, "main", A, B).tolist()


@pytest.mark.parametrize(
    ("body", "result", "expected"),
    [
        (
            "%r = vector.multi_reduction <add>, %a, %b [0] : vector<3x4xi32> to vector<4xi32>",
            "vector<4xi32>",
            A.sum(0) + B,
        ),
        (
            "%s = arith.constant 5 : i32\n %r = vector.multi_reduction <minsi>, %a, %s [0, 1] : vector<3x4xi32> to i32",
            "i32",
            A.min(),
        ),
        (
            "%r, %last = vector.scan <add>, %a, %b reduction_dim = 0, inclusive = true : vector<3x4xi32>, vector<4xi32>",
            "vector<3x4xi32>",
            A.cumsum(0),
        ),
        (
            "%r, %last = vector.scan <add>, %a, %b reduction_dim = 0, inclusive = false : vector<3x4xi32>, vector<4xi32>",
            "vector<3x4xi32>",
            A.cumsum(0) - A + B,
        ),
        (
            """%m = vector.constant_mask [2] : vector<4xi1>
            %r = vector.mask %m { vector.reduction <minsi>, %b : vector<4xi32> into i32 } : vector<4xi1> -> i32""",
            "i32",
            B[:2].min(),
        ),
        (
            """%at = arith.constant 1 : i32
            %e = vector.extractelement %b[%at : i32] : vector<4xi32>
            %s = vector.step : vector<4xindex>
            %t = arith.index_cast %s : vector<4xindex> to vector<4xi32>
            %r = vector.insertelement %e, %t[%at : i32] : vector<4xi32>""",
            "vector<4xi32>",
            np.array([0, B[1], 2, 3]),
        ),
    ],
    ids=["columns", "all", "inclusive", "exclusive", "masked", "older spelling"],
)
def test_vector_ops(body, result, expected):
    assert vector_function(body, result) == expected.tolist()


def test_a_masked_write_to_a_tensor_leaves_the_operand_alone():
    text = """func.func @main(%t: tensor<4xi32>, %n: index) -> (tensor<4xi32>, tensor<4xi32>) {
      %c0 = arith.constant 0 : index
      %v = arith.constant dense<9> : vector<8xi32>
      %m = vector.create_mask %n : vector<8xi1>
      %r = vector.mask %m { vector.transfer_write %v, %t[%c0] : vector<8xi32>, tensor<4xi32> } : vector<8xi1> -> tensor<4xi32>
      return %r, %t : tensor<4xi32>, tensor<4xi32>
    }"""
    assert [result.tolist() for result in call(text, "main", "4xi32=1 2 3 4", "3")] == [[9, 9, 9, 4], [1, 2, 3, 4]]


def test_select_between_buffers():
    body = f"""%id = hal.interface.workgroup.id[0] : index
    %is_first = arith.cmpi eq, %id, %c0 : index
    %own = memref.alloca() : {M}
    %seven = arith.constant 7 : i32
    memref.store %seven, %own[%c0, %c0] : {M}
    %source = arith.select %is_first, %i, %own : {M}
    memref.prefetch %source[%c0, %c0], read, locality<3>, data : {M}
    %v = memref.load %source[%c0, %c0] : {M}
    memref.store %v, %io[%c0, %id] : {M}"""
    assert integers_after(body, grid=(2, 1, 1))[0, :3].tolist() == [INTEGERS[0, 0], 7, 0]


def test_an_atomic_region_sees_every_workgroup():
    body = f"""%old = memref.generic_atomic_rmw %io[%c0, %c0] : {M} {{
    ^bb0(%now: i32):
      %two = arith.constant 2 : i32
      %new = arith.addi %now, %two : i32
      memref.atomic_yield %new : i32
    }}"""
    assert integers_after(body, grid=(50, 2, 3))[0, 0] == 600


def test_a_constant_table_and_packed_elements():
    helpers = 'memref.global "private" constant @table : memref<3xi4> = dense<[1, -2, 7]>'
    body = f"""%table = memref.get_global @table : memref<3xi4>
    %copy = memref.alloca() : memref<3xi4>
    memref.copy %table, %copy : memref<3xi4> to memref<3xi4>
    %v = vector.load %copy[%c0] : memref<3xi4>, vector<3xi4>
    %w = arith.extsi %v : vector<3xi4> to vector<3xi32>
    vector.store %w, %io[%c0, %c0] : {M}, vector<3xi32>"""
    assert integers_after(body, helpers=helpers)[0, :3].tolist() == [1, -2, 7]


def test_a_parallel_loop_with_a_reduction():
    body = f"""%zero = arith.constant 0 : i32
    %sum = scf.parallel (%r, %c) = (%c0, %c1) to (%c8, %c8) step (%c1, %c2) init (%zero) -> i32 {{
      %v = memref.load %i[%r, %c] : {M}
      scf.reduce(%v : i32) {{
      ^bb0(%a: i32, %b: i32):
        %t = arith.addi %a, %b : i32
        scf.reduce.return %t : i32
      }}
    }}
    memref.store %sum, %io[%c0, %c0] : {M}"""
    assert integers_after(body)[0, 0] == INTEGERS[:, 1::2].sum()


def test_raw_pointers():
    body = f"""%two = llvm.mlir.constant(2 : i64) : i64
    %slots = llvm.alloca %two x i32 : (i64) -> !llvm.ptr
    %second = llvm.getelementptr %slots[1] : (!llvm.ptr) -> !llvm.ptr, i32
    %v = memref.load %i[%c1, %c1] : {M}
    llvm.store %v, %second : i32, !llvm.ptr
    %again = llvm.getelementptr %slots[4] : (!llvm.ptr) -> !llvm.ptr, i8
    %w = llvm.load %again : !llvm.ptr -> i32
    memref.store %w, %io[%c0, %c0] : {M}"""
    assert integers_after(body)[0, 0] == INTEGERS[1, 1]


def test_a_transposed_transfer_stops_at_the_edge():
    transposed = "{permutation_map = affine_map<(d0, d1) -> (d1, d0)>}"
    body = f"""%pad = arith.constant -1 : i32
    %v = vector.transfer_read %i[%c7, %c0], %pad {transposed} : {M}, vector<2x4xi32>
    vector.transfer_write %v, %io[%c6, %c0] {transposed} : vector<2x4xi32>, {M}"""
    assert integers_after(body)[6:, :2].tolist() == [INTEGERS[7, :2].tolist(), [-1, -1]]
