"""How many workgroups a dispatch runs."""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend.native import LoweringError
from halflow_compiler.diagnostics import Related
from halflow_compiler.lower.core.context import Lowering, require_understood
from halflow_compiler.lower.core.regions import call_region
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.llvm.values import POINTER, Index, Lowered, known, word
from halflow_compiler.model.executables import Export, export_configured_by
from halflow_compiler.model.interface import WORKLOAD_ORDINAL, interface_of
from halflow_parser.ir.tree import Op, Region, Value
from halflow_parser.ir.types import HAL_DEVICE

_HINT = "iree_codegen.workgroup_count_hint"
_ARITHMETIC = ("affine.", "arith.", "index.", "util.align", "util.assume.int")


def evaluate(cx: Lowering, region: Region, workload: Sequence[Index]) -> list[ir.Value]:
    """Runs a count or condition region, whose arguments are the device and the workload."""
    rest = iter(workload)
    types = [value.type for value in region.entry.arguments]
    arguments = [ir.Constant(POINTER, None) if type_ == HAL_DEVICE else word(next(rest, 0)) for type_ in types]
    return cx.inline(region.entry, arguments) if len(region.blocks) == 1 else call_region(cx, region, arguments)


def count_workgroups(cx: Lowering, op: Op, workload: Sequence[Index], export: Export) -> list[Index]:
    region, expected = export.grid_region, len(export.workload or ())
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
def _from_kernel(cx: Lowering, op: Op) -> list[Lowered]:
    """The most that the kernel's hints ask for. Without any, one workgroup gets the whole body."""
    holder = op.parent
    export = export_configured_by(holder) if holder else None
    hints = [inner for inner in interface_of(export).walk() if inner.name == _HINT] if export else []
    counts: list[Index] = [1, 1, 1]
    done: set[Op] = set()
    for number, hint in enumerate(hints):
        require_understood(hint)
        for value in hint.operands():
            _repeat_on_host(cx, hint, value, op.operands(), done)
        sizes = [*cx.indices(hint.mixed("sizes")), 1, 1, 1][:3]
        counts = list(map(cx.b.greatest, counts, sizes)) if number else sizes
    return [word(count) for count in counts]


def _repeat_on_host(cx: Lowering, hint: Op, value: Value, workload: Sequence[Value], done: set[Op]) -> None:
    """Computes a value of the kernel from the workload, as IREE does when it resolves the hint."""
    op = value.producer
    if op in done:
        return
    if op is not None and op.name == WORKLOAD_ORDINAL and 0 <= (ordinal := op.integer("ordinal") or 0) < len(workload):
        cx.bind(value, cx[workload[ordinal]])
    elif op is not None and op.understood and not op.regions and op.name.startswith(_ARITHMETIC):
        for operand in op.operands():
            _repeat_on_host(cx, hint, operand, workload, done)
        cx.lower_op(op)
    else:
        raise unsupported(hint, f"when it depends on {value.name}, which does not follow from the workload")
    done.add(op)


@lowers(_HINT)
def _hint(cx: Lowering, op: Op) -> None:
    """The launch has already followed it."""
