"""A `%name` that nothing in scope defines."""

import itertools
from collections.abc import Iterator

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.checks.ssa.suggestions import suggestion
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.tree import UNDEFINED, Op, Use, Value
from halflow_parser.syntax.names import is_scope, values_in_scope

RULE = rule(
    "ssa/undefined-value",
    Severity.ERROR,
    "A value is used where no definition is in scope. A value defined in a region ends with that region, and a "
    "function, a count region or the body of `flow.dispatch.workgroups` sees no value from outside.",
)

_MOST_NEARBY = 300


@check(UNUSUAL_OP)
def undefined_value(op: Op, _context: Context) -> Iterator[Diagnostic]:
    # A `%name` in a broken op may be anything, and the op has its report.
    if op.notes and not op.understood:
        return
    for use in op.uses:
        if use.value is UNDEFINED:
            yield _report(use)


def _report(use: Use) -> Diagnostic:
    nearby = list(itertools.islice(values_in_scope(use.op, use.location.span.start), _MOST_NEARBY))
    pack, _, member = use.name.partition("#")
    members = [value for value in nearby if value.name.partition("#")[0] == pack]
    if member and members:
        message = f"{pack} has no result {member}; its last is {pack}#{len(members) - 1}"
        return RULE.at(use.location, message, related=[Related(members[0].location, "defined here")])
    if outside := _defined_outside(use):
        value, wall = outside
        return RULE.at(
            use.location,
            f"{use.name} is defined outside this {wall.name}, which sees no value from outside",
            related=[Related(value.location, "defined here")],
            help="pass it as an operand, or compute it again inside",
        )
    advice, fixes = suggestion(use.location, use.name, (value.name for value in nearby))
    return RULE.at(use.location, f"{use.name} is not defined here", help=advice, fixes=fixes)


def _defined_outside(use: Use) -> tuple[Value, Op] | None:
    wall = next(op for op in use.op.ancestors() if is_scope(op))
    if wall.symbol is not None:
        return None
    value = next(
        (value for value in values_in_scope(wall, wall.start + wall.name_start) if value.name == use.name), None
    )
    return None if value is None else (value, wall)
