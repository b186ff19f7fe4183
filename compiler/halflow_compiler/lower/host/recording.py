"""Command buffers. A recorded command is a function of its own, with a copy of its op's operands."""

from __future__ import annotations

from collections.abc import Callable

from halflow_compiler.backend.commands import Order
from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.host import heap, spans, timeline
from halflow_compiler.lower.llvm.values import POINTER, VOID, Lowered, number_in
from halflow_compiler.model.ranges import bound_ranges
from halflow_parser.ir.tree import Op

_FIRST, _LAST, _IS_FINAL = range(heap.FIELDS, heap.FIELDS + 3)  # of a command buffer
_NEXT, _FUNCTION, _OPERANDS = range(heap.FIELDS, heap.FIELDS + 3)  # of a command; the buffer is the chain's head


def lowers_recorded(*names: str) -> Callable[[timeline.Emit], timeline.Emit]:
    """Registers a lowering whose code runs each time that the op's command buffer is executed."""

    def register(emit: timeline.Emit) -> timeline.Emit:
        lowers(*(f"hal.command_buffer.{name}" for name in names))(lambda cx, op: _record(cx, op, emit))
        return emit

    return register


def _record(cx: Lowering, op: Op, emit: timeline.Emit) -> None:
    function = cx.unit.function("command", VOID, [POINTER, POINTER])
    later = Lowering(cx.unit, function, op)
    later.b.loop_depth, later.values[spans.TABLE] = cx.b.loop_depth, function.args[1]
    kept: list[Lowered] = []
    for value in dict.fromkeys(op.operands()):
        if number_in(cx[value]) is None:
            later.values[value] = later.b.read_word(function.args[0], _OPERANDS + len(kept), cx[value].type)
            kept.append(cx[value])
        else:
            later.values[value] = cx[value]
    emit(later, op)
    later.b.ret_void()
    commands, command = _require_state(cx, op, "command_buffer", is_final=False), heap.new(cx, _OPERANDS + len(kept))
    heap.put(cx, command, _FUNCTION, function, *kept)
    heap.put(cx, heap.pointer(cx, commands, _LAST), _NEXT, command)
    heap.put(cx, commands, _LAST, command)


def _require_state(cx: Lowering, op: Op, group: str, *, is_final: bool) -> Lowered:
    value = op.operand(group)
    fault_if(cx, op, heap.is_null(cx, cx[value]), FaultKind.CRASH, f"{value.name} is null".format)
    is_wrong = cx.b.compare("!=", heap.number(cx, cx[value], _IS_FINAL), int(is_final))
    message = f"{value.name} is {'not yet' if is_final else 'already'} finalized"
    fault_if(cx, op, is_wrong, FaultKind.ASSERT, message.format)
    return cx[value]


@lowers("hal.command_buffer.create")
def _create(cx: Lowering, op: Op) -> Lowered:
    commands = heap.new(cx, _IS_FINAL + 1)
    heap.put(cx, commands, _LAST, commands)
    return commands


@lowers("hal.command_buffer.finalize")
def _finalize(cx: Lowering, op: Op) -> None:
    heap.put(cx, _require_state(cx, op, "command_buffer", is_final=False), _IS_FINAL, 1)


@lowers("hal.command_buffer.begin_debug_group", "hal.command_buffer.end_debug_group")
def _debug_group(cx: Lowering, op: Op) -> None:
    """Only a profiler would see it."""


@lowers_recorded("execution_barrier")
def _barrier(cx: Lowering, op: Op) -> None:
    timeline.order(cx, Order.MERGE)
    timeline.order(cx, Order.FORK)


@timeline.lowers_queued("hal.device.queue.execute", "hal.device.queue.execute.indirect")
def _execute(cx: Lowering, op: Op) -> None:
    commands, rows = _require_state(cx, op, "commands", is_final=True), bound_ranges(op)
    table = heap.new(cx, spans.FIELDS + len(rows))
    heap.put(cx, table, spans.LENGTH, len(rows))
    heap.put(cx, table, spans.FIELDS, *(spans.alias(cx, spans.locate(cx, row)) for row in rows))
    timeline.order(cx, Order.FORK)
    with heap.each_linked(cx, heap.pointer(cx, commands, _FIRST), _NEXT) as command:
        timeline.order(cx, Order.BRANCH)
        cx.b.call_pointer(heap.pointer(cx, command, _FUNCTION), VOID, [command, table])
    timeline.order(cx, Order.MERGE)
