"""Runs sums of products as matrix products, whatever their indexing maps.

The loops fall into rows, columns, depth and batch by which factor they index. Blocks of the factors are computed into
scratch matrices, which takes care of transposes, convolution windows, casts and fused producers. The stores then read
the product from a third, which takes care of fused consumers. A plain left factor or result stays where it lies.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from halflow_compiler.backend.native import ALIGNMENT, storage_bits
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.parallel import parallel_range
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.values import Buffer, Index, number_in
from halflow_compiler.lower.tensors.loops import folds, lanes, microkernel
from halflow_compiler.lower.tensors.loops.expressions import (
    Apply,
    Element,
    Expr,
    Fold,
    Given,
    Loop,
    Pick,
    linear,
    nodes,
)
from halflow_compiler.lower.tensors.loops.nests import Nest, Store
from halflow_compiler.lower.tensors.loops.scope import Scope
from halflow_compiler.lower.tensors.loops.tiling import Tiling, counting
from halflow_parser.ir.types import F32, F64, I1, I16, I32, I64, FloatType, Type

_BLOCK_ROWS = 24 * microkernel.ROWS
_BLOCK_COLUMNS = 256
_BLOCK_ELEMENTS = 2**19  # of the right factor, at most, when the sum is long
_FEWEST_ROWS, _FEWEST_COLUMNS, _SHORTEST_SUM = 4, 8, 4


class Factor(NamedTuple):
    value: Expr
    loops: list[Loop]  # the parallel loops that index this factor alone


class Contraction(NamedTuple):
    fold: Fold
    left: Factor
    right: Factor  # vectors run along its loops
    batch: list[Loop]


def find_contraction(scope: Scope, loops: Sequence[Loop], stores: Sequence[Store]) -> Contraction | None:
    graph = scope.nodes(store.value for store in stores)
    if lanes.native_width(scope, graph) is None:
        return None
    candidates = (_as_contraction(scope, node, loops, stores[0].target) for node in graph if isinstance(node, Fold))
    return next(filter(None, candidates), None)


def _as_contraction(scope: Scope, fold: Fold, loops: Sequence[Loop], target: Element) -> Contraction | None:
    match folds.combinations(fold):
        case [folds.Combination("add", Apply(kind="mul", operands=(first, second)))] if fold.type != I1:
            pass
        case _:
            return None
    if lanes.steps(scope, fold.loops) < _SHORTEST_SUM:
        return None
    factors = [
        Factor(own, [loop for loop in loops if loop in own.variables - other.variables])
        for own, other in ((first, second), (second, first))
    ]
    batch = [loop for loop in loops if all(loop not in factor.loops for factor in factors)]
    options = [
        Contraction(fold, left, right, batch)
        for left, right in (factors, factors[::-1])
        if lanes.steps(scope, left.loops) >= _FEWEST_ROWS and lanes.steps(scope, right.loops) >= _FEWEST_COLUMNS
    ]
    return min(options, key=lambda option: _shuffling(scope, option, target), default=None)


def _shuffling(scope: Scope, contraction: Contraction, target: Element) -> int:
    """How much must be transposed. A factor counts for more than the result, which is touched once."""

    def is_contiguous(value: Expr, loops: Sequence[Loop]) -> bool:
        return any(not lanes.scattered(scope.nodes([value]), loop) for loop in loops)

    fold, left, right, _ = contraction
    scattered_factors = [is_contiguous(left.value, fold.loops), is_contiguous(right.value, right.loops)].count(False)
    return 2 * scattered_factors + (not is_contiguous(target, right.loops))


def emit_contraction(scope: Scope, contraction: Contraction, stores: Sequence[Store], work: Index) -> None:
    """Consecutive tasks share a block of the right factor, which each thread packs when it first meets it."""
    cx, (fold, left, right, batch) = scope.cx, contraction
    depth = cx.b.product(map(scope.size, fold.loops))
    tile_columns = microkernel.columns_of(cx, *_working_types(contraction))
    most_columns = cx.b.quotient(_BLOCK_ELEMENTS, cx.b.greatest(depth, _BLOCK_ELEMENTS // _BLOCK_COLUMNS))
    rows = Tiling(scope, left.loops, _BLOCK_ROWS, {left.loops[-1]: microkernel.ROWS})
    columns = Tiling(scope, right.loops, cx.b.greatest(most_columns, tile_columns), {right.loops[-1]: tile_columns})
    batches = Tiling(scope, batch, 1)
    tasks = cx.b.product([batches.count, columns.count, rows.count])
    with parallel_range(cx, tasks, work) as (first, end):
        blocks = _Blocks(scope, contraction, rows.tile_size, columns.tile_size, depth)
        with counting(cx, first, end) as task:
            b = cx.b
            row_block, rest = b.remainder(task, rows.count), b.quotient(task, rows.count)
            inner = scope.within(rows.tile(row_block) | columns.tile(b.remainder(rest, columns.count)))
            inner = inner.binding(
                {loop: at.start for loop, at in batches.tile(b.quotient(rest, columns.count)).items()}
            )
            with b.if_then(b.or_(b.compare("==", row_block, 0), b.compare("==", task, first))):
                blocks.pack_right(inner)
            blocks.multiply(inner, stores)
        blocks.release(cx)


def _working_types(contraction: Contraction) -> tuple[Type, Type]:
    """Of the factors and of the sums."""
    type_ = contraction.fold.type
    if isinstance(type_, FloatType):
        return (F64, F64) if type_ == F64 else (F32, F32)
    if storage_bits(type_) > 32:
        return I64, I64
    return I16 if _fits_i16(contraction.left.value) and _fits_i16(contraction.right.value) else I32, I32


def _fits_i16(factor: Expr) -> bool:
    if isinstance(factor, Apply) and factor.kind in ("extsi", "extui"):
        return storage_bits(factor.operands[0].type) <= (16 if factor.kind == "extsi" else 8)
    return storage_bits(factor.type) <= 16  # only the low bits of the sums count


def _converted(value: Expr, target: Type) -> Expr:
    return Apply(target, [value], lambda cx, emitted: scalars.convert(cx.b, emitted, value.type, target))


class _Blocks:
    """One thread's scratch matrices."""

    def __init__(self, scope: Scope, contraction: Contraction, rows: Index, columns: Index, depth: Index) -> None:
        cx, b = scope.cx, scope.cx.b
        self.fold, self.left, self.right, _ = contraction
        factor, total = _working_types(contraction)
        tile_columns = microkernel.columns_of(cx, factor, total)
        width, length = b.times(b.ceil_quotient(columns, tile_columns), tile_columns), b.plus(depth, 1)
        self.lefts, self.rights = _allocate(cx, factor, rows, length), _allocate(cx, factor, length, width)
        self.products = _allocate(cx, total, rows, width)
        # The last loop is the one whose tiles are whole register tiles.
        self._fills_vectors = lanes.steps(scope, self.right.loops[-1:]) % microkernel.lanes_of(cx, factor, total) == 0

    def release(self, cx: Lowering) -> None:
        for matrix in (self.products, self.rights, self.lefts):
            cx.release(matrix)

    def pack_right(self, scope: Scope) -> None:
        _pack(scope, self.rights, self.fold.loops, self.right.loops, self.right.value)

    def multiply(self, scope: Scope, stores: Sequence[Store]) -> None:
        b, rows, columns = scope.cx.b, self.left.loops, self.right.loops
        height, width, depth = (b.product(map(scope.size, loops)) for loops in (rows, columns, self.fold.loops))
        is_usable = self.left.value.type == self.lefts.element != I16  # pairs need room
        left = _in_place(scope, self.left.value, rows, self.fold.loops) if is_usable else None
        if left is None:
            _pack(scope, left := self.lefts, rows, self.fold.loops, self.left.value)
        target = _in_place(scope, stores[0].target, rows, columns) if self._is_all_of(stores) else None
        left = memory.subview(b, left, (0, 0), (height, depth))
        product = memory.subview(b, target or self.products, (0, 0), (height, width))
        microkernel.multiply(scope.cx, left, self.rights, product, self.fold.type)
        if target is None:
            self._finish(scope, stores)

    def _is_all_of(self, stores: Sequence[Store]) -> bool:
        """Whether the product is stored as it is, in whole vectors, and not over what it is computed from."""
        (target, value), start = stores[0], self.fold.initial[0]
        is_product = len(stores) == 1 and isinstance(value, Pick) and value.operands[0] is self.fold
        from_zero = isinstance(start, Given) and number_in(start.value) == 0
        is_read = any(isinstance(node, Element) and node.buffer.base is target.buffer.base for node in nodes([value]))
        return is_product and from_zero and self._fills_vectors and value.type == self.products.element and not is_read

    def _finish(self, scope: Scope, stores: Sequence[Store]) -> None:
        type_ = self.products.element
        terms = (
            _converted(self.fold.initial[0], type_),
            _element(scope, self.products, self.left.loops, self.right.loops),
        )
        total = Apply(type_, terms, lambda cx, *pair: scalars.combine(cx.b, "add", type_, *pair))
        inner = scope.replacing({self.fold: _converted(total, self.fold.type)})
        Nest(inner, [*self.left.loops, *self.right.loops], stores).emit(inner)


