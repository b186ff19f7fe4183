"""The table of a dispatch's slots: what the layout declares, how the kernel reads each, and what the host passes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from halflow_compiler.checks.wording import listed
from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.dispatches import Binding, Dispatch, dispatches_of, type_of
from halflow_compiler.model.executables import Export
from halflow_compiler.model.folding import fold
from halflow_compiler.model.interface import ConstantRead, Interface, Subspan, interface_of
from halflow_compiler.model.layouts import PipelineLayout
from halflow_compiler.model.ranges import Range, bound_ranges
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.descriptions import declare, typed
from halflow_lsp.presentation.markdown import code, escape, paragraphs, table
from halflow_parser.ir.tree import Value
from halflow_parser.ir.types import INDEX, DispatchTensorType, TensorType

_MOST_DISPATCHES = 3  # columns that fit in a hover
_MOST_ROWS = 64  # of each kind
_MOST_VIEWS = 4


class Slot(NamedTuple):
    kind: Literal["constant", "binding"]
    number: int

    def __str__(self) -> str:
        return f"{self.kind} {self.number}"


class SlotTable:
    """Without an export it shows the layout alone. Without a layout, the kernel's arguments declare the slots."""

    def __init__(self, file: OpenFile, export: Export | None, layout: PipelineLayout | None) -> None:
        self._file, self._layout = file, layout
        self._interface = interface_of(export) if export and export.body else None
        self.dispatches = dispatches_of(export) if export else []

    def render(self, only: list[Slot] | None = None) -> str:
        shown, others = self.dispatches[:_MOST_DISPATCHES], self.dispatches[_MOST_DISPATCHES:]
        header = ["Slot", *["Declared"] * bool(self._layout), *["Read as"] * bool(self._interface)]
        header += [f"Line {self._file.line_number(dispatch.op.location)} passes" for dispatch in shown]
        rows = [self._row(slot, shown) for slot in only or self._slots(shown)]
        lines = listed(self._file.line_number(dispatch.op.location) for dispatch in others)
        more = f"Also dispatched on line{'s' * (len(others) > 1)} {lines}." if others else None
        return paragraphs(table(header, rows) if rows else None, more)

    def _slots(self, dispatches: list[Dispatch]) -> Iterator[Slot]:
        """Every slot that the layout, the kernel or the host has, so that a disagreement shows as a row."""
        declared = self._interface or Interface(self._layout)
        constants = [declared.constant_count, *(len(dispatch.constants) for dispatch in dispatches)]
        bindings = [declared.binding_count, *(len(dispatch.bindings) for dispatch in dispatches)]
        read = {read.slot for read in declared.constants}
        viewed = {subspan.slot for subspan in declared.subspans}
        yield from (Slot("constant", n) for n in sorted({*range(min(max(constants), _MOST_ROWS)), *read}))
        yield from (Slot("binding", n) for n in sorted({*range(min(max(bindings), _MOST_ROWS)), *viewed}))

    def _row(self, slot: Slot, dispatches: list[Dispatch]) -> list[str]:
        cells = [str(slot).replace(" ", "\N{NO-BREAK SPACE}")]
        if self._layout:
            cells.append(_declared(self._layout, slot))
        if self._interface:
            cells.append(_read_as(self._interface, slot))
        return cells + [_passed(dispatch, slot) for dispatch in dispatches]


def _declared(layout: PipelineLayout, slot: Slot) -> str:
    if not 0 <= slot.number < (layout.constants if slot.kind == "constant" else len(layout.bindings)):
        return "**not in the layout**"
    if slot.kind == "constant":
        return "i32"
    binding = layout.bindings[slot.number]
    is_renumbered = (binding.descriptor_set, binding.number) != (0, slot.number)
    place = [f"set({binding.descriptor_set}) binding({binding.number})"] * is_renumbered
    return escape(", ".join([*place, binding.descriptor_type, *binding.flags]))


def _read_as(interface: Interface, slot: Slot) -> str:
    if slot.kind == "constant":
        views = [_constant_view(read) for read in interface.reads_of(slot.number)]
    else:
        views = [_binding_view(subspan) for subspan in interface.subspans_of(slot.number)]
    views = list(dict.fromkeys(views))
    if len(views) > _MOST_VIEWS:
        views[_MOST_VIEWS:] = ["…"]
    return "; ".join(views) or ("*unused*" if interface.is_complete else "")


def _constant_view(read: ConstantRead) -> str:
    return code(declare(read.meaning))


def _binding_view(subspan: Subspan) -> str:
    offset = fold(subspan.byte_offset) if subspan.byte_offset else 0
    name, type_ = subspan.value.name, subspan.value.type
    if isinstance(type_, DispatchTensorType):  # its full spelling would fill the hover
        notes = [code(typed(name, TensorType(type_.shape, type_.element))), type_.access]
    else:
        notes = [code(typed(name, type_))]
    if subspan.byte_offset and offset != 0:
        notes.append(f"from byte {code(subspan.byte_offset.name) if offset is None else offset}")
    if subspan.writes:
        notes.append("written")
    elif subspan.trace.having(Effect.EXTERNAL):
        notes.append("passed to C")
    return ", ".join(notes)


def _passed(dispatch: Dispatch, slot: Slot) -> str:
    if slot.kind == "constant" and 0 <= slot.number < len(dispatch.constants):
        use = dispatch.constants[slot.number]
        number = fold(use.value)
        return code(typed(use.name, type_of(use)) + ("" if number is None else f" = {number}"))
    if slot.kind == "binding" and 0 <= slot.number < len(dispatch.bindings):
        ranges = bound_ranges(dispatch.op)[slot.number :] if "resources" in dispatch.op.groups else []
        return _range(ranges[0]) if ranges else _buffer(dispatch.bindings[slot.number])
    return "**nothing**" if dispatch.is_complete else ""


def _range(range_: Range) -> str:
    """In a command buffer, an index is a slot of the table that is bound when it is submitted."""
    use = range_.resource
    holder = f"table slot {_number(use.value)}" if type_of(use) == INDEX else code(use.name)
    length = "the rest" if range_.length is None else f"{_number(range_.length)} bytes"
    return f"{holder}, {length} from byte {_number(range_.offset or 0)}"


def _number(value: Value | int) -> str:
    if isinstance(value, int):
        return str(value)
    return code(value.name) if (number := fold(value)) is None else str(number)


def _buffer(binding: Binding) -> str:
    if binding.operand is None:
        return f"result {code(typed(binding.result.name if binding.result else '', binding.type))}"
    operand = code(typed(binding.operand.name, binding.type))
    return f"{operand}, tied to {code(binding.result.name or 'the result')}" if binding.result else operand
