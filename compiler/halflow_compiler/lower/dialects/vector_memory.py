"""vector ops that read and write buffers and tensors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from msgspec.structs import replace
from numpy.typing import NDArray

from halflow_compiler.lower.core import access
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.memref import element_of_op
from halflow_compiler.lower.dialects.vector import concatenate, lanes_of, rearrange, shape_of
from halflow_compiler.lower.dialects.vector_reductions import maskable
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import WORD, Buffer, Index, Lowered, vector_constant, width_of, word
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.attributes import as_integer, as_items
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import TensorType, VectorType, element_of


class Transfer:
    """A block of a buffer that is read or written as a vector, one row at a time."""

    def __init__(self, cx: Lowering, op: Op, buffer: Buffer, indices: Sequence[Index], vector: Value) -> None:
        if isinstance(buffer.element, VectorType):
            raise unsupported(op, "on a buffer of vectors")
        self.cx, self.op, self.buffer, self.indices = cx, op, buffer, list(indices)
        self.shape = shape_of(vector) or (1,)
        # For each dimension of the vector, that of the buffer; None where the vector repeats one element.
        trailing = range(buffer.rank - len(self.shape), buffer.rank)
        self.dims: list[int | None] = [dim if dim >= 0 else None for dim in trailing]
        self.clipped: list[int] = []  # the buffer's dimensions in which lanes past the end are skipped
        self.mask: ir.Value | None = None

    def read(self, padding: ir.Value | None = None) -> ir.Value:
        b, rows = self.cx.b, []
        for _, indices, mask in self._rows():
            row = access.load(self.cx, self.op, self.buffer, indices, self.shape[-1], mask, axis=self._axis)
            rows.append(
                row if mask is None or padding is None else b.select(mask, row, b.splat(padding, row.type.count))
            )
        return concatenate(b, rows)

    def write(self, vector: ir.Value) -> None:
        for lanes, indices, mask in self._rows():
            row = rearrange(self.cx.b, vector, lanes)
            access.store(self.cx, self.op, self.buffer, indices, row, mask, axis=self._axis)

    @property
    def _axis(self) -> int:
        return -1 if self.dims[-1] is None else self.dims[-1]

    def _rows(self) -> Iterator[tuple[NDArray[Any], list[Index], ir.Value | None]]:
        """Each row's lanes, its indices for `memory`, and its mask."""
        b, lanes, inner = self.cx.b, lanes_of(self.shape), self.dims[-1]
        stride = None if inner is None else self.buffer.strides[inner]
        is_adjacent = (isinstance(stride, int) and stride == 1) or self.shape[-1] == 1
        if not self.indices and not is_adjacent:
            raise unsupported(self.op, "that repeats the element of a buffer of rank 0")
        for row in np.ndindex(self.shape[:-1]):
            first = list(self.indices)
            for dim, step in zip(self.dims, row, strict=False):
                if dim is not None:
                    first[dim] = b.plus(first[dim], step)
            each = self._each_lane(first)
            yield lanes[row], first if is_adjacent else each, self._row_mask(lanes[row], each)

    def _each_lane(self, first: list[Index]) -> list[Index]:
        each, inner, width = list(first), self.dims[-1], self.shape[-1]
        if inner is not None:
            each[inner] = self.cx.b.plus(first[inner], vector_constant(WORD, range(width)))
        elif each:
            each[-1] = self.cx.b.splat(word(first[-1]), width)
        return each

    def _row_mask(self, lanes: NDArray[Any], each: list[Index]) -> ir.Value | None:
        b = self.cx.b
        mask = None if self.mask is None else rearrange(b, self.mask, lanes)
        for dim in self.clipped:
            is_inside = b.splat(b.compare("<", each[dim], self.buffer.sizes[dim]), len(lanes))
            mask = is_inside if mask is None else b.and_(mask, is_inside)
        return mask


def _access(cx: Lowering, op: Op, buffer: Buffer, vector: Value) -> Transfer:
    transfer = Transfer(cx, op, buffer, cx.indices(op.operands("indices")), vector)
    if (mask := op.optional_operand("mask")) is not None:
        transfer.mask = cx[mask]
    return transfer


def _contiguous(cx: Lowering, op: Op, vector: Value) -> Transfer:
    """IREE lets a vector cover several rows that are shorter, and lowers a gather to single lanes that go anywhere."""
    buffer = cx.buffer(op.operand("base"))
    transfer = _access(cx, op, buffer, vector)
    if len(transfer.shape) == 1 and len(transfer.indices) == buffer.rank > 1:
        width, first = transfer.shape[0], buffer.rank - 1
        while first and (width == 1 or _is_shorter(buffer.sizes[first:], width)):
            first -= 1
        transfer.buffer, transfer.indices = _as_one_row(cx, buffer, transfer.indices, first)
        transfer.dims = [transfer.buffer.rank - 1]
    return transfer


def _is_shorter(sizes: Sequence[Index], count: int) -> bool:
    return all(isinstance(size, int) for size in sizes) and math.prod(sizes) < count


@lowers("vector.load", "vector.maskedload")
def _load(cx: Lowering, op: Op) -> Lowered:
    if _holds_vectors(op, op.result):
        return access.load(cx, op, *element_of_op(cx, op))
    transfer = _contiguous(cx, op, op.result)
    vector = transfer.read()
    return vector if transfer.mask is None else cx.b.select(transfer.mask, vector, cx[op.operand("pass_thru")])


