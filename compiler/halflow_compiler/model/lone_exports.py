"""What an export needs to run without a host: its constants, its workload and the types of its bindings."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from halflow_compiler.model.errors import LoweringError
from halflow_compiler.model.executables import Export, export_of
from halflow_compiler.model.folding import fold, unknowns_of
from halflow_compiler.model.footprints import Extent, extent_of, storage_bits
from halflow_compiler.model.interface import WORKLOAD_ORDINAL, Interface, Subspan, interface_of, workgroup_ids_in
from halflow_parser.ir.attributes import DialectAttr, as_integer, as_items
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import HAL_DEVICE, I8, ShapedType, TensorType

Number = int | float

_GIVE_BINDINGS = "give every binding, as in `--binding=8xf32=0`"


def binding_types(target: Op, given: Sequence[Number] = ()) -> tuple[TensorType, ...]:
    """The smallest static tensor that holds all the subspans of each binding, given the first constants."""
    export = require_export(target)
    interface = interface_of(export)
    if export.is_lowered and interface.binding_count:
        message = f"{export.label} is in the llvm dialect, which no longer says how large its bindings are"
        raise LoweringError(export.op.location, message, help=_GIVE_BINDINGS)
    _require_sizes(export, interface, given)
    known = known_values(interface, complete_constants(export, given))
    bindings = (interface.subspans_of(slot) for slot in range(interface.binding_count))
    return tuple(binding_type([_required_extent(subspan, known) for subspan in each]) for each in bindings)


def constants_from_bindings(target: Op, given: Sequence[Number], bound: Sequence[TensorType | None]) -> list[Number]:
    """The constants given, then those that the shapes of the bindings fix. Unchanged if some size stays open."""
    export = require_export(target)
    interface, numbers = interface_of(export), complete_constants(export, given)
    open_slots = {slot for slot in _size_slots(interface) if slot >= len(given)}
    length = max(open_slots, default=-1) + 1
    for dim, size in _bound_sizes(interface, bound):
        slots = open_slots & {read.slot for read in interface.constants if read.value in unknowns_of(dim)}
        if len(slots) == 1 and _solve(interface, numbers, min(slots), dim, size):
            open_slots -= slots
    return list(given) if open_slots else numbers[: max(length, len(given))]


def _bound_sizes(interface: Interface, bound: Sequence[TensorType | None]) -> Iterator[tuple[Value, int]]:
    """Each dynamic size of a subspan that covers a binding from its start, with what that binding makes it."""
    for subspan in interface.subspans:
        seen, held = subspan.value.type, bound[subspan.slot] if 0 <= subspan.slot < len(bound) else None
        if held is None or not isinstance(seen, ShapedType) or (subspan.byte_offset and fold(subspan.byte_offset) != 0):
            continue
        static_bits = math.prod(size for size in seen.shape if size is not None) * storage_bits(seen.element)
        held_bits = (held.element_count or 0) * storage_bits(held.element)
        if seen.dynamic_dims == 1 and static_bits and not held_bits % static_bits:
            yield from zip(subspan.dynamic_dims, [held_bits // static_bits], strict=False)
        elif seen.rank == held.rank:
            sizes = (size or 0 for size, static in zip(held.shape, seen.shape, strict=True) if static is None)
            yield from zip(subspan.dynamic_dims, sizes, strict=False)


def _solve(interface: Interface, numbers: list[Number], slot: int, dim: Value, size: int) -> bool:
    """Sets the constant in a slot so that a size, which grows evenly with it, comes out as wanted."""

    def size_with(number: int) -> int:
        numbers[slot] = number
        return fold(dim, known_values(interface, numbers)) or 0

    first = size_with(0)
    step = size_with(1) - first
    return step > 0 and size_with((size - first) // step) == size


def lacks_grid(export: Export) -> bool:
    """Whether the kernel tells its workgroups apart, though the text does not say how many there are."""
    return export.grid_region is None and (
        export.is_lowered or any(map(workgroup_ids_in, interface_of(export).functions))
    )


def require_export(target: Op) -> Export:
    export = export_of(target)
    if export is None:
        raise LoweringError(target.location, f"`{target.name}` is not an export, nor a function with a `hal.interface`")
    return export


def complete_constants(export: Export, given: Sequence[Number]) -> list[Number]:
    """The constants, with what `util.assume.int` promises first, or 0, for those not given."""
    interface = interface_of(export)
    count = interface.constant_count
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


def known_values(interface: Interface, numbers: Sequence[Number]) -> dict[Value, int]:
    reads = (read for read in interface.constants if 0 <= read.slot < len(numbers))
    return {read.value: number for read in reads if isinstance(number := numbers[read.slot], int)}


def _size_slots(interface: Interface) -> dict[int, str]:
    """The constants that the sizes of the subspans depend on, with their names."""
    dims = [dim for subspan in interface.subspans for dim in subspan.dynamic_dims]
    sources = {value for dim in dims for value in unknowns_of(dim)}
    zeros = dict.fromkeys(sources, 0)
    # IREE splits a size into two words, of which the high one may as well stay 0.
    return {
        read.slot: read.meaning.name
        for read in interface.constants
        if read.value in sources and all((fold(dim, {**zeros, read.value: 1}) or 0) < 2**32 for dim in dims)
    }


def _require_sizes(export: Export, interface: Interface, given: Sequence[Number]) -> None:
    needed = _size_slots(interface)
    if not needed or max(needed) < len(given):
        return
    names = ", ".join(f"{slot} ({needed[slot]})" for slot in sorted(needed))
    numbers = list(enumerate(complete_constants(export, given)))[: max(needed) + 1]
    flags = spell_flags(
        "constant", ["N" if slot in needed and slot >= len(given) else number for slot, number in numbers]
    )
    message = f"the sizes of the bindings of {export.label} depend on its constant{'s' * (len(needed) > 1)} {names}"
    raise LoweringError(export.op.location, message, help=f"give {'them' if len(needed) > 1 else 'it'} with {flags}")


def binding_type(extents: list[Extent]) -> TensorType:
    if not extents:
        return TensorType((0,), I8)
    last = max(extents, key=lambda extent: (extent.end_bit, -extent.offset))
    if last.is_dense and not last.offset:
        return last.type
    return TensorType((-(-last.end_bit // storage_bits(last.type.element)),), last.type.element)


def _required_extent(subspan: Subspan, known: dict[Value, int]) -> Extent:
    extent = extent_of(subspan, known)
    if extent is None:
        message = f"the size of binding {subspan.slot} cannot be worked out from the constants"
        raise LoweringError(subspan.value.location, message, help=_GIVE_BINDINGS)
    return extent


def complete_workload(export: Export, given: Sequence[int], numbers: Sequence[Number]) -> list[int]:
    """Values not given are those that the kernel ties to the workload. One that no op computes with does not matter."""
    interface = interface_of(export)
    known = known_values(interface, numbers)
    ops = (op for op in interface.walk() if op.name == WORKLOAD_ORDINAL)
    tied = {op.integer("ordinal"): fold(op.result, known) for op in ops}
    workload = list(given)
    region = export.grid_region
    arguments = [value for value in region.entry.arguments if value.type != HAL_DEVICE] if region else []
    for position, argument in list(enumerate(arguments))[len(given) :]:
        if tied.get(position) is None and any("workgroup_count_" not in use.op.name for use in argument.uses):
            names = [value.name for value in export.workload or ()]
            message = f"the grid of {export.label} depends on its workload: {', '.join(names)}"
            advice = f"give {spell_flags('workload', ['N'] * len(names))}, or --workgroup_count=X,Y,Z"
            raise LoweringError(export.op.location, message, help=advice)
        workload.append(tied.get(position) or 0)
    return workload


def spell_flags(name: str, values: Sequence[object]) -> str:
    return " ".join(f"--{name}={value}" for value in values)
