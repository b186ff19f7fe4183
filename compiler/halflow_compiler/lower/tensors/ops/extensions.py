"""iree_linalg_ext ops that move or combine elements by position: scan, scatter, gather, the maps, and fft."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.lower.core import access, guards, words
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.dialects import promises
from halflow_compiler.lower.llvm.values import BIT, Access, Buffer, Index, llvm_type, word
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.formulas import Arithmetic
from halflow_compiler.lower.tensors.loops import schedule
from halflow_compiler.lower.tensors.loops.expressions import Element, Expr, Linear, Subscripts, linear, new_loops
from halflow_compiler.lower.tensors.loops.folds import new_scope
from halflow_compiler.lower.tensors.loops.nests import Store
from halflow_compiler.lower.tensors.ops.sorting import axis_of, each_line
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Computed, Stored
from halflow_parser.ir.attributes import as_items
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I1, INDEX, TensorType, VectorType


@lowers_tensors("iree_linalg_ext.scan")
def _scan(plan: Plan, op: Op) -> list[Stored]:
    cx, b, value, outputs = plan.cx, plan.cx.b, op.operand("inputs"), op.operands("outputs")
    axis, is_inclusive = axis_of(plan, op, [value, *outputs]), bool(op.integer("inclusive"))
    length = shapes.agreed(cx, op, [(plan.sizes(v)[axis], shapes.dimension(axis, v.name)) for v in (value, outputs[0])])
    source, results = plan.stored(value), [plan.destination(output, op) for output in outputs]
    with each_line(cx, axis, [source.buffer, *(result.buffer for result in results)]) as (line, sums, last):
        start = ir.Constant(llvm_type(last.element), None) if is_inclusive else access.load(cx, op, last, [])
        with b.loop(0, length, carried=[start]) as step:
            total = _scan_step(plan, op, line, step.index, step.carried[0], is_inclusive)
            access.store(cx, op, sums, [step.index], total)
            step.carried = [total]
        access.store(cx, op, last, [], step.results[0])
    return results


def _scan_step(plan: Plan, op: Op, line: Buffer, index: ir.Value, total: ir.Value, is_inclusive: bool) -> ir.Value:
    b = plan.cx.b

    def element() -> ir.Value:
        return access.load(plan.cx, op, line, [b.minus(index, 0 if is_inclusive else 1)])

    return b.choose(
        b.compare("==", index, 0),
        lambda: [element() if is_inclusive else total],
        lambda: plan.cx.inline(op.regions[0].entry, [total, element()]),
    )[0]


class _Slices:
    """How gather and scatter address a whole: the indices give the corner of a slice for each member of a batch."""

    def __init__(self, plan: Plan, op: Op, whole: Value, part: Value) -> None:
        _, indices, *mask = op.operands("inputs")
        self._arithmetic, self._dims = Arithmetic(op), op.integers("dimension_map") or []
        self._indices, self._rank = plan.stored(indices), len(plan.sizes(whole))
        self._mask = plan.stored(mask[0]) if mask else None
        sizes = plan.sizes(part)
        self._batch_rank = len(sizes) - (self._rank - len(self._dims))
        if len(self._indices.sizes) - self._batch_rank not in (0, 1) or not all(
            0 <= d < self._rank for d in self._dims
        ):
            raise unsupported(op, "with indices that do not fit its other operands")
        batches = [(plan.sizes(value)[: self._batch_rank], value.name) for value in (part, indices, *mask)]
        shapes.agreed_shape(plan.cx, op, batches)

    def in_whole(self, at: Subscripts) -> list[Linear]:
        batch, inside = at[: self._batch_rank], at[self._batch_rank :]
        subscripts = [linear(0)] * (self._rank - len(inside)) + list(inside)
        for depth, dim in enumerate(self._dims):
            index = self._indices.at((*batch, linear(depth))[: len(self._indices.sizes)])
            subscripts[dim] += self._arithmetic.cast(index, INDEX)
        return subscripts

    def is_enabled(self, at: Subscripts) -> Expr | None:
        return None if self._mask is None else self._arithmetic.cast(self._mask.at(at[: self._batch_rank]), I1)


def each_element(plan: Plan, nest: ExitStack, sizes: Sequence[Index]) -> list[Index]:
    return [nest.enter_context(plan.cx.b.loop(0, size)).index for size in sizes]


def _enter_slices(
    plan: Plan, nest: ExitStack, slices: _Slices, sizes: Sequence[Index]
) -> tuple[list[Index], list[Index]]:
    """Opens loops over the part, skipping what the mask turns off. Gives the indices in the part and in the whole."""
    at, scope = each_element(plan, nest, sizes), new_scope(plan.cx, is_fast=False)
    subscripts = tuple(map(linear, at))
    if (is_enabled := slices.is_enabled(subscripts)) is not None:
        nest.enter_context(plan.cx.b.if_then(scope.value(is_enabled)))
    return at, [scope.index(subscript) for subscript in slices.in_whole(subscripts)]


@lowers_tensors("iree_linalg_ext.scatter")
def _scatter(plan: Plan, op: Op) -> Stored:
    cx, value, original = plan.cx, op.operand("inputs"), op.operand("outputs")
    slices, updates, result = _Slices(plan, op, original, value), plan.stored(value), plan.destination(original, op)
    with ExitStack() as nest:
        visit = nest.enter_context(promises.unique_indices(cx, op, result.buffer))
        at, place = _enter_slices(plan, nest, slices, updates.sizes)
        guards.check_element(cx, Access(op, result.buffer, place, writes=True))  # before the read is blamed
        visit(place)
        pair = access.load(cx, op, updates.buffer, at), access.load(cx, op, result.buffer, place)
        access.store(cx, op, result.buffer, place, cx.inline(op.regions[0].entry, pair)[0])
    return result


@lowers_tensors("iree_linalg_ext.gather")
def _gather(plan: Plan, op: Op) -> Stored:
    cx, value, output = plan.cx, op.operand("inputs"), op.operand("outputs")
    slices, source, result = _Slices(plan, op, value, output), plan.stored(value), plan.destination(output, op)
    if len(op.operands("inputs")) == 2:
        guard = op if cx.options.guards else None
        gathered = Computed(
            source.element, result.sizes, (), lambda at: Element(source.buffer, slices.in_whole(at), guard)
        )
        gathered.write(cx, result.buffer)
        return result
    with ExitStack() as nest:
        at, place = _enter_slices(plan, nest, slices, result.sizes)
        access.store(cx, op, result.buffer, at, access.load(cx, op, source.buffer, place))
    return result


def _in_memory(plan: Plan, op: Op, value: Value) -> Stored:
    if isinstance(value.type, VectorType):
        return plan.owning(words.spill(plan.cx, plan.cx[value], value.type), block_of(op))
    return plan.stored(value)


@lowers_tensors("iree_linalg_ext.custom_op")
def _custom(plan: Plan, op: Op) -> list[Stored]:
    """The whole is one tile, which starts at 0 in each loop."""
    cx, block = plan.cx, op.regions[0].entry
    if len(block.arguments) != len(op.uses):
        raise unsupported(op, "unless its region takes each operand")
    for argument, value in zip(block.arguments, op.operands(), strict=True):
        cx.bind(argument, plan.read(value) if isinstance(value.type, TensorType) else cx[value])
    outer, plan.loop_indices = plan.loop_indices, [word(0)] * len(as_items(op.attributes.get("iterator_types")))
    terminator = cx.lower_block(block)
    results = [plan.take(value, terminator) for value in terminator.operands()] if terminator else []
    plan.leave(block)
    plan.loop_indices = outer
    typed = (replace(it, sizes=shapes.as_typed(cx, op, it.sizes, value)) for it, value in zip(results, op.results))  # noqa: B905
    return [plan.owning(buffer, block_of(op)) for buffer in typed]


@lowers_tensors("iree_linalg_ext.map_store")
def _map_store(plan: Plan, op: Op) -> Stored:
    cx, (value, output) = plan.cx, op.operands()
    source, result = _in_memory(plan, op, value), plan.destination(output, op)
    with ExitStack() as nest:
        at = each_element(plan, nest, source.sizes)
        *place, is_enabled = cx.inline(op.regions[0].entry, at)
        with cx.b.if_then(is_enabled):
            access.store(cx, op, result.buffer, place, access.load(cx, op, source.buffer, at))
    return result


@lowers_tensors("iree_linalg_ext.map_load")
def _map_load(plan: Plan, op: Op) -> Stored:
    cx, b, (value, output) = plan.cx, plan.cx.b, op.operands()
    source, result = _in_memory(plan, op, value).buffer, plan.destination(output, op)
    with ExitStack() as nest:
        at = each_element(plan, nest, result.sizes)
        *place, padding = plan.cx.inline(op.regions[0].entry, at)
        is_inside = ir.Constant(BIT, 1)
        for index, size in zip(place, source.sizes, strict=True):
            is_inside = b.and_(is_inside, b.icmp_unsigned("<", index, word(size)))
        (element,) = b.choose(is_inside, lambda: [access.load(cx, op, source, place)], lambda: [padding])
        access.store(cx, op, result.buffer, at, element)
    return result


@lowers_tensors("iree_linalg_ext.fft")
def _fft(plan: Plan, op: Op) -> list[Stored]:
    """One stage of butterflies, between elements that lie `half` apart."""
    cx, b, (stage, *tables), outputs = plan.cx, plan.cx.b, op.operands("inputs"), op.operands("outputs")
    *batch, length = shapes.agreed_shape(cx, op, [(plan.sizes(value), value.name) for value in outputs])
    number = cx.index(stage)
    shapes.require(cx, op, 1, "<=", number, "the stage is {1}, but the first is 1")
    half = 2 ** (number - 1) if isinstance(number, int) else b.shl(word(1), b.minus(number, 1))
    for table in tables:
        shapes.require(cx, op, half, "<=", plan.sizes(table)[0], "the stage needs {0} coefficients, but there are {1}")
    coefficients = [plan.stored(table) for table in tables]
    results = [plan.destination(output, op) for output in outputs]
    loops, (*outer, group, index) = new_loops([*batch, b.quotient(length, b.times(half, 2)), half])
    first = group * b.times(half, 2) + index
    low, high = ([Element(result.buffer, (*outer, at)) for result in results] for at in (first, first + half))
    arithmetic, element = Arithmetic(op), results[0].element
    if coefficients:
        cosine, sine = (table.at((index,)) for table in coefficients)
    else:
        step = arithmetic.combine("div", arithmetic.number(element, -math.pi), arithmetic.cast(linear(half), element))
        angle = arithmetic.combine("mul", step, arithmetic.cast(index, element))
        cosine, sine = arithmetic.call("math.cos", [angle]), arithmetic.call("math.sin", [angle])
    turned = [
        arithmetic.combine("sub", arithmetic.combine("mul", cosine, high[0]), arithmetic.combine("mul", sine, high[1])),
        arithmetic.combine("add", arithmetic.combine("mul", cosine, high[1]), arithmetic.combine("mul", sine, high[0])),
    ]
    stores = [
        Store(targets[part], arithmetic.combine(kind, low[part], turned[part]))
        for targets, kind in ((low, "add"), (high, "sub"))
        for part in range(2)
    ]
    schedule.run(cx, loops, stores)
    return results
