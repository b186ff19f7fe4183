"""Every read and write of memory that the program can name. All pass through `accessing`, where the guards hang."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import WORD, Access, Buffer, Index, llvm_type, width_of
from halflow_parser.ir.tree import Op


@contextmanager
def accessing(cx: Lowering, access: Access, fits: bool = False) -> Iterator[None]:
    """Surrounds the instructions of an access. `fits` says that its bounds have been checked as a whole."""
    if not fits:
        guards.check_element(cx, access)
    with ExitStack() as observing:
        for observer in cx.unit.observers:
            observing.enter_context(observer(cx, access))
        yield


def load(
    cx: Lowering,
    op: Op,
    buffer: Buffer,
    indices: Sequence[Index] = (),
    width: int | None = None,
    mask: ir.Value | None = None,
    *,
    axis: int = -1,
    fits: bool = False,
) -> ir.Value:
    access = Access(op, buffer, indices, width, mask, axis)
    return perform(cx, access, fits, lambda mask: [memory.load(cx.b, buffer, indices, width, mask)])[0]


def store(
    cx: Lowering,
    op: Op,
    buffer: Buffer,
    indices: Sequence[Index],
    value: ir.Value,
    mask: ir.Value | None = None,
    *,
    axis: int = -1,
    fits: bool = False,
) -> None:
    width = None if buffer.holds_vectors else width_of(value)

    def emit(mask: ir.Value | None) -> list[ir.Value]:
        memory.store(cx.b, buffer, indices, value, mask)
        return []

    perform(cx, Access(op, buffer, indices, width, mask, axis, writes=True), fits, emit)


def perform(
    cx: Lowering, access: Access, fits: bool, emit: Callable[[ir.Value | None], list[ir.Value]]
) -> list[ir.Value]:
    """`emit` takes the mask of the lanes that take part, and gives what it has read."""
    b, buffer = cx.b, access.buffer

    def run(mask: ir.Value | None) -> list[ir.Value]:
        with accessing(cx, replace(access, mask=mask), fits or buffer.origin.is_clamped):
            return emit(mask)

    if not buffer.origin.is_clamped:
        return run(access.mask)
    at = memory.each_lane(b, memory.position(b, buffer, access.indices), access.width)
    is_inside = b.icmp_unsigned("<", *b.words(at, guards.element_capacity(b, buffer)))
    if width_of(is_inside):
        return run(is_inside if access.mask is None else b.and_(is_inside, access.mask))
    zeros = [] if access.writes and not access.is_atomic else [ir.Constant(llvm_type(buffer.element), None)]
    return b.choose(is_inside, lambda: run(None), lambda: zeros)


def copy(cx: Lowering, op: Op, source: Buffer, target: Buffer) -> None:
    """Between views of one shape, whose bounds have been checked."""
    if not cx.unit.observers:
        memory.copy(cx.b, source, target)
        return
    # Bufferization leaves copies of a whole output to itself in each thread. IREE drops them, so they are no race.
    starts = [cx.b.ptrtoint(view.base, WORD) for view in (source, target)]
    pairs = starts, *zip((source.offset, *source.strides), (target.offset, *target.strides), strict=True)
    moves = functools.reduce(cx.b.or_, (cx.b.compare("!=", *pair) for pair in pairs))
    with cx.b.if_then(moves), ExitStack() as nest:
        at = [nest.enter_context(cx.b.loop(0, size)).index for size in source.sizes]
        store(cx, op, target, at, load(cx, op, source, at, fits=True), fits=True)
