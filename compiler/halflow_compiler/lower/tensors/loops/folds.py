"""Emits reductions: in order, or in lanes that are combined at the end."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from llvmlite import ir

from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import INT32, Index, width_of
from halflow_compiler.lower.tensors.loops import lanes
from halflow_compiler.lower.tensors.loops.expressions import Apply, Expr, Fold, Loop
from halflow_compiler.lower.tensors.loops.scope import Scope
from halflow_parser.ir.types import Type

REGISTERS = 4
"""Independent accumulators, to hide the latency of the combining op."""

_LONGEST_UNROLLED = 7  # by LLVM
_MOST_UNROLLED_NODES = 40  # by us: a 3x3 window of a sum of products
_LARGEST_STREAMED_BODY, _SHORTEST_STREAMED = 12, 4096
_ASSOCIATIVE = {
    "add",
    "mul",
    "xor",
    "and",
    "or",
    "minsi",
    "maxsi",
    "minui",
    "maxui",
    "minimumf",
    "maximumf",
    "minnumf",
    "maxnumf",
}

_Step = Callable[[Scope, list[ir.Value]], list[ir.Value]]


class Combination(NamedTuple):
    """An accumulator that only meets `term`, in an op that is associative and commutative."""

    kind: str
    term: Expr


def combinations(fold: Fold) -> list[Combination] | None:
    """How each accumulator grows, if the order of the steps matters for rounding at most."""
    found = []
    for accumulator, following in zip(fold.accumulators, fold.following, strict=True):
        if not isinstance(following, Apply) or following.kind not in _ASSOCIATIVE:
            return None
        terms = [operand for operand in following.operands if operand is not accumulator]
        if len(terms) != 1 or terms[0].variables.intersection(fold.accumulators):
            return None
        found.append(Combination(following.kind, terms[0]))
    return found


def best_lane_loop(scope: Scope, fold: Fold) -> tuple[float, Loop] | None:
    """The reduced loop along which vectors pay most, with its `lanes.cost_along`."""
    graph = scope.nodes(fold.following)
    width = lanes.native_width(scope, graph)
    if width is None or not fold.loops or combinations(fold) is None:
        return None
    costs = [(lanes.cost_along(scope, graph, loop, width), loop) for loop in reversed(fold.loops)]
    cost, loop = min(costs, key=lambda pair: pair[0])
    return (cost, loop) if cost < max(len(lanes.scattered(graph, loop)), 1) + 0.5 else None


def new_scope(cx: Lowering, is_fast: bool) -> Scope:
    return Scope(cx, is_fast, _emit)


def _emit(scope: Scope, fold: Fold) -> list[ir.Value]:
    initial = [scope.value(node) for node in fold.initial]
    with scope.cx.b.fast_math(*(["contract"] if scope.is_fast else [])):
        if scope.lane_loop in fold.variables:
            return _in_order(scope, fold, [scope.cx.b.splat(value, scope.width) for value in initial])
        if best := best_lane_loop(scope, fold):
            return _in_lanes(scope, fold, best[1], initial)
        return _in_order(scope, fold, initial)


def _step(fold: Fold, scope: Scope, carried: list[ir.Value]) -> list[ir.Value]:
    inner = scope.binding(dict(zip(fold.accumulators, carried, strict=True)))
    pairs = zip(fold.following, carried, strict=True)
    return [scope.cx.b.splat(inner.value(node), width_of(before)) for node, before in pairs]


def _through(scope: Scope, fold: Fold, loops: Sequence[Loop], carried: list[ir.Value], step: _Step) -> list[ir.Value]:
    if not loops:
        return step(scope, carried)
    scope.hoist(fold.following)
    b, (start, size) = scope.cx.b, scope.range(loops[0])
    if isinstance(size, int) and (size == 1 or _is_worth_unrolling(scope, fold, loops)):
        for index in range(size):
            carried = _through(scope.at(loops[0], b.plus(start, index)), fold, loops[1:], carried, step)
        return carried
    end, is_short = b.plus(start, size), isinstance(size, int) and size <= _LONGEST_UNROLLED
    with b.loop(start, end, 1, carried) if is_short else lanes.scheduled_loop(b, start, end, None, carried) as loop:
        loop.carried = _through(scope.at(loops[0], loop.index), fold, loops[1:], loop.carried, step)
    return loop.results


def _is_worth_unrolling(scope: Scope, fold: Fold, loops: Sequence[Loop]) -> bool:
    if scope.width is None:
        return False
    return lanes.steps(scope, loops) * len(scope.nodes(fold.following)) <= _MOST_UNROLLED_NODES


def _in_order(scope: Scope, fold: Fold, initial: list[ir.Value]) -> list[ir.Value]:
    return _through(scope, fold, fold.loops, initial, functools.partial(_step, fold))


class _Pass(NamedTuple):
    """A loop over a part of the lane loop. Each offset has accumulators of its own."""

    start: Index
    end: Index
    width: lanes.Width
    offsets: Sequence[Index] = (0,)


def _passes(scope: Scope, fold: Fold, lane_loop: Loop) -> list[_Pass]:
    b, graph = scope.cx.b, scope.nodes(fold.following)
    widths = lanes.widths_for(scope, graph, lane_loop, REGISTERS)
    passes = [_Pass(*stretch) for stretch in lanes.stretches(scope, lane_loop, widths)]
    is_long = isinstance(size := scope.size(lane_loop), int) and size >= _SHORTEST_STREAMED
    if is_long and len(widths) > 2 and len(graph) <= _LARGEST_STREAMED_BODY:
        # A light body waits for memory, which serves several distant streams faster than one.
        start, end, *_ = passes[0]
        part = b.quotient(b.minus(end, start), REGISTERS)
        passes[0] = _Pass(start, b.plus(start, part), widths[1], [b.times(part, n) for n in range(REGISTERS)])
    return passes


def _in_lanes(scope: Scope, fold: Fold, lane_loop: Loop, initial: list[ir.Value]) -> list[ir.Value]:
    b, count, passes = scope.cx.b, len(initial), _passes(scope, fold, lane_loop)
    kinds = [(found.kind, node.type) for found, node in zip(combinations(fold) or (), fold.accumulators, strict=True)]

    def step(inner: Scope, carried: list[ir.Value]) -> list[ir.Value]:
        inner.hoist(fold.following)
        results: list[ir.Value] = []
        for start, end, width, offsets in passes:
            with lanes.scheduled_loop(b, start, end, width, carried[len(results) :][: count * len(offsets)]) as loop:
                for at, offset in zip(range(0, len(loop.carried), count), offsets, strict=True):
                    point = inner.at(lane_loop, b.plus(loop.index, offset), width)
                    loop.carried[at : at + count] = _step(fold, point, loop.carried[at : at + count])
            results += loop.results
        return results

    starts = [b.splat(constants.neutral(*kind), each.width) for each in passes for _ in each.offsets for kind in kinds]
    partial = _through(scope, fold, [loop for loop in fold.loops if loop is not lane_loop], starts, step)
    return [_merge(b, *kinds[n], [*partial[n::count], initial[n]]) for n in range(count)]


def _merge(b: Builder, kind: str, type_: Type, parts: Sequence[ir.Value]) -> ir.Value:
    """Combines all lanes of values that come widest first."""
    total = parts[0]
    for part in parts[1:]:
        while (width := width_of(total)) != width_of(part):
            assert width is not None
            if width == 2:
                halves = [b.extract_element(total, ir.Constant(INT32, lane)) for lane in range(2)]
            else:
                halves = [b.shuffle(total, range(start, start + width // 2)) for start in (0, width // 2)]
            total = scalars.combine(b, kind, type_, *halves)
        total = scalars.combine(b, kind, type_, total, part)
    return total
