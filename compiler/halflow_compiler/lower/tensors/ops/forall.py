"""scf.forall."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.parallel import own_iterations, parallel_range
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import Buffer, Index
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.ops.slices import Slice, write_into
from halflow_compiler.lower.tensors.overlaps import Overlaps
from halflow_compiler.lower.tensors.plan import Plan, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Stored
from halflow_compiler.lower.tensors.traits import Reading
from halflow_parser.ir.attributes import DYNAMIC
from halflow_parser.ir.tree import Op, Value

_DIALECTS_FOR_ANY_THREAD = ("affine", "arith", "complex", "index", "linalg", "math", "scf", "tensor", "vector")
_OPS_FOR_ANY_THREAD = ("memref.load", "memref.store", "memref.subview", "memref.dim")
_OPERATIONS = 16  # a guess, for each element of the results and each iteration

DEALERS: list[Callable[[Lowering, Op, Sequence[Index]], AbstractContextManager[list[Index]] | None]] = []
"""Each takes a loop's counts. If it runs that loop, it gives what surrounds the body, with the number of each turn."""


def _bounds(plan: Plan, op: Op, name: str) -> list[Index]:
    dynamic = iter(op.operands(f"dynamic{name}"))
    return [plan.cx.index(next(dynamic) if n == DYNAMIC else n) for n in op.integers(f"static{name}") or ()]


def _may_use_threads(op: Op) -> bool:
    return all(
        inner.name in _OPS_FOR_ANY_THREAD or inner.name.partition(".")[0] in _DIALECTS_FOR_ANY_THREAD
        for inner in op.walk()
    ) and not any(inner.name == "vector.print" for inner in op.walk())


@lowers_tensors("scf.forall", reads={"outputs": Reading.WHOLE})
def _forall(plan: Plan, op: Op) -> list[Stored]:
    cx, block = plan.cx, op.regions[0].entry
    lows, highs, steps = (_bounds(plan, op, name) for name in ("LowerBound", "UpperBound", "Step"))
    for step in steps:
        shapes.require(cx, op, 1, "<=", step, "the step is {1}, but it must be positive")
    spans = (cx.b.greatest(cx.b.minus(high, low), 0) for low, high in zip(lows, highs, strict=True))
    counts = [cx.b.ceil_quotient(span, step) for span, step in zip(spans, steps, strict=True)]
    results = [plan.destination(output, op) for output in op.operands("outputs")]
    shared = {value: result.buffer for value, result in zip(block.arguments[len(counts) :], results, strict=True)}
    overlaps = Overlaps(cx, op, counts, shared)
    dealt = next(filter(None, (deal(cx, op, counts) for deal in DEALERS)), None)
    with dealt or _in_order(cx, op, counts, cx.b.product(results[0].sizes) if results else 0) as indices:
        for argument, index, low, step in zip(block.arguments, indices, lows, steps, strict=False):
            cx.bind(argument, cx.b.plus(low, cx.b.times(index, step)))
        for value, buffer in shared.items():
            cx.bind(value, buffer)
        terminator = cx.lower_block(block)
        for insertion in terminator.children if terminator else ():
            _insert(plan, insertion, shared, overlaps, indices)
        plan.leave(block)
    overlaps.close()
    return results


@contextmanager
def _in_order(cx: Lowering, op: Op, counts: Sequence[Index], elements: Index) -> Iterator[list[Index]]:
    b = cx.b
    first, stride, own = own_iterations(cx, op, b.product(counts))
    work = b.times(b.greatest(own, elements), _OPERATIONS)
    uses_threads = _may_use_threads(op) and cx.unit.wants_speed() and not cx.unit.picked
    with parallel_range(cx, own, work) if uses_threads else nullcontext((0, own)) as share, cx.b.loop(*share) as loop:
        yield split_number(cx.b, cx.b.plus(first, cx.b.times(loop.index, stride)), counts[::-1])[::-1]


def split_number(b: Builder, number: Index, counts: Sequence[Index]) -> list[Index]:
    """Its digits, of which the first varies fastest."""
    digits = []
    for count in counts:
        digits.append(b.remainder(number, count))
        number = b.quotient(number, count)
    return digits


def _insert(plan: Plan, op: Op, shared: dict[Value, Buffer], overlaps: Overlaps, turn: Sequence[Index]) -> None:
    if op.name != "tensor.parallel_insert_slice" or not op.understood or op.operand("dest") not in shared:
        raise unsupported(op, "inside `scf.forall.in_parallel`")
    source, whole = op.operand("source"), shared[op.operand("dest")]
    view = functools.partial(Slice.written(plan.cx, op, whole.sizes, source).view, plan.cx, op, writes=True)
    with overlaps.inserting(op, turn, view, part := view(whole)):
        write_into(plan, op, source, part)
