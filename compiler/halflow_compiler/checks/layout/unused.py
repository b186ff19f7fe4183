"""Slots that every dispatch must fill and the kernel ignores."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.kernel_faults import idle_slots, kernel_is_at_fault
from halflow_compiler.checks.sites import export_check, name_location
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Rule, Severity, rule
from halflow_compiler.model.executables import Export, Kind
from halflow_compiler.model.functions import is_private
from halflow_compiler.model.interface import interface_of
from halflow_parser.ir.tree import Value

UNUSED_CONSTANT = rule(
    "layout/unused-constant",
    Severity.HINT,
    "The kernel never reads a push constant or scalar argument that each dispatch must pass. That is harmless, unless "
    "another ordinal is read in its place.",
)
UNUSED_BINDING = rule(
    "layout/unused-binding",
    Severity.HINT,
    "The kernel never uses a binding that each dispatch must bind. That is harmless, unless another binding is used in "
    "its place.",
)


@export_check
def unused(export: Export) -> Iterator[Diagnostic]:
    interface = interface_of(export)
    is_stub = not interface.subspans or not any(subspan.value.uses for subspan in interface.subspans)
    is_helper = export.kind is Kind.BARE and is_private(export.op)
    if is_stub or is_helper or not interface.is_complete or kernel_is_at_fault(export):
        return
    yield from _arguments(UNUSED_CONSTANT, export, "constant", interface.scalar_arguments)
    yield from _arguments(UNUSED_BINDING, export, "binding", interface.buffer_arguments)
    if layout := export.layout:
        yield from _slots(UNUSED_CONSTANT, export, "constant", layout.constants, {r.slot for r in interface.constants})
        yield from _slots(UNUSED_BINDING, export, "binding", len(layout.bindings), {s.slot for s in interface.subspans})


def _arguments(kind: Rule, export: Export, noun: str, arguments: list[Value]) -> Iterator[Diagnostic]:
    for slot, argument in enumerate(arguments):
        if not argument.uses:
            message = f"{export.label} never uses {noun} {slot}, {argument.name}"
            yield kind.at(argument.location, message, help="remove it here and from each dispatch")


def _slots(kind: Rule, export: Export, noun: str, size: int, used: set[int]) -> Iterator[Diagnostic]:
    if idle := idle_slots(size, used):
        yield kind.at(
            name_location(export.op),
            f"{export.label} never uses {noun}{'s' if len(idle) > 1 else ''} {listed(idle)} of its layout",
            help="check the kernel's numbers, or remove what is unused from the layout and from each dispatch",
        )
