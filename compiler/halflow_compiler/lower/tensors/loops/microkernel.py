"""The product of two matrices that lie in the caches, with its accumulators in registers."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend.native import storage_bits
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.unit import Routine
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.floats import narrow, widen
from halflow_compiler.lower.llvm.values import POINTER, VOID, WORD, Buffer, Index, llvm_type, word
from halflow_compiler.lower.tensors.loops.lanes import prefetch, scheduled_loop
from halflow_parser.ir.types import I16, FloatType, Type

ROWS = 6
"""With two vectors for each, the accumulators and operands fill 15 of the 16 registers."""

_NARROW_ROWS = 8
"""For columns that are left over, one vector at a time. So many accumulators just hide the latency of a step."""

_PANEL_BYTES = 24 * 1024  # of the right matrix, which stay in the first-level cache while the rows pass
_STREAMED_PANEL_BYTES = 128 * 1024  # with AVX-512, the second-level cache keeps up, and longer sums pay
_PAIR_PRODUCTS = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}  # by lanes


def _register_bytes(cx: Lowering, factor: Type) -> int:
    if isinstance(factor, FloatType):
        return cx.unit.vector_bytes
    return 64 if "avx512bw" in cx.unit.features else 32 if "avx2" in cx.unit.features else 16


def _registers(register_bytes: int) -> int:
    """For each row of a tile. AVX-512 has twice as many."""
    return 4 if register_bytes == 64 else 2


def lanes_of(cx: Lowering, factor: Type, total: Type) -> int:
    return _register_bytes(cx, factor) * 8 // storage_bits(total)


def columns_of(cx: Lowering, factor: Type, total: Type) -> int:
    """The width of a register tile."""
    return _registers(_register_bytes(cx, factor)) * lanes_of(cx, factor, total)


def multiply(cx: Lowering, left: Buffer, right: Buffer, product: Buffer, precision: Type) -> None:
    """`product = left * right`, for matrices with contiguous rows and one element type, or i16 factors of i32.

    The kernel works on whole vectors, and on pairs of i16, so rows need room beyond their length. Sums of floats are
    rounded to `precision` at each step, as in IREE.
    """
    b, (height, depth) = cx.b, left.sizes
    if left.element == I16:
        with b.loop(0, height) as row:
            memory.store(b, left, [row.index, depth], ir.Constant(llvm_type(I16), 0))
    matrices = [(memory.address(b, matrix), word(matrix.strides[0])) for matrix in (left, right, product)]
    arguments = [*(part for matrix in matrices for part in matrix), *map(word, (*product.sizes, depth))]
    routine = _routine(left.element, product.element, precision, _register_bytes(cx, left.element))
    cx.unit.call_routine(b, routine, arguments)


@functools.cache
def _routine(factor: Type, total: Type, precision: Type, register_bytes: int) -> Routine:
    kind = _PairKernel if factor == I16 else _Kernel
    return Routine.of(kind(factor, total, precision, register_bytes).build())


class _Matrix:
    def __init__(self, b: Builder, element: Type, base: ir.Value, stride: ir.Value) -> None:
        self._b, self._base, self._stride = b, base, stride
        self.unit = llvm_type(element)

    def address(self, row: Index, column: Index) -> ir.Value:
        b = self._b
        return b.advance(b.advance(self._base, self.unit, b.times(row, self._stride)), self.unit, column)

    def load(self, row: Index, column: Index, type_: ir.Type) -> ir.Value:
        return self._b.load(self.address(row, column), typ=type_, align=1)


class _Kernel:
    """`void (left, stride, right, stride, product, stride, height, width, depth)`."""

    step = 1  # in depth

    def __init__(self, factor: Type, total: Type, precision: Type, register_bytes: int) -> None:
        signature = ir.FunctionType(VOID, [POINTER, WORD] * 3 + [WORD] * 3)
        self.function = ir.Function(ir.Module(), signature, f"halflow.multiply.{factor}.{precision}")
        self.b, arguments = Builder(self.function), self.function.args
        self.left, self.right = _Matrix(self.b, factor, *arguments[0:2]), _Matrix(self.b, factor, *arguments[2:4])
        self.product = _Matrix(self.b, total, *arguments[4:6])
        self.precision = precision
        self.height, self.width, self.depth = arguments[6:]
        self.lanes = register_bytes * 8 // storage_bits(total)
        self.columns = self.lanes * _registers(register_bytes)
        self.register = ir.VectorType(self.product.unit, self.lanes)
        self.is_streamed = register_bytes == 64
        self.longest = (
            (_STREAMED_PANEL_BYTES if self.is_streamed else _PANEL_BYTES) * 8 // (self.columns * storage_bits(factor))
        )

    def build(self) -> ir.Function:
        b = self.b
        depth = b.greatest(self.depth, 1)  # an empty sum must still write its zeros
        stretch = b.times(b.ceil_quotient(depth, b.times(b.ceil_quotient(depth, self.longest), 2)), 2)
        whole = b.plus(self.width, self.lanes - 1)
        wide = b.minus(whole, b.remainder(whole, self.columns))
        shapes = (0, wide, ROWS, self.columns), (wide, self.width, _NARROW_ROWS, self.lanes)
        with b.loop(0, depth, stretch) as part:
            steps = part.index, b.least(b.plus(part.index, stretch), self.depth)
            for first, end, rows, columns in shapes:
                with b.loop(first, end, columns) as column, b.loop(0, self.height, rows) as row:
                    self._tile(row.index, column.index, rows, columns, *steps)
        b.ret_void()
        return self.function

    def _tile(self, row: Index, column: Index, height: int, width: int, start: Index, end: Index) -> None:
        b = self.b
        rows = [b.least(b.plus(row, n), b.minus(self.height, 1)) for n in range(height)]
        places = [(at, b.plus(column, m)) for at in rows for m in range(0, width, self.lanes)]
        sums = b.choose(
            b.compare("==", start, 0),
            lambda: [ir.Constant(self.register, None)] * len(places),
            lambda: [self.product.load(*place, self.register) for place in places],
        )
        with scheduled_loop(b, start, end, self.step, sums) as step:
            if width == self.columns and not self.is_streamed:
                prefetch(b, self.right.address(step.index, b.plus(column, width)))
            rights, totals = self._right_registers(step.index, column, width), iter(step.carried)
            lefts = (b.splat(self._left_lane(at, step.index), self.lanes) for at in rows)
            step.carried = [self._multiply_add(left, right, next(totals)) for left in lefts for right in rights]
        for place, total in zip(places, step.results, strict=True):
            b.store(total, self.product.address(*place), align=1)

    def _left_lane(self, row: Index, depth: Index) -> ir.Value:
        return self.left.load(row, depth, self.product.unit)

    def _right_registers(self, depth: Index, column: Index, width: int) -> Sequence[ir.Value]:
        starts = range(0, width, self.lanes)
        return [self.right.load(depth, self.b.plus(column, start), self.register) for start in starts]

    def _multiply_add(self, left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
        if isinstance(self.product.unit, ir.IntType):
            return self.b.add(total, self.b.mul(left, right))
        rounded = narrow(self.b, self.b.intrinsic("fmuladd", left, right, total), self.precision)
        return widen(self.b, rounded, self.precision)


class _PairKernel(_Kernel):
    """One instruction multiplies two steps of i16 and adds them. A lane of the left factor is such a pair."""

    step = 2

    def _right_registers(self, depth: Index, column: Index, width: int) -> Sequence[ir.Value]:
        row, length = ir.VectorType(self.right.unit, width), 2 * self.lanes
        first, second = (self.right.load(self.b.plus(depth, n), column, row) for n in range(2))
        pairs = [lane for at in range(width) for lane in (at, at + width)]
        return [self.b.shuffle(first, pairs[at : at + length], second) for at in range(0, len(pairs), length)]

    def _multiply_add(self, left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
        name = f"llvm.x86.{_PAIR_PRODUCTS[self.lanes]}"
        return self.b.add(total, self.b.call_symbol(name, self.register, [self.b.bitcast(left, right.type), right]))
