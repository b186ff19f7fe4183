"""A tensor that has fewer or more bytes than the kernel's subspans cover."""

from __future__ import annotations

from collections.abc import Mapping

from halflow_compiler.checks.layout_notes import binding_subject, subspan_note
from halflow_compiler.checks.sites import DispatchedExport
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.dispatches import Binding
from halflow_compiler.model.folding import unknowns_of
from halflow_compiler.model.footprints import bytes_of, bytes_spanned, constants_passed
from halflow_compiler.model.interface import Subspan
from halflow_parser.ir.tree import Value

BUFFER_TOO_SMALL = rule(
    "abi/buffer-too-small",
    Severity.ERROR,
    "A subspan, with its byte offset, reaches past the end of the tensor that a dispatch binds. IREE never compares "
    "them, so the kernel reads or overwrites what lies behind. Dynamic sizes count when the tensor's and the "
    "subspan's follow from the same values. Pass a larger tensor, or make the subspan smaller.",
)
BUFFER_TOO_LARGE = rule(
    "abi/buffer-too-large",
    Severity.WARNING,
    "An untied result is larger than all that the kernel's subspans cover, so its end is never written; or a tensor "
    "is larger than the dispatch tensor that stands for it in a flow kernel. Give both one size.",
)


def compare_sizes(site: DispatchedExport, binding: Binding, subspans: list[Subspan]) -> Diagnostic | None:
    unknowns = list(dict.fromkeys(value for dim in binding.dynamic_dims for value in unknowns_of(dim)))
    if not unknowns:
        return _compare(site, binding, subspans, {})
    # Sizes that are not known get round values, equal and then far apart. Only a mismatch in each trial counts.
    trials = [dict.fromkeys(unknowns, 256), _spread(unknowns), _spread(unknowns[::-1])]
    first = _compare(site, binding, subspans, trials[0])
    others = (_compare(site, binding, subspans, trial) for trial in trials[1:])
    return first if first and all(other and other.code == first.code for other in others) else None


def _spread(unknowns: list[Value]) -> dict[Value, int]:
    return {value: 2**20 if position else 2**14 for position, value in enumerate(unknowns)}


def _compare(
    site: DispatchedExport, binding: Binding, subspans: list[Subspan], trial: Mapping[Value, int]
) -> Diagnostic | None:
    held = bytes_of(binding.type, binding.dynamic_dims, trial)
    known = _known(site, trial) if any(view.dynamic_dims or view.byte_offset for view in subspans) else {}
    spans = {subspan: span for subspan in subspans if (span := bytes_spanned(subspan, known))}
    if held is None or not spans:
        return None
    subspan, span = max(spans.items(), key=lambda pair: pair[1].stop)
    # With a dynamic size, a shifted subspan is often declared longer than what is read of it.
    if span.stop == held or (trial and (span.start or not _follows_all(site, subspan, trial))):
        return None
    where, name = binding_subject(binding)
    example = f"with {listed(f'{value.name} = {size}' for value, size in trial.items())}, " if trial else ""
    sizes = f"{example}{name} has {held} bytes, but {site.export.label}"
    if span.stop > held:
        message = f"{sizes} sees binding {binding.slot} up to byte {span.stop}"
        advice = "use a larger tensor, or make the subspan or its offset smaller"
        return BUFFER_TOO_SMALL.at(where, message, related=[subspan_note(subspan)], help=advice)
    is_whole = binding.operand is None or subspan.op is None
    if is_whole and len(spans) == len(subspans) and _sees_no_more(site, subspans):
        message = f"{sizes} sees only the first {span.stop} of binding {binding.slot}"
        return BUFFER_TOO_LARGE.at(where, message, related=[subspan_note(subspan)], help="give both one size")
    return None


def _known(site: DispatchedExport, trial: Mapping[Value, int]) -> dict[Value, int]:
    return constants_passed(site.dispatch, site.interface, trial) if site.constants_line_up else {}


def _follows_all(site: DispatchedExport, subspan: Subspan, trial: Mapping[Value, int]) -> bool:
    """A size that the subspan does not depend on may in truth be just what it expects."""
    partial_trials = ({other: size for other, size in trial.items() if other is not value} for value in trial)
    return all(bytes_spanned(subspan, _known(site, partial)) is None for partial in partial_trials)


def _sees_no_more(site: DispatchedExport, subspans: list[Subspan]) -> bool:
    """C may be told a length of its own, and a view may be cast to a larger one."""
    traces = [subspan.trace for subspan in subspans]
    is_recast = any(view.op.name == "memref.reinterpret_cast" for trace in traces for view in trace.views)
    is_plain = all(access.effect in (Effect.READ, Effect.WRITE) for trace in traces for access in trace.accesses)
    return site.interface.is_complete and is_plain and not is_recast
