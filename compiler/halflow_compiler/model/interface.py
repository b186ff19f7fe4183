"""The kernel's side of a dispatch: how it reads each constant and sees each binding, through the functions it calls."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec import Struct

from halflow_compiler.model.buffers import Effect, Trace, is_buffer, trace
from halflow_compiler.model.captures import captures_of
from halflow_compiler.model.executables import EXECUTABLES, Export, Kind, exports_running
from halflow_compiler.model.functions import CALLS, callee_of, calls_in, reachable_functions
from halflow_compiler.model.layouts import PipelineLayout, layout_of, read_flags
from halflow_parser.ir.symbols import nearest_table
from halflow_parser.ir.tree import UNDEFINED, Op, Use, Value, cached_on_op
from halflow_parser.ir.types import I32, STREAM_BINDING, DispatchTensorType, Type, bit_width

T = TypeVar("T")

CONSTANT_LOAD = "hal.interface.constant.load"
SUBSPAN = "hal.interface.binding.subspan"
STREAM_SUBSPAN = "stream.binding.subspan"
WORKLOAD_ORDINAL = "iree_tensor_ext.dispatch.workload.ordinal"
WORKGROUP_QUERIES = tuple(
    f"{prefix}.workgroup.{query}"
    for prefix in ("hal.interface", "stream.dispatch", "flow.dispatch")
    for query in ("id", "count", "size")
)

# They give a push constant another type, and keep what it stands for.
_REINTERPRETATIONS = frozenset(
    {
        "arith.bitcast",
        "arith.index_cast",
        "arith.index_castui",
        "arith.trunci",
        WORKLOAD_ORDINAL,
        "util.assume.int",
    }
)


class ConstantRead(Struct, frozen=True, eq=False):
    slot: int  # may lie past the layout
    value: Value  # the result of a `hal.interface.constant.load`, or a scalar argument of the body

    @property
    def meaning(self) -> Value:
        """The value after its casts, such as `%alpha: f32` for an i32 that is only bitcast."""
        value, seen = self.value, set()
        while value not in seen and len(value.uses) == 1 and value.producer:
            seen.add(value)
            use = value.uses[0]
            if not use.op.understood or use.op.name not in _REINTERPRETATIONS:
                break
            value = next(iter(use.op.results[use.op.uses.index(use) :]), value)
        return value


class Subspan(Struct, frozen=True, eq=False):
    """One typed view of a binding. A kernel may have several of one binding, or none."""

    slot: int  # may lie past the layout
    value: Value  # the result of a hal or stream subspan op, or a dispatch tensor argument of the body
    byte_offset: Value | None
    dynamic_dims: list[Value]
    trace: Trace

    @property
    def op(self) -> Op | None:
        """None for an argument."""
        return self.value.producer

    @property
    def writes(self) -> list[Use]:
        return self.trace.having(Effect.WRITE)

    @property
    def is_marked_read_only(self) -> bool:
        """Whether its own flags or type say so. The layout may say so too."""
        type_ = self.value.type
        flags = read_flags(self.op.attributes.get("descriptor_flags")) if self.op else ()
        return "ReadOnly" in flags or (isinstance(type_, DispatchTensorType) and type_.access == "readonly")


class Interface(Struct, frozen=True, eq=False):
    layout: PipelineLayout | None
    functions: dict[Op, Op | None] = {}  # as `reachable_functions` gives them; empty if the export has no body
    ops: list[Op] = []  # every understood `hal.interface.*` op in them
    constants: list[ConstantRead] = []
    subspans: list[Subspan] = []
    # Where the kind has no layout, the arguments of the body, by slot.
    scalar_arguments: list[Value] = []
    buffer_arguments: list[Value] = []
    is_complete: bool = False  # False when there is no body, or a broken op or call may hide a use of a slot

    @property
    def constant_count(self) -> int:
        """By the layout, else by the arguments, else by the highest slot that an older bare function reads."""
        if self.layout:
            return self.layout.constants
        return len(self.scalar_arguments) or max((read.slot for read in self.constants), default=-1) + 1

    @property
    def binding_count(self) -> int:
        if self.layout:
            return len(self.layout.bindings)
        return len(self.buffer_arguments) or max((subspan.slot for subspan in self.subspans), default=-1) + 1

    def constant_type(self, slot: int) -> Type:
        return self.scalar_arguments[slot].type if self.scalar_arguments else I32

    def is_read_only(self, slot: int) -> bool:
        if self.layout:
            return self.layout.is_read_only(slot)
        subspans = self.subspans_of(slot)
        return bool(subspans) and all(subspan.is_marked_read_only for subspan in subspans)

    def walk(self) -> Iterator[Op]:
        """The ops of the body and of the functions that it calls."""
        return (op for function in self.functions for op in function.walk())

    def reads_of(self, slot: int) -> list[ConstantRead]:
        return [read for read in self.constants if read.slot == slot]

    def subspans_of(self, slot: int) -> list[Subspan]:
        return [subspan for subspan in self.subspans if subspan.slot == slot]


def cached_on_export(compute: Callable[[Export], T]) -> Callable[[Export], T]:
    """Remembers a fact that follows from an export and its kernel, until either is edited."""
    facts_in: Callable[[Op], dict[Op, T]] = cached_on_op(lambda _holder: {})

    @functools.wraps(compute)
    def lookup(export: Export) -> T:
        facts = facts_in(_holder_of(export))
        if export.op not in facts:
            facts[export.op] = compute(export)
        return facts[export.op]

    return lookup


def subspans_behind(value: Value) -> list[tuple[Export, Subspan]]:
    """Where a buffer comes from: each subspan that it may point into, for each export that runs its code."""
    place = value.block.ops[0] if value.block and value.block.ops else value.op
    subspans = ((export, subspan) for export in exports_running(place) for subspan in interface_of(export).subspans)
    return [(export, subspan) for export, subspan in subspans if value in subspan.trace.views]


def slot_of(op: Op, layout: PipelineLayout | None) -> int | None:
    """The slot that a hal subspan or constant load names. An older subspan needs its export's layout for this."""
    if op.name == CONSTANT_LOAD:
        return op.integer("ordinal")
    number = op.integer("binding")
    if number is None or (layout := layout_of(op) or layout) is None:
        return number
    slot = layout.slot_of(number, op.integer("set") or 0)
    return max(number, len(layout.bindings)) if slot is None else slot


