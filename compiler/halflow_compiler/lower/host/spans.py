"""Buffers, resources, files and buffer views at run time. Each is a record with the address and length of its bytes."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from llvmlite import ir

from halflow_compiler.backend.commands import Touch
from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import undefined
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.host import heap, timeline
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import BYTE, POINTER, WORD, Buffer, Index, Origin, word
from halflow_compiler.model.ranges import Range, has_value_semantics, ranges_of
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I8, INDEX, UNKNOWN, Type

# The last two count only in a root.
ADDRESS, LENGTH, KIND, OTHER_OWNERS, FIELDS = range(heap.FIELDS, heap.FIELDS + 5)
_WHOLE = -1  # as a length in hal

TABLE = Value("", UNKNOWN, Op(""))
"""In a recorded command, stands for the binding table: a record with a length, and then the handles."""


class Kind(IntEnum):
    PLAIN = 0
    CONSTANT = 1
    TRANSIENT = 2  # a queue has allocated it, and may free it


class Span(NamedTuple):
    root: ir.Value
    address: ir.Value
    length: Index

    def as_buffer(self, cx: Lowering, element: Type = I8, sizes: Sequence[Index] | None = None) -> Buffer:
        return memory.dense(cx.b, element, self.address, [self.length] if sizes is None else sizes, Origin(self.length))


def wrap(cx: Lowering, address: ir.Value, length: Index, kind: Kind = Kind.PLAIN, fields: int = FIELDS) -> ir.Value:
    """A handle of memory that something else owns."""
    handle = heap.new(cx, fields)
    heap.put(cx, handle, ADDRESS, address, length, kind)
    return handle


def adopt(cx: Lowering, buffer: Buffer, kind: Kind = Kind.PLAIN) -> ir.Value:
    """A handle that takes over a whole allocation."""
    handle = wrap(cx, buffer.base, memory.byte_size(cx.b, buffer.element, buffer.sizes), kind)
    heap.put(cx, handle, heap.BLOCK, buffer.base)
    return handle


def allocate(cx: Lowering, length: Index, kind: Kind = Kind.PLAIN, *, is_undefined: bool = False) -> ir.Value:
    buffer = cx.allocate(I8, [length])
    if is_undefined:
        undefined.litter(cx, cx.op, buffer.base, length)
    return adopt(cx, buffer, kind)


def clone(cx: Lowering, span: Span) -> ir.Value:
    handle = allocate(cx, span.length)
    move(cx, span.address, whole(cx, handle).address, span.length)
    return handle


def detach(cx: Lowering, handle: ir.Value, elements: Buffer) -> Buffer:
    """The elements in an allocation that the caller owns: the handle's own if nothing keeps it, else a copy."""
    b, root = cx.b, heap.or_nothing(cx, whole(cx, handle).root)
    is_own = b.and_(
        b.icmp_unsigned("==", heap.pointer(cx, root, heap.BLOCK), elements.base),
        b.compare("==", heap.number(cx, root, heap.IS_KEPT), 0),
    )

    def take() -> list[ir.Value]:
        heap.put(cx, root, heap.BLOCK, heap.NULL)
        return [elements.base]

    (base,) = b.choose(is_own, take, lambda: [cx.clone(elements).base])
    return memory.dense(b, elements.element, base, elements.sizes)


def move(cx: Lowering, source: ir.Value, target: ir.Value, length: Index) -> None:
    cx.b.call_symbol("memmove", POINTER, [target, source, word(length)])


def alias(cx: Lowering, span: Span, fields: int = FIELDS) -> ir.Value:
    handle = wrap(cx, span.address, span.length, fields=fields)
    heap.put(cx, handle, heap.ROOT, span.root)
    return handle


def whole(cx: Lowering, handle: ir.Value) -> Span:
    record = heap.or_nothing(cx, handle)
    return Span(heap.pointer(cx, record, heap.ROOT), heap.pointer(cx, record, ADDRESS), heap.number(cx, record, LENGTH))


