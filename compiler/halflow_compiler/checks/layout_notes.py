"""Points from a diagnostic to the part of a layout that it is about, and tells which side of a mismatch is wrong."""

from __future__ import annotations

from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Related
from halflow_compiler.model.executables import Export
from halflow_compiler.model.interface import CONSTANT_LOAD, Subspan, interface_of, slot_of
from halflow_compiler.model.layouts import PipelineLayout, layout_of
from halflow_compiler.model.spelling import binding_spellings, constant_count_spelling, layout_spelling
from halflow_parser.ir import Location, Op


def describe(layout: PipelineLayout) -> str:
    return f"{count(layout.constants, 'constant')} and {count(len(layout.bindings), 'binding')}"


def constants_note(op: Op, layout: PipelineLayout) -> Related:
    if written := constant_count_spelling(op):
        return Related(written, f"the layout declares `constants = {layout.constants}`")
    return Related(layout_spelling(op), "the layout declares no constants")


def bindings_note(op: Op, layout: PipelineLayout) -> Related:
    return Related(layout_spelling(op), f"the layout declares {count(len(layout.bindings), 'binding')}")


def binding_location(op: Op, slot: int) -> Location:
    return next(iter(binding_spellings(op)[slot:]), None) or layout_spelling(op)


def subspan_note(subspan: Subspan) -> Related:
    value = subspan.value
    return Related(value.location, f"the kernel sees binding {subspan.slot} as {value.name}: {value.type}")


def is_past(op: Op, layout: PipelineLayout) -> bool:
    """Whether a constant load or subspan names a slot that the layout does not have."""
    slot = slot_of(op, layout)
    return slot is not None and not 0 <= slot < (layout.constants if op.name == CONSTANT_LOAD else len(layout.bindings))


def rival_layout(export: Export) -> PipelineLayout | None:
    """The layout on which all ops of a kernel agree against their export. Then the export is the likely mistake."""
    layouts = list(filter(None, map(layout_of, interface_of(export).ops)))
    return layouts[0] if len(layouts) > 1 and len(set(layouts)) == 1 and layouts[0] != export.layout else None


def read_only_writes(export: Export) -> list[Subspan]:
    layout = rival_layout(export) or export.layout
    return [
        subspan
        for subspan in interface_of(export).subspans
        if subspan.writes and (subspan.is_marked_read_only or (layout and layout.is_read_only(subspan.slot)))
    ]


def kernel_is_at_fault(export: Export) -> bool:
    """Whether the kernel breaks its own layout. That is reported there, and what follows from it nowhere."""
    layout, ops = export.layout, interface_of(export).ops
    strays = layout is not None and any(layout_of(op) not in (None, layout) or is_past(op, layout) for op in ops)
    return strays or bool(read_only_writes(export))
