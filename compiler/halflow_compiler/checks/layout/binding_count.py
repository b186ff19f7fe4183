"""A dispatch that binds more or fewer buffers than the layout has bindings."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import set_binding_count
from halflow_compiler.checks.kernel_faults import rival_layout
from halflow_compiler.checks.layout_notes import bindings_note
from halflow_compiler.checks.operand_fixes import mend_bindings
from halflow_compiler.checks.sites import DispatchedExport, site_check
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.layouts import has_descriptor_sets

BINDING_COUNT = rule(
    "layout/binding-count",
    Severity.ERROR,
    "A dispatch binds its tensor operands in order, then its untied results; a tied result (`-> %x`) adds no binding. "
    "Their number must be that of the layout's bindings. With too few, IREE's compiler crashes; with too many, it "
    "drops the last without a message. Pass what is missing, tie or untie a result, or change the layout.",
)


@site_check
def binding_count(site: DispatchedExport) -> Iterator[Diagnostic]:
    export, layout = site.export, site.export.layout
    if layout is None or site.bindings_line_up:
        return
    bound, declared = len(site.dispatch.bindings), len(layout.bindings)
    needed = max((subspan.slot + 1 for subspan in site.interface.subspans), default=0)
    rival = rival_layout(export)
    if bound == needed > declared or (rival and len(rival.bindings) == bound):
        return  # the kernel agrees with the dispatch, and has been told that the layout does not
    if needed <= bound < declared and has_descriptor_sets(export.op):
        return  # a descriptor set could be bound in part
    yield BINDING_COUNT.at(
        site.location,
        f"{export.label} takes {count(declared, 'binding')}, but this dispatch binds {describe_bindings(site)}",
        related=[bindings_note(export.op, layout)],
        help=advise_on_bindings(site),
        fixes=[*(set_binding_count(export, bound) if needed <= bound else ()), *mend_bindings(site)],
    )


def describe_bindings(site: DispatchedExport) -> str:
    bindings = site.dispatch.bindings
    if "resources" in site.dispatch.op.groups:
        return str(len(bindings))
    operands = sum(binding.operand is not None for binding in bindings)
    return f"{len(bindings)} ({count(operands, 'operand')} and {count(len(bindings) - operands, 'untied result')})"


def advise_on_bindings(site: DispatchedExport) -> str:
    bindings = site.dispatch.bindings
    surplus = len(bindings) - (site.binding_count or 0)
    if "resources" in site.dispatch.op.groups:
        return f"bind {count(-surplus, 'more range')}" if surplus < 0 else f"remove {count(surplus, 'range')}"
    if surplus < 0:
        if surplus == -1 and (tied := next((binding.result for binding in bindings if binding.is_tied), None)):
            return f"a tied result adds no binding: give {tied.name} a type of its own, or pass one more tensor"
        return f"pass {count(-surplus, 'more tensor')}; operands are bound first, then untied results"
    written = {subspan.slot for subspan in site.interface.subspans if subspan.writes}
    in_place = next((b.operand for b in bindings if b.operand and not b.result and b.slot in written), None)
    if surplus == 1 and in_place and bindings[-1].operand is None and in_place is bindings[-2].operand:
        return f"if the kernel works in place, tie the result to its operand: `-> {in_place.name}`"
    return f"remove {count(surplus, 'tensor')}, or let the export take {'it' if surplus == 1 else 'them'}"
