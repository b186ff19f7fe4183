"""How wide the vectors of a loop are, and what becomes of the steps that do not fill one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir

from halflow_compiler.lower.llvm import builder
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import INT32, VOID, Index, word
from halflow_compiler.lower.tensors.loops.expressions import Element, Expr, Loop, Opaque
from halflow_compiler.lower.tensors.loops.scope import Scope
from halflow_parser.ir.types import ComplexType, FloatType, IndexType, bit_width

Width = int | None
"""A number of lanes; None is a scalar."""

_FEWEST_LANES = 4
_NEAR_COST = 0.25


def native_width(scope: Scope, graph: Iterable[Expr]) -> Width:
    """The lanes that fill a register with the graph's widest values. None if it must stay scalar."""
    if not scope.is_fast:
        return None
    widest = 8
    for node in graph:
        if isinstance(node, Opaque) or isinstance(node.type, ComplexType):
            return None
        if not isinstance(node.type, IndexType):
            widest = max(widest, 32 if isinstance(node.type, FloatType) else min(bit_width(node.type) or 32, 32))
    return scope.cx.unit.vector_bytes * 8 // (1 << (widest - 1).bit_length())


def steps(scope: Scope, loops: Iterable[Loop]) -> float:
    """Infinite if a size is dynamic: schedules are chosen for large sizes, and are correct for all."""
    return math.prod(size if isinstance(size := scope.size(loop), int) else math.inf for loop in loops)


def scattered(graph: Iterable[Expr], loop: Loop) -> list[Element]:
    """The elements that vectors along a loop would touch one lane at a time."""
    return [node for node in graph if isinstance(node, Element) and node.stride(loop) not in (0, 1)]


def cost_along(scope: Scope, graph: Iterable[Expr], loop: Loop, width: int) -> float:
    """The relative time for each element, when vectors run along a loop."""
    size = scope.size(loop)
    lanes = min(size, width) if isinstance(size, int) else width
    loads = sum(_NEAR_COST if element.near_stride(loop) else 1 for element in scattered(graph, loop))
    return loads + (1 / lanes if lanes >= _FEWEST_LANES else 1)


def widths_for(scope: Scope, graph: Sequence[Expr], loop: Loop, registers: int) -> list[Width]:
    """The widths at which a loop runs, widest first. LLVM splits a vector of several registers, which unrolls it."""
    width, size = native_width(scope, graph), scope.size(loop)
    if width is None:
        return [None]
    while isinstance(size, int) and size < width and width > _FEWEST_LANES:
        width //= 2
    if registers == 1 or scattered(graph, loop):
        return [width, None]
    return [width * registers, width, None]


@contextmanager
def scheduled_loop(
    b: Builder, start: Index, end: Index, width: Width, carried: Sequence[ir.Value] = ()
) -> Iterator[builder.Loop]:
    """A loop that LLVM neither vectorises nor unrolls. Doing so again would only cost compile time."""
    if isinstance(start, int) and isinstance(end, int) and 0 < end - start <= (width or 1):
        yield (once := builder.Loop(word(start), carried))
        once.results = once.carried
        return
    with b.loop(start, end, width or 1, carried) as loop:
        yield loop
        latch = b.block
    identity = ir.MDValue(b.module, [], str(len(b.module.metadata)))
    identity.operands = identity, b.module.add_metadata(["llvm.loop.disable_nonforced"])
    latch.terminator.set_metadata("llvm.loop", identity)


def prefetch(b: Builder, address: ir.Value) -> None:
    read, second_level, data = (ir.Constant(INT32, n) for n in (0, 2, 1))
    b.intrinsic("prefetch", address, read, second_level, data, result=VOID)


def stretches(scope: Scope, loop: Loop, widths: Sequence[Width]) -> Iterator[tuple[Index, Index, Width]]:
    """Cuts a loop's range into `(start, end, width)`, leaving out what is known to be empty."""
    b = scope.cx.b
    start, rest = scope.range(loop)
    for width in widths:
        leftover = b.remainder(rest, width or 1)
        covered = b.minus(rest, leftover)
        if not (isinstance(covered, int) and covered <= 0):
            end = b.plus(start, covered)
            yield start, end, width
            start = end
        rest = leftover
