"""Checks in generated code. All but `fault_if` emit nothing unless `Options.guards` is on."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.backend import native
from halflow_compiler.backend.native import NO_BINDING, Fault, FaultKind, storage_bits
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.reports import at_most, first_lane
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import (
    BIT,
    VOID,
    Access,
    Buffer,
    Index,
    Origin,
    constant,
    lane_type,
    number_in,
    width_of,
    word,
)
from halflow_compiler.model.buffers import is_buffer
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import I64, ShapedType, VectorType

_UNLIMITED = Origin().capacity


def fault_if(
    cx: Lowering, op: Op, condition: ir.Value, kind: FaultKind, describe: Callable[..., str], *values: Index
) -> None:
    """Ends the run with the message `describe(*values)`. Of vectors, it takes the first lane that is at fault."""
    b = cx.b
    if number_in(condition) == 0 or b.is_ruled_out(condition):
        return
    failing, passing = b.append_basic_block(), b.append_basic_block()
    b.cbranch(b.any_lane(condition), failing, passing)
    with b.detour(failing, passing):
        _send(cx, Fault(op, kind=kind, describe=describe), condition, values)
        b.unreachable()
    b.rule_out(condition)


def warn_if(
    cx: Lowering, op: Op, condition: ir.Value, kind: FaultKind, describe: Callable[..., str], *values: Index
) -> None:
    """Like `fault_if`, but the run goes on, and only the first time counts."""
    if cx.options.guards and number_in(condition) != 0:
        with cx.b.if_then(cx.b.any_lane(condition), likely=False), at_most(cx, 1):
            _send(cx, Fault(op, kind=kind, describe=describe, is_fatal=False), condition, values)


def _send(cx: Lowering, fault: Fault, condition: ir.Value, values: Sequence[Index]) -> None:
    """Only the numbers that are not yet known cross to the runner."""
    b, device, fixed = cx.b, cx.unit.device, [value if isinstance(value, int) else None for value in values]

    def describe(*sent: int) -> str:
        rest = iter(sent)
        message = fault.describe(*(next(rest) if number is None else number for number in fixed))
        return message + device.spell(*rest) if device else message

    sent = first_lane(cx, condition, [value for value in values if not isinstance(value, int)])
    sent += device.position(cx) if device else []
    site = cx.unit.site(replace(fault, types=(I64,) * len(sent), describe=describe, names_workgroup=bool(device)))
    b.call_symbol(native.REPORT, VOID, [word(site), b.write_words([b.resize(n, 64, signed=True) for n in sent])])


def check_element(cx: Lowering, access: Access) -> None:
    if not cx.options.guards:
        return
    op, buffer, indices, writes, mask = access.op, access.buffer, list(access.indices), access.writes, access.mask
    if indices and not any(width_of(word(index)) for index in indices):
        indices[access.axis] = memory.each_lane(cx.b, indices[access.axis], access.width)
    b, name, verb, rank = cx.b, _name_of(op, writes), _verb(writes), buffer.rank
    if writes:
        _check_writable(cx, op, buffer, mask)
    outside = [is_at_least(b, index, size) for index, size in zip(indices, buffer.sizes, strict=True)]
    promise = ", which breaks the promise `in_bounds`" if any(op.integers("in_bounds") or ()) else ""
    position: Index = 0
    if _has_limit(buffer):
        position = memory.position(b, buffer, indices)
        outside.append(is_at_least(b, position, element_capacity(b, buffer)))
    condition = _any(b, outside)
    if mask is not None and number_in(condition) != 0:
        condition = b.and_(*b.broadcast([condition, mask]))

    def describe(binding: int, position: int, capacity: int, *numbers: int) -> str:
        at, sizes = numbers[:rank], numbers[rank:]
        access = f"{verb} {name}[{', '.join(map(str, at))}]"
        if all(0 <= index < size for index, size in zip(at, sizes, strict=True)):
            return f"{access}, {_past_the_end(buffer, binding, position, capacity)}"
        return f"{access}, but {name}{_in_binding(binding)} has {_spell_sizes(sizes)}{promise}"

    details = buffer.origin.binding, position, buffer.origin.capacity, *indices, *buffer.sizes
    fault_if(cx, op, condition, FaultKind.OUT_OF_BOUNDS, describe, *details)


def check_slice(
    cx: Lowering,
    op: Op,
    buffer: Buffer,
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    steps: Sequence[Index],
    writes: bool = False,
) -> None:
    """Checks all of a slice against the buffer's shape and memory. An empty slice touches nothing."""
    if not cx.options.guards:
        return
    b, name, verb, rank = cx.b, _name_of(op, writes), _verb(writes), buffer.rank
    lasts = [b.plus(at, b.times(b.minus(size, 1), step)) for at, size, step in zip(offsets, sizes, steps, strict=True)]
    cut = [dim for dim in range(rank) if not _is_whole(offsets[dim], sizes[dim], steps[dim], buffer.sizes[dim])]
    outside = _any(b, (is_at_least(b, corner[dim], buffer.sizes[dim]) for corner in (offsets, lasts) for dim in cut))

    def describe(binding: int, *numbers: int) -> str:
        ranges = zip(numbers[:rank], numbers[rank : 2 * rank], strict=True)
        spelled = ", ".join(str(first) if first == last else f"{first} to {last}" for first, last in ranges)
        return f"{verb} {name}[{spelled}], but {name}{_in_binding(binding)} has {_spell_sizes(numbers[2 * rank :])}"

    details = buffer.origin.binding, *offsets, *lasts, *buffer.sizes
    fault_if(cx, op, _unless_empty(b, outside, sizes), FaultKind.OUT_OF_BOUNDS, describe, *details)
    check_view(cx, op, memory.subview(b, buffer, offsets, sizes, steps), writes)


