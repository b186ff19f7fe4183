"""Emits one nest of parallel loops on one thread: chooses their order, and the loop that vectors run along."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from llvmlite import ir

from halflow_compiler.backend.native import storage_bits
from halflow_compiler.lower.llvm.values import INT32, VOID, WORD, Index, llvm_type, storage_type
from halflow_compiler.lower.tensors.loops import folds, lanes, transposition
from halflow_compiler.lower.tensors.loops.expressions import Element, Expr, Fold, Loop, Pick, linear
from halflow_compiler.lower.tensors.loops.scope import Scope
from halflow_compiler.lower.tensors.loops.tiling import Tiling, counting, stack_tile

_MOST_TURNED = 4  # each takes up to 32 KB of the stack
_SWEPT = 2048
_NARROWEST_SWEPT, _FEWEST_SWEPT_ROWS = 256, 32


class Store(NamedTuple):
    target: Element
    value: Expr


class Nest:
    """Stores that happen once for each point of some loops, in no particular order."""

    def __init__(self, scope: Scope, loops: Sequence[Loop], stores: Sequence[Store], streams: ir.Value | None = None):
        """`streams` says at run time whether the results should bypass the caches."""
        self.stores = stores
        self._roots = [store.value for store in stores]
        self._graph = [*scope.nodes(self._roots), *(store.target for store in stores)]
        self._folds = [node for node in self._graph if isinstance(node, Fold)]
        self.lane_loop = self._choose_lane_loop(scope, loops)
        self.cross_loop, self._turned = self._choose_turns(scope, loops)
        self._sweeps = self._should_sweep(scope)
        # Tiles follow each other along the loop in which their source is contiguous.
        inner = [loop for loop in (self.lane_loop, self.cross_loop) if loop is not None]
        self.loops = [loop for loop in loops if loop not in inner] + inner
        self._streams = streams if all(self._can_stream(store.target) for store in stores) else None

    @property
    def granules(self) -> dict[Loop, int]:
        """Tile sizes that keep vectors and turned tiles whole."""
        return {
            loop: _SWEPT if self._sweeps else transposition.TILE
            for loop in (self.cross_loop, self.lane_loop)
            if loop is not None
        }

    def emit(self, scope: Scope) -> None:
        outer = [loop for loop in self.loops if loop not in (self.lane_loop, self.cross_loop)]
        emit_inner = self._turned_tiles if self.cross_loop else self._swept_tiles if self._sweeps else self._innermost
        self._through(scope, outer, emit_inner)
        if self._streams is not None:
            with scope.cx.b.if_then(self._streams):
                scope.cx.b.call_symbol("llvm.x86.sse.sfence", VOID, [])

    def _choose_lane_loop(self, scope: Scope, loops: Sequence[Loop]) -> Loop | None:
        width = lanes.native_width(scope, self._graph)
        if width is None or not loops:
            return None
        contiguous = [loop for loop in reversed(loops) if self.stores[0].target.stride(loop) == 1]
        if not self._folds:
            return contiguous[0] if contiguous else None
        candidates = [*contiguous, *reversed(loops)]
        fold = self._folds[0]
        repeated = [node for node in self._graph if node.variables.intersection(fold.loops)]
        cost, loop = min(
            ((lanes.cost_along(scope, repeated, loop, width), loop) for loop in candidates), key=lambda pair: pair[0]
        )
        reduced = folds.best_lane_loop(scope, fold)
        return None if reduced is not None and reduced[0] < cost else loop

    def _choose_turns(self, scope: Scope, loops: Sequence[Loop]) -> tuple[Loop | None, list[Element]]:
        """A loop along which some elements are contiguous that the vectors would otherwise gather."""

        def is_long(loop: Loop) -> bool:
            return lanes.steps(scope, [loop]) >= transposition.BLOCK

        lane_loop = self.lane_loop
        if lane_loop is None or not is_long(lane_loop) or self._folds:
            return None, []
        scattered = lanes.scattered(self._graph, lane_loop)
        for loop in filter(is_long, reversed(loops)):
            if turned := [element for element in scattered if transposition.can_turn(element, loop, lane_loop)]:
                return loop, turned[:_MOST_TURNED]
        return None, []

    def _should_sweep(self, scope: Scope) -> bool:
        """Whether accumulators in registers would make a reduction run down many long rows, a few columns at a time."""
        if self.lane_loop is None or len(self._folds) != 1 or self.lane_loop not in self._folds[0].variables:
            return False
        is_wide = lanes.steps(scope, [self.lane_loop]) >= _NARROWEST_SWEPT
        return is_wide and any(lanes.steps(scope, [loop]) >= _FEWEST_SWEPT_ROWS for loop in self._folds[0].loops)

    def _can_stream(self, target: Element) -> bool:
        is_plain = storage_bits(target.type) >= 8 and llvm_type(target.type) == storage_type(target.type)
        return is_plain and self.lane_loop is not None and target.stride(self.lane_loop) == 1 and not self._folds

    def _through(self, scope: Scope, loops: Sequence[Loop], innermost: Callable[[Scope], None]) -> None:
        if not loops:
            innermost(scope)
            return
        with each_step(scope, loops[0], self._roots) as inner:
            self._through(inner, loops[1:], innermost)

    def _turned_tiles(self, scope: Scope) -> None:
        assert self.cross_loop and self.lane_loop
        tiling = Tiling(scope, self.loops[-2:], 1, self.granules)
        with counting(scope.cx, 0, tiling.count) as number, ExitStack() as stack:
            tile = scope.within(tiling.tile(number))
            copies: dict[Expr, Expr] = {}
            for element in self._turned:
                copy = stack.enter_context(stack_tile(scope.cx.b, element.type, [transposition.TILE] * 2))
                copies[element] = transposition.turn(tile, element, self.cross_loop, self.lane_loop, copy)
            self._through(tile.replacing(copies), [self.cross_loop], self._innermost)

    def _swept_tiles(self, scope: Scope) -> None:
        """Keeps a long row of accumulators in memory, so that the reduction reads its input row by row."""
        assert self.lane_loop
        fold, loops, tiling = self._folds[0], [self.lane_loop], Tiling(scope, [self.lane_loop], 1, self.granules)
        with counting(scope.cx, 0, tiling.count) as number, ExitStack() as stack:
            tile = scope.within(tiling.tile(number))
            place = linear(self.lane_loop) - tile.range(self.lane_loop).start
            buffers = (stack_tile(scope.cx.b, accumulator.type, [_SWEPT]) for accumulator in fold.accumulators)
            rows = [Element(stack.enter_context(buffer), [place]) for buffer in buffers]
            Nest(tile, loops, list(map(Store, rows, fold.initial))).emit(tile.nested())
            stepping = tile.replacing(dict(zip(fold.accumulators, rows, strict=True)))
            with scope.cx.b.fast_math("contract"):
                step = Nest(stepping, loops, list(map(Store, rows, fold.following)))
                step._through(stepping, fold.loops, step.emit)
            picks = [node for node in self._graph if isinstance(node, Pick) and node.operands[0] is fold]
            self._innermost(tile.replacing({pick: rows[pick.position] for pick in picks}))

    def _innermost(self, scope: Scope) -> None:
        loop = self.lane_loop
        if loop is None:
            self._store(scope)
            return
        scope.hoist(self._roots)
        graph = [*scope.nodes(self._roots), *(store.target for store in self.stores)]
        widths = lanes.widths_for(scope, graph, loop, folds.REGISTERS if self._folds else 1)
        for start, end, width in lanes.stretches(scope, loop, widths):
            if width is not None and self._streams is not None:
                start = self._stream(scope, loop, start, end, width)
            with lanes.scheduled_loop(scope.cx.b, start, end, width) as step:
                self._store(scope.at(loop, step.index, width))

    def _store(self, scope: Scope) -> None:
        values = [scope.value(store.value) for store in self.stores]
        for store, value in zip(self.stores, values, strict=True):
            scope.store(store.target, value)

    def _stream(self, scope: Scope, loop: Loop, start: Index, end: Index, width: int) -> Index:
        """Writes a stretch past the caches if it is wanted and aligned. Returns where ordinary stores must go on."""
        b = scope.cx.b
        wanted = self._streams
        for target, _ in self.stores:
            misalignment = b.remainder(b.ptrtoint(scope.at(loop, start).address(target), WORD), _bytes(target, width))
            wanted = b.and_(wanted, b.compare("==", misalignment, 0))
        end = b.select(wanted, *b.words(end, start))
        marker = b.module.add_metadata([ir.Constant(INT32, 1)])
        with lanes.scheduled_loop(b, start, end, width) as step:
            inner = scope.at(loop, step.index, width)
            values = [b.splat(inner.value(store.value), width) for store in self.stores]
            for (target, _), value in zip(self.stores, values, strict=True):
                b.store(value, inner.address(target), align=_bytes(target, width)).set_metadata("nontemporal", marker)
        return end


def _bytes(element: Element, width: int) -> int:
    return min(storage_bits(element.type) // 8 * width, 64)


@contextmanager
def each_step(scope: Scope, loop: Loop, roots: Sequence[Expr] = ()) -> Iterator[Scope]:
    """Runs the body for each step of a loop, after what the loop leaves unchanged in the roots."""
    start, size = scope.range(loop)
    if isinstance(size, int) and size == 1:
        yield scope.at(loop, start)
        return
    b, end = scope.cx.b, scope.cx.b.plus(start, size)
    if scope.is_fast:
        scope.hoist(roots)
    with lanes.scheduled_loop(b, start, end, None) if scope.is_fast else b.loop(start, end) as step:
        yield scope.at(loop, step.index)
