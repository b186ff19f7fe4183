"""The product of two matrices that lie in the caches, with its accumulators in registers."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.lower.builder import Builder
from halflow_compiler.lower.context import Lowering
from halflow_compiler.lower.tensors.loops.lanes import prefetch, scheduled_loop
from halflow_compiler.lower.values import POINTER, VOID, WORD, Buffer, Index, llvm_type, word
from halflow_compiler.native import storage_bits
from halflow_parser.types import FloatType, Type

ROWS = 6
"""With two vectors for each, the accumulators and operands fill 15 of the 16 registers."""

_PANEL_BYTES = 16 * 1024  # of the right matrix, which stay in the first-level cache while the rows pass


def columns_of(cx: Lowering, element: Type) -> int:
    """The width of a register tile. AVX-512 has the registers for four vectors a row."""
    vectors = 4 if cx.unit.vector_bytes == 64 else 2
    return vectors * cx.unit.vector_bytes * 8 // storage_bits(element)


def multiply(cx: Lowering, left: Buffer, right: Buffer, product: Buffer) -> None:
    """`product = left * right`, for matrices with contiguous rows.

    Whole register tiles are read from `right` and written to `product`, so both need room beyond their sizes.
    """
    b = cx.b
    name = f"multiply.{product.element}"
    function = b.module.globals.get(name) or _Kernel(cx, name, product.element).build()
    unit = llvm_type(product.element)
    matrices = [(b.advance(m.base, unit, m.offset), word(m.strides[0])) for m in (left, right, product)]
    sizes = (word(size) for size in (*product.sizes, left.sizes[1]))
    b.call(function, [*(argument for matrix in matrices for argument in matrix), *sizes])


class _Kernel:
    def __init__(self, cx: Lowering, name: str, element: Type) -> None:
        signature = ir.FunctionType(VOID, [POINTER, WORD] * 3 + [WORD] * 3)
        self.function = ir.Function(cx.b.module, signature, name)
        self.function.linkage = "internal"
        self.function.attributes.add("noinline")
        self.b = Builder(self.function)
        self.element = element
        self.columns = columns_of(cx, element)
        self.vector = ir.VectorType(llvm_type(element), self.columns)
        arguments = self.function.args
        self.left, self.right, self.product = arguments[0:2], arguments[2:4], arguments[4:6]
        self.height, self.width, self.depth = arguments[6:]

    def build(self) -> ir.Function:
        b = self.b
        longest = _PANEL_BYTES * 8 // (self.columns * storage_bits(self.element))
        depth = b.greatest(self.depth, 1)  # an empty sum must still write its zeros
        stretch = b.ceil_quotient(depth, b.ceil_quotient(depth, longest + longest // 2))
        with b.loop(0, depth, stretch) as part, b.loop(0, self.width, self.columns) as column:
            end = b.least(b.plus(part.index, stretch), self.depth)
            with b.loop(0, self.height, ROWS) as row:
                self._tile(row.index, column.index, part.index, end)
        b.ret_void()
        return self.function

    def _tile(self, row: Index, column: Index, start: Index, end: Index) -> None:
        b = self.b
        last = b.minus(self.height, 1)
        lefts = [self._address(self.left, b.least(b.plus(row, n), last), 0) for n in range(ROWS)]
        places = [self._address(self.product, b.plus(row, n), column) for n in range(ROWS)]
        sums = b.choose(
            b.compare("==", start, 0),
            lambda: [ir.Constant(self.vector, None)] * ROWS,
            lambda: [self._vector_at(place) for place in places],
        )
        with scheduled_loop(b, start, end, None, sums) as step:
            source = self._address(self.right, step.index, column)
            prefetch(b, b.advance(source, self.vector, 1))
            right = self._vector_at(source)
            scalars = [
                b.load(b.advance(left, self.vector.element, step.index), typ=self.vector.element) for left in lefts
            ]
            step.carried = [
                self._multiply_add(b.splat(scalar, self.columns), right, total)
                for scalar, total in zip(scalars, step.carried, strict=True)
            ]
        for place, total in zip(places, step.results, strict=True):
            b.store(total, place, align=4)

    def _address(self, matrix: tuple[ir.Value, ...], row: Index, column: Index) -> ir.Value:
        base, stride = matrix
        return self.b.advance(base, self.vector.element, self.b.plus(self.b.times(row, stride), column))

    def _vector_at(self, address: ir.Value) -> ir.Value:
        return self.b.load(address, typ=self.vector, align=4)

    def _multiply_add(self, left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
        if isinstance(self.element, FloatType):
            return self.b.intrinsic("fmuladd", left, right, total)
        return self.b.add(total, self.b.mul(left, right))