def has_known_slots(export: Export) -> bool:
    """Whether the counts of its interface are stated by a layout or by arguments that can all be read."""
    if export.kind.has_layout:
        return export.layout is not None
    body = export.body
    return export.kind is not Kind.REGION and body is not None and body.op.understood and not misfit_arguments(export)


def misfit_arguments(export: Export) -> list[Value]:
    """The arguments of the body that no dispatch can fill. A body with a layout takes none at all."""
    arguments = export.body.entry.arguments if export.body and not export.is_lowered else []
    return [value for value in arguments if export.kind.has_layout or not _fits(value.type, export.kind)]


def _fits(type_: Type, kind: Kind) -> bool:
    is_binding = type_ == STREAM_BINDING if kind is Kind.STREAM else isinstance(type_, DispatchTensorType)
    return is_binding or bit_width(type_) is not None


def workgroup_ids_in(op: Op) -> list[Op]:
    """The ops inside an op that ask for the workgroup's position, in any dialect."""
    return _scan(op).workgroup_ids


def interface_ops_in(op: Op) -> list[Op]:
    """The understood `hal.interface.*` ops inside an op, without following calls."""
    return _scan(op).interface_ops


class _Scan(Struct, frozen=True):
    interface_ops: list[Op]
    workgroup_ids: list[Op]
    is_sound: bool


@cached_on_op
def _scan(function: Op) -> _Scan:
    ops = list(function.walk())
    is_broken = any(not op.is_opaque or op.name.startswith(("hal.", "#")) for op in ops if not op.understood)
    return _Scan(
        [op for op in ops if op.name.startswith("hal.interface.") and op.understood],
        [op for op in ops if op.name.endswith((".workgroup.id", "gpu.block_id")) and op.understood],
        not is_broken and not any(use.value is UNDEFINED for op in ops for use in op.uses),
    )


def _holder_of(export: Export) -> Op:
    """The smallest op that holds all that the interface follows from."""
    if export.path:
        return export.op.enclosing(*EXECUTABLES) or export.op
    return nearest_table(export.op) if calls_in(export.op) else export.op


@cached_on_export
def interface_of(export: Export) -> Interface:
    """Empty for an export without a body. A `flow.dispatch.region` has only arguments: what it captures and gives."""
    body = export.body
    if body is None:
        return Interface(export.layout)
    if export.kind is Kind.REGION:
        captures = captures_of(export.op)
        scalars, buffers = [*captures.scalars, *captures.sizes], [*captures.tensors, *export.op.results]
        return Interface(None, scalar_arguments=scalars, buffer_arguments=buffers)
    functions = reachable_functions(body.op)
    scans = [_scan(function) for function in functions]
    ops = [op for scan in scans for op in scan.interface_ops]
    calls = [call for function in functions for call in calls_in(function)]
    is_complete = all(scan.is_sound for scan in scans) and all(map(callee_of, calls)) and not export.is_lowered
    if export.kind.has_layout:
        slots = [(op, slot) for op in ops if op.results and (slot := slot_of(op, export.layout)) is not None]
        constants = [ConstantRead(slot, op.result) for op, slot in slots if op.name == CONSTANT_LOAD]
        subspans = [_subspan(slot, op, calls) for op, slot in slots if op.name == SUBSPAN]
        return Interface(export.layout, functions, ops, constants, subspans, is_complete=is_complete)
    # IREE decides the slots of these kinds, so we cannot tell which one a hal op would reach.
    is_complete = is_complete and not any(op.name in (SUBSPAN, CONSTANT_LOAD) for op in ops)
    scalars = [value for value in body.entry.arguments if not is_buffer(value.type)]
    buffers = [value for value in body.entry.arguments if is_buffer(value.type)]
    constants = [ConstantRead(slot, value) for slot, value in enumerate(scalars)]
    subspans = [subspan for slot, value in enumerate(buffers) for subspan in _argument_subspans(slot, value)]
    return Interface(None, functions, ops, constants, subspans, scalars, buffers, is_complete)


def _subspan(slot: int, op: Op, calls: list[Op]) -> Subspan:
    return Subspan(
        slot, op.result, op.optional_operand("byte_offset"), op.operands("dynamic_dims"), trace(op.result, calls)
    )


def _argument_subspans(slot: int, argument: Value) -> list[Subspan]:
    found = trace(argument)
    producers = [op for view in found.views if (op := view.producer)]
    if isinstance(argument.type, DispatchTensorType):
        dims = next((op.operands("dynamic_dims") for op in producers if op.name == "flow.dispatch.tie_shape"), [])
        return [Subspan(slot, argument, None, dims, found)]
    calls = [use.op for use in found.views.values() if use and use.op.name in CALLS]
    return [_subspan(slot, op, calls) for op in producers if op.name == STREAM_SUBSPAN]
