"""Hover on a pipeline layout, and on the ordinal of a binding or a constant."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from halflow_compiler.model.executables import Export, export_of, exports_running
from halflow_compiler.model.interface import CONSTANT_LOAD, SUBSPAN, slot_of
from halflow_compiler.model.layouts import PipelineLayout, layout_of, read_layout
from halflow_lsp.documents.names import occurrences
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.hover.place import Explanation, Place
from halflow_lsp.presentation.descriptions import summarize_layout, title_of
from halflow_lsp.presentation.markdown import code, escape, paragraphs
from halflow_lsp.presentation.slot_table import Slot, SlotTable
from halflow_parser.ir.tree import ALIAS, Op

_MOST_EXPORTS = 3
_MOST_USES = 2000  # looked at, of an alias


def explain_layout(place: Place) -> Explanation:
    meaning = place.meaning()
    if meaning is None or (layout := read_layout(meaning[0])) is None:
        return None
    flags = f", {escape('|'.join(layout.flags))}" if layout.flags else ""
    exports = list(islice(_exports_using(place.op), _MOST_EXPORTS + 1))
    tables = [_table(place.file, export, layout) for export in exports[:_MOST_EXPORTS]]
    return meaning[1], paragraphs(
        f"**Pipeline layout**: {summarize_layout(layout)}{flags}",
        *(tables or [SlotTable(place.file, None, layout).render()]),
        "More exports use it. Hover the layout on one of them." if len(exports) > _MOST_EXPORTS else None,
    )


def explain_ordinal(place: Place) -> Explanation:
    written = place.attribute()
    if (
        written is None
        or written[0] not in ("binding", "ordinal")
        or not (text := describe_slot_op(place.file, place.op))
    ):
        return None
    return written[2], text


def describe_slot_op(file: OpenFile, op: Op) -> str | None:
    """The row of the slot that a subspan or a constant load names."""
    if op.name not in (SUBSPAN, CONSTANT_LOAD) or not op.understood:
        return None
    parts = []
    exports: list[Export | None] = [*exports_running(op)[:_MOST_EXPORTS]]
    for export in exports or [None]:
        layout = (export.layout if export else None) or layout_of(op)
        if (number := slot_of(op, layout)) is not None:
            slot = Slot("binding" if op.name == SUBSPAN else "constant", number)
            parts += [code(title_of(export)) if export else None, SlotTable(file, export, layout).render([slot])]
    return paragraphs(*parts)


def _table(file: OpenFile, export: Export, layout: PipelineLayout) -> str:
    warning = (
        f" has **another layout**: {summarize_layout(export.layout)}"
        if export.layout and export.layout != layout
        else ""
    )
    return paragraphs(code(title_of(export)) + warning, SlotTable(file, export, layout).render())


def _exports_using(op: Op) -> Iterator[Export]:
    """The exports that a layout written on an op concerns. For an alias, those of all its uses."""
    uses = islice(occurrences(op), _MOST_USES) if op.name == ALIAS else None
    seen: set[Op] = set()
    for user in [op] if uses is None else (name.op for name in uses):
        for export in [own] if (own := export_of(user)) else exports_running(user):
            if export.op not in seen:
                seen.add(export.op)
                yield export
