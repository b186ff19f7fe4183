"""The form of a count region, and what may stand in it."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.sites import export_check, name_location
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.dispatches import type_of
from halflow_compiler.model.executables import Export
from halflow_compiler.model.folding import fold
from halflow_compiler.model.interface import WORKGROUP_QUERIES
from halflow_parser.ir.attributes import TypeAttr
from halflow_parser.ir.tree import Region
from halflow_parser.ir.types import HAL_DEVICE, INDEX, FunctionType, lists_surely_differ, surely_differ

COUNT_ARGUMENTS = rule(
    "dispatch/count-arguments",
    Severity.ERROR,
    "A count region takes the workload as `index` values. That of a hal export or a `hal.dispatch.extern` takes a "
    "`!hal.device` before them. IREE refuses anything else.",
)
COUNT_RESULTS = rule(
    "dispatch/count-results",
    Severity.ERROR,
    "A count region returns three `index` values: the number of workgroups in x, y and z. Return 1 for a dimension "
    "that the kernel does not use.",
)
EMPTY_GRID = rule(
    "dispatch/empty-grid",
    Severity.WARNING,
    "A count region always returns 0 for one dimension, so no workgroup runs and the results are never written. "
    "Return 1 for a dimension that the kernel does not use.",
)
KERNEL_OP_IN_COUNT_REGION = rule(
    "dispatch/kernel-op-in-count-region",
    Severity.ERROR,
    "A count region runs on the host, before any workgroup exists, so push constants, bindings and workgroup queries "
    "mean nothing in it. IREE fails with a message about its VM. Pass what the region needs in the dispatch's "
    "workload.",
)


@export_check
def count_region(export: Export) -> Iterator[Diagnostic]:
    if (region := export.count_region) is not None:
        yield from _arguments(export, region)
        yield from _results(region)
        yield from _kernel_ops(region)


def _arguments(export: Export, region: Region) -> Iterator[Diagnostic]:
    arguments = region.entry.arguments
    if export.kind.has_layout and (not arguments or surely_differ(arguments[0].type, HAL_DEVICE)):
        where = arguments[0].location if arguments else name_location(export.op)
        message = f"the count region of {export.label} does not take the device first"
        yield COUNT_ARGUMENTS.at(where, message, help="begin its arguments with `%device: !hal.device`")
        return
    workload = arguments[1:] if arguments and arguments[0].type == HAL_DEVICE else arguments
    if wrong := next((value for value in workload if surely_differ(value.type, INDEX)), None):
        message = f"{wrong.name} is {wrong.type}, but a workload value is an index"
        yield COUNT_ARGUMENTS.at(wrong.location, message, help="take an index, and cast it in the region")


def _results(region: Region) -> Iterator[Diagnostic]:
    last, declared = region.ops[-1], region.op.attributes.get("workgroup_count_results")
    if not last.understood or not last.name.endswith(".return"):
        return
    if len(last.uses) != 3:
        message = f"the count region returns {count(len(last.uses), 'value')}, but the grid has three dimensions"
        yield COUNT_RESULTS.at(
            last.location, message, help="return x, y and z, with 1 for a dimension that is not used"
        )
    elif wrong := next((use for use in last.uses if surely_differ(type_of(use), INDEX)), None):
        message = f"{wrong.name} is {type_of(wrong)}, but a number of workgroups is an index"
        yield COUNT_RESULTS.at(wrong.location, message, help="cast it with arith.index_cast")
    elif (
        isinstance(declared, TypeAttr)
        and isinstance(declared.type, FunctionType)
        and lists_surely_differ(declared.type.results, (INDEX,) * 3)
    ):
        where = region.op.attribute_location("workgroup_count_results")
        message = "the count region must be declared to return x, y and z"
        yield COUNT_RESULTS.at(where, message, help="write `-> (index, index, index)`")
    elif zero := next((use for use in last.uses if fold(use.value) == 0), None):
        message = f"{zero.name} is always 0, so no workgroup runs"
        yield EMPTY_GRID.at(zero.location, message, help="return 1 for a dimension that is not used")


def _kernel_ops(region: Region) -> Iterator[Diagnostic]:
    for op in (inner for outer in region.ops for inner in outer.walk()):
        if op.understood and (op.name.startswith("hal.interface.") or op.name in WORKGROUP_QUERIES):
            yield KERNEL_OP_IN_COUNT_REGION.at(
                op.location,
                f"{op.name} has a value only in a kernel, but the count region runs on the host",
                help="pass the value in the dispatch's workload, and take it as an argument of this region",
            )
