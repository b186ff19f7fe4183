"""Allocating, viewing and freeing resources and buffers."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.backend import native
from halflow_compiler.backend.commands import Lifetime
from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.host import heap, spans, timeline
from halflow_compiler.lower.host.spans import Kind
from halflow_compiler.lower.llvm.values import BIT, INT32, POINTER, VOID, Index, Lowered, word
from halflow_compiler.model.benchmarks import is_benchmark_setup
from halflow_compiler.model.ranges import Range, as_use, ranges_of
from halflow_parser.ir.tree import Op


@lowers(
    "stream.resource.alloc", "stream.async.alloca", "stream.tensor.empty", "hal.allocator.allocate", "util.buffer.alloc"
)
def _allocate(cx: Lowering, op: Op) -> Lowered:
    size, is_input = cx.index(op.operand("result_size")), is_benchmark_setup(op)
    handle = spans.allocate(cx, size, is_undefined=not is_input)
    if is_input:
        cx.b.call_symbol("memset", POINTER, [spans.whole(cx, handle).address, INT32(0), word(size)])
    return handle


@timeline.lowers_queued("stream.resource.alloca", "hal.device.queue.alloca")
def _allocate_in_queue(cx: Lowering, op: Op) -> list[Lowered]:
    handle = spans.allocate(cx, cx.index(op.operand("result_size")), Kind.TRANSIENT, is_undefined=True)
    timeline.tell(cx, Lifetime, spans.whole(cx, handle), range=Range(as_use(op.result), writes=True), frees=False)
    return [handle]


@timeline.lowers_queued("stream.resource.dealloca", "hal.device.queue.dealloca")
def _free_in_queue(cx: Lowering, op: Op) -> None:
    """IREE leaves alone what no queue has allocated."""
    root = heap.or_nothing(cx, spans.whole(cx, cx[op.operand("target")]).root)
    with cx.b.if_then(cx.b.compare("==", heap.number(cx, root, spans.KIND), Kind.TRANSIENT)):
        timeline.tell(cx, Lifetime, spans.whole(cx, root), range=Range(op.groups["target"][0], writes=True), frees=True)
        cx.b.call_symbol(native.RELEASE, VOID, [heap.pointer(cx, root, heap.BLOCK)])
        heap.put(cx, root, heap.BLOCK, heap.NULL)


@lowers("util.buffer.dealloc")
def _free(cx: Lowering, op: Op) -> None:
    """Only a hint: the memory lasts as long as the call."""


@lowers(
    "stream.resource.subview",
    "stream.file.constant",
    "hal.buffer.subspan",
    "hal.ex.file.from_memory",
    "util.buffer.subspan",
)
def _view(cx: Lowering, op: Op) -> Lowered:
    return spans.alias(cx, spans.locate(cx, ranges_of(op)[0]))


@lowers("stream.resource.try_map", "hal.allocator.import")
def _map(cx: Lowering, op: Op) -> list[Lowered]:
    if "variable" in str(op.results[1].type):
        return [BIT(0), heap.NULL]
    return [BIT(1), _view(cx, op)]


@lowers("stream.async.cast", "stream.async.barrier", "stream.async.transfer", "util.cast")
def _pass_on(cx: Lowering, op: Op) -> Lowered:
    return cx[op.operand("source")]


@lowers("stream.resource.size", "hal.buffer.length", "util.buffer.size")
def _length(cx: Lowering, op: Op) -> Lowered:
    return spans.whole(cx, cx[op.operand("source")]).length


@lowers("hal.buffer.assert")
def _assert(cx: Lowering, op: Op) -> None:
    buffer, least = op.operand("source"), cx.index(op.operand("minimum_length"))
    length, label = spans.whole(cx, cx[buffer]).length, op.string("message")

    def describe(length: int, least: int) -> str:
        return f"{label}: {buffer.name} has {length} bytes, but needs {least}"

    fault_if(cx, op, cx.b.icmp_unsigned("<", *cx.b.words(length, least)), FaultKind.ASSERT, describe, length, least)


_OWNER_CHANGES = {
    "stream.resource.retain": 1,
    "stream.resource.release": -1,
    "stream.resource.is_terminal": 0,
    "hal.buffer.allocation.preserve": 1,
    "hal.buffer.allocation.discard": -1,
    "hal.buffer.allocation.is_terminal": 0,
}


@lowers(*_OWNER_CHANGES)
def _count_owners(cx: Lowering, op: Op) -> list[Lowered]:
    root = heap.or_nothing(cx, spans.whole(cx, cx[op.operand("source")]).root)
    others = heap.number(cx, root, spans.OTHER_OWNERS)
    heap.put(cx, root, spans.OTHER_OWNERS, cx.b.plus(others, _OWNER_CHANGES[op.name]))
    return [cx.b.compare("==", others, 0)] * len(op.results)


@lowers("stream.resource.pack")
def _pack(cx: Lowering, op: Op) -> list[Lowered]:
    """No two slices share bytes here."""
    b = cx.b
    start = cx.index(op.optional_operand("offset") or 0)
    offsets: list[Index] = [start]
    for size in cx.indices(op.operands("dynamic_slice_sizes")):
        offsets.append(b.plus(offsets[-1], b.times(b.ceil_quotient(size, native.ALIGNMENT), native.ALIGNMENT)))
    return [word(each) for each in (offsets[-1], *offsets[:-1])]


@lowers("util.null")
def _null(cx: Lowering, op: Op) -> ir.Value:
    return heap.NULL


@lowers("util.cmp.eq", "util.cmp.ne")
def _compare(cx: Lowering, op: Op) -> Lowered:
    return cx.b.icmp_unsigned("==" if op.name.endswith("eq") else "!=", *(cx[value] for value in op.operands()))
