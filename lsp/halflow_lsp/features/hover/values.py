"""Hover on a value: its type, where it comes from, and the slot that it fills or reads."""

from __future__ import annotations

from halflow_compiler.model.dispatches import dispatch_of
from halflow_compiler.model.executables import Export, export_of, exports_running
from halflow_compiler.model.folding import fold
from halflow_compiler.model.interface import interface_of, subspans_behind
from halflow_lsp.documents.names import Name
from halflow_lsp.features.hover.place import Explanation, Place
from halflow_lsp.presentation.descriptions import declare, title_of
from halflow_lsp.presentation.markdown import code, code_block, paragraphs
from halflow_lsp.presentation.slot_table import Slot, SlotTable
from halflow_parser.ir.tree import Value

_MOST_SLOTS = 3
_MOST_MEMBERS = 16


def explain_value(place: Place) -> Explanation:
    name = place.name
    if name is None or not isinstance(value := name.target, Value):
        return None
    members = [result for result in value.op.results if result.start == value.start] if name.is_definition else []
    parts = [code_block("\n".join(map(_declare, members[:_MOST_MEMBERS] or [value]))), _origin(place, value)]
    for export, slot in (_slots_filled(name, value) or _slots_read(value))[:_MOST_SLOTS]:
        parts += [code(title_of(export)), SlotTable(place.file, export, export.layout).render([slot])]
    return name.span, paragraphs(*parts)


def _declare(value: Value) -> str:
    number = fold(value)
    return declare(value) + ("" if number is None else f" = {number}")


def _origin(place: Place, value: Value) -> str:
    line = place.file.line_number(value.location)
    if value.block is None:
        return f"Result of {code(value.op.name)}, line {line}."
    is_entry = value.block is value.block.region.entry
    owner = (f"@{value.op.symbol}" if value.op.symbol else value.op.name) if is_entry else value.block.label
    return f"Argument {value.index} of {code(owner)}, line {line}."


def _slots_filled(name: Name, value: Value) -> list[tuple[Export, Slot]]:
    """On the host's side: the name is an operand or a result of a dispatch."""
    dispatch = dispatch_of(name.op)
    if dispatch is None or not dispatch.is_complete:
        return []
    start = name.span.start - name.op.start
    slots = [Slot("constant", number) for number, use in enumerate(dispatch.constants) if use.start == start]
    for binding in dispatch.bindings:
        if binding.result is value or (binding.operand is not None and binding.operand.start == start):
            slots.append(Slot("binding", binding.slot))
    return [(export, slot) for export in dispatch.exports for slot in slots]


def _slots_read(value: Value) -> list[tuple[Export, Slot]]:
    """On the kernel's side: the value is a push constant, a binding, or a view of one."""
    found = [(export, Slot("binding", subspan.slot)) for export, subspan in subspans_behind(value)]
    for export in [own] if value.block and (own := export_of(value.op)) else exports_running(value.op):
        interface = interface_of(export)
        reads = (read for read in interface.constants if value in (read.value, read.meaning))
        found += [(export, Slot("constant", read.slot)) for read in reads]
        found += [
            (export, Slot("binding", n)) for n, buffer in enumerate(interface.buffer_arguments) if buffer is value
        ]
    return list({(export.op, slot): (export, slot) for export, slot in found}.values())