def handle_of(cx: Lowering, value: Value) -> ir.Value:
    """Of an operand. That of a slot is null if the table has no such slot."""
    if value.type != INDEX:
        return cx[value]
    b, table = cx.b, cx.values.get(TABLE, heap.NULL)
    is_bound = b.icmp_unsigned("<", cx[value], heap.number(cx, heap.or_nothing(cx, table), LENGTH))
    row = b.advance(table, WORD, b.plus(cx[value], FIELDS))
    return b.choose(is_bound, lambda: [b.load(row, typ=POINTER)], lambda: [heap.NULL])[0]


def locate(cx: Lowering, range_: Range, handle: ir.Value | None = None) -> Span:
    """Ends the run unless the range lies in its resource, which `handle` may stand in for."""
    handle = handle_of(cx, range_.resource.value) if handle is None else handle
    offset = cx.index(range_.offset or 0)
    length = None if range_.length is None else cx.index(range_.length)
    verb = "binds" if range_.writes is None else "writes" if range_.writes else "reads"
    return part(cx, handle, offset, length, range_.resource.value, "names" if cx.op.traits.views else verb)


def part(cx: Lowering, handle: ir.Value, offset: Index, length: Index | None, value: Value, verb: str) -> Span:
    b, all_ = cx.b, whole(cx, handle)
    rest = b.minus(all_.length, offset)
    if length is None or (cx.op.name.startswith("hal.") and isinstance(length, int) and length == _WHOLE):
        length = b.greatest(rest, 0)
    is_outside = b.or_(
        b.icmp_unsigned(">", *b.words(offset, all_.length)), b.icmp_unsigned(">", *b.words(length, rest))
    )
    is_slot = value.type == INDEX

    def describe(offset: int, length: int, size: int, root: int, slot: int) -> str:
        name = f"slot {slot} of the binding table" if is_slot else value.name
        state = f"has {size} bytes" if root else "is not bound" if is_slot else "is null"
        return f"{verb} {length} bytes at offset {offset} of {name}, which {state}"

    details = offset, length, all_.length, heap.as_word(cx, all_.root), cx[value] if is_slot else 0
    fault_if(cx, cx.op, is_outside, FaultKind.OUT_OF_BOUNDS, describe, *details)
    return Span(all_.root, b.advance(all_.address, BYTE, offset), length)


def touch(cx: Lowering, ranges: Sequence[Range], spans: Sequence[Span]) -> None:
    timeline.tell(cx, Touch, [each for span in spans for each in span], ranges=tuple(ranges))


def require_writable(cx: Lowering, span: Span, name: str) -> None:
    is_constant = cx.b.compare("==", heap.number(cx, heap.or_nothing(cx, span.root), KIND), Kind.CONSTANT)
    fault_if(cx, cx.op, is_constant, FaultKind.READONLY, f"writes {name}, but it is a constant".format)


def use_ranges(cx: Lowering, op: Op) -> tuple[list[Span], list[ir.Value]]:
    """The bytes that an op reads and writes, sources first; and its tied result, if it has value semantics."""
    ranges = ranges_of(op)
    if has_value_semantics(op):
        tied = [private(cx, op, op.operand("target"))] if op.traits.writes else []
        return [locate(cx, range_, tied[0] if range_.writes else None) for range_ in ranges], tied
    spans = [locate(cx, range_) for range_ in ranges]
    touch(cx, ranges, spans)
    for range_, span in zip(ranges, spans, strict=True):
        if range_.writes:
            require_writable(cx, span, range_.resource.name)
    return spans, []


def private(cx: Lowering, user: Op, value: Value) -> ir.Value:
    """A resource that an op with value semantics may write. In a chain of such ops, only the first makes a copy."""
    maker = value.producer
    is_private = maker and maker.block is user.block and has_value_semantics(maker) and "target" in maker.groups
    return cx[value] if is_private and _is_only_user(user, value) else clone(cx, whole(cx, cx[value]))


def _is_only_user(user: Op, value: Value) -> bool:
    """A tied result names its operand once more."""
    return all(use.op is user for use in value.uses) and user.operands().count(value) == 1
