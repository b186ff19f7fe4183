"""Ops that keep the elements and their order."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.lower.core import access
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.values import BIT, Index
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.bodies import operated
from halflow_compiler.lower.tensors.formulas import Arithmetic
from halflow_compiler.lower.tensors.loops.expressions import Expr, Subscripts, linear
from halflow_compiler.lower.tensors.ops.slices import padded
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Computed, Stored, Tensor, Undefined, filled
from halflow_compiler.lower.tensors.traits import Cost, Reading
from halflow_parser.ir.attributes import as_integers, as_items
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I1, I8, INDEX, TensorType, Type, element_of


@lowers_tensors(
    "tensor.cast",
    "flow.tensor.tie_shape",
    "flow.tensor.clone",
    "flow.tensor.barrier",
    "flow.tensor.transfer",
    "flow.tensor.encode",
    "iree_encoding.set_encoding",
    "iree_encoding.unset_encoding",
    "iree_tensor_ext.compute_barrier.start",
    "iree_tensor_ext.compute_barrier.end",
    reads=dict.fromkeys(("source", "operand", "value"), Reading.IN_PLACE),
    cost=Cost.FREE,
)
def _same_value(plan: Plan, op: Op) -> Tensor:
    """Encodings only tell IREE how to lay a tensor out."""
    source = plan.computed(op.operands()[0])
    sizes = shapes.as_typed(plan.cx, op, source.sizes)
    if isinstance(source, Stored):
        is_dense = memory.is_dense(source.buffer)
        return _viewed(plan, source, sizes) if is_dense else Stored(replace(source.buffer, sizes=sizes), source.holds)
    if isinstance(source, Undefined):
        return Undefined(source.op, source.element, sizes)
    return Computed(source.element, sizes, [source], source.at)


def _viewed(plan: Plan, dense: Stored, sizes: Sequence[Index]) -> Stored:
    strides = memory.dense_strides(plan.cx.b, sizes)
    return Stored(replace(dense.buffer, sizes=tuple(sizes), strides=strides), dense.holds, dense.is_whole)


def reshaped(plan: Plan, op: Op, dense: Stored, sizes: Sequence[Index]) -> Stored:
    counts = (plan.cx.b.product(shape) for shape in (sizes, dense.sizes))
    shapes.require(plan.cx, op, next(counts), "==", next(counts), "the new shape has {0} elements, but the old has {1}")
    return _viewed(plan, dense, sizes)


def _groups(op: Op) -> list[list[int]]:
    return [as_integers(group) or [] for group in as_items(op.attributes.get("reassociation"))]


@lowers_tensors("tensor.collapse_shape")
def _collapse(plan: Plan, op: Op) -> Tensor:
    source = plan.dense(op.operand("src"), op)
    sizes = [plan.cx.b.product(source.sizes[dim] for dim in group) for group in _groups(op)]
    return _viewed(plan, source, shapes.as_typed(plan.cx, op, sizes))


@lowers_tensors("tensor.expand_shape", reads={"src": Reading.ONCE}, cost=Cost.FREE)
def _expand(plan: Plan, op: Op) -> Tensor:
    b, source, groups = plan.cx.b, plan.computed(op.operand("src")), _groups(op)
    sizes = shapes.as_typed(plan.cx, op, plan.cx.indices(op.mixed("output_shape")) or _inferred(plan, op, source))
    steps: list[Sequence[Index]] = [memory.dense_strides(b, [sizes[dim] for dim in group]) for group in groups]
    for dim, group in enumerate(groups):
        message = (
            f"the new dimensions hold {{0}} elements, but {shapes.dimension(dim, op.operand('src').name)} has {{1}}"
        )
        shapes.require(plan.cx, op, b.product(sizes[n] for n in group), "==", source.sizes[dim], message)
    if isinstance(source, Stored) and memory.is_dense(source.buffer):
        return _viewed(plan, source, sizes)
    if isinstance(source, Stored):
        strides = [
            b.times(outer, step) for outer, own in zip(source.buffer.strides, steps, strict=True) for step in own
        ]
        return Stored(replace(source.buffer, sizes=sizes, strides=tuple(strides)), source.holds)

    def compute(at: Subscripts) -> Expr:
        pairs = (zip(group, own, strict=True) for group, own in zip(groups, steps, strict=True))
        return source.at(tuple(sum((at[dim] * step for dim, step in pair), linear(0)) for pair in pairs))

    return Computed(source.element, sizes, [source], compute)


def _inferred(plan: Plan, op: Op, source: Tensor) -> list[Index]:
    """Older files give no output shape, and have at most one `?` in a group."""
    b, shape = plan.cx.b, shapes.shape_of(op, op.result)
    sizes: list[Index] = list(shape)
    for size, group in zip(source.sizes, _groups(op), strict=True):
        static = b.product(shape[dim] for dim in group if shape[dim] is not None)
        for dim in group:
            sizes[dim] = b.quotient(size, static) if shape[dim] is None else shape[dim]
    return sizes


@lowers_tensors("flow.tensor.reshape")
def _flow_reshape(plan: Plan, op: Op) -> Tensor:
    return reshaped(plan, op, plan.dense(op.operand("source"), op), shapes.result_sizes(plan.cx, op, "result_dims"))


@lowers_tensors("tensor.reshape")
def _reshape(plan: Plan, op: Op) -> Tensor:
    b, listed = plan.cx.b, plan.read(op.operand("shape"))
    rank = len(shapes.shape_of(op, op.result))
    shapes.require(plan.cx, op, rank, "==", listed.sizes[0], "the result has rank {0}, but the shape has {1} sizes")
    sizes = [scalars.convert(b, access.load(plan.cx, op, listed, [dim]), listed.element, INDEX) for dim in range(rank)]
    return reshaped(plan, op, plan.dense(op.operand("source"), op), shapes.as_typed(plan.cx, op, sizes))


@lowers_tensors("tensor.bitcast", "flow.tensor.bitcast", "iree_tensor_ext.bitcast")
def _bitcast(plan: Plan, op: Op) -> Tensor:
    cx, source, element = plan.cx, plan.dense(op.operand("source"), op), element_of(op.result.type)
    sizes = source.sizes if op.name == "tensor.bitcast" else shapes.result_sizes(cx, op, "result_dims")
    if _has_packed_bits(op.operand("source")):
        source = plan.materialize(_packed_bits(plan, op, source), block_of(op))
    elif source.buffer.is_packed and not memory.is_plain(source.buffer):
        source = plan.materialize(source, block_of(op))
    if not _has_packed_bits(op.result):
        return _reinterpreted(plan, op, source, element, shapes.as_typed(cx, op, sizes))
    count = cx.b.product(sizes)
    bytes_ = _reinterpreted(plan, op, source, I8, [cx.b.ceil_quotient(count, 8)])
    return _viewed(plan, plan.materialize(_unpacked_bits(op, bytes_, count), block_of(op)), sizes)


def _reinterpreted(plan: Plan, op: Op, dense: Stored, element: Type, sizes: Sequence[Index]) -> Stored:
    b = plan.cx.b
    new, old = memory.byte_size(b, element, sizes), memory.byte_size(b, dense.element, dense.sizes)
    shapes.require(plan.cx, op, new, "==", old, "the new type has {0} bytes, but the old has {1}")
    return Stored(memory.dense(b, element, memory.address(b, dense.buffer), sizes), dense.holds, dense.is_whole)


def _has_packed_bits(value: Value) -> bool:
    """Every `i1` takes a byte here. Only a bitcast can tell that IREE would put eight in one."""
    type_ = value.type
    return isinstance(type_, TensorType) and type_.element == I1 and "packed_storage" in str(type_.encoding)


def _unpacked_bits(op: Op, bytes_: Computed, count: Index) -> Computed:
    math = Arithmetic(op)

    def compute(at: Subscripts) -> Expr:
        byte, shift = (operated(operator, at[0], linear(8)) for operator in ("floordiv", "mod"))
        return math.cast(math.call("arith.shrui", [bytes_.at((byte,)), math.cast(shift, I8)]), I1)

    return Computed(I1, [count], [bytes_], compute)


def _packed_bits(plan: Plan, op: Op, bits: Stored) -> Computed:
    b, math = plan.cx.b, Arithmetic(op)
    count = b.product(bits.sizes)
    byte_count = b.ceil_quotient(count, 8)
    zeros = filled(I1, [b.times(byte_count, 8)], ir.Constant(BIT, 0))
    flat = plan.materialize(padded(plan, _viewed(plan, bits, [count]), [0], zeros), block_of(op))

    def compute(at: Subscripts) -> Expr:
        parts = (math.combine("mul", math.cast(flat.at((at[0] * 8 + n,)), I8), math.number(I8, 2**n)) for n in range(8))
        return functools.reduce(functools.partial(math.combine, "or"), parts)

    return Computed(I8, [byte_count], [flat], compute)
