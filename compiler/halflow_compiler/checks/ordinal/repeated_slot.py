"""One slot taken twice while another is never taken: a copied line whose number was not changed."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import replace_number
from halflow_compiler.checks.kernel_faults import repeated_slots
from halflow_compiler.checks.sites import export_check
from halflow_compiler.diagnostics import Diagnostic, Fix, Related, Severity, rule
from halflow_compiler.model.executables import Export
from halflow_compiler.model.interface import CONSTANT_LOAD

REPEATED_SLOT = rule(
    "ordinal/repeated-slot",
    Severity.WARNING,
    "Two ops of one block load the same push constant, or view the same binding from the same offset, while another "
    "slot of the layout is never used. Most likely one line is a copy whose number was not changed.",
)


@export_check
def repeated_slot(export: Export) -> Iterator[Diagnostic]:
    for op, twin, idle in repeated_slots(export):
        noun, attribute = ("constant", "ordinal") if op.name == CONSTANT_LOAD else ("binding", "binding")
        number = export.layout.bindings[idle].number if export.layout and noun == "binding" else idle
        where = op.attribute_location(attribute)
        yield REPEATED_SLOT.at(
            where,
            f"{op.result.name} and {twin.result.name} are both {noun} {op.integer(attribute)}, "
            f"and {export.label} never uses {noun} {number}",
            related=[Related(twin.attribute_location(attribute), f"{twin.result.name} takes it here")],
            help=f"did you mean {noun} {number}?",
            fixes=[Fix(f"Use {noun} {number}", (replace_number(where, number),))],
        )
