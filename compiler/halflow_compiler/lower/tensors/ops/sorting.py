"""iree_linalg_ext ops that order the elements along one dimension: sort, topk and arg_compare."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from llvmlite import ir

from halflow_compiler.lower.core import access
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.values import BIT, Buffer, Index, word
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.bodies import is_tensor
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Stored
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I64, INDEX

_Precedes = Callable[[ir.Value, ir.Value], ir.Value]


def axis_of(plan: Plan, op: Op, values: Sequence[Value]) -> int:
    """The op's dimension. The values must agree in all others, and may lack this one."""
    axis, rank = op.integer("dimension") or 0, len(plan.sizes(values[0]))
    if not 0 <= axis < rank:
        raise unsupported(op, f"along dimension {axis} of {values[0].type}")
    outlines = [(plan.sizes(value), value.name) for value in values]
    shapes.agreed_shape(plan.cx, op, [((*s[:axis], 1, *s[axis + (len(s) == rank) :]), name) for s, name in outlines])
    return axis


@contextmanager
def each_line(cx: Lowering, axis: int, buffers: Sequence[Buffer]) -> Iterator[list[Buffer]]:
    """Runs the body for each line along an axis, with that line of each buffer; one element if it lacks the axis."""
    rank = buffers[0].rank
    with ExitStack() as nest:
        at = [nest.enter_context(cx.b.loop(0, n)).index for dim, n in enumerate(buffers[0].sizes) if dim != axis]
        yield [
            memory.select_dims(memory.subview(cx.b, buffer, [*at[:axis], 0, *at[axis:]], buffer.sizes), [axis])
            if buffer.rank == rank
            else memory.select_dims(memory.subview(cx.b, buffer, at, buffer.sizes), [])
            for buffer in buffers
        ]


def _compare(cx: Lowering, op: Op, *arguments: ir.Value) -> ir.Value:
    return cx.inline(op.regions[0].entry, arguments)[0]


def _sorted_order(cx: Lowering, op: Op, keys: Sequence[Buffer], scratch: Buffer) -> Buffer:
    """The positions of a line in sorted order, by a stable merge sort between the two rows of `scratch`."""
    b, length = cx.b, keys[0].sizes[0]

    def holds(first: ir.Value, second: ir.Value) -> ir.Value:
        return _compare(cx, op, *(access.load(cx, op, key, [index]) for key in keys for index in (first, second)))

    with b.loop(0, length) as step:
        memory.store(b, scratch, [0, step.index], step.index)
    passes = b.minus(64, b.intrinsic("ctlz", word(b.greatest(b.minus(length, 1), 0)), ir.Constant(BIT, 0)))
    with b.loop(0, passes) as round_:
        run = b.shl(word(1), round_.index)
        source, target = (_row(cx, scratch, b.remainder(b.plus(round_.index, n), 2)) for n in (0, 1))
        with b.loop(0, length, b.times(run, 2)) as pair:
            middle, end = (b.least(b.plus(pair.index, b.times(run, n)), length) for n in (1, 2))
            # Asking both ways keeps equal elements in order, whether the region says `<` or `<=`.
            _merge(cx, source, target, (pair.index, middle, end), lambda x, y: b.and_(holds(x, y), b.not_(holds(y, x))))
    return _row(cx, scratch, b.remainder(passes, 2))


def _row(cx: Lowering, matrix: Buffer, row: Index) -> Buffer:
    return memory.select_dims(memory.subview(cx.b, matrix, [row, 0], matrix.sizes), [1])


def _merge(
    cx: Lowering, source: Buffer, target: Buffer, bounds: tuple[Index, Index, Index], precedes: _Precedes
) -> None:
    b, (start, middle, end) = cx.b, bounds
    with b.loop(start, end, carried=b.words(start, middle)) as step:
        left, right = step.carried
        has_left, has_right = b.compare("<", left, middle), b.compare("<", right, end)
        (takes_right,) = b.choose(
            b.and_(has_left, has_right),
            lambda: [precedes(memory.load(b, source, [right]), memory.load(b, source, [left]))],
            lambda: [has_right],
        )
        memory.store(b, target, [step.index], memory.load(b, source, [b.select(takes_right, right, left)]))
        step.carried = [b.add(left, b.resize(b.not_(takes_right), 64)), b.add(right, b.resize(takes_right, 64))]


