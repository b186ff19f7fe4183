"""Spreads a loop over the runner's threads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir
from msgspec import Struct

from halflow_compiler.backend import native
from halflow_compiler.lower.core import workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import INT32, POINTER, VOID, WORD, Index, word
from halflow_compiler.model.distribution import dealt_loop
from halflow_parser.ir.tree import Op

LEAST_PARALLEL_WORK = 50_000
"""Fewer scalar operations than this take less time than waking a thread."""


@contextmanager
def parallel_range(cx: Lowering, count: Index, work: Index) -> Iterator[tuple[Index, Index]]:
    """Yields `(first, end)`, one thread's share of `range(count)`. `work` estimates all the scalar operations.

    The body may be `outlined`.
    """
    if isinstance(work, int):
        cx.unit.expect_work(work)
    is_small = (isinstance(work, int) and work < LEAST_PARALLEL_WORK) or (isinstance(count, int) and count < 2)
    if is_small or cx.unit.observers:
        yield 0, count
        return
    with outlined(cx, "parallel", [WORD, WORD]) as body:
        yield body.function.args[1], body.function.args[2]
    cx.b.call_symbol(native.PARALLEL, VOID, [body.function, body.closure, word(count), word(work)])


class Outline(Struct):
    function: ir.Function  # `void (closure, *parameters)`
    closure: ir.Value = None  # set once the function is complete


@contextmanager
def outlined(cx: Lowering, name: str, parameters: Sequence[ir.Type]) -> Iterator[Outline]:
    """Inside, `cx.b` builds another function, which may use any earlier value. Its own values stay inside."""
    outer, was_host = cx.b, cx.is_host
    outline = Outline(cx.unit.function(name, VOID, [POINTER, *parameters]))
    # One name space for both functions lets the body refer to a captured value by its own name.
    outline.function.scope = outer.function.scope
    for argument in outline.function.args:
        argument.name = "share"
    cx.b, cx.is_host = Builder(outline.function), False
    cx.b.float_flags = outer.float_flags
    with cx.b.repeating():
        yield outline
    cx.b.ret_void()
    inner, cx.b, cx.is_host = cx.b, outer, was_host
    outer.has_loops = True
    outline.closure = _capture(outer, inner)


def own_iterations(cx: Lowering, loop: Op, total: Index) -> tuple[Index, Index, Index]:
    """The first, the step and the number of those iterations of an `scf.forall` that this workgroup runs."""
    b, kernel = cx.b, cx.unit.kernel
    if kernel is None or loop is not dealt_loop(kernel):
        return 0, 1, total
    first: Index = 0
    step: Index = 1
    for axis in range(3):
        first = b.plus(first, b.times(step, b.read_word(cx.workgroup, workgroup.ID + axis)))
        step = b.times(step, b.read_word(cx.workgroup, workgroup.COUNT + axis))
    return first, step, b.ceil_quotient(b.greatest(b.minus(total, first), 0), step)


def _capture(outer: Builder, inner: Builder) -> ir.Value:
    """Stores what the inner function uses from outside into a closure, and loads it back under the same names."""
    captured = _foreign_values(inner.function)
    layout = ir.LiteralStructType([value.type for value in captured])
    for position, value in enumerate(captured):
        path = [ir.Constant(INT32, 0), ir.Constant(INT32, position)]
        field = inner.prologue.gep(inner.function.args[0], path, source_etype=layout)
        inner.prologue.load(field, typ=value.type, align=1)._name = value.name
    return outer.spill(captured)


def _foreign_values(function: ir.Function) -> list[ir.Value]:
    own = {id(value) for block in function.blocks for value in block.instructions} | set(map(id, function.args))
    found = {}
    for block in function.blocks:
        for instruction in block.instructions:
            is_phi = isinstance(instruction, ir.PhiInstr)
            for value in [value for value, _ in instruction.incomings] if is_phi else instruction.operands:
                if isinstance(value, ir.Instruction | ir.Argument) and id(value) not in own:
                    found[id(value)] = value
    return list(found.values())