def _is_whole(offset: Index, size: Index, step: Index, bound: Index) -> bool:
    is_as_long = size == bound if isinstance(size, int) and isinstance(bound, int) else size is bound
    return is_as_long and isinstance(offset, int) and isinstance(step, int) and (offset, step) == (0, 1)


def check_view(cx: Lowering, op: Op, buffer: Buffer, writes: bool = False) -> None:
    """Checks that all of a view lies in its memory."""
    if not cx.options.guards:
        return
    b, access = cx.b, f"{_verb(writes)} {_name_of(op, writes)}"
    if writes:
        _check_writable(cx, op, buffer, None)
    if not _has_limit(buffer):
        return

    def describe(binding: int, first: int, last: int, capacity: int) -> str:
        end, position = ("first", first) if first < 0 else ("last", last)
        return f"{access} up to its {end} element, {_past_the_end(buffer, binding, position, capacity)}"

    last, capacity = memory.position(b, buffer, [b.minus(size, 1) for size in buffer.sizes]), buffer.origin.capacity
    limit = element_capacity(b, buffer)
    outside = _unless_empty(b, _any(b, (is_at_least(b, end, limit) for end in (buffer.offset, last))), buffer.sizes)
    fault_if(cx, op, outside, FaultKind.OUT_OF_BOUNDS, describe, buffer.origin.binding, buffer.offset, last, capacity)


def check_divisor(cx: Lowering, op: Op, dividend: ir.Value, divisor: ir.Value, signed: bool) -> None:
    if not cx.options.guards or number_in(divisor) not in (None, 0, -1):
        return
    b, width = cx.b, lane_type(divisor.type).width
    is_bad = b.icmp_signed("==", divisor, constant(divisor.type, 0))
    if signed:
        is_least = b.icmp_signed("==", dividend, constant(dividend.type, -(2 ** (width - 1))))
        is_bad = b.or_(is_bad, b.and_(is_least, b.icmp_signed("==", divisor, constant(divisor.type, -1))))

    def describe(left: int, right: int) -> str:
        if right:
            return f"divides {left} by -1, which overflows {width} bits"
        return f"division by zero: {left if signed else left % 2**width} is divided by {op.operands()[-1].name}"

    fault_if(cx, op, is_bad, FaultKind.CRASH, describe, dividend, divisor)


def _check_writable(cx: Lowering, op: Op, buffer: Buffer, mask: ir.Value | None) -> None:
    is_readonly = is_at_least(cx.b, buffer.origin.is_readonly, 1)
    if mask is not None and number_in(is_readonly) != 0:
        is_readonly = cx.b.and_(is_readonly, cx.b.any_lane(mask))

    def describe(binding: int) -> str:
        reason = "it is a constant" if binding == NO_BINDING else f"binding {binding} is ReadOnly"
        return f"writes {_name_of(op, writes=True)}, but {reason}"

    fault_if(cx, op, is_readonly, FaultKind.READONLY, describe, buffer.origin.binding)


def is_at_least(b: Builder, index: Index, bound: Index) -> ir.Value:
    """Unsigned, so a negative index counts too."""
    if isinstance(index, int) and isinstance(bound, int):
        return ir.Constant(BIT, int(not 0 <= index < bound))
    return b.icmp_unsigned(">=", *b.words(index, bound))


def _any(b: Builder, conditions: Iterable[ir.Value]) -> ir.Value:
    possible = [condition for condition in conditions if number_in(condition) != 0]
    return functools.reduce(b.or_, b.broadcast(possible)) if possible else ir.Constant(BIT, 0)


def _unless_empty(b: Builder, condition: ir.Value, sizes: Sequence[Index]) -> ir.Value:
    if number_in(condition) == 0 or any(isinstance(size, int) and size == 0 for size in sizes):
        return ir.Constant(BIT, 0)
    return functools.reduce(b.and_, (b.compare("!=", n, 0) for n in sizes if not isinstance(n, int)), condition)


def _has_limit(buffer: Buffer) -> bool:
    return buffer.origin.capacity is not _UNLIMITED


def element_capacity(b: Builder, buffer: Buffer) -> Index:
    bits = storage_bits(buffer.element)
    return b.times(buffer.origin.capacity, 8 // bits) if bits < 8 else b.quotient(buffer.origin.capacity, bits // 8)


def _name_of(op: Op, writes: bool) -> str:
    shaped = [value for value in op.operands() if isinstance(value.type, ShapedType) or is_buffer(value.type)]
    names = [value.name for value in shaped if not isinstance(value.type, VectorType)]
    return names[-1 if writes else 0] if names else "a buffer"


def _verb(writes: bool) -> str:
    return "writes" if writes else "reads"


def _in_binding(binding: int) -> str:
    return "" if binding == NO_BINDING else f" (binding {binding})"


def _spell_sizes(sizes: Sequence[int]) -> str:
    return "1 element" if list(sizes) == [1] else f"{'x'.join(map(str, sizes))} elements"


def _past_the_end(buffer: Buffer, binding: int, position: int, capacity: int) -> str:
    holder = "its allocation" if binding == NO_BINDING else f"binding {binding}"
    return f"at byte offset {position * storage_bits(buffer.element) // 8}, but {holder} has {capacity} bytes"
