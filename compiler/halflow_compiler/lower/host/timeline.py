"""Fences and timepoints, and how an op of host code takes its place among them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir

from halflow_compiler.backend import native
from halflow_compiler.backend.commands import Order, Ordering
from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.host import heap
from halflow_compiler.lower.llvm.values import INT32, VOID, Index, Lowered, word
from halflow_compiler.model.entry_points import FENCE
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I64

_STATUS = heap.FIELDS
_REACHED, _DEADLINE_EXCEEDED, _PENDING = 0, 4, 17  # IREE's status codes

Emit = Callable[[Lowering, Op], "list[Lowered] | None"]


def is_observed(cx: Lowering) -> bool:
    return cx.unit.kernel is None and (cx.options.guards or cx.options.trace)


def tell(cx: Lowering, site: Callable[..., native.Observed], words: Sequence[Index] = (), **facts: object) -> None:
    """Sends words or pointers to the runner, if it listens."""
    if is_observed(cx):
        number = cx.unit.site(site(cx.op, (I64,) * len(words), **facts))
        cx.b.call_symbol(native.REPORT, VOID, [word(number), cx.b.write_words([word(each) for each in words])])


def order(cx: Lowering, step: Order, fences: Sequence[ir.Value] = ()) -> None:
    tell(cx, Ordering, fences, order=step)


def new_fence(cx: Lowering, status: int = _PENDING) -> ir.Value:
    fence = heap.new(cx, _STATUS + 1)
    heap.put(cx, fence, _STATUS, status)
    return fence


def _status(cx: Lowering, fence: ir.Value) -> ir.Value:
    return heap.number(cx, heap.or_nothing(cx, fence), _STATUS)


def _set_status(cx: Lowering, fence: ir.Value, status: Index) -> None:
    with cx.b.if_then(cx.b.not_(heap.is_null(cx, fence))):
        heap.put(cx, fence, _STATUS, status)


def require_reached(cx: Lowering, op: Op, fence: Value) -> None:
    """Work that has to wait for something later in the text cannot be run at once."""
    status = _status(cx, cx[fence])
    early = (
        f"halflow cannot run `{op.name}` before {fence.name} is signalled: it runs queue ops in the order of the text"
    )
    fault_if(cx, op, cx.b.compare("==", status, _PENDING), FaultKind.UNSUPPORTED, lambda: early)
    failed = f"waits for {fence.name}, which has failed with status {{}}".format
    fault_if(cx, op, cx.b.compare("!=", status, _REACHED), FaultKind.ASSERT, failed, status)


@contextmanager
def queued(cx: Lowering, op: Op) -> Iterator[list[Lowered]]:
    """Surrounds the work of an op that may wait and signal. The list then holds the timepoint that it gives, if any."""
    gives_timepoint = op.traits.signature.find("timepoint") is not None
    made: list[Lowered] = []
    if not gives_timepoint and "signal" not in op.groups:
        yield made
        return
    for fence in op.operands("waits"):
        if fence.type == FENCE:
            require_reached(cx, op, fence)
    order(cx, Order.SUBMIT, [cx[fence] for fence in op.operands("waits")])
    yield made
    signalled = [cx[fence] for fence in op.operands("signal")]
    for handle in signalled:
        _set_status(cx, handle, _REACHED)
    if gives_timepoint:
        made.append(new_fence(cx, _REACHED) if is_observed(cx) else heap.NULL)
    order(cx, Order.SIGNAL, [*signalled, *made])


def lowers_queued(*names: str) -> Callable[[Emit], Emit]:
    """Registers a lowering that returns the op's results but for its timepoint."""

    def register(emit: Emit) -> Emit:
        @lowers(*names)
        def lower(cx: Lowering, op: Op) -> list[Lowered]:
            with queued(cx, op) as timepoint:
                results = emit(cx, op) or []
            return [*results, *timepoint]

        return emit

    return register


@lowers_queued(
    "stream.timepoint.immediate",
    "stream.timepoint.join",
    "stream.timepoint.import",
    "stream.timepoint.chain_external",
    "stream.timepoint.barrier",
    "stream.resource.transients",
    "hal.fence.join",
    "hal.device.queue.barrier",
)
def _only_order(cx: Lowering, op: Op) -> list[Lowered]:
    return [cx[value] for value in op.operands("source")]


@lowers("stream.timepoint.export")
def _export(cx: Lowering, op: Op) -> list[Lowered]:
    return [cx[op.operand("waits")]] * len(op.results)


@lowers("stream.timepoint.await")
def _await_timepoint(cx: Lowering, op: Op) -> list[Lowered]:
    order(cx, Order.AWAIT, [cx[op.operand("waits")]])
    return [cx[value] for value in op.operands("source")]


@lowers("hal.fence.create")
def _create(cx: Lowering, op: Op) -> Lowered:
    return new_fence(cx)


@lowers("hal.fence.signal", "hal.fence.fail")
def _signal(cx: Lowering, op: Op) -> None:
    status = op.optional_operand("status")
    signal(cx, cx[op.operand("fence")], cx.b.resize(cx[status], 64) if status else _REACHED)


def signal(cx: Lowering, fence: ir.Value, status: Index = _REACHED) -> None:
    """From the host."""
    order(cx, Order.SUBMIT)
    _set_status(cx, fence, status)
    order(cx, Order.SIGNAL, [fence])


@lowers("hal.fence.query")
def _query(cx: Lowering, op: Op) -> Lowered:
    order(cx, Order.AWAIT, [cx[op.operand("fence")]])
    return cx.b.resize(_status(cx, cx[op.operand("fence")]), 32)


@lowers("hal.fence.await")
def _await_fences(cx: Lowering, op: Op) -> Lowered:
    b, worst = cx.b, word(_REACHED)
    is_endless = b.icmp_signed("<", cx[op.operand("timeout_millis")], INT32(0))
    for fence in op.operands("fences"):
        status = _status(cx, cx[fence])
        is_pending = b.compare("==", status, _PENDING)
        describe = f"waits for ever: nothing has signalled {fence.name}".format
        fault_if(cx, op, b.and_(is_pending, is_endless), FaultKind.ASSERT, describe)
        worst = b.greatest(worst, b.select(is_pending, word(_DEADLINE_EXCEEDED), status))
    order(cx, Order.AWAIT, [cx[fence] for fence in op.operands("fences")])
    return b.resize(worst, 32)


@lowers("hal.device.queue.flush")
def _flush(cx: Lowering, op: Op) -> None:
    """Nothing is held back."""
