"""A buffer as IREE takes it apart: into a descriptor's pointer and offset, or into a base and an offset.

`abi.offsets` has the rules. A `Buffer` here starts at its binding, and its offset includes the subspan's.
"""

from __future__ import annotations

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.abi.offsets import MEMREF_METADATA, asks_the_subspan, fixed_offset, is_its_own_base, subspan_under
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Buffer, Index
from halflow_parser.ir.tree import Op, Value


def pointer_shift(cx: Lowering, buffer: Buffer, value: Value) -> Index:
    """How many elements of the buffer's offset IREE has added to the pointer instead."""
    subspan = subspan_under(value)
    if subspan is not None and subspan in cx.values:
        return cx.b.minus(cx.buffer(subspan).offset, fixed_offset(subspan.type) or 0)
    fixed = fixed_offset(value.type)
    return 0 if fixed is None else cx.b.minus(buffer.offset, fixed)


def pointer_and_offset(cx: Lowering, buffer: Buffer, value: Value) -> tuple[ir.Value, Index]:
    """Those that a descriptor holds."""
    shift = pointer_shift(cx, buffer, value)
    return memory.address(cx.b, replace(buffer, offset=shift)), cx.b.minus(buffer.offset, shift)


def base_and_offset(cx: Lowering, op: Op, buffer: Buffer, value: Value) -> tuple[Buffer, Index]:
    """Those that `extract_strided_metadata` or a ukernel op gives. The two may not add up to the buffer's start."""
    base, subspan = replace(buffer, offset=0, sizes=(), strides=()), subspan_under(value)
    shift = pointer_shift(cx, buffer, value)
    if subspan is None:
        is_in_pointer = is_left_out = op.name == MEMREF_METADATA
    else:
        is_in_pointer, is_left_out = is_its_own_base(subspan), fixed_offset(subspan.type) is not None
    offset = cx.b.minus(buffer.offset, shift) if is_left_out else buffer.offset
    return replace(base, offset=shift) if is_in_pointer else base, shift if asks_the_subspan(op, value) else offset
