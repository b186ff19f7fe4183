"""Ops that read or replace a part of a tensor or of a buffer, and ops that put a tensor together from parts."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import POINTER, Buffer, Index
from halflow_compiler.lower.tensors import bodies, shapes
from halflow_compiler.lower.tensors.lifetimes import home_of
from halflow_compiler.lower.tensors.loops.expressions import Expr, Subscripts, linear
from halflow_compiler.lower.tensors.ops.creation import generated
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Assembled, Computed, Stored, Tensor, Undefined
from halflow_compiler.lower.tensors.traits import Cost, Reading
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import DispatchTensorType


class Slice(NamedTuple):
    offsets: Sequence[Index]
    sizes: Sequence[Index]
    steps: Sequence[Index]
    kept: Sequence[int]  # the dimensions that the smaller tensor has

    @staticmethod
    def written(cx: Lowering, op: Op, whole: Sequence[Index], part: Value) -> Slice:
        """From `offsets`, `sizes` and `strides`. Without them it is the whole."""
        offsets, sizes, steps = (op.mixed(group) for group in ("offsets", "sizes", "strides"))
        if not sizes:
            return Slice.block([0] * len(whole), whole)
        kept = memory.kept_dims([n if isinstance(n, int) else None for n in sizes], shapes.shape_of(op, part))
        return Slice(cx.indices(offsets), cx.indices(sizes), cx.indices(steps), kept)

    @staticmethod
    def block(offsets: Sequence[Index], sizes: Sequence[Index]) -> Slice:
        return Slice(offsets, sizes, [1] * len(sizes), range(len(sizes)))

    @property
    def shape(self) -> list[Index]:
        return [self.sizes[dim] for dim in self.kept]

    def check(self, cx: Lowering, op: Op, buffer: Buffer, writes: bool = False) -> None:
        _require_one_per_dimension(op, buffer.rank, self.offsets, self.sizes, self.steps)
        guards.check_slice(cx, op, buffer, self.offsets, self.sizes, self.steps, writes)

    def view(self, cx: Lowering, op: Op, buffer: Buffer, writes: bool = False) -> Buffer:
        self.check(cx, op, buffer, writes)
        return memory.select_dims(memory.subview(cx.b, buffer, self.offsets, self.sizes, self.steps), self.kept)

    def of(self, cx: Lowering, op: Op, source: Computed) -> Computed:
        if isinstance(source, Stored):
            return Stored(self.view(cx, op, source.buffer), source.holds)
        outline = Buffer(source.element, ir.Constant(POINTER, None), 0, source.sizes, (0,) * len(source.sizes))
        self.check(cx, op, outline)
        if isinstance(source, Undefined):
            return Undefined(source.op, source.element, self.shape)

        def compute(at: Subscripts) -> Expr:
            indices = dict(zip(self.kept, at, strict=True))
            places = enumerate(zip(self.offsets, self.steps, strict=True))
            return source.at(tuple(indices.get(dim, linear(0)) * step + offset for dim, (offset, step) in places))

        return Computed(source.element, self.shape, [source], compute)


def _require_one_per_dimension(op: Op, rank: int, *lists: Sequence[Index]) -> None:
    for numbers in lists:
        if len(numbers) != rank:
            raise unsupported(op, f"with a list of {len(numbers)} numbers for {rank} dimensions")


def write_into(plan: Plan, op: Op, value: Value, target: Buffer) -> None:
    shapes.agreed_shape(plan.cx, op, [(plan.sizes(value), value.name), (target.sizes, "its destination")])
    plan[value].write(plan.cx, target)


def _updated(plan: Plan, op: Op, update: Value, whole: Value, part: Slice) -> Stored:
    if plan[update].holds & plan[whole].holds and home_of(update) is op.block:
        plan.copy(update)  # rather than all of the tensor that it was computed from
    result = plan.destination(whole, op)
    write_into(plan, op, update, part.view(plan.cx, op, result.buffer, writes=True))
    return result


@lowers_tensors("tensor.extract_slice", reads={"source": Reading.ONCE}, cost=Cost.FREE)
def _extract_slice(plan: Plan, op: Op) -> Tensor:
    source = plan.computed(op.operand("source"))
    return Slice.written(plan.cx, op, source.sizes, op.result).of(plan.cx, op, source)


@lowers_tensors("flow.tensor.slice", reads={"source": Reading.ONCE}, cost=Cost.FREE)
def _flow_slice(plan: Plan, op: Op) -> Tensor:
    cx, source = plan.cx, plan.computed(op.operand("source"))
    part = Slice.block(cx.indices(op.operands("start_indices")), cx.indices(op.operands("lengths")))
    part = part._replace(sizes=shapes.as_typed(cx, op, part.sizes))
    if _is_surely_contiguous(part, source.sizes):
        return part.of(cx, op, source)
    if not (isinstance(source, Stored) and memory.is_dense(source.buffer)):
        source = plan.materialize(source, block_of(op))
    return Stored(_as_one_range(cx, op, part, source.buffer), source.holds)


def _is_surely_contiguous(part: Slice, whole: Sequence[Index]) -> bool:
    pairs = itertools.dropwhile(
        lambda pair: isinstance(pair[0], int) and pair[0] == 1, zip(part.sizes, whole, strict=False)
    )
    return all(size is bound or (isinstance(size, int) and size == bound) for size, bound in list(pairs)[1:])


def _as_one_range(cx: Lowering, op: Op, part: Slice, dense: Buffer, writes: bool = False) -> Buffer:
    """What flow's slice and update copy: as many elements as the part has, on from its first."""
    b, block = cx.b, part.view(cx, op, dense, writes)
    count, last = b.product(part.sizes), memory.position(b, block, [b.minus(size, 1) for size in part.sizes])
    has_gaps = b.and_(b.compare(">", count, 0), b.compare(">=", b.minus(last, block.offset), count))
    message = f"`{op.name}` copies the {{}} elements from element {{}} on, which are not the block that it names"
    guards.warn_if(
        cx, op, has_gaps, FaultKind.NOT_CONTIGUOUS, message.format, count, b.minus(block.offset, dense.offset)
    )
    return replace(block, strides=memory.dense_strides(b, part.sizes))


