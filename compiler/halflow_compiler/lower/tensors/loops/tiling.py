"""Cuts loops into tiles, for caches and for threads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.parallel import parallel_range
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import Buffer, Index
from halflow_compiler.lower.tensors.loops.expressions import Loop
from halflow_compiler.lower.tensors.loops.scope import Range, Scope
from halflow_parser.ir.types import Type


class Tiling:
    """Even tiles of about `target` steps, as long as possible in the innermost loops.

    A loop's tile size is a multiple of its granule, unless one tile covers the loop.
    """

    def __init__(
        self, scope: Scope, loops: Sequence[Loop], target: Index, granules: Mapping[Loop, int] | None = None
    ) -> None:
        b = scope.cx.b
        self._scope = scope
        self._cuts: dict[Loop, tuple[Index, Index]] = {}  # the size and the number of tiles, innermost first
        self.tile_size: Index = 1
        for loop in reversed(loops):
            size, granule = scope.size(loop), (granules or {}).get(loop, 1)
            room = b.greatest(b.quotient(target, self.tile_size), 1)
            if isinstance(room, int) and room <= granule:
                step: Index = granule
            else:
                even = b.ceil_quotient(size, b.greatest(b.ceil_quotient(size, room), 1))
                step = b.times(b.ceil_quotient(even, granule), granule)
            if isinstance(size, int) or not (isinstance(step, int) and step == 1):
                step = b.greatest(b.least(step, size), 1)
            self._cuts[loop] = step, b.ceil_quotient(size, step)
            self.tile_size = b.times(self.tile_size, step)
        self.count = b.product(count for _, count in self._cuts.values())

    def tile(self, number: Index) -> dict[Loop, Range]:
        b, ranges = self._scope.cx.b, {}
        for remaining, (loop, (step, count)) in zip(range(len(self._cuts), 0, -1), self._cuts.items(), strict=True):
            start, size = self._scope.range(loop)
            if isinstance(count, int) and count <= 1:
                ranges[loop] = Range(start, size)
                continue
            offset = b.times(number if remaining == 1 else b.remainder(number, count), step)
            number = b.quotient(number, count) if remaining > 1 else 0
            is_even = isinstance(step, int) and (step == 1 or (isinstance(size, int) and size % step == 0))
            ranges[loop] = Range(b.plus(start, offset), step if is_even else b.least(step, b.minus(size, offset)))
        return ranges


@contextmanager
def counting(cx: Lowering, first: Index, end: Index) -> Iterator[Index]:
    """A loop, unless it is known to run once."""
    if isinstance(first, int) and isinstance(end, int) and end == first + 1:
        yield first
        return
    with cx.b.loop(first, end) as loop:
        yield loop.index


@contextmanager
def stack_tile(b: Builder, element: Type, sizes: Sequence[int]) -> Iterator[Buffer]:
    with b.scratch(memory.byte_size(b, element, sizes)) as base:
        yield memory.dense(b, element, base, sizes)


@contextmanager
def parallel_tiles(scope: Scope, tiling: Tiling, work: Index) -> Iterator[Scope]:
    """Runs the body for each tile, on any thread."""
    with parallel_range(scope.cx, tiling.count, work) as (first, end), counting(scope.cx, first, end) as number:
        yield scope.within(tiling.tile(number))
