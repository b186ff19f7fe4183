"""Fills, copies, loads and stores of bytes, which are the same at every level."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.backend.native import FaultKind, storage_bits
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.host import heap, spans
from halflow_compiler.lower.host.recording import lowers_recorded
from halflow_compiler.lower.host.spans import Span
from halflow_compiler.lower.host.timeline import lowers_queued
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import BYTE, INT32, POINTER, Lowered, word
from halflow_compiler.model.ranges import has_value_semantics, ranges_of
from halflow_parser.ir.tree import Op, Value


@lowers_recorded("copy_buffer", "update_buffer")
@lowers_queued(
    "stream.cmd.copy",
    "stream.async.copy",
    "stream.async.update",
    "stream.file.read",
    "stream.file.write",
    "util.buffer.copy",
    *(f"hal.device.queue.{name}" for name in ("copy", "update", "read", "write")),
)
def _copy(cx: Lowering, op: Op) -> list[Lowered]:
    (source, target), tied = spans.use_ranges(cx, op)
    if _is_for_a_device(op):
        _require_apart(cx, op, source, target)
    spans.move(cx, source.address, target.address, target.length)
    return tied


def _is_for_a_device(op: Op) -> bool:
    """A device asks more of a range than the host does, once the compiler has no say in it any longer."""
    return not has_value_semantics(op) and not op.name.startswith("util.")


def _require_apart(cx: Lowering, op: Op, source: Span, target: Span) -> None:
    b = cx.b
    distance = b.minus(*(heap.as_word(cx, span.address) for span in (target, source)))
    shared = b.minus(target.length, b.greatest(distance, b.minus(0, distance)))
    overlaps = b.and_(b.compare("!=", distance, 0), b.compare(">", shared, 0))
    describe = "copies between ranges that share {} bytes, which IREE refuses or leaves undefined".format
    fault_if(cx, op, overlaps, FaultKind.CRASH, describe, shared)


@lowers("stream.async.slice", "util.buffer.slice")
def _slice(cx: Lowering, op: Op) -> Lowered:
    return spans.clone(cx, spans.use_ranges(cx, op)[0][0])


@lowers("stream.async.clone", "stream.tensor.clone")
def _clone(cx: Lowering, op: Op) -> Lowered:
    source = op.operand("source")
    return spans.clone(cx, spans.part(cx, cx[source], 0, cx.index(op.operand("result_size")), source, "reads"))


@lowers_recorded("fill_buffer")
@lowers_queued("stream.cmd.fill", "stream.async.fill", "hal.device.queue.fill", "util.buffer.fill")
def _fill(cx: Lowering, op: Op) -> list[Lowered]:
    (target,), tied = spans.use_ranges(cx, op)
    if _is_for_a_device(op):
        width = _width(op.operand("value"))
        offset = cx.index(ranges_of(op)[0].offset or 0)
        describe = f"fills {{}} bytes at offset {{}}, but both must be multiples of the pattern's {width}".format
        is_ragged = cx.b.or_(*(cx.b.compare("!=", cx.b.remainder(n, width), 0) for n in (target.length, offset)))
        fault_if(cx, op, is_ragged, FaultKind.CRASH, describe, target.length, offset)
    fill(cx, target, op.operand("value"))
    return tied


@lowers("stream.async.splat", "stream.tensor.splat")
def _splat(cx: Lowering, op: Op) -> Lowered:
    size = cx.index(op.operand("result_size"))
    handle = spans.allocate(cx, size)
    fill(cx, spans.whole(cx, handle)._replace(length=size), op.operand("value"))
    return handle


def _width(value: Value) -> int:
    return max(storage_bits(value.type) // 8, 1)


def fill(cx: Lowering, target: Span, value: Value) -> None:
    """Writes the pattern once, and then doubles what is written."""
    b, bits, width = cx.b, storage_bits(value.type), _width(value)
    if bits <= 8:
        byte = b.mul(b.resize(cx[value], 32), INT32(0xFF // (2**bits - 1)))
        b.call_symbol("memset", POINTER, [target.address, byte, word(target.length)])
        return
    pattern = b.stack(BYTE, width)
    memory.store(b, memory.dense(b, value.type, pattern, []), [], cx[value])
    spans.move(cx, pattern, target.address, b.least(target.length, width))
    count = word(b.ceil_quotient(target.length, width))
    doublings = b.minus(64, b.intrinsic("ctlz", count, ir.Constant(ir.IntType(1), 0)))
    with b.loop(0, doublings, carried=[word(b.least(target.length, width))]) as loop:
        done = loop.carried[0]
        more = b.least(done, b.minus(target.length, done))
        spans.move(cx, target.address, b.advance(target.address, BYTE, done), more)
        loop.carried = [b.plus(done, more)]


@lowers("stream.resource.load", "stream.async.load", "hal.buffer.load", "util.buffer.load")
def _load(cx: Lowering, op: Op) -> Lowered:
    (source,), _ = spans.use_ranges(cx, op)
    return memory.load(cx.b, source.as_buffer(cx, op.result.type, []), [])


@lowers("stream.resource.store", "stream.async.store", "hal.buffer.store", "util.buffer.store")
def _store(cx: Lowering, op: Op) -> list[Lowered]:
    ((target,), tied), value = spans.use_ranges(cx, op), op.operand("value")
    memory.store(cx.b, target.as_buffer(cx, value.type, []), [], cx[value])
    return tied


@lowers("util.buffer.compare")
def _compare(cx: Lowering, op: Op) -> Lowered:
    (left, right), _ = spans.use_ranges(cx, op)
    order = cx.b.call_symbol("memcmp", INT32, [left.address, right.address, word(left.length)])
    return cx.b.icmp_signed("==", order, INT32(0))


@lowers_recorded("flush_buffer", "invalidate_buffer")
@lowers_queued("stream.cmd.flush", "stream.cmd.invalidate", "stream.cmd.discard")
def _only_check(cx: Lowering, op: Op) -> None:
    """All memory is the host's."""
    spans.locate(cx, ranges_of(op)[0])
