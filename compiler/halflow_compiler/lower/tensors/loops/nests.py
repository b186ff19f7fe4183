"""Emits one nest of parallel loops on one thread: chooses their order, and the loop that vectors run along."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir

from halflow_compiler.lower import memory
from halflow_compiler.lower.tensors.loops import folds, lanes, transposition
from halflow_compiler.lower.tensors.loops.expressions import Element, Expr, Fold, Loop
from halflow_compiler.lower.tensors.loops.scope import Scope
from halflow_compiler.lower.tensors.loops.tiling import Tiling, counting
from halflow_compiler.lower.values import INT32, VOID, WORD, Index, llvm_type, storage_type
from halflow_compiler.native import storage_bits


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
        inner = [loop for loop in (self.cross_loop, self.lane_loop) if loop is not None]
        self.loops = [loop for loop in loops if loop not in inner] + inner
        self._streams = streams if all(self._can_stream(store.target) for store in stores) else None

    @property
    def granules(self) -> dict[Loop, int]:
        """Tile sizes that keep vectors and turned tiles whole."""
        return {loop: transposition.TILE for loop in (self.cross_loop, self.lane_loop) if loop is not None}

    def emit(self, scope: Scope) -> None:
        if self.cross_loop is None:
            self._through(scope, self.loops, self._innermost)
        else:
            self._through(scope, self.loops[:-2], self._turned_tiles)
        if self._streams is not None:
            with scope.cx.b.if_then(self._streams):
                scope.cx.b.call_symbol("llvm.x86.sse.sfence", VOID, [])

    def _choose_lane_loop(self, scope: Scope, loops: Sequence[Loop]) -> Loop | None:
        width = lanes.native_width(scope, self._graph)
        if width is None or not loops:
            return None
        candidates = sorted(loops[::-1], key=lambda loop: self.stores[0].target.stride(loop) != 1)
        if not self._folds:
            return candidates[0] if self.stores[0].target.stride(candidates[0]) == 1 else None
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
            return not isinstance(size := scope.size(loop), int) or size >= transposition.BLOCK

        lane_loop = self.lane_loop
        if lane_loop is None or not is_long(lane_loop) or self._folds:
            return None, []
        scattered = lanes.scattered(self._graph, lane_loop)
        for loop in filter(is_long, reversed(loops)):
            if turned := [element for element in scattered if transposition.can_turn(element, loop, lane_loop)]:
                return loop, turned[:_MOST_TURNED]
        return None, []

    def _can_stream(self, target: Element) -> bool:
        is_plain = storage_bits(target.type) >= 8 and llvm_type(target.type) == storage_type(target.type)
        return is_plain and self.lane_loop is not None and target.stride(self.lane_loop) == 1 and not self._folds

    def _through(self, scope: Scope, loops: Sequence[Loop], innermost: Callable[[Scope], None]) -> None:
        if not loops or loops[0] is self.lane_loop:
            innermost(scope)
            return
        with each_step(scope, loops[0], self._roots) as inner:
            self._through(inner, loops[1:], innermost)

    def _turned_tiles(self, scope: Scope) -> None:
        assert self.cross_loop and self.lane_loop
        tiling = Tiling(scope, self.loops[-2:], 1, self.granules)
        with counting(scope.cx, 0, tiling.count) as number:
            tile = scope.within(tiling.tile(number))
            copies = {element: transposition.turn(tile, element, *self.loops[-2:]) for element in self._turned}
            self._through(tile.replacing(dict(copies.items())), self.loops[-2:], self._innermost)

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
            with scope.cx.b.loop(start, end, width or 1) as step:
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
            misalignment = b.remainder(b.ptrtoint(_address(scope.at(loop, start), target), WORD), _bytes(target, width))
            wanted = b.and_(wanted, b.compare("==", misalignment, 0))
        end = b.select(wanted, *b.words(end, start))
        marker = b.module.add_metadata([ir.Constant(INT32, 1)])
        with b.loop(start, end, width) as step:
            inner = scope.at(loop, step.index, width)
            values = [b.splat(inner.value(store.value), width) for store in self.stores]
            for (target, _), value in zip(self.stores, values, strict=True):
                b.store(value, _address(inner, target), align=_bytes(target, width)).set_metadata("nontemporal", marker)
        return end


_MOST_TURNED = 4  # each takes up to 32 KB of the stack


def _address(scope: Scope, element: Element) -> ir.Value:
    return memory.address(scope.cx.b, element.buffer, [scope.index(subscript) for subscript in element.subscripts])


def _bytes(element: Element, width: int) -> int:
    return min(storage_bits(element.type) // 8 * width, 64)


@contextmanager
def each_step(scope: Scope, loop: Loop, roots: Sequence[Expr] = ()) -> Iterator[Scope]:
    """Runs the body for each step of a loop, after what the loop leaves unchanged in the roots."""
    start, size = scope.range(loop)
    if isinstance(size, int) and size == 1:
        yield scope.at(loop, start)
        return
    if scope.is_fast:
        scope.hoist(roots)
    with scope.cx.b.loop(start, scope.cx.b.plus(start, size)) as step:
        yield scope.at(loop, step.index)
