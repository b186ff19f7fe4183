"""Grids and workgroup memory that a GPU target does not offer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from halflow_compiler.checks.sites import DispatchedExport, export_check, site_check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import Export, written_targets
from halflow_compiler.model.folding import fold
from halflow_compiler.model.footprints import bytes_of
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.kernels import is_dropped, kernel_targets
from halflow_compiler.model.spelling import find_spelled
from halflow_parser.ir.attributes import Attribute, DialectAttr, as_integer, as_integers
from halflow_parser.ir.tree import Use, Value
from halflow_parser.ir.types import MemRefType

GRID_PAST_LIMIT = rule(
    "target/grid-past-limit",
    Severity.WARNING,
    "The grid has more workgroups in one dimension than the `max_workgroup_counts` of its GPU target. IREE compiles "
    "that without a message, and the driver refuses it or runs a part. Let each workgroup do more, or use y and z.",
)
MEMORY_PAST_LIMIT = rule(
    "target/memory-past-limit",
    Severity.WARNING,
    "A kernel's buffers in workgroup memory take more than the `max_workgroup_memory_bytes` of its GPU target, so "
    "`iree-compile` or the driver refuses it. Work in smaller tiles.",
)


@export_check
def constant_grid(export: Export) -> Iterator[Diagnostic]:
    for use, message, limit in _past_limit(export, {}):
        yield GRID_PAST_LIMIT.at(use.location, message, related=[limit])


@site_check
def dispatched_grid(site: DispatchedExport) -> Iterator[Diagnostic]:
    export, passed = site.export, site.dispatch.workload
    if not passed or not (export.variant and export.variant.target and export.variant.target.gpu):
        return
    pairs = zip(export.workload or (), passed, strict=False)
    workload = {taken: number for taken, use in pairs if (number := fold(use.value)) is not None}
    for use, message, limit in _past_limit(export, workload):
        if fold(use.value) is None:
            yield GRID_PAST_LIMIT.at(passed[0].location, message, related=[Related(use.location, "the count"), limit])


@export_check
def memory_past_limit(export: Export) -> Iterator[Diagnostic]:
    for written, limit in _limits(export, "max_workgroup_memory_bytes"):
        total, most = 0, as_integer(written) or 0
        for op in interface_of(export).walk():
            type_ = op.result.type if op.name == "memref.alloc" and op.results else None
            if isinstance(type_, MemRefType) and "workgroup" in str(type_.space) and not is_dropped(op):
                total += bytes_of(type_, op.operands("dynamicSizes")) or 0
                if total > most > 0 and kernel_targets(op):
                    message = f"this makes {total:,} bytes of workgroup memory, but the target allows {most:,}"
                    yield MEMORY_PAST_LIMIT.at(op.location, message, related=[limit])
                    return


def _past_limit(export: Export, workload: Mapping[Value, int]) -> Iterator[tuple[Use, str, Related]]:
    last = export.count_region.ops[-1] if export.count_region else None
    if last is None or not last.traits.is_terminator:
        return
    for written, limit in _limits(export, "max_workgroup_counts"):
        for axis, use, most in zip("xyz", last.uses, as_integers(written) or (), strict=False):
            if (count := fold(use.value, workload) or 0) > most:
                yield use, f"the grid has {count:,} workgroups in {axis}, but the target allows {most:,}", limit


def _limits(export: Export, name: str) -> Iterator[tuple[Attribute, Related]]:
    for target, written in written_targets(export.op).items():
        limits = target.gpu.get("wgp") if target.gpu else None
        if isinstance(limits, DialectAttr) and (limit := limits.get(name)):
            place = find_spelled(written, rf"\b{name}\b", target.attribute) or written
            yield limit, Related(place, "the target's limit")