@lowers_tensors("tensor.insert_slice", reads=dict.fromkeys(("source", "dest"), Reading.WHOLE))
def _insert_slice(plan: Plan, op: Op) -> Tensor:
    update, whole = op.operand("source"), op.operand("dest")
    return _updated(plan, op, update, whole, Slice.written(plan.cx, op, plan.sizes(whole), update))


@lowers_tensors("flow.tensor.update", reads=dict.fromkeys(("update", "target"), Reading.WHOLE))
def _flow_update(plan: Plan, op: Op) -> Tensor:
    update = op.operand("update")
    part = Slice.block(plan.cx.indices(op.operands("start_indices")), plan.sizes(update))
    if _is_surely_contiguous(part, plan.sizes(op.operand("target"))):
        return _updated(plan, op, update, op.operand("target"), part)
    result = plan.destination(op.operand("target"), op)
    write_into(plan, op, update, _as_one_range(plan.cx, op, part, result.buffer, writes=True))
    return result


@lowers_tensors("tensor.concat", reads={"inputs": Reading.WHOLE}, cost=Cost.ASSEMBLED)
def _concat(plan: Plan, op: Op) -> Tensor:
    b, axis, values = plan.cx.b, op.integer("dim") or 0, op.operands("inputs")
    parts = [plan[value] for value in values]
    if not parts or not all(0 <= axis < len(part.sizes) for part in parts):
        raise unsupported(op, f"along dimension {axis} of these operands")
    starts: list[Index] = [0]
    for part in parts:
        starts.append(b.plus(starts[-1], part.sizes[axis]))
    outlines = [((*plan.sizes(v)[:axis], starts[-1], *plan.sizes(v)[axis + 1 :]), v.name) for v in values]
    sizes = shapes.as_typed(plan.cx, op, shapes.agreed_shape(plan.cx, op, outlines))

    def write(target: Buffer) -> None:
        for part, start in zip(parts, starts, strict=False):
            offsets = [start if dim == axis else 0 for dim in range(target.rank)]
            part.write(plan.cx, memory.subview(plan.cx.b, target, offsets, part.sizes))

    return Assembled(parts[0].element, sizes, parts, write)


