"""Runs one export, or a bare function, without a host function."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec import Struct

from halflow_compiler.backend.native import EntrySignature, ExportCall, LoweringError, storage_bits
from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.lower.dialects.dispatch import Launch, count_workgroups, launch_kernel
from halflow_compiler.lower.dialects.interface import is_readonly, ops_of, slot_types
from halflow_compiler.lower.entries import host
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import BYTE, Buffer, Index
from halflow_compiler.model.executables import Export, export_of
from halflow_compiler.model.folding import fold, fold_shape, unknowns_of
from halflow_compiler.model.interface import Interface, Subspan, interface_of
from halflow_parser.ir.attributes import DialectAttr, StridedLayout, as_integer, as_items
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import F32, I8, FloatType, MemRefType, ShapedType, TensorType, Type, VectorType

_ORDINAL = "iree_tensor_ext.dispatch.workload.ordinal"

Number = int | float


def binding_types(target: Op, given: Sequence[Number] = ()) -> tuple[TensorType, ...]:
    """The smallest static tensor that holds all the subspans of each binding, given the first constants."""
    export = _export(target)
    interface = interface_of(export)
    _require_sizes(export, interface, given)
    known = _known_values(interface, _complete(export, given))
    bindings = (interface.subspans_of(slot) for slot in range(slot_types(export)[1]))
    return tuple(_binding_type([_required_extent(subspan, known) for subspan in each]) for each in bindings)


def lower_export_entry(unit: Unit, call: ExportCall) -> EntrySignature:
    export = _export(call.target)
    types, numbers = slot_types(export)[0], _complete(export, call.constants)
    if assumed := numbers[len(call.constants) :]:
        message = (
            f"{export.label} takes {len(types)} constants; for those not given it got {_flags('constant', assumed)}"
        )
        unit.compilation.note(call.target, message)
    cx, arguments = host.begin_entry(unit)
    written = [slot for slot in range(len(call.bindings)) if not is_readonly(export, slot)]
    buffers = [arguments.value(type_) for type_ in call.bindings]
    buffers = [cx.clone(buffer) if slot in written else buffer for slot, buffer in enumerate(buffers)]
    workload = [] if call.workgroup_count else _workload(export, call.workload, numbers)
    values = [(type_, _constant(type_, number)) for type_, number in zip(types, numbers, strict=True)]
    launch = Launch(call.target, workload, values, buffers, list(call.bindings))
    launch_kernel(cx, launch, export, call.workgroup_count or count_workgroups(cx, launch, export))
    results = [_result(cx, call, slot, buffers[slot], numbers) for slot in written]
    host.end_entry(cx, [buffer for buffer, _ in results])
    return EntrySignature(call.bindings, tuple(type_ for _, type_ in results))


def _result(
    cx: Lowering, call: ExportCall, slot: int, buffer: Buffer, numbers: Sequence[Number]
) -> tuple[Buffer, TensorType]:
    """A binding; or its one subspan, if the binding is only as long as that needs. A dump puts them far inside."""
    interface, whole = interface_of(_export(call.target)), call.bindings[slot]
    subspans, known = interface.subspans_of(slot), _known_values(interface, numbers)
    extent = _extent(subspans[0], known) if len(subspans) == 1 else None
    if extent is None or not extent.is_dense or extent.type == whole or _binding_type([extent]) != whole:
        return buffer, whole
    message = f"the result is {subspans[0].value.name}, the {extent.type} at byte {extent.offset} of binding {slot}"
    cx.unit.compilation.note(subspans[0].value.op, message)
    start = cx.b.advance(buffer.base, BYTE, extent.offset)
    view = cx.clone(memory.dense(cx.b, whole.element, start, cx.sizes(extent.type, ())))
    cx.release(buffer)
    return view, extent.type


def _export(target: Op) -> Export:
    export = export_of(target)
    if export is None:
        raise LoweringError(target.location, f"`{target.name}` is not an export, nor a function with a `hal.interface`")
    return export


def _constant(type_: Type, number: Number) -> Index:
    """A float given for an integer slot is passed as its bits, as the host would."""
    if isinstance(number, float) and not isinstance(type_, FloatType):
        return constants.from_bits(type_, int(constants.float_bits(F32, [number])[0]))
    return constants.scalar_constant(type_, number)


def _complete(export: Export, given: Sequence[Number]) -> list[Number]:
    """The constants, with what `util.assume.int` promises first, or 0, for those not given."""
    count, interface = len(slot_types(export)[0]), interface_of(export)
    if len(given) > count:
        raise LoweringError(export.op.location, f"{export.label} takes {count} constants, but {len(given)} were given")
    promised = ([_promised(read.meaning) for read in interface.reads_of(slot)] for slot in range(len(given), count))
    return [*given, *(max(numbers, default=0) for numbers in promised)]


def _promised(value: Value) -> int:
    if value.op.name != "util.assume.int" or value.index >= len(
        lists := as_items(value.op.attributes.get("assumptions"))
    ):
        return 0
    first = next(iter(as_items(lists[value.index])), None)
    return (as_integer(first.get("umin")) if isinstance(first, DialectAttr) else None) or 0


def _known_values(interface: Interface, numbers: Sequence[Number]) -> dict[Value, int]:
    reads = (read for read in interface.constants if 0 <= read.slot < len(numbers))
    return {read.value: number for read in reads if isinstance(number := numbers[read.slot], int)}


def _require_sizes(export: Export, interface: Interface, given: Sequence[Number]) -> None:
    dims = [dim for subspan in interface.subspans for dim in subspan.dynamic_dims]
    sources = {value for dim in dims for value in unknowns_of(dim)}
    zeros = dict.fromkeys(sources, 0)
    # IREE splits a size into two words, of which the high one may as well stay 0.
    needed = {
        read.slot: read.meaning.name
        for read in interface.constants
        if read.value in sources and all((fold(dim, {**zeros, read.value: 1}) or 0) < 2**32 for dim in dims)
    }
    if not needed or max(needed) < len(given):
        return
    names = ", ".join(f"{slot} ({needed[slot]})" for slot in sorted(needed))
    numbers = list(enumerate(_complete(export, given)))[: max(needed) + 1]
    flags = _flags("constant", ["N" if slot in needed and slot >= len(given) else number for slot, number in numbers])
    message = f"the sizes of the bindings of {export.label} depend on its constant{'s' * (len(needed) > 1)} {names}"
    raise LoweringError(export.op.location, message, help=f"give {'them' if len(needed) > 1 else 'it'} with {flags}")


class _Extent(Struct, frozen=True):
    """Where a subspan lies in its binding."""

    type: TensorType
    offset: int  # in bytes
    span: int  # in elements, with the gaps between them

    @property
    def is_dense(self) -> bool:
        return self.span == self.type.element_count

    @property
    def end_bit(self) -> int:
        return 8 * self.offset + self.span * storage_bits(self.type.element)


def _binding_type(extents: list[_Extent]) -> TensorType:
    if not extents:
        return TensorType((0,), I8)
    last = max(extents, key=lambda extent: (extent.end_bit, -extent.offset))
    if last.is_dense and not last.offset:
        return last.type
    return TensorType((-(-last.end_bit // storage_bits(last.type.element)),), last.type.element)


def _extent(subspan: Subspan, known: dict[Value, int]) -> _Extent | None:
    type_ = subspan.value.type
    shape = fold_shape(type_, subspan.dynamic_dims, known) if isinstance(type_, ShapedType) else (None,)
    offset = fold(subspan.byte_offset, known) if subspan.byte_offset else 0
    sizes = [size for size in shape if size is not None and size >= 0]
    if not isinstance(type_, ShapedType) or len(sizes) < len(shape) or offset is None or offset < 0:
        return None
    span, layout = math.prod(sizes), type_.layout if isinstance(type_, MemRefType) else None
    if isinstance(layout, StridedLayout) and span:
        reach = sum((size - 1) * (stride or 0) for size, stride in zip(sizes, layout.strides, strict=True))
        span = max(span, reach + 1) + (layout.offset or 0)
    if isinstance(type_.element, VectorType):
        lanes = storage_bits(type_.element) // storage_bits(type_.element.element)
        return _Extent(TensorType((*shape, lanes), type_.element.element), offset, span * lanes)
    return _Extent(TensorType(shape, type_.element), offset, span)


def _required_extent(subspan: Subspan, known: dict[Value, int]) -> _Extent:
    extent = _extent(subspan, known)
    if extent is None:
        message = f"the size of binding {subspan.slot} cannot be worked out from the constants"
        raise LoweringError(subspan.value.location, message, help="give every binding, as in `--binding=8xf32=0`")
    return extent


def _workload(export: Export, given: Sequence[int], numbers: Sequence[Number]) -> list[Index]:
    """Values not given are those that the kernel ties to the workload. One that no op computes with does not matter."""
    interface = interface_of(export)
    known = _known_values(interface, numbers)
    ops = (op for op in ops_of(export) if op.name == _ORDINAL)
    tied = {op.integer("ordinal"): fold(op.result, known) for op in ops}
    workload: list[Index] = list(given)
    for position, argument in list(enumerate(export.workload or ()))[len(given) :]:
        if tied.get(position) is None and any("workgroup_count_" not in use.op.name for use in argument.uses):
            names = [value.name for value in export.workload or ()]
            message = f"the grid of {export.label} depends on its workload: {', '.join(names)}"
            advice = f"give {_flags('workload', ['N'] * len(names))}, or --workgroup_count=X,Y,Z"
            raise LoweringError(export.op.location, message, help=advice)
        workload.append(tied.get(position) or 0)
    return workload


def _flags(name: str, values: Sequence[object]) -> str:
    return " ".join(f"--{name}={value}" for value in values)
