"""Ops that make a tensor from scalars, and ops that give a scalar of a tensor."""

from __future__ import annotations

import itertools

from llvmlite import ir

from halflow_compiler.backend import native
from halflow_compiler.lower.core import access, constants, guards, reports
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm.values import Index, word
from halflow_compiler.lower.tensors import bodies, shapes
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Computed, Stored, Tensor, Undefined, filled
from halflow_compiler.lower.tensors.traits import CONSTANT_OPS, Cost, Reading
from halflow_parser.ir.attributes import DenseAttr
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType, element_of

_SIZE_GROUPS = ("dynamicSizes", "dynamic_sizes", "dynamicExtents", "result_dims")


def _sizes(plan: Plan, op: Op) -> list[Index]:
    return shapes.result_sizes(plan.cx, op, next((group for group in _SIZE_GROUPS if op.groups.get(group)), ""))


@lowers_tensors(
    "tensor.empty",
    "flow.tensor.empty",
    "flow.tensor.alloca",
    "bufferization.alloc_tensor",
    reads={"copy": Reading.ONCE},
    cost=Cost.FREE,
)
def _empty(plan: Plan, op: Op) -> Tensor:
    if original := op.optional_operand("copy"):
        return plan[original]
    return Undefined(op, element_of(op.result.type), _sizes(plan, op))


@lowers_tensors("tensor.splat", "flow.tensor.splat", cost=Cost.FREE)
def _splat(plan: Plan, op: Op) -> Tensor:
    return filled(element_of(op.result.type), _sizes(plan, op), plan.cx[op.operands()[0]])


@lowers_tensors(CONSTANT_OPS, "flow.tensor.constant", "flow.tensor.dynamic_constant", cost=Cost.FREE)
def _constant(plan: Plan, op: Op) -> Tensor:
    value = op.attributes["value"]
    type_ = value.type if isinstance(value, DenseAttr) else None
    if isinstance(type_, ShapedType) and (scalar := constants.splat_of(op, value)) is not None:
        return filled(type_.element, plan.cx.sizes(type_, ()), scalar)
    return Stored(constants.constant_buffer(plan.cx, op, value))


@lowers_tensors("tensor.from_elements")
def _from_elements(plan: Plan, op: Op) -> Tensor:
    result = plan.allocate(element_of(op.result.type), _sizes(plan, op), block_of(op))
    for indices, element in zip(itertools.product(*map(range, result.sizes)), op.operands(), strict=True):
        access.store(plan.cx, op, result.buffer, indices, plan.cx[element])
    return result


def generated(plan: Plan, op: Op, sizes: list[Index]) -> Computed:
    """The tensor that an op's region gives from the indices."""
    block = op.regions[0].entry
    if len(block.arguments) != len(sizes):
        raise unsupported(op, "unless its region takes one index for each dimension")
    sources = bodies.extracted_tensors(plan, block)
    return Computed(element_of(op.result.type), sizes, sources, lambda at: bodies.translate(plan, block, at)[0])


@lowers_tensors("tensor.generate", cost=lambda op: Cost.DEAR if bodies.is_pure(op.regions[0].entry) else Cost.EAGER)
def _generate(plan: Plan, op: Op) -> Tensor:
    return generated(plan, op, _sizes(plan, op))


@lowers_tensors("tensor.dim", reads={"source": Reading.SHAPE})
def _dim(plan: Plan, op: Op) -> Index:
    cx, source = plan.cx, op.operand("source")
    sizes, dim = plan.sizes(source), cx.index(op.operand("index"))
    if isinstance(dim, int) and 0 <= dim < len(sizes):
        return sizes[dim]
    is_outside = cx.b.icmp_unsigned(">=", *cx.b.words(dim, len(sizes)))
    guards.fault_if(
        cx, op, is_outside, native.FaultKind.OUT_OF_BOUNDS, lambda n: f"{source.name} has no dimension {n}", dim
    )
    chosen = word(0)
    for position, size in enumerate(sizes):
        chosen = cx.b.select(cx.b.compare("==", dim, position), word(size), chosen)
    return chosen


@lowers_tensors("tensor.rank", reads={"tensor": Reading.SHAPE})
def _rank(plan: Plan, op: Op) -> Index:
    return len(plan.sizes(op.operand("tensor")))


@lowers_tensors("tensor.extract", "flow.tensor.load")
def _extract(plan: Plan, op: Op) -> ir.Value:
    buffer, indices = plan.read(op.operands()[0]), plan.cx.indices(op.operands("indices"))
    return access.load(plan.cx, op, buffer, indices)


@lowers_tensors("tensor.insert", "flow.tensor.store", reads=dict.fromkeys(("dest", "target"), Reading.WHOLE))
def _insert(plan: Plan, op: Op) -> Tensor:
    scalar, target, *_ = op.operands()
    result, indices = plan.destination(target, op), plan.cx.indices(op.operands("indices"))
    access.store(plan.cx, op, result.buffer, indices, plan.cx[scalar])
    return result


@lowers_tensors("flow.tensor.trace")
def _trace(plan: Plan, op: Op) -> None:
    values = op.operands("values")
    site = native.Print(op, tuple(value.type for value in values), label=op.string("key") or "")
    reports.report(plan.cx, site, [plan.read(value) for value in values])