def padded(plan: Plan, source: Tensor, low: Sequence[Index], border: Computed) -> Assembled:
    """`border`, with the source on top of it."""

    def write(target: Buffer) -> None:
        border.write(plan.cx, target)
        source.write(plan.cx, memory.subview(plan.cx.b, target, low, source.sizes))

    return Assembled(source.element, border.sizes, [source, border], write)


@lowers_tensors(
    "tensor.pad",
    reads={"source": Reading.WHOLE},
    cost=lambda op: Cost.ASSEMBLED if bodies.is_pure(op.regions[0].entry) else Cost.EAGER,
)
def _pad(plan: Plan, op: Op) -> Tensor:
    cx, source = plan.cx, plan[op.operand("source")]
    low, high = cx.indices(op.mixed("low")), cx.indices(op.mixed("high"))
    _require_one_per_dimension(op, len(source.sizes), low, high)
    for width in (*low, *high):
        shapes.require(cx, op, 0, "<=", width, "the padding is {1}, but it cannot be negative")
    sizes = [
        cx.b.plus(cx.b.plus(before, size), after) for before, size, after in zip(low, source.sizes, high, strict=True)
    ]
    return padded(plan, source, low, generated(plan, op, list(shapes.as_typed(cx, op, sizes))))


def _snapshot(plan: Plan, op: Op, view: Buffer, is_constant: bool) -> Stored:
    """A tensor keeps its value when the buffer is written later."""
    return Stored(view) if is_constant else plan.materialize(Stored(view), block_of(op))


def _binding(cx: Lowering, op: Op, group: str) -> Buffer:
    """The op itself gives the dynamic sizes, which an argument of a dispatch does not carry."""
    value, dims = op.operand(group), op.operands(f"{group}_dims")
    buffer, type_ = cx.buffer(value), shapes.shaped_type(op, value)
    if not dims or len(dims) != type_.dynamic_dims:
        return buffer
    sizes = cx.sizes(type_, dims)
    return replace(buffer, sizes=tuple(sizes), strides=memory.dense_strides(cx.b, sizes))


@lowers_tensors("iree_tensor_ext.dispatch.tensor.load")
def _dispatch_load(plan: Plan, op: Op) -> Tensor:
    source, binding = op.operand("source"), _binding(plan.cx, op, "source")
    view = Slice.written(plan.cx, op, binding.sizes, op.result).view(plan.cx, op, binding)
    return _snapshot(plan, op, view, isinstance(source.type, DispatchTensorType) and source.type.access == "readonly")


@lowers_tensors("iree_tensor_ext.dispatch.tensor.store", reads={"value": Reading.WHOLE})
def _dispatch_store(plan: Plan, op: Op) -> None:
    value, binding = op.operand("value"), _binding(plan.cx, op, "target")
    write_into(
        plan, op, value, Slice.written(plan.cx, op, binding.sizes, value).view(plan.cx, op, binding, writes=True)
    )


@lowers_tensors("iree_codegen.load_from_buffer", "bufferization.to_tensor")
def _load_from_buffer(plan: Plan, op: Op) -> Tensor:
    buffer = plan.cx.buffer(op.operand("buffer"))
    guards.check_view(plan.cx, op, buffer)
    is_readonly = buffer.origin.is_readonly
    return _snapshot(plan, op, buffer, isinstance(is_readonly, int) and is_readonly > 0)


@lowers_tensors(
    "iree_codegen.store_to_buffer",
    "bufferization.materialize_in_destination",
    reads={"tensor": Reading.WHOLE, "source": Reading.WHOLE, "dest": Reading.SHAPE},
)
def _store_to_buffer(plan: Plan, op: Op) -> Tensor | None:
    value, destination = op.operands()
    if bodies.is_tensor(destination):
        return plan[value]
    write_into(plan, op, value, plan.blank(destination, op).buffer)
    return None


@lowers_tensors("bufferization.to_buffer", reads={"tensor": Reading.WHOLE})
def _to_buffer(plan: Plan, op: Op) -> Buffer:
    """As with `memref.alloc`, it is for the program to release the buffer."""
    return plan.take(op.operand("tensor"), op)
