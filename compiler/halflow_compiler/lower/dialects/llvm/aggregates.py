"""Constants, and the ops that put vectors, arrays and structs together and take them apart."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from llvmlite import ir

from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.vector import lanes_of, rearrange
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.llvm.values import WORD, Lowered, lane_type, llvm_type, vector_constant
from halflow_parser.ir.attributes import ArrayAttr, Attribute, DenseAttr, ResourceAttr
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType, Type, VectorType, element_of
from halflow_parser.syntax.llvm_types import aggregate_of


@lowers("llvm.mlir.constant")
def _constant(cx: Lowering, op: Op) -> Lowered:
    return constant_of(op, op.attributes.get("value"), op.result.type)


def constant_of(op: Op, value: Attribute | None, type_: Type) -> ir.Constant:
    aggregate = aggregate_of(type_)
    if aggregate is None:
        return constants.register_constant(op, value, type_)
    if isinstance(value, ArrayAttr) and len(value.items) == (aggregate.count or len(aggregate.fields)):
        members = [constant_of(op, item, aggregate.field(n)) for n, item in enumerate(value.items)]
        return ir.Constant(llvm_type(type_), members)
    if not isinstance(value, DenseAttr | ResourceAttr) or not isinstance(value.type, ShapedType):
        raise unsupported(op, f"with the value {str(value)[:80]}")
    flat = constants.register_constant(op, value, VectorType(value.type.shape, value.type.element))
    lanes = iter(flat.constant or [flat.lane] * flat.type.count)
    return _filled(op, type_, lanes)


def _filled(op: Op, type_: Type, lanes: Iterator[ir.Constant]) -> ir.Constant:
    """Arrays stand for the outer dimensions of a vector."""
    lowered, aggregate = llvm_type(type_), aggregate_of(type_)
    if aggregate is not None:
        return ir.Constant(lowered, [_filled(op, aggregate.field(n), lanes) for n in range(len(lowered.elements))])
    if isinstance(type_, VectorType):
        return ir.Constant(lowered, [_filled(op, element_of(type_), lanes) for _ in range(lowered.count)])
    if (lane := next(lanes, None)) is None or lane.type != lowered:
        raise unsupported(op, "with a value that does not fill its type")
    return lane


@lowers("llvm.bitcast", "llvm.addrspacecast", "llvm.freeze", "llvm.intr.expect")
def _same_bits(cx: Lowering, op: Op) -> Lowered:
    return cx.b.bitcast(cx[op.operands()[0]], llvm_type(op.result.type))


@lowers("llvm.select")
def _select(cx: Lowering, op: Op) -> Lowered:
    return cx.b.select(*(cx[value] for value in op.operands()))


@lowers("llvm.extractvalue")
def _extract_member(cx: Lowering, op: Op) -> Lowered:
    return cx.b.extract_value(cx[op.operand("container")], op.integers("position"))


@lowers("llvm.insertvalue")
def _insert_member(cx: Lowering, op: Op) -> Lowered:
    return cx.b.insert_value(cx[op.operand("container")], cx[op.operand("value")], op.integers("position"))


@lowers("llvm.extractelement")
def _extract_lane(cx: Lowering, op: Op) -> Lowered:
    return cx.b.extract_element(cx[op.operand("vector")], cx[op.operand("position")])


@lowers("llvm.insertelement")
def _insert_lane(cx: Lowering, op: Op) -> Lowered:
    return cx.b.insert_element(*(cx[op.operand(group)] for group in ("vector", "value", "position")))


@lowers("llvm.shufflevector")
def _shuffle(cx: Lowering, op: Op) -> Lowered:
    lanes = [max(lane, 0) for lane in op.integers("mask") or ()]  # -1 asks for poison
    return cx.b.shuffle(cx[op.operand("v1")], lanes, cx[op.operand("v2")])


@lowers("llvm.intr.stepvector")
def _step(cx: Lowering, op: Op) -> Lowered:
    type_ = llvm_type(op.result.type)
    return vector_constant(lane_type(type_), range(type_.count))


@lowers("llvm.intr.get.active.lane.mask")
def _active_lanes(cx: Lowering, op: Op) -> Lowered:
    b, lanes = cx.b, vector_constant(WORD, range(llvm_type(op.result.type).count))
    first, end = (b.resize(cx[value], 64) for value in op.operands())
    return b.icmp_unsigned("<", *b.words(b.plus(first, lanes), end))


@lowers("llvm.intr.vector.interleave2")
def _interleave(cx: Lowering, op: Op) -> Lowered:
    left, right = cx[op.operand("vec1")], cx[op.operand("vec2")]
    return rearrange(cx.b, left, lanes_of((2, left.type.count)).T, right)


@lowers("llvm.intr.vector.deinterleave2")
def _deinterleave(cx: Lowering, op: Op) -> Lowered:
    source = cx[op.operand("vec")]
    return scalars.pair(cx.b, *(rearrange(cx.b, source, np.arange(first, source.type.count, 2)) for first in range(2)))
