"""A kernel that writes a buffer which is declared read-only."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import layout_holders
from halflow_compiler.checks.kernel_faults import read_only_writes, repeated_slots
from halflow_compiler.checks.layout_notes import binding_location, subspan_note
from halflow_compiler.checks.sites import export_check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Severity, rule
from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.executables import Export, Kind
from halflow_compiler.model.functions import CALLS, RETURNS
from halflow_compiler.model.interface import Subspan, interface_of
from halflow_compiler.model.layouts import layout_of
from halflow_compiler.model.spelling import binding_spellings, find_spelled
from halflow_parser.ir.tree import Location, Use
from halflow_parser.ir.types import DispatchTensorType

WRITE_TO_READ_ONLY = rule(
    "layout/write-to-read-only",
    Severity.ERROR,
    "An op writes a binding that the layout, the subspan's `flags` or a `readonly` type declares read-only: directly, "
    "through a view, or in a called function. Through a memref IREE performs the write without a message, and so "
    "changes a tensor that the host still uses. Write to the output instead; for a kernel that works in place, drop "
    "`ReadOnly` and tie the result to that operand.",
)
_READ_ONLY_FLAG = r'(,\s*"?ReadOnly"?(?=\s*>)|ReadOnly\s*\|\s*|\s*\|\s*ReadOnly)'


@export_check
def write_to_read_only(export: Export) -> Iterator[Diagnostic]:
    misnumbered = {op for *ops, _ in repeated_slots(export) for op in ops}
    for subspan in read_only_writes(export):
        # In a bare function, a callee with a subspan is a bare function too, and has its own report.
        is_elsewhere = export.kind is Kind.BARE and export.op not in subspan.value.op.ancestors()
        if is_elsewhere or subspan.op in misnumbered:
            continue
        write, *others = subspan.writes
        call = _call_towards(subspan, write)
        use = call or write
        subject = f"{use.name} is" if use.value is subspan.value else f"{use.name} points into"
        related = [_declaration(export, subspan)]
        related += [] if use.value is subspan.value else [subspan_note(subspan)]
        related += [Related(write.location, "written here")] if call else []
        output = _idle_output(export, subspan)
        yield WRITE_TO_READ_ONLY.at(
            use.location,
            f"{subject} binding {subspan.slot}, which is read-only, but {_writer(use)} writes it",
            related=[*related, *(Related(other.location, "also written here") for other in others[:3])],
            help=_advice(subspan, output),
            fixes=_redirect(subspan, use, output) if output else _drop_read_only(export, subspan),
            severity=Severity.WARNING if _is_only_flagged(export, subspan) else None,
        )


def _is_only_flagged(export: Export, subspan: Subspan) -> bool:
    """The subspan's `flags` do not change how the host binds the buffer."""
    type_ = subspan.value.type
    is_typed = isinstance(type_, DispatchTensorType) and type_.access == "readonly"
    return not is_typed and not (export.layout and export.layout.is_read_only(subspan.slot))


def _call_towards(subspan: Subspan, write: Use) -> Use | None:
    """The argument through which a buffer leaves its function on the way to a write."""
    call, step = None, subspan.trace.views.get(write.value)
    while step is not None:
        if step.op.name in CALLS:
            call = step
        elif step.op.name in RETURNS and call is None:
            return None
        step = subspan.trace.views.get(step.value)
    return call


def _writer(use: Use) -> str:
    return str(use.op.attributes["callee"]) if use.op.name in CALLS else use.op.name


def _declaration(export: Export, subspan: Subspan) -> Related:
    if export.layout and export.layout.is_read_only(subspan.slot):
        holder = export.op if layout_of(export.op) else subspan.value.op
        return Related(binding_location(holder, subspan.slot), f"the layout marks binding {subspan.slot} ReadOnly")
    return Related(subspan.value.location, f"{subspan.value.name} is declared read-only here")


def _idle_output(export: Export, written: Subspan) -> Subspan | None:
    """The subspan that was probably meant."""
    for other in interface_of(export).subspans:
        is_writable = not other.is_marked_read_only and not (export.layout and export.layout.is_read_only(other.slot))
        is_idle = all(access.effect is Effect.READ for access in other.trace.accesses)
        if is_writable and is_idle and other.slot > written.slot:
            return other
    return None


def _redirect(subspan: Subspan, use: Use, output: Subspan) -> list[Fix]:
    meant = output.value
    is_only_write = use.value is subspan.value and len(subspan.writes) == 1
    is_in_scope = meant.op.block is subspan.value.op.block and meant.op.start < use.op.start
    if not (is_only_write and is_in_scope and meant.type == subspan.value.type and not meant.uses):
        return []
    return [Fix(f"Write to {meant.name}", (Edit(use.location, meant.name),))]


def _advice(subspan: Subspan, output: Subspan | None) -> str:
    if output:
        return f"did you mean {output.value.name}? It is writable, and nothing writes it"
    if isinstance(subspan.value.type, DispatchTensorType):
        return "store to another binding, or declare this one `readwrite` or `writeonly`"
    return "write to another binding, or drop ReadOnly if the dispatch has a result in this one"


def _drop_read_only(export: Export, subspan: Subspan) -> list[Fix]:
    views = interface_of(export).subspans_of(subspan.slot)
    if any(isinstance(view.value.type, DispatchTensorType) and view.is_marked_read_only for view in views):
        return []  # each use repeats the type
    places = [_own_flag(view) for view in views if view.is_marked_read_only]
    if export.layout and export.layout.is_read_only(subspan.slot):
        entries = [binding_spellings(op)[subspan.slot : subspan.slot + 1] for op in layout_holders(export)] or [[]]
        # An entry that is an alias may stand for other bindings too.
        is_own = all(entry and entry[0] != entry[0].op.attribute_location("value") for entry in entries)
        places += [find_spelled(entry[0], _READ_ONLY_FLAG) for entry in entries] if is_own else [None]
    edits = tuple(Edit(place, "") for place in dict.fromkeys(places) if place)
    return [] if None in places else [Fix(f"Drop ReadOnly from binding {subspan.slot}", edits)]


def _own_flag(subspan: Subspan) -> Location | None:
    pattern = r'(\s*flags\(\s*"?ReadOnly"?\s*\)|descriptor_flags = 1 : i32, |(?<=flags\(")ReadOnly\|)'
    found = find_spelled(subspan.value.op.extent, pattern)
    return found if found and found.op is subspan.value.op else None