def _allocate(cx: Lowering, element: Type, rows: Index, columns: Index) -> Buffer:
    """A row takes an odd number of cache lines, so that those of a tile fall into different cache sets."""
    b, line = cx.b, ALIGNMENT * 8 // storage_bits(element)
    pairs = b.quotient(b.ceil_quotient(columns, line), 2)
    return cx.allocate(element, [rows, b.times(b.plus(b.times(pairs, 2), 1), line)])


def _in_place(scope: Scope, value: Expr, rows: Sequence[Loop], columns: Sequence[Loop]) -> Buffer | None:
    """The current block of two groups of loops, if it lies in memory as a matrix with contiguous rows."""
    down, across = ([loop for loop in loops if lanes.steps(scope, [loop]) != 1] for loops in (rows, columns))
    if not isinstance(value, Element) or value.guard or len(down) != 1 or len(across) != 1:
        return None
    if value.stride(across[0]) != 1 or value.slopes(down[0]) is None:
        return None
    corner = scope.binding({loop: scope.range(loop).start for loop in (*rows, *columns)})
    return Buffer(value.type, corner.address(value), 0, (0, 0), (scope.step(value, down[0]), 1))


def _pack(scope: Scope, matrix: Buffer, rows: Sequence[Loop], columns: Sequence[Loop], value: Expr) -> None:
    store = Store(_element(scope, matrix, rows, columns), _converted(value, matrix.element))
    Nest(scope, [*rows, *columns], [store]).emit(scope.nested())


def _element(scope: Scope, matrix: Buffer, rows: Sequence[Loop], columns: Sequence[Loop]) -> Element:
    """Lays the current block of two groups of loops over a matrix."""
    b = scope.cx.b
    row_strides, column_strides = (memory.dense_strides(b, [scope.size(n) for n in loops]) for loops in (rows, columns))
    strides = (*(b.times(stride, matrix.strides[0]) for stride in row_strides), *column_strides)
    loops = [*rows, *columns]
    view = Buffer(matrix.element, matrix.base, matrix.offset, tuple(map(scope.size, loops)), strides)
    return Element(view, [linear(loop) - scope.range(loop).start for loop in loops])
