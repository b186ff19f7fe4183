"""Completes the ordinals that a layout has, and the words in a layout."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lsprotocol.types import CompletionItem
from lsprotocol.types import CompletionItemKind as Kind

from halflow_compiler.model.executables import EXPORTS, Export, exports_running, variant_around
from halflow_compiler.model.interface import CONSTANT_LOAD, SUBSPAN
from halflow_compiler.model.layouts import PipelineLayout, layout_of, read_layout
from halflow_lsp.features.completion.request import Request
from halflow_lsp.presentation.slot_table import Slot, SlotTable

_MOST_CONSTANTS = 64
_FLAGS = {
    "ReadOnly": "The kernel only reads this binding.",
    "Indirect": "The buffer is looked up when the command buffer is submitted.",
}


def ordinals(request: Request) -> Iterator[CompletionItem]:
    if request.op_name in EXPORTS:
        yield from _export_ordinal(request)
        return
    export = next(iter(exports_running(request.op)), None)
    if (layout := _layout(request, export)) is None:
        return
    slots: list[tuple[int, Slot, str]] = []
    if (request.op_name, request.match["clause"]) == (SUBSPAN, "binding"):
        for slot, binding in enumerate(layout.bindings):
            slots.append((binding.number, Slot("binding", slot), ", ".join([binding.descriptor_type, *binding.flags])))
    elif request.op_name == CONSTANT_LOAD:
        slots = [(slot, Slot("constant", slot), "i32") for slot in range(min(layout.constants, _MOST_CONSTANTS))]
    table = SlotTable(request.file, export, layout)
    for number, place, detail in slots:
        yield request.item(str(number), Kind.Value, detail, rank=number, documentation=table.render([place]))


def _layout(request: Request, export: Export | None) -> PipelineLayout | None:
    """That of the op, which has no attributes while it is half typed; else that of its export."""
    written = re.search(r"layout\(\s*(#[\w$]+)\s*\)\s*\w+\(\s*\Z", request.text_before)
    alias = request.op.document.aliases.get(written[1]) if written else None
    own = read_layout(alias.attributes.get("value")) if alias else layout_of(request.op)
    return own or (export.layout if export else None)


def _export_ordinal(request: Request) -> Iterator[CompletionItem]:
    if variant := variant_around(request.op):
        earlier = [export for export in variant.exports if export.op.extent.span.end < request.start]
        position = len([export for export in earlier if export.op is not request.op])
        yield request.item(str(position), Kind.Value, "IREE numbers exports by their position")


def flags(request: Request) -> Iterator[CompletionItem]:
    is_of_layout = request.text_before.rstrip('" ').endswith("=")
    for flag, meaning in _FLAGS.items():
        if f"{flag}|" not in request.match[0] and (flag == "Indirect" or not is_of_layout):
            yield request.item(flag, Kind.EnumMember, meaning)


def descriptor_types(request: Request) -> Iterator[CompletionItem]:
    return (request.item(name, Kind.EnumMember) for name in ("storage_buffer", "uniform_buffer"))
