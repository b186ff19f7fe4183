"""Points from a diagnostic to the part of a layout, kernel or dispatch that it is about."""

from __future__ import annotations

from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Related
from halflow_compiler.model.dispatches import Binding
from halflow_compiler.model.interface import Subspan
from halflow_compiler.model.layouts import PipelineLayout
from halflow_compiler.model.spelling import binding_spellings, constant_count_spelling, layout_spelling
from halflow_parser.ir.tree import Location, Op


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


def binding_subject(binding: Binding) -> tuple[Location, str]:
    """Where a dispatch writes the tensor in a binding, and what a message calls it."""
    if binding.operand:
        return binding.operand.location, binding.operand.name
    assert binding.result is not None
    return binding.result.location, f"the result {binding.result.name}"
