"""The native entry of a kernel: a loop over a range of workgroups."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.lower import crossing, workgroup
from halflow_compiler.lower.builder import Builder
from halflow_compiler.lower.context import Lowering
from halflow_compiler.lower.dialects.interface import slot_types, view_binding
from halflow_compiler.lower.regions import call_region, lower_pending
from halflow_compiler.lower.unit import Unit
from halflow_compiler.lower.values import POINTER, VOID, WORD, word
from halflow_compiler.lower.words import WordReader
from halflow_compiler.model.buffers import is_buffer
from halflow_compiler.model.executables import Export
from halflow_compiler.native import LoweringError, word_count
from halflow_parser.ir import Region
from halflow_parser.types import ShapedType


def lower_kernel(unit: Unit) -> None:
    export = unit.kernel
    body = export.body if export else None
    assert export is not None and body is not None  # its dispatch has seen to that
    function = unit.function(unit.symbol, VOID, [POINTER, WORD, WORD, POINTER], public=True)
    launch, first, end, cursor = function.args
    cx = Lowering(unit, function, export.op)
    b, (constants, bindings) = cx.b, slot_types(export)
    # In a slot of the entry's own, LLVM can keep the launch in registers, whatever the kernel stores.
    length = workgroup.BINDINGS + 2 * bindings + sum(map(word_count, constants))
    cx.workgroup = b.stack(WORD, length)
    b.store(cursor, b.advance(cx.workgroup, WORD, workgroup.CURSOR))
    size = word(8 * (length - workgroup.COUNT))
    b.call_symbol("memcpy", POINTER, [b.advance(cx.workgroup, WORD, workgroup.COUNT), launch, size])
    arguments = _arguments(cx, export, body, bindings)
    count_x, count_y = (b.intrinsic("umax", b.read_word(launch, axis), word(1)) for axis in range(2))
    row = b.udiv(first, count_x)
    with b.loop(first, end, carried=[b.urem(first, count_x), b.urem(row, count_y), b.udiv(row, count_y)]) as loop:
        b.publish(loop.index, cursor)
        for axis, id_ in enumerate(loop.carried):
            b.store(id_, b.advance(cx.workgroup, WORD, workgroup.ID + axis))
        call_region(cx, body, arguments)
        x, carry = _count_on(b, loop.carried[0], word(1), count_x)
        y, carry = _count_on(b, loop.carried[1], carry, count_y)
        loop.carried = [x, y, b.add(loop.carried[2], carry)]
    b.ret_void()
    unit.has_loops = True
    lower_pending(unit)


def _count_on(b: Builder, digit: ir.Value, step: ir.Value, base: ir.Value) -> tuple[ir.Value, ir.Value]:
    """The next digit and its carry, which spares each workgroup two divisions."""
    digit = b.add(digit, step)
    wraps = b.icmp_unsigned("==", digit, base)
    return b.select(wraps, word(0), digit), b.resize(wraps, 64)


def _arguments(cx: Lowering, export: Export, body: Region, bindings: int) -> list[ir.Value]:
    """What the body of a flow or stream kernel takes. A `!stream.binding` is the number of its slot."""
    if export.kind.has_layout and body.entry.arguments:
        raise LoweringError(body.op.location, f"the function of {export.label} must take no arguments")
    constants = WordReader(cx.b, cx.workgroup, workgroup.BINDINGS + 2 * bindings)
    slots = iter(range(bindings))
    arguments: list[ir.Value] = []
    for value in body.entry.arguments:
        if not is_buffer(value.type):
            arguments.append(constants.scalar(value.type))
        elif isinstance(value.type, ShapedType):
            # `flow.dispatch.tie_shape`, or each load and store, supplies the dynamic sizes.
            view = view_binding(cx, next(slots), value.type, [size or 0 for size in value.type.shape])
            arguments += crossing.flatten(cx, value.type, view)
        else:
            arguments.append(word(next(slots)))
    return arguments