@lowers("vector.store", "vector.maskedstore")
def _store(cx: Lowering, op: Op) -> None:
    value = op.operand("valueToStore")
    if _holds_vectors(op, value):
        access.store(cx, op, *element_of_op(cx, op), cx[value])
    else:
        _contiguous(cx, op, value).write(cx[value])


def _holds_vectors(op: Op, vector: Value) -> bool:
    return element_of(op.operand("base").type) == vector.type and not op.operands("mask")


def _transfer(cx: Lowering, op: Op, buffer: Buffer, vector: Value, outer_mask: ir.Value | None) -> Transfer:
    transfer = _access(cx, op, buffer, vector)
    if isinstance(map_ := op.attributes.get("permutation_map"), AffineMap) and map_.results:
        transfer.dims = [result.position if isinstance(result, Dim) else None for result in map_.results]
    promises = [as_integer(item) for item in as_items(op.attributes.get("in_bounds"))] or [0] * len(shape_of(vector))
    transfer.clipped = [dim for dim, fits in zip(transfer.dims, promises, strict=False) if dim is not None and not fits]
    mask = transfer.mask if outer_mask is None else outer_mask
    if mask is not None:
        # The mask has the dimensions in the buffer's order, and lacks those that repeat.
        coordinates = np.indices(transfer.shape)
        axes = [axis for _, axis in sorted((dim, axis) for axis, dim in enumerate(transfer.dims) if dim is not None)]
        lanes = lanes_of([transfer.shape[axis] for axis in axes])[tuple(coordinates[axis] for axis in axes)]
        transfer.mask = rearrange(cx.b, mask, np.broadcast_to(lanes, transfer.shape))
    return transfer


@maskable("vector.transfer_read")
def _transfer_read(cx: Lowering, op: Op, mask: ir.Value | None) -> Lowered:
    return _transfer(cx, op, cx.buffer(op.operand("base")), op.result, mask).read(cx[op.operand("padding")])


def _target(cx: Lowering, op: Op) -> Buffer:
    """The buffer to write. That of a tensor becomes the result, of the op or of the `vector.mask` around it."""
    base = op.operand("base")
    if not isinstance(base.type, TensorType):
        return cx.buffer(base)
    holder = op.parent if op.parent and op.parent.name == "vector.mask" else op
    buffer = cx.tensors.take(base, holder)
    cx.tensors.define(holder.result, buffer, owned=True)
    return buffer


@maskable("vector.transfer_write")
def _transfer_write(cx: Lowering, op: Op, mask: ir.Value | None) -> None:
    value = op.operand("valueToStore")
    _transfer(cx, op, _target(cx, op), value, mask).write(cx[value])


def _scattered(cx: Lowering, op: Op, buffer: Buffer, mask: ir.Value) -> tuple[Buffer, list[Index]]:
    """The buffer and indices of a gather or scatter, or of the consecutive elements that the active lanes get."""
    b = cx.b
    if op.name in ("vector.gather", "vector.scatter"):
        first, steps = cx.indices(op.operands("offsets")), b.resize(cx[op.operand("indices")], 64, signed=True)
    else:
        first, steps = cx.indices(op.operands("indices")), _active_lanes_before(cx, mask)
    return _as_one_row(cx, buffer, [*first[:-1], b.plus(first[-1], steps)])


def _as_one_row(cx: Lowering, buffer: Buffer, indices: list[Index], first: int = 0) -> tuple[Buffer, list[Index]]:
    """Merges the dimensions from `first` on, for an access that may run on into other rows."""
    inner = memory.select_dims(buffer, range(first, buffer.rank))
    if inner.rank < 2 or not memory.is_dense(inner):
        return buffer, indices
    position = memory.position(cx.b, memory.dense(cx.b, inner.element, inner.base, inner.sizes), indices[first:])
    sizes, strides = (*buffer.sizes[:first], cx.b.product(inner.sizes)), (*buffer.strides[:first], 1)
    return replace(buffer, sizes=sizes, strides=strides), [*indices[:first], position]


def _active_lanes_before(cx: Lowering, mask: ir.Value) -> ir.Value:
    b, width = cx.b, width_of(mask) or 1
    counts = ones = b.resize(mask, 64)
    for distance in (1 << power for power in range((width - 1).bit_length())):
        shifted = [lane - distance if lane >= distance else width for lane in range(width)]
        counts = b.add(counts, b.shuffle(counts, shifted, ir.Constant(counts.type, None)))
    return b.sub(counts, ones)


@maskable("vector.gather", "vector.expandload")
def _gather(cx: Lowering, op: Op, outer_mask: ir.Value | None) -> Lowered:
    mask = cx[op.operand("mask")] if outer_mask is None else cx.b.and_(outer_mask, cx[op.operand("mask")])
    buffer, indices = _scattered(cx, op, cx.buffer(op.operand("base")), mask)
    return cx.b.select(mask, access.load(cx, op, buffer, indices, mask=mask), cx[op.operand("pass_thru")])


@lowers("vector.scatter", "vector.compressstore")
def _scatter(cx: Lowering, op: Op) -> None:
    mask = cx[op.operand("mask")]
    buffer, indices = _scattered(cx, op, _target(cx, op), mask)
    access.store(cx, op, buffer, indices, cx[op.operand("valueToStore")], mask)
