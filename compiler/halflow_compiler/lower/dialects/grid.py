"""How many workgroups a dispatch runs."""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend.native import LoweringError
from halflow_compiler.diagnostics import Related
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.regions import call_region
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.llvm.values import POINTER, Index, Lowered, known, word
from halflow_compiler.model.executables import Export
from halflow_parser.ir.tree import Op, Region
from halflow_parser.ir.types import HAL_DEVICE


def evaluate(cx: Lowering, region: Region, workload: Sequence[Index]) -> list[ir.Value]:
    """Runs a count or condition region, whose arguments are the device and the workload."""
    rest = iter(workload)
    types = [value.type for value in region.entry.arguments]
    arguments = [ir.Constant(POINTER, None) if type_ == HAL_DEVICE else word(next(rest, 0)) for type_ in types]
    return cx.inline(region.entry, arguments) if len(region.blocks) == 1 else call_region(cx, region, arguments)


def count_workgroups(cx: Lowering, op: Op, workload: Sequence[Index], export: Export) -> list[Index]:
    region, expected = export.count_region, len(export.workload or ())
    if region is None:
        return [1, 1, 1]
    related = Related(export.op.location, "the count region is here")
    if len(workload) < expected:
        message = f"the count region of {export.label} takes {expected} workload values, but gets {len(workload)}"
        raise LoweringError(op.location, message, related)
    counts = [known(count) for count in evaluate(cx, region, workload)]
    if len(counts) != 3:
        raise LoweringError(op.location, f"the count region of {export.label} must give x, y and z", related)
    return counts


@lowers("iree_tensor_ext.dispatch.workgroup_count_from_slice", "iree_tensor_ext.dispatch.workgroup_count_from_dag_root")
def _undistributed(cx: Lowering, op: Op) -> list[Lowered]:
    """One workgroup gets the whole body, whose loops are spread over the threads."""
    return [word(1)] * len(op.results)
