"""A workgroup query for a dimension that the grid does not have."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.interface import WORKGROUP_QUERIES
from halflow_parser.ir.tree import Op

GRID_DIMENSION = rule(
    "ordinal/grid-dimension",
    Severity.ERROR,
    "The grid of workgroups has three dimensions: 0 is x, 1 is y and 2 is z. IREE refuses any other. To spread more "
    "loops over the grid, fold them into one dimension and split its id with `affine.delinearize_index`.",
)


@check(*WORKGROUP_QUERIES)
def grid_dimension(op: Op, _: Context) -> Iterator[Diagnostic]:
    dimension = op.integer("dimension")
    if dimension is not None and not 0 <= dimension < 3:
        message = f"dimension {dimension} does not exist: the grid of workgroups has three"
        yield GRID_DIMENSION.at(op.attribute_location("dimension"), message, help="use 0 for x, 1 for y or 2 for z")
