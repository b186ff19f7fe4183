"""A kernel that takes its position from a dimension in which the grid has one workgroup."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import replace_number
from halflow_compiler.checks.sites import export_check
from halflow_compiler.diagnostics import Diagnostic, Fix, Related, Severity, rule
from halflow_compiler.model.executables import Export
from halflow_compiler.model.folding import fold
from halflow_compiler.model.interface import interface_of, workgroup_ids_in

IDLE_DIMENSION = rule(
    "ordinal/idle-dimension",
    Severity.WARNING,
    "The kernel asks for its workgroup id in a dimension where the count region always returns 1, and never in one "
    "where it returns more. So all those workgroups do the same work, and the rest is not done. Dimension 0 is the "
    "first value that the count region returns.",
)


@export_check
def idle_dimension(export: Export) -> Iterator[Diagnostic]:
    region, interface = export.count_region, interface_of(export)
    if region is None or not interface.is_complete or not region.ops[-1].name.endswith(".return"):
        return
    queries = {op.integer("dimension"): op for function in interface.functions for op in workgroup_ids_in(function)}
    counts = region.ops[-1].uses
    # Where the compiler chooses the grid, or the kernel asks in a way that we do not read, nothing is known.
    is_chosen = any(op.name.startswith("iree_tensor_ext.") for op in region.ops)
    if is_chosen or len(counts) != 3 or not queries or not queries.keys() <= {0, 1, 2}:
        return
    sizes = [fold(use.value) for use in counts]
    idle = next((axis for axis, size in enumerate(sizes) if size == 1 and axis in queries), None)
    ignored = next((axis for axis, size in enumerate(sizes) if size not in (0, 1) and axis not in queries), None)
    if idle is None or ignored is None:
        return
    where = queries[idle].attribute_location("dimension")
    yield IDLE_DIMENSION.at(
        where,
        f"this id is always 0: {export.label} spreads its workgroups over {'xyz'[ignored]}, which it never asks for",
        related=[Related(counts[ignored].location, f"the number of workgroups in {'xyz'[ignored]}")],
        help=f"ask for dimension {ignored}, or reorder what the count region returns",
        fixes=[Fix(f"Use dimension {ignored}", (replace_number(where, ignored),))],
    )
