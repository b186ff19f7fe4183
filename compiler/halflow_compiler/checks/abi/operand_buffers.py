"""The tensor in each binding against the subspans through which the kernel sees it."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from halflow_compiler.checks.abi.operand_size import compare_sizes
from halflow_compiler.checks.abi.operand_type import compare_elements
from halflow_compiler.checks.edits import exchange_operands
from halflow_compiler.checks.kernel_faults import read_only_writes, repeated_slots
from halflow_compiler.checks.layout_notes import subspan_note
from halflow_compiler.checks.sites import DispatchedExport, site_check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.dispatches import Binding
from halflow_compiler.model.executables import Export
from halflow_compiler.model.interface import SUBSPAN, Subspan, slot_of
from halflow_parser.ir.types import ShapedType, surely_differ

OPERAND_ORDER = rule(
    "layout/operand-order",
    Severity.ERROR,
    "Two tensor operands each fit the binding of the other, and not their own. Tensor operands are bound in the order "
    "of the text, whatever the kernel calls them. Exchange them.",
)


@site_check
def operand_buffers(site: DispatchedExport) -> Iterator[Diagnostic]:
    if not site.bindings_line_up or not site.interface.subspans:
        return
    wrong = {binding: found for binding in site.dispatch.bindings if (found := _compare(site, binding))}
    doubted = _doubted_slots(site.export) if wrong else set()
    wrong = {binding: found for binding, found in wrong.items() if binding.slot not in doubted}
    exchange = _exchange(site, *wrong) if len(wrong) == 2 else None
    yield from [exchange] if exchange else wrong.values()


def _doubted_slots(export: Export) -> set[int | None]:
    """Those that the kernel may have taken by mistake, which has its own report."""
    repeated = {slot_of(op, export.layout) for op, _, _ in repeated_slots(export) if op.name == SUBSPAN}
    return repeated | {subspan.slot for subspan in read_only_writes(export)}


def _compare(site: DispatchedExport, binding: Binding) -> Diagnostic | None:
    subspans = [view for view in site.interface.subspans_of(binding.slot) if isinstance(view.value.type, ShapedType)]
    if not subspans or not isinstance(binding.type, ShapedType):
        return None
    found = compare_elements(site, binding, subspans) or compare_sizes(site, binding, subspans)
    return None if found is None or _is_mistyped(binding, subspans) else found


def _is_mistyped(binding: Binding, subspans: list[Subspan]) -> bool:
    """Whether one side already disagrees with itself about the type, which has its own report."""
    uses = [use for subspan in subspans for use in subspan.value.uses]
    uses += [*filter(None, [binding.operand]), *(binding.result.uses if binding.result else ())]
    return any(surely_differ(use.type, use.value.type) for use in uses)


def _exchange(site: DispatchedExport, first: Binding, second: Binding) -> Diagnostic | None:
    if first.operand is None or second.operand is None:
        return None
    if _compare(site, replace(first, slot=second.slot)) or _compare(site, replace(second, slot=first.slot)):
        return None
    views = [site.interface.subspans_of(binding.slot)[0] for binding in (first, second)]
    return OPERAND_ORDER.at(
        first.operand.location,
        f"{first.operand.name} is {first.type}, but {site.export.label} sees binding {first.slot} as "
        f"{views[0].value.type}, which fits {second.operand.name}",
        related=map(subspan_note, views),
        help=f"exchange {first.operand.name} and {second.operand.name}",
        fixes=exchange_operands(first.operand, second.operand),
    )