def _write_sorted(plan: Plan, op: Op, values: Sequence[Value], key_count: int) -> list[Stored]:
    """Fills each output with the first elements, in sorted order, of a value; or with their positions."""
    cx, outputs = plan.cx, op.operands("outputs")
    axis = axis_of(plan, op, [*values, *outputs])
    length = shapes.agreed(cx, op, [(plan.sizes(value)[axis], shapes.dimension(axis, value.name)) for value in values])
    count = shapes.agreed(cx, op, [(plan.sizes(value)[axis], shapes.dimension(axis, value.name)) for value in outputs])
    shapes.require(cx, op, count, "<=", length, "the outputs take {0} elements, but there are only {1}")
    sources = [plan.read(v) if is_tensor(v) else plan.materialize(plan[v], block_of(op)).buffer for v in values]
    results = [plan.blank(output, op) for output in outputs]
    scratch = plan.allocate(I64, [2, length], block_of(op)).buffer
    with each_line(cx, axis, [*sources, *(result.buffer for result in results)]) as lines:
        order = _sorted_order(cx, op, lines[:key_count], scratch)
        with cx.b.loop(0, count) as step:
            position = memory.load(cx.b, order, [step.index])
            for number, target in enumerate(lines[len(sources) :]):
                value = _entry(cx, lines[number] if number < len(sources) else None, position, target)
                access.store(cx, op, target, [step.index], value)
    return results


def _entry(cx: Lowering, line: Buffer | None, position: Index, target: Buffer) -> ir.Value:
    """An element of a line; without one, the position itself."""
    if line is None:
        return scalars.convert(cx.b, word(position), INDEX, target.element)
    return access.load(cx, cx.op, line, [position])


@lowers_tensors("iree_linalg_ext.sort")
def _sort(plan: Plan, op: Op) -> list[Stored]:
    values = op.operands("inputs") or op.operands("outputs")
    return _write_sorted(plan, op, values, len(values))


@lowers_tensors("iree_linalg_ext.topk_v2")
def _topk_v2(plan: Plan, op: Op) -> list[Stored]:
    return _write_sorted(plan, op, op.operands("inputs"), 1)


@lowers_tensors("iree_linalg_ext.topk", "iree_linalg_ext.arg_compare")
def _keep_best(plan: Plan, op: Op) -> list[Stored]:
    inputs, outputs = op.operands("inputs"), op.operands("outputs")
    axis = axis_of(plan, op, [*inputs, *outputs])
    sources = [plan.stored(value).buffer for value in inputs]
    results = [plan.destination(output, op) for output in outputs]
    keep_best(plan.cx, op, axis, [*sources, *(result.buffer for result in results)])
    return results


def keep_best(cx: Lowering, op: Op, axis: int, buffers: Sequence[Buffer]) -> None:
    """The buffers hold the values, perhaps their indices, and then the best values so far and their indices.

    Each element sinks through the best so far. Of equals, the lower index wins.
    """
    b, base = cx.b, op.optional_operand("index_base")
    with each_line(cx, axis, buffers) as lines:
        values, *given, best, indices = lines
        with b.loop(0, values.sizes[0]) as step:
            position = step.index if given else b.plus(step.index, cx.index(base or 0))
            entry = [
                access.load(cx, op, values, [step.index]),
                _entry(cx, given[0] if given else None, position, indices),
            ]
            with b.loop(0, best.sizes[0] if best.rank else 1, carried=entry) as place:
                at = [place.index][: best.rank]
                held = [access.load(cx, op, line, at) for line in (best, indices)]
                wins = _wins(cx, op, place.carried, held, breaks_ties=bool(best.rank or given))
                for line, new, old in zip((best, indices), place.carried, held, strict=True):
                    access.store(cx, op, line, at, b.select(wins, new, old))
                place.carried = [b.select(wins, old, new) for new, old in zip(place.carried, held, strict=True)]


def _wins(cx: Lowering, op: Op, new: Sequence[ir.Value], old: Sequence[ir.Value], breaks_ties: bool) -> ir.Value:
    b, is_better = cx.b, _compare(cx, op, new[0], old[0])
    if not breaks_ties:
        return is_better
    is_equal = b.icmp_signed("==", is_better, _compare(cx, op, old[0], new[0]))
    return b.or_(is_better, b.and_(is_equal, b.icmp_signed("<", new[1], old[1])))
