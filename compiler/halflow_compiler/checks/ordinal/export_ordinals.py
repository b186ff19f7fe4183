"""The `ordinal(N)` of the exports of one variant."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import replace_number
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.sites import may_hide_a_name
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Severity, rule
from halflow_compiler.model.executables import Export, Kind, Variant, executable_of
from halflow_parser.ir.tree import Op

DUPLICATE_EXPORT = rule(
    "ordinal/duplicate-export",
    Severity.ERROR,
    "Two exports of one variant claim the same ordinal. IREE says nothing and numbers the exports by their position, "
    "so code that dispatches by the written number, as it must after `--compile-mode=hal-executable`, runs the wrong "
    "kernel. Number the exports from 0 in the order of the text, or leave the ordinals out.",
)
EXPORT_OUT_OF_RANGE = rule(
    "ordinal/export-out-of-range",
    Severity.WARNING,
    "An export claims an ordinal that the export table of its variant does not have. IREE says nothing and numbers "
    "the exports by their position. Number them from 0 in the order of the text, or leave the ordinals out.",
)
EXPORT_ORDER = rule(
    "ordinal/export-order",
    Severity.INFORMATION,
    "An export claims the ordinal of another position. IREE numbers the exports by their position, so dispatches by "
    "name still work, but code that dispatches by the written number runs the wrong kernel. Number them from 0 in the "
    "order of the text, or leave the ordinals out.",
)


@check(Kind.HAL, Kind.SOURCE)
def export_ordinals(op: Op, _: Context) -> Iterator[Diagnostic]:
    for variant in executable_of(op).variants:
        if not may_hide_a_name(variant.op):
            yield from _check_variant(variant)


def _check_variant(variant: Variant) -> Iterator[Diagnostic]:
    total = len(variant.exports)
    owners = {export.position: export for export in variant.exports if export.ordinal == export.position}
    misplaced = [export for export in variant.exports if export.ordinal not in (None, export.position)]
    fix = Fix("Renumber the exports by position", tuple(map(_renumber, misplaced)), keeps_meaning=True)
    for export in misplaced:
        ordinal, where = export.ordinal or 0, export.op.attribute_location("ordinal")
        advice = f"IREE numbers exports by position, which makes this one {export.position}"
        if (owner := owners.setdefault(ordinal, export)) is not export:
            other = Related(owner.op.attribute_location("ordinal"), f"{owner.label} claims it here")
            message = f"{export.label} and {owner.label} both claim ordinal {ordinal}"
            yield DUPLICATE_EXPORT.at(where, message, related=[other], help=advice, fixes=[fix])
        elif not 0 <= ordinal < total:
            message = f"{export.label} claims ordinal {ordinal}, but @{variant.name} has {count(total, 'export')}"
            yield EXPORT_OUT_OF_RANGE.at(where, message, help=advice, fixes=[fix])
        else:
            message = f"{export.label} claims ordinal {ordinal}, which IREE gives to {variant.exports[ordinal].label}"
            yield EXPORT_ORDER.at(where, message, help=advice, fixes=[fix])


def _renumber(export: Export) -> Edit:
    return replace_number(export.op.attribute_location("ordinal"), export.position)
