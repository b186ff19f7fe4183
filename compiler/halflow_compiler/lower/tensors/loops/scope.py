"""Emits expressions at one point of a loop nest, as scalars or as vectors along one loop."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from halflow_compiler.lower.core import access, guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import (
    INT32,
    WORD,
    Access,
    Buffer,
    Index,
    llvm_type,
    vector_constant,
    width_of,
    word,
)
from halflow_compiler.lower.tensors.loops.expressions import (
    Apply,
    Element,
    Expr,
    Fold,
    Given,
    Linear,
    Loop,
    Opaque,
    Pick,
    nodes,
)


class Range(NamedTuple):
    start: Index
    size: Index


class Scope:
    """Knows what has been emitted so far. A scope never outlives the LLVM blocks that it was made in."""

    def __init__(self, cx: Lowering, is_fast: bool, emit_fold: Callable[[Scope, Fold], list[ir.Value]]) -> None:
        self.cx, self._emit_fold = cx, emit_fold
        self.is_fast = is_fast  # whether vectors are worth their compile time
        self.lane_loop: Loop | None = None
        self.width: int | None = None
        self._ranges: Mapping[Loop, Range] = {}
        self._aliases: Mapping[Expr, Expr] = {}
        self._bound: frozenset[Expr] = frozenset()
        self._values: dict[Expr, Any] = {}  # for `lane_loop`, its first lane

    def range(self, loop: Loop) -> Range:
        return self._ranges.get(loop) or Range(0, loop.size)

    def size(self, loop: Loop) -> Index:
        return self.range(loop).size

    def within(self, ranges: Mapping[Loop, Range]) -> Scope:
        inner = self.nested()
        inner._ranges = {**self._ranges, **ranges}
        return inner

    def replacing(self, aliases: Mapping[Expr, Expr]) -> Scope:
        inner = self.nested()
        inner._aliases = {**self._aliases, **aliases}
        return inner

    def nested(self) -> Scope:
        """What is emitted in it stays unknown out here, as it must behind a branch or before a store."""
        inner = copy.copy(self)
        inner._values = dict(self._values)
        return inner

    def binding(self, values: Mapping[Any, Index]) -> Scope:
        inner = self.nested()
        inner._values.update(values)
        inner._bound = self._bound.union(values)
        return inner

    def at(self, loop: Loop, index: Index, width: int | None = None) -> Scope:
        """The scope of one step of a loop, or of `width` steps at once."""
        inner = self.binding({loop: index})
        if width is not None:
            inner.lane_loop, inner.width = loop, width
        return inner

    def nodes(self, roots: Iterable[Expr]) -> list[Expr]:
        """All that remains to be computed for the roots."""
        return [node for node in nodes(roots, self._below) if node not in self._values and node not in self._aliases]

    def hoist(self, roots: Iterable[Expr]) -> None:
        """Emits the parts of the roots that no further loop changes."""
        for node in self.nodes(roots):
            if node.variables <= self._bound and not isinstance(node, Opaque):
                self._evaluate(node)

    def value(self, root: Expr) -> ir.Value:
        self._evaluate(root)
        return self._operand(root)

    def index(self, subscript: Linear) -> Index:
        """A subscript in the first lane."""
        for term in subscript.terms:
            self._evaluate(term)
        return self._sum(subscript, [self._values[term] for term in subscript.terms])

    def address(self, element: Element) -> ir.Value:
        """In the first lane."""
        return memory.address(self.cx.b, element.buffer, [self.index(subscript) for subscript in element.subscripts])

    def step(self, element: Element, loop: Loop) -> Index:
        """Like `Element.stride`, for an element that has slopes, in a buffer whose strides may be dynamic."""
        b = self.cx.b
        return functools.reduce(b.plus, map(b.times, element.slopes(loop) or (), element.buffer.strides), 0)

    def store(self, target: Element, value: ir.Value) -> None:
        b, store = self.cx.b, functools.partial(access.store, self.cx, self.cx.op, target.buffer, fits=True)
        indices = [self.index(subscript) for subscript in target.subscripts]
        if not self._varies(target):
            store(indices, value)
        elif self._is_contiguous(target):
            store(indices, b.splat(value, self.width))
        else:
            value = b.splat(value, self.width)
            for lane, lane_indices in enumerate(self._each_lane(target, indices)):
                store(lane_indices, b.extract_element(value, ir.Constant(INT32, lane)))

    def _below(self, node: Expr) -> Sequence[Expr]:
        if node in self._values:
            return ()
        return (self._aliases[node],) if node in self._aliases else node.operands

    def _evaluate(self, root: Expr) -> None:
        def needed(node: Expr) -> Sequence[Expr]:
            return () if isinstance(node, Fold) and node not in self._aliases else self._below(node)

        if root not in self._values:
            for node in nodes([root], needed):
                if node not in self._values:
                    self._values[node] = self._emit(node)

    def _emit(self, node: Expr) -> Index | list[ir.Value]:
        cx = self.cx
        match node:
            case _ if node in self._aliases:
                return self._values[self._aliases[node]]
            case Given():
                return node.value
            case Linear():
                return self._sum(node, [self._operand(term) for term in node.terms])
            case Apply():
                return node.emit(cx, *cx.b.broadcast([self._operand(operand) for operand in node.operands]))
            case Opaque():
                return node.emit(cx, [self._operand(operand) for operand in node.operands])
            case Pick():
                results = self._values[node.operands[0]]
                return results[node.position] if isinstance(results, list) else results
            case Element():
                return self._load(node)
        assert isinstance(node, Fold), "a variable is used outside its loop"
        return self._emit_fold(self, node)

    def _operand(self, node: Expr) -> ir.Value:
        value = word(self._values[node])
        if node is self.lane_loop and self.width:
            return self.cx.b.plus(value, vector_constant(WORD, range(self.width)))
        return value

    def _sum(self, subscript: Linear, terms: Sequence[Index]) -> Index:
        b, total = self.cx.b, 0
        for term, factor in zip(terms, subscript.terms.values(), strict=True):
            total = b.plus(total, b.times(term, factor))
        return b.plus(total, subscript.constant)

    def _varies(self, node: Expr) -> bool:
        return self.lane_loop in node.variables

    def _is_contiguous(self, element: Element) -> bool:
        return self.lane_loop is not None and element.stride(self.lane_loop) == 1

    def _each_lane(self, element: Element, first: Sequence[Index]) -> list[list[Index]]:
        assert self.lane_loop and self.width
        slopes = element.slopes(self.lane_loop) or ()
        return [
            [self.cx.b.plus(index, slope * lane) for index, slope in zip(first, slopes, strict=True)]
            for lane in range(self.width)
        ]

    def _load(self, element: Element) -> ir.Value:
        is_scattered = any(width_of(word(self._values[term])) for term in element.operands)
        if is_scattered:
            indices = [self._sum(index, [self._operand(term) for term in index.terms]) for index in element.subscripts]
        else:
            indices = [self.index(subscript) for subscript in element.subscripts]
        if is_scattered or not self._varies(element):
            return access.load(self.cx, element.guard or self.cx.op, element.buffer, indices, fits=not element.guard)
        return self._load_lanes(element, indices)

    def _load_lanes(self, element: Element, first: Sequence[Index]) -> ir.Value:
        """Loads lanes that are evenly spaced."""
        b, load = self.cx.b, functools.partial(access.load, self.cx, element.guard or self.cx.op, fits=True)
        if self._is_contiguous(element) and element.guard is None:
            return load(element.buffer, first, self.width)
        lanes = self._each_lane(element, first)
        if element.guard is not None:
            for end in (lanes[0], lanes[-1]):
                guards.check_element(self.cx, Access(element.guard, element.buffer, end))
        if self._is_contiguous(element):
            return load(element.buffer, first, self.width)
        assert self.lane_loop
        if near := element.near_stride(self.lane_loop):
            return self._load_and_pick(element, first, near)
        vector = ir.Constant(ir.VectorType(llvm_type(element.type), len(lanes)), ir.Undefined)
        for lane, indices in enumerate(lanes):
            vector = b.insert_element(vector, load(element.buffer, indices), ir.Constant(INT32, lane))
        return vector

    def _load_and_pick(self, element: Element, first: Sequence[Index], stride: int) -> ir.Value:
        """Loads all from the lowest lane to the highest, and nothing beyond, in vectors that may overlap."""
        assert self.width
        b, width = self.cx.b, self.width
        wanted = [stride * lane for lane in range(width)]
        line = Buffer(element.type, element.buffer.base, memory.position(b, element.buffer, first), (0,), (1,))
        picked = None
        for nominal in range(min(wanted), max(wanted) + 1, width):
            start = min(nominal, max(wanted) + 1 - width)
            part = access.load(self.cx, self.cx.op, line, [start], width, fits=True)
            sources = [at - start if 0 <= at - start < width else width + lane for lane, at in enumerate(wanted)]
            picked = b.shuffle(part, sources, picked)
        return picked
