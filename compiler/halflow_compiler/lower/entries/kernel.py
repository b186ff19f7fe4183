"""The native entry of a kernel: a loop over a range of workgroups."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from llvmlite import ir

from halflow_compiler.backend.native import word_count
from halflow_compiler.lower.core import workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.regions import lower_pending
from halflow_compiler.lower.core.registry import naming_types
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.lower.entries.kernel_body import call_body
from halflow_compiler.lower.gpu.device import Device
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import POINTER, VOID, WORD, word
from halflow_compiler.model.executables import Export
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.threads import threading_of


def lower_kernel(unit: Unit) -> None:
    export = unit.kernel
    body = export.body if export else None
    assert export is not None and body is not None  # its dispatch has seen to that
    threading = threading_of(export)
    unit.device = device = Device(unit, export, threading) if threading else None
    with (
        naming_types(body.op),
        kernel_entry(unit, device) as cx,
        device.launch(cx, device.running) if device and device.running else nullcontext(),
    ):
        call_body(cx, export, body)
    lower_pending(unit)
    if device:
        device.complete()


@contextmanager
def kernel_entry(unit: Unit, device: Device | None = None) -> Iterator[Lowering]:
    """Builds a kernel's native function. The code inside runs once for each workgroup."""
    assert unit.kernel is not None
    function = unit.function(unit.symbol, VOID, [POINTER, WORD, WORD, POINTER], public=True)
    launch, first, end, cursor = function.args
    cx = Lowering(unit, function, unit.kernel.op)
    cx.workgroup = _copy_launch(cx.b, unit.kernel, launch, cursor)
    with (
        device.dispatching(cx, first) if device else nullcontext((first, end)) as share,
        _each_workgroup(cx, *share, cursor, device),
    ):
        yield cx
    cx.b.ret_void()
    unit.has_loops = True


def _copy_launch(b: Builder, export: Export, launch: ir.Value, cursor: ir.Value) -> ir.Value:
    """In a slot of the entry's own, LLVM can keep the launch in registers, whatever the kernel stores."""
    interface = interface_of(export)
    constants = map(interface.constant_type, range(interface.constant_count))
    length = workgroup.BINDINGS + 2 * interface.binding_count + sum(map(word_count, constants))
    words = b.stack(WORD, length)
    b.store(cursor, b.advance(words, WORD, workgroup.CURSOR))
    size = word(8 * (length - workgroup.COUNT))
    b.call_symbol("memcpy", POINTER, [b.advance(words, WORD, workgroup.COUNT), launch, size])
    return words


@contextmanager
def _each_workgroup(
    cx: Lowering, first: ir.Value, end: ir.Value, cursor: ir.Value, device: Device | None
) -> Iterator[None]:
    b = cx.b
    count_x, count_y = (b.greatest(b.read_word(cx.workgroup, workgroup.COUNT + axis), 1) for axis in range(2))
    row = b.udiv(first, count_x)
    with b.loop(first, end, carried=[b.urem(first, count_x), b.urem(row, count_y), b.udiv(row, count_y)]) as loop:
        b.publish(loop.index, cursor)
        if device:
            device.enter_workgroup(cx, loop.index, count_x, count_y)
        for axis, id_ in enumerate(loop.carried):
            b.store(id_, b.advance(cx.workgroup, WORD, workgroup.ID + axis))
        yield
        x, carry = _count_on(b, loop.carried[0], word(1), count_x)
        y, carry = _count_on(b, loop.carried[1], carry, count_y)
        loop.carried = [x, y, b.add(loop.carried[2], carry)]


def _count_on(b: Builder, digit: ir.Value, step: ir.Value, base: ir.Value) -> tuple[ir.Value, ir.Value]:
    """The next digit and its carry, which spares each workgroup two divisions."""
    digit = b.add(digit, step)
    wraps = b.icmp_unsigned("==", digit, base)
    return b.select(wraps, word(0), digit), b.resize(wraps, 64)
