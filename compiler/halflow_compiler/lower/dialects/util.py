"""util, without its functions and globals, and other ops that only pass values on."""

from __future__ import annotations

import functools

from llvmlite import ir

from halflow_compiler.backend.native import FaultKind, storage_bits
from halflow_compiler.lower.core import flattening
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import elementwise, lowers, unsupported
from halflow_compiler.lower.llvm.values import Lowered, constant, word
from halflow_parser.ir.attributes import TypeAttr
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import TensorType


@lowers(
    "iree_tensor_ext.dispatch.workgroup_count_split_reduction_modifier",
    "iree_tensor_ext.dispatch.workload.ordinal",
    "util.assume.int",
    "util.optimization_barrier",
)
def pass_on(cx: Lowering, op: Op) -> None:
    for operand, result in zip(op.operands(), op.results, strict=False):
        if isinstance(operand.type, TensorType):
            flattening.receive(cx, [result], flattening.send(cx, op, [operand]))
        else:
            cx.bind(result, cx.values[operand])


@elementwise("util.align")
def _align(cx: Lowering, op: Op, value: ir.Value, alignment: ir.Value) -> ir.Value:
    slack = cx.b.sub(alignment, constant(value.type, 1))
    return cx.b.and_(cx.b.add(value, slack), cx.b.not_(slack))


@elementwise("util.range.min", "util.range.max")
def _extreme(cx: Lowering, op: Op, *values: ir.Value) -> ir.Value:
    return functools.reduce(functools.partial(cx.b.intrinsic, f"u{op.name[-3:]}"), values)


@lowers("util.sizeof")
def _size_of(cx: Lowering, op: Op) -> Lowered:
    sized = op.attributes.get("sizedType")
    if not isinstance(sized, TypeAttr):
        raise unsupported(op, f"of {sized}")
    return word(max(storage_bits(sized.type) // 8, 1))


@lowers("util.switch")
def _switch(cx: Lowering, op: Op) -> Lowered:
    choices = [cx[value] for value in op.operands("values")]
    return cx.b.pick(cx.index(op.operand("index")), choices, cx[op.operand("default_value")])


@lowers("util.status.check_ok")
def _check_status(cx: Lowering, op: Op) -> None:
    status, message = cx[op.operand("status")], op.string("message") or "the status is not OK"
    has_failed = cx.b.icmp_signed("!=", status, constant(status.type, 0))
    fault_if(cx, op, has_failed, FaultKind.ASSERT, lambda code: f"{message} (status {code})", status)
