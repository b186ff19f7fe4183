"""From stores over loops to code: plain loops for little work, else vectors, threads and matrix kernels."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import ExitStack

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Index
from halflow_compiler.lower.tensors.loops.contraction import emit_contraction, find_contraction
from halflow_compiler.lower.tensors.loops.expressions import Apply, Element, Expr, Fold, Loop, Opaque, nodes
from halflow_compiler.lower.tensors.loops.folds import new_scope
from halflow_compiler.lower.tensors.loops.lanes import steps
from halflow_compiler.lower.tensors.loops.nests import Nest, Store, each_step
from halflow_compiler.lower.tensors.loops.scope import Range, Scope
from halflow_compiler.lower.tensors.loops.tiling import Tiling, parallel_tiles

TASK_STEPS = 16384
"""Enough steps to hide the cost of finding a task's tile, and few enough to share the work evenly."""

_LEAST_WORK = 2048  # a smaller nest stays plain, and so sums in the order of the text
_STREAMED_BYTES = 8 * 2**20  # a result this large would leave the caches before anyone reads it


def run(cx: Lowering, loops: Sequence[Loop], stores: Sequence[Store]) -> None:
    """Emits stores whose targets differ at each point of the loops."""
    graph = [*nodes(store.value for store in stores), *(store.target for store in stores)]
    if any(isinstance(node, Opaque) for node in graph):
        run_in_order(cx, loops, stores)
        return
    folds = [node for node in graph if isinstance(node, Fold)]
    depth: Index = 1
    for fold in folds:
        depth = cx.b.plus(depth, cx.b.product(loop.size for loop in fold.loops))
    operations = 1 + sum(isinstance(node, Apply) for node in graph)
    work = cx.b.product([*(loop.size for loop in loops), depth, operations])
    scope = _merge_loops(new_scope(cx, is_worth_speed(cx, work)), graph, [loops, *(fold.loops for fold in folds)])
    scope = scope.binding({loop: 0 for loop in loops if steps(scope, [loop]) == 1})
    loops = [loop for loop in loops if steps(scope, [loop]) != 1]
    if not scope.is_fast:
        Nest(scope, loops, stores).emit(scope)
    elif contraction := find_contraction(scope, loops, stores):
        emit_contraction(scope, contraction, stores, work)
    else:
        cx.unit.has_unbounded_work |= any(_outgrows_data(graph, [*loops, *fold.loops]) for fold in folds)
        nest = Nest(scope, loops, stores, _should_stream(cx, stores[0].target))
        tiling = Tiling(scope, nest.loops, cx.b.quotient(TASK_STEPS, depth), nest.granules)
        with parallel_tiles(scope, tiling, work) as tile:
            nest.emit(tile)


def run_in_order(cx: Lowering, loops: Sequence[Loop], stores: Sequence[Store]) -> None:
    """Emits stores that may depend on earlier ones."""
    scope = new_scope(cx, is_fast=False)
    with ExitStack() as nest:
        for loop in loops:
            scope = nest.enter_context(each_step(scope, loop))
        Nest(scope, (), stores).emit(scope)


def is_worth_speed(cx: Lowering, work: Index) -> bool:
    if isinstance(work, int):
        cx.unit.expect_work(work)
    is_watched = cx.options.watch_floats or cx.unit.observers  # then each op must run as it is written
    return cx.unit.wants_speed() and not is_watched and not (isinstance(work, int) and work < _LEAST_WORK)


def _outgrows_data(graph: Sequence[Expr], loops: Sequence[Loop]) -> bool:
    """Whether loops of unknown size may take more steps than any buffer has elements, as in a convolution."""
    unknown = {loop for loop in loops if not isinstance(loop.size, int)}
    elements = (node for node in graph if isinstance(node, Element) and unknown <= node.variables)
    return not any(sum(bool(unknown & at.variables) for at in node.subscripts) >= len(unknown) for node in elements)


def _should_stream(cx: Lowering, target: Element) -> ir.Value | None:
    size = memory.byte_size(cx.b, target.type, target.buffer.sizes)
    return None if isinstance(size, int) and size < _STREAMED_BYTES else cx.b.compare(">=", size, _STREAMED_BYTES)


def _merge_loops(scope: Scope, graph: Sequence[Expr], groups: Sequence[Sequence[Loop]]) -> Scope:
    """Where two loops together walk all memory evenly, the inner one runs past its size and the outer one stands."""
    elements = {node for node in graph if isinstance(node, Element) and node.guard is None}
    observed = {operand for node in graph if node not in elements for operand in node.operands}
    for group in groups:
        loops = [loop for loop in group if loop not in observed]
        for inner, outer in itertools.combinations(reversed(loops), 2):
            size = scope.size(inner)
            if isinstance(size, int) and size > 1 and all(_continues(e, outer, inner, size) for e in elements):
                merged = Range(0, scope.cx.b.times(scope.size(outer), size))
                scope = scope.within({outer: Range(0, 1), inner: merged})
    return scope


def _continues(element: Element, outer: Loop, inner: Loop, size: int) -> bool:
    stride = element.stride(inner)
    return stride is not None and element.stride(outer) == stride * size
