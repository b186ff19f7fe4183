"""The workload of a dispatch against the arguments of the count region."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.sites import DispatchedExport, name_location, site_check
from halflow_compiler.checks.wording import count, listed
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.types import INDEX

WORKLOAD_COUNT = rule(
    "dispatch/workload-count",
    Severity.ERROR,
    "The values in a dispatch's `[...]` become the arguments of the export's count region, after its `!hal.device`. "
    "They are not push constants. For a hal export, too few crash IREE's compiler if the region uses them, and a "
    "surplus is ignored; the other kinds refuse both. Pass one value for each argument.",
)


@site_check
def workload_count(site: DispatchedExport) -> Iterator[Diagnostic]:
    export, passed = site.export, site.dispatch.workload
    taken = export.workload if export.op.understood else None
    if site.dispatch.has_grid:
        return
    if taken is None or len(taken) == len(passed) or any(value.type != INDEX for value in taken):
        return
    if len(passed) > len(taken):
        surplus = passed[len(taken) :]
        where = surplus[0].location
        advice = f"remove {listed(use.name for use in surplus)} from the workload, or let the count region take more"
    else:
        where = site.location
        advice = f"pass a value for {listed(value.name for value in taken[len(passed) :])} in `[...]`"
    is_harmless = export.kind.has_layout and len(passed) < len(taken) and not any(v.uses for v in taken[len(passed) :])
    region = f"the count region of {export.label}" if export.name else "the count region"
    yield WORKLOAD_COUNT.at(
        where,
        f"{region} takes {count(len(taken), 'workload value')}, but this dispatch gives {len(passed) or 'none'}",
        related=[Related(taken[0].location if taken else name_location(export.op), "the count region")],
        help=advice,
        severity=Severity.WARNING if is_harmless else None,
    )
