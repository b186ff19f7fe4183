"""vector ops that make vectors and move their lanes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from halflow_compiler.backend.native import FaultKind, Print
from halflow_compiler.lower.core import guards, reports
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import (
    BIT,
    INT32,
    WORD,
    Index,
    Lowered,
    constant,
    known,
    lane_type,
    llvm_type,
    vector_constant,
    width_of,
    word,
)
from halflow_parser.ir.attributes import DYNAMIC
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import VectorType


def shape_of(value: Value) -> tuple[int, ...]:
    """That of a scalar is empty."""
    llvm_type(value.type)  # refuses a vector that is scalable or too long
    return tuple(size or 0 for size in value.type.shape) if isinstance(value.type, VectorType) else ()


def lanes_of(shape: Sequence[int]) -> NDArray[Any]:
    """The lane of each element. What numpy does to this array, `rearrange` does to the vector."""
    return np.arange(int(np.prod(shape))).reshape(shape)


def rearrange(b: Builder, vector: ir.Value, lanes: NDArray[Any], second: ir.Value | None = None) -> ir.Value:
    """The lanes of a second vector are numbered on from those of the first."""
    chosen: list[int] = lanes.reshape(-1).tolist()
    count = vector.type.count
    if second is None:
        return vector if chosen == list(range(count)) else b.shuffle(vector, chosen)
    width = max(count, second.type.count)
    vector, second = (rearrange(b, side, np.arange(width) % side.type.count) for side in (vector, second))
    return b.shuffle(vector, [lane if lane < count else lane - count + width for lane in chosen], second)


def concatenate(b: Builder, vectors: Sequence[ir.Value]) -> ir.Value:
    if len(vectors) == 1:
        return vectors[0]
    left, right = concatenate(b, vectors[: len(vectors) // 2]), concatenate(b, vectors[len(vectors) // 2 :])
    return rearrange(b, left, np.arange(left.type.count + right.type.count), right)


def as_result(b: Builder, vector: ir.Value, result: Value) -> ir.Value:
    """A vector, or its only lane where the result is a scalar."""
    return vector if isinstance(result.type, VectorType) else b.extract_element(vector, ir.Constant(INT32, 0))


@lowers("vector.broadcast", "vector.splat")
def _broadcast(cx: Lowering, op: Op) -> Lowered:
    source = op.operands()[0]
    if not isinstance(source.type, VectorType):
        return cx.b.splat(cx[source], llvm_type(op.result.type).count)
    return rearrange(cx.b, cx[source], np.broadcast_to(lanes_of(shape_of(source)), shape_of(op.result)))


@lowers("vector.shape_cast", "vector.bitcast")
def _reinterpret(cx: Lowering, op: Op) -> Lowered:
    return cx.b.bitcast(cx[op.operand("source")], llvm_type(op.result.type))


@lowers("vector.transpose")
def _transpose(cx: Lowering, op: Op) -> Lowered:
    source = op.operand("vector")
    return rearrange(cx.b, cx[source], lanes_of(shape_of(source)).transpose(op.integers("permutation")))


def _first_lane(cx: Lowering, op: Op, vector: Value) -> Index:
    """Where the element or sub-vector of an extract or insert starts."""
    b, shape, dynamic = cx.b, shape_of(vector), iter(cx.indices(op.operands("dynamic_position")))
    lane: Index = 0
    for dim, written in enumerate(op.integers("static_position") or ()):
        index = next(dynamic) if written == DYNAMIC else max(written, 0)  # -1 asks for poison
        check_position(cx, op, vector, dim, index)
        lane = b.plus(lane, b.times(index, int(np.prod(shape[dim + 1 :]))))
    return lane


def check_position(cx: Lowering, op: Op, vector: Value, dim: int, index: Index) -> None:
    def describe(index: int) -> str:
        return f"position {index} is outside dimension {dim} of {vector.name}, a {vector.type}"

    if cx.options.guards:
        is_outside = guards.is_at_least(cx.b, index, (shape_of(vector) or (1,))[dim])
        guards.fault_if(cx, op, is_outside, FaultKind.OUT_OF_BOUNDS, describe, index)


@lowers("vector.extract")
def _extract(cx: Lowering, op: Op) -> Lowered:
    b, source = cx.b, op.operand("source")
    first = _first_lane(cx, op, source)
    if not isinstance(op.result.type, VectorType):
        return b.extract_element(cx[source], word(first))
    count = llvm_type(op.result.type).count
    if isinstance(first, int) and 0 <= first <= cx[source].type.count - count:
        return rearrange(b, cx[source], np.arange(first, first + count))
    return _from_lanes(b, [b.extract_element(cx[source], word(b.plus(first, lane))) for lane in range(count)])


@lowers("vector.insert")
def _insert(cx: Lowering, op: Op) -> Lowered:
    b, part, vector = cx.b, cx[op.operand("valueToStore")], cx[op.operand("dest")]
    first, count = _first_lane(cx, op, op.operand("dest")), width_of(part)
    if count is None:
        return b.insert_element(vector, part, word(first))
    if isinstance(first, int) and 0 <= first <= vector.type.count - count:
        return _overwrite(b, vector, np.arange(first, first + count), part)
    for lane in range(count):
        vector = b.insert_element(vector, b.extract_element(part, word(lane)), word(b.plus(first, lane)))
    return vector


@lowers("vector.extractelement", "vector.insertelement")
def _by_one_position(cx: Lowering, op: Op) -> Lowered:
    position = op.optional_operand("position")
    vector, lane = op.operand("vector"), known(cx.b.resize(cx[position], 64, signed=True)) if position else 0
    check_position(cx, op, vector, 0, lane)
    if op.name == "vector.extractelement":
        return cx.b.extract_element(cx[vector], word(lane))
    return cx.b.insert_element(cx[vector], cx[op.operand("source")], word(lane))


def _overwrite(b: Builder, vector: ir.Value, lanes: NDArray[Any], part: ir.Value) -> ir.Value:
    chosen = np.arange(vector.type.count)
    chosen[lanes.reshape(-1)] = vector.type.count + np.arange(part.type.count)
    return rearrange(b, vector, chosen, part)


def _window(op: Op, vector: Value, sizes: Sequence[int]) -> NDArray[Any]:
    bounds = zip(op.integers("offsets") or (), sizes, strict=True)
    return lanes_of(shape_of(vector))[tuple(slice(offset, offset + size) for offset, size in bounds)]


@lowers("vector.extract_strided_slice")
def _extract_slice(cx: Lowering, op: Op) -> Lowered:
    return rearrange(cx.b, cx[op.operand("source")], _window(op, op.operand("source"), op.integers("sizes") or ()))


@lowers("vector.insert_strided_slice")
def _insert_slice(cx: Lowering, op: Op) -> Lowered:
    part, vector = op.operand("valueToStore"), op.operand("dest")
    sizes = (1,) * (len(shape_of(vector)) - len(shape_of(part))) + shape_of(part)
    return _overwrite(cx.b, cx[vector], _window(op, vector, sizes), cx[part])


@lowers("vector.shuffle")
def _shuffle(cx: Lowering, op: Op) -> Lowered:
    first, second = cx[op.operand("v1")], cx[op.operand("v2")]
    rows = np.arange(first.type.count + second.type.count).reshape(-1, *shape_of(op.result)[1:])
    return rearrange(cx.b, first, rows[op.integers("mask") or []], second)


@lowers("vector.interleave")
def _interleave(cx: Lowering, op: Op) -> Lowered:
    left, right = cx[op.operand("lhs")], cx[op.operand("rhs")]
    return rearrange(cx.b, left, lanes_of((2, left.type.count)).T, right)


@lowers("vector.deinterleave")
def _deinterleave(cx: Lowering, op: Op) -> list[Lowered]:
    source = cx[op.operand("source")]
    return [rearrange(cx.b, source, np.arange(first, source.type.count, 2)) for first in range(2)]


@lowers("vector.from_elements")
def _from_elements(cx: Lowering, op: Op) -> Lowered:
    return _from_lanes(cx.b, [cx[value] for value in op.operands("elements")])


def _from_lanes(b: Builder, lanes: Sequence[ir.Value]) -> ir.Value:
    vector = ir.Constant(ir.VectorType(lanes[0].type, len(lanes)), ir.Undefined)
    for lane, value in enumerate(lanes):
        vector = b.insert_element(vector, value, word(lane))
    return vector


@lowers("vector.to_elements")
def _to_elements(cx: Lowering, op: Op) -> list[Lowered]:
    return [cx.b.extract_element(cx[op.operand("source")], word(lane)) for lane in range(len(op.results))]


@lowers("vector.step")
def _step(cx: Lowering, op: Op) -> Lowered:
    type_ = llvm_type(op.result.type)
    return vector_constant(lane_type(type_), range(type_.count))


@lowers("vector.create_mask", "vector.constant_mask")
def _mask(cx: Lowering, op: Op) -> Lowered:
    bounds = cx.indices(op.operands()) or op.integers("mask_dim_sizes") or []
    mask = constant(ir.VectorType(BIT, llvm_type(op.result.type).count), 1)
    for coordinates, bound in zip(np.indices(shape_of(op.result) or (1,)), bounds, strict=True):
        mask = cx.b.and_(mask, cx.b.compare("<", vector_constant(WORD, coordinates.reshape(-1).tolist()), bound))
    return mask


@lowers("vector.print")
def _print(cx: Lowering, op: Op) -> None:
    values = op.operands("source")
    label = op.string("stringLiteral") or "".join(value.name for value in values)
    reports.report(cx, Print(op, tuple(value.type for value in values), label=label), [cx[value] for value in values])
