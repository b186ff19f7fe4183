"""Aliases that are missing or doubled."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.checks.ssa.suggestions import suggestion
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir import notes
from halflow_parser.ir.tree import ALIAS, Location, Op

UNDEFINED_ALIAS = rule(
    "ssa/undefined-alias",
    Severity.ERROR,
    "An attribute alias (`#name`) or type alias (`!name`) must be defined at the top level, before its first use "
    "and after the last `// -----`.",
)
REDEFINED_ALIAS = rule("ssa/redefined-alias", Severity.ERROR, "Two aliases of one document have the same name.")


@check(UNUSUAL_OP)
def undefined_alias(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for note in op.notes:
        if note.kind != notes.UNDEFINED_ALIAS:
            continue
        location, name, aliases = Location(op, note.start, note.end), note.detail, op.document.aliases
        if op.symbol == name:
            yield UNDEFINED_ALIAS.at(location, f"{name} is used in its own definition")
        elif name in aliases:
            yield UNDEFINED_ALIAS.at(location, f"{name} is used before it is defined", help="move its definition up")
        else:
            advice, fixes = suggestion(location, name, aliases)
            yield UNDEFINED_ALIAS.at(location, f"{name} is not defined", help=advice, fixes=fixes)


@check(ALIAS)
def redefined_alias(op: Op, _context: Context) -> Iterator[Diagnostic]:
    first = op.document.aliases[op.symbol or ""]
    if first is not op:
        related = [Related(first.location, "first defined here")]
        yield REDEFINED_ALIAS.at(op.location, f"{op.symbol} is already defined", related=related)
