"""Cooperative matrices: `!gpu.mma_matrix`, whose elements the lanes of a subgroup hold between them."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.backend.native import storage_bits
from halflow_compiler.lower.core import access
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.gpu.device import device_of
from halflow_compiler.lower.gpu.products import Product
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.floats import narrow, widen
from halflow_compiler.lower.llvm.values import WORD, Buffer, Index, Lowered, vector_constant
from halflow_compiler.model.matrix_layouts import (
    COOPERATING_LANES,
    MatrixInstruction,
    cooperative_layout,
    cooperative_matrix,
)
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import VectorType

_BINARY = {
    **{f"{kind}{suffix}": kind for kind in ("add", "sub", "mul") for suffix in "fi"},
    "divf": "div",
    "divs": "div",
    "divu": "divui",
    "maxf": "maximumf",
    "minf": "minimumf",
}


def _matrix(op: Op, value: Value) -> VectorType:
    if (matrix := cooperative_matrix(value.type)) is None:
        raise unsupported(op, f"on {value.type}")
    return matrix


def _own_elements(cx: Lowering, op: Op, value: Value, memref: Value) -> tuple[Buffer, list[Index], int]:
    """The memory as a row of the matrix's elements, where in it this lane's are, and how many."""
    b, matrix, buffer = cx.b, _matrix(op, value), cx.buffer(memref)
    layout, bits = cooperative_layout(matrix), storage_bits(matrix.element)
    scale, rest = divmod(storage_bits(buffer.element), bits)  # the buffer may hold vectors
    if rest or not scale:
        raise unsupported(op, f"between {matrix.element} and a buffer of {buffer.element}")
    steps = [(op.integer("leadDimension") or 0) * scale, 1][:: -1 if "transpose" in op.attributes else 1]

    def distance(lane: Index, register: int) -> Index:
        total: Index = 0
        for axis, step in zip(layout.axes, steps, strict=True):
            coordinate: Index = 0
            for digit in axis:
                number = b.remainder(b.quotient(lane if digit.is_of_lane else register, digit.stride), digit.size)
                coordinate = b.plus(b.times(coordinate, digit.size), number)
            total = b.plus(total, b.times(coordinate, step))
        return total

    corner = b.times(memory.position(b, buffer, cx.indices(op.operands("indices"))), scale)
    first = b.plus(corner, distance(device_of(cx, op).lane(cx, op), 0))
    offsets = [distance(0, register) for register in range(layout.registers)]
    row = memory.dense(b, matrix.element, buffer.base, [b.quotient(buffer.origin.capacity, bits // 8)], buffer.origin)
    is_run = offsets == list(range(layout.registers))
    return row, [first if is_run else b.plus(first, vector_constant(WORD, offsets))], layout.registers


@lowers("gpu.subgroup_mma_load_matrix")
def _load(cx: Lowering, op: Op) -> Lowered:
    return access.load(cx, op, *_own_elements(cx, op, op.result, op.operand("srcMemref")))


@lowers("gpu.subgroup_mma_store_matrix")
def _store(cx: Lowering, op: Op) -> None:
    matrix = op.operand("src")
    with cx.b.if_then(cx.b.compare("<", device_of(cx, op).lane(cx, op), COOPERATING_LANES)):
        row, at, _ = _own_elements(cx, op, matrix, op.operand("dstMemref"))
        access.store(cx, op, row, at, cx[matrix])


@lowers("gpu.subgroup_mma_constant_matrix")
def _constant(cx: Lowering, op: Op) -> Lowered:
    return cx.b.splat(cx[op.operand("value")], cooperative_layout(_matrix(op, op.result)).registers)


@lowers("gpu.subgroup_mma_compute")
def _compute(cx: Lowering, op: Op) -> Lowered:
    """`a_transpose` and `b_transpose` only repeat how the operands were loaded."""
    matrices, lanes = [_matrix(op, value) for value in op.operands()], device_of(cx, op).lanes(op)
    (m, k), (other_k, n), sums = (matrix.shape for matrix in matrices)
    if (k, sums) != (other_k, (m, n)) or lanes < COOPERATING_LANES:
        raise unsupported(op, f"unless the shapes fit, and a subgroup has at least {COOPERATING_LANES} lanes")
    types, layouts = tuple(matrix.element for matrix in matrices), tuple(map(cooperative_layout, matrices))
    signs = ["xui" not in str(value.type) for value in op.operands()[:2]]
    product = Product(cx, op, MatrixInstruction("cooperative", lanes, types, layouts), signs)
    return product.of(*(cx[value] for value in op.operands()))


@lowers("gpu.subgroup_mma_elementwise")
def _elementwise(cx: Lowering, op: Op) -> Lowered:
    b, kind, operands = cx.b, op.string("opType") or "", [cx[value] for value in op.operands()]
    element = _matrix(op, op.result).element
    if len(operands) != 1 + (kind in _BINARY):
        raise unsupported(op, f"with {len(operands)} operands")
    if kind in _BINARY:
        return scalars.combine(b, _BINARY[kind], element, *operands)
    if kind == "negatef":
        return narrow(b, b.fneg(widen(b, operands[0], element)), element)
    if kind == "negates":
        return b.sub(ir.Constant(operands[0].type, None), operands[0])
    return scalars.cast(b, operands[0], _matrix(op, op.operands()[0]).element, element, signed=True)
