"""How wide the vectors of a loop are, and what becomes of the steps that do not fill one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from halflow_compiler.lower.tensors.loops.expressions import Element, Expr, Loop, Opaque
from halflow_compiler.lower.values import Index
from halflow_parser.types import ComplexType, FloatType, IndexType, bit_width

if TYPE_CHECKING:
    from halflow_compiler.lower.tensors.loops.scope import Scope

Width = int | None
"""A number of lanes; None is a scalar."""

_FEWEST_LANES = 4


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


def scattered(graph: Iterable[Expr], loop: Loop) -> list[Element]:
    """The elements that vectors along a loop would touch one lane at a time."""
    return [node for node in graph if isinstance(node, Element) and node.stride(loop) not in (0, 1)]


def cost_along(scope: Scope, graph: Iterable[Expr], loop: Loop, width: int) -> float:
    """The relative time for each element, when vectors run along a loop."""
    size = scope.size(loop)
    lanes = min(size, width) if isinstance(size, int) else width
    return len(scattered(graph, loop)) + (1 / lanes if lanes >= _FEWEST_LANES else 1)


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
