"""Catches C that writes beside a tensor. Such a tensor lies on the heap, where no inaccessible page can follow it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import BYTE, INT32, POINTER, Buffer, word
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I8

_MARGIN = b"\xff" * 4096  # NaN or -1, to whatever reads it


@contextmanager
def with_margins(cx: Lowering, op: Op, value: Value, whole: Buffer) -> Iterator[Buffer]:
    """Gives a copy of a dense allocation for the C function that `op` calls, and then copies it back."""
    if not cx.options.guards:
        yield whole
        return
    b, size, width = cx.b, memory.byte_size(cx.b, whole.element, whole.sizes), len(_MARGIN)
    block, pattern = cx.allocate(I8, [b.plus(size, 2 * width)]), cx.unit.constant(_MARGIN)
    copy = memory.dense(b, whole.element, b.advance(block.base, BYTE, width), whole.sizes)
    margins = {"before the start": block.base, "past the end": b.advance(copy.base, BYTE, size)}
    for margin in margins.values():
        b.call_symbol("memmove", POINTER, [margin, pattern, word(width)])
    memory.copy(b, whole, copy)
    yield copy
    for where, margin in margins.items():
        is_changed = b.icmp_signed("!=", b.call_symbol("memcmp", INT32, [margin, pattern, word(width)]), INT32(0))
        message = f"the C function writes {where} of {value.name}, which has {{}} elements"
        guards.fault_if(cx, op, is_changed, FaultKind.OUT_OF_BOUNDS, message.format, b.product(whole.sizes))
    memory.copy(b, copy, whole)
    cx.release(block)
