"""A binding that is an input for the dispatch and an output for the export, or the reverse."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

from halflow_compiler.checks.kernel_faults import kernel_is_at_fault
from halflow_compiler.checks.layout_notes import binding_location, subspan_note
from halflow_compiler.checks.sites import DispatchedExport, declared_here, site_check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.dispatches import Binding
from halflow_parser.ir.tree import Use, Value

RESULT_READ_ONLY = rule(
    "layout/result-read-only",
    Severity.ERROR,
    "A result of a dispatch falls on a binding that the layout marks `ReadOnly`. Tensor operands are bound first and "
    "untied results last, so a kernel that expects its output first overwrites its input and leaves the result "
    "unwritten, with no message from IREE. Put the outputs last in the layout and in the kernel.",
)
INPUT_WRITTEN = rule(
    "layout/input-written",
    Severity.WARNING,
    "The kernel writes a binding that holds an operand to which no result is tied. IREE takes that tensor for "
    "unchanged, so its other readers, or the caller, see what the kernel left. Tie a result to the operand "
    "(`-> %x`), or write to the binding of a result.",
)
RESULT_NOT_WRITTEN = rule(
    "layout/result-not-written",
    Severity.WARNING,
    "No op of the kernel can write the binding that holds an untied result, so the result is whatever the memory held "
    "before. Often the kernel has the binding's number wrong: tensor operands are bound first and untied results last.",
)
_ORDER = "a dispatch binds its tensor operands first and its untied results last"


@site_check
def roles(site: DispatchedExport) -> Iterator[Diagnostic]:
    """One report at most: exchanged bindings break all three rules."""
    if not site.bindings_line_up or not site.dispatch.results or kernel_is_at_fault(site.export):
        return
    bindings = site.dispatch.bindings
    results = [(binding, binding.result) for binding in bindings if binding.result]
    inputs = [(binding, binding.operand) for binding in bindings if binding.operand and not binding.result]
    found = chain(
        (_result_read_only(site, *pair) for pair in results),
        (_input_written(site, *pair) for pair in inputs),
        (_result_not_written(site, *pair) for pair in results),
    )
    yield from islice(filter(None, found), 1)


def _result_read_only(site: DispatchedExport, binding: Binding, result: Value) -> Diagnostic | None:
    export, slot = site.export, binding.slot
    if not (export.layout and export.layout.is_read_only(slot)) or (binding.is_tied and _is_never_written(site, slot)):
        return None
    subject = f"is tied to {binding.operand.name}, which is" if binding.operand else "is"
    return RESULT_READ_ONLY.at(
        result.location,
        f"the result {result.name} {subject} binding {slot}, but {export.label} marks that binding ReadOnly",
        related=[Related(binding_location(export.op, slot), f"binding {slot} is declared here")],
        help="tie it to the operand that the kernel writes, or drop ReadOnly" if binding.is_tied else _ORDER,
    )


def _input_written(site: DispatchedExport, binding: Binding, operand: Use) -> Diagnostic | None:
    write = next((use for subspan in site.interface.subspans_of(binding.slot) for use in subspan.writes), None)
    if write is None:
        return None
    return INPUT_WRITTEN.at(
        operand.location,
        f"{site.export.label} writes binding {binding.slot}, but {operand.name} is passed there as an input only",
        related=[Related(write.location, "written here")],
        help=f"{_ORDER}; to work in place, tie a result to it: `-> {operand.name}`",
    )


def _result_not_written(site: DispatchedExport, binding: Binding, result: Value) -> Diagnostic | None:
    is_stub = not any(subspan.trace.accesses for subspan in site.interface.subspans)
    if binding.is_tied or is_stub or not _is_never_written(site, binding.slot):
        return None
    return RESULT_NOT_WRITTEN.at(
        result.location,
        f"the result {result.name} is binding {binding.slot}, which {site.export.label} never writes",
        related=list(map(subspan_note, site.interface.subspans_of(binding.slot))) or [declared_here(site.export)],
        help=_ORDER,
    )


def _is_never_written(site: DispatchedExport, slot: int) -> bool:
    accesses = (access for subspan in site.interface.subspans_of(slot) for access in subspan.trace.accesses)
    return site.interface.is_complete and all(access.effect is Effect.READ for access in accesses)
