"""A workload ordinal that the count region does not have."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.sites import name_location
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import exports_running
from halflow_parser.ir.tree import Op

WORKLOAD_PAST_COUNT_REGION = rule(
    "ordinal/workload-past-count-region",
    Severity.ERROR,
    "`iree_tensor_ext.dispatch.workload.ordinal %v, N` says that `%v` equals value N of the workload, counted from 0 "
    "and without the `!hal.device`. IREE refuses an N that the count region does not take. Correct N, or add the value "
    "to the count region and to the workload of each dispatch.",
)
_FROM_SLICE = "iree_tensor_ext.dispatch.workgroup_count_from_slice"


@check("iree_tensor_ext.dispatch.workload.ordinal")
def workload_past_count_region(op: Op, _: Context) -> Iterator[Diagnostic]:
    ordinal = op.integer("ordinal")
    for export in exports_running(op):
        if ordinal is None or not export.op.understood or (region := export.count_region) is None:
            continue
        # IREE looks the ordinal up among the operands of this op. Without one, nothing reads it.
        reader = next((inner for inner in region.ops if inner.name == _FROM_SLICE and inner.understood), None)
        size = len(reader.uses if reader else export.workload or ())
        if not 0 <= ordinal < size:
            yield WORKLOAD_PAST_COUNT_REGION.at(
                op.attribute_location("ordinal"),
                f"workload value {ordinal} does not exist: the count region has {count(size, 'value')}",
                related=[
                    Related(reader.location if reader else name_location(export.op), "the workload is taken here")
                ],
                help="ordinals count from 0; a further value must be added to the count region and to each dispatch",
                severity=None if reader else Severity.WARNING,
            )
            return
