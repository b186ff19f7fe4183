"""Runs one export, or a bare function, without a host function."""

from __future__ import annotations

from collections.abc import Sequence

from halflow_compiler.backend.native import ExportCall
from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.lower.dialects.dispatch import Launch, launch_kernel
from halflow_compiler.lower.dialects.grid import count_workgroups
from halflow_compiler.lower.entries import host
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import BYTE, Buffer, Index
from halflow_compiler.model.entry_points import EntrySignature
from halflow_compiler.model.errors import LoweringError
from halflow_compiler.model.executables import Export, Kind
from halflow_compiler.model.footprints import extent_of
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.lone_exports import (
    Number,
    binding_type,
    complete_constants,
    complete_workload,
    known_values,
    lacks_grid,
    require_export,
    spell_flags,
)
from halflow_parser.ir.types import F32, FloatType, TensorType, Type


def lower_export_entry(unit: Unit, call: ExportCall) -> EntrySignature:
    export = require_export(call.target)
    interface, numbers = interface_of(export), complete_constants(export, call.constants)
    if assumed := numbers[len(call.constants) :]:
        message = f"{export.label} takes {len(numbers)} constants; for those not given it got "
        unit.compilation.note(call.target, message + spell_flags("constant", assumed))
    if not call.workgroup_count and lacks_grid(export):
        _without_grid(unit, export)
    cx, arguments = host.begin_entry(unit)
    written = [slot for slot in range(len(call.bindings)) if not interface.is_read_only(slot)]
    buffers = [arguments.value(type_) for type_ in call.bindings]
    buffers = [cx.clone(buffer) if slot in written else buffer for slot, buffer in enumerate(buffers)]
    workload = [] if call.workgroup_count else complete_workload(export, call.workload, numbers)
    types = map(interface.constant_type, range(len(numbers)))
    values = [(type_, _constant(type_, number)) for type_, number in zip(types, numbers, strict=True)]
    launch = Launch(call.target, list(workload), values, buffers, list(call.bindings))
    launch_kernel(cx, launch, export, call.workgroup_count or count_workgroups(cx, launch.op, launch.workload, export))
    results = [_result(cx, call, slot, buffers[slot], numbers) for slot in written]
    host.end_entry(cx, [buffer for buffer, _ in results])
    return EntrySignature(call.bindings, tuple(type_ for _, type_ in results))


def _without_grid(unit: Unit, export: Export) -> None:
    """IREE gives a hand-written export one workgroup, but a dump has only lost its grid."""
    message, advice = f"the text does not say how many workgroups {export.label} has", "give --workgroup_count=X,Y,Z"
    if export.op.document.is_dump or export.is_lowered:
        raise LoweringError(export.op.location, message, help=advice)
    if export.kind is Kind.BARE:
        unit.compilation.note(export.op, f"{message}, so it ran as one; {advice}")


def _result(
    cx: Lowering, call: ExportCall, slot: int, buffer: Buffer, numbers: Sequence[Number]
) -> tuple[Buffer, TensorType]:
    """A binding; or its one subspan, if the binding is only as long as that needs. A dump puts them far inside."""
    interface, whole = interface_of(require_export(call.target)), call.bindings[slot]
    subspans, known = interface.subspans_of(slot), known_values(interface, numbers)
    extent = extent_of(subspans[0], known) if len(subspans) == 1 else None
    if extent is None or not extent.is_dense or extent.type == whole or binding_type([extent]) != whole:
        return buffer, whole
    message = f"the result is {subspans[0].value.name}, the {extent.type} at byte {extent.offset} of binding {slot}"
    cx.unit.compilation.note(subspans[0].value.op, message)
    start = cx.b.advance(buffer.base, BYTE, extent.offset)
    view = cx.clone(memory.dense(cx.b, whole.element, start, cx.sizes(extent.type, ())))
    cx.release(buffer)
    return view, extent.type


def _constant(type_: Type, number: Number) -> Index:
    """A float given for an integer slot is passed as its bits, as the host would."""
    if isinstance(number, float) and not isinstance(type_, FloatType):
        return constants.from_bits(type_, int(constants.float_bits(F32, [number])[0]))
    return constants.scalar_constant(type_, number)
