"""A `%name` that is defined twice."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "ssa/redefined-value",
    Severity.ERROR,
    "A name is defined once, and a region may not reuse a name that the regions around it have already defined.",
)


@check(UNUSUAL_OP)
def redefined_value(op: Op, _context: Context) -> Iterator[Diagnostic]:
    values = op.results
    if op.regions:
        values = values + [value for region in op.regions for block in region.blocks for value in block.arguments]
    for value in values:
        if value.shadows is not None:
            yield RULE.at(
                value.location,
                f"{value.name.partition('#')[0]} is already defined",
                related=[Related(value.shadows.location, "first defined here")],
                help="give one of them another name",
            )
