"""A function with no body that is not private."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_parser.ir.tree import Location, Op

RULE = rule(
    "ssa/public-declaration",
    Severity.ERROR,
    "A function without a body declares one that is defined elsewhere, and MLIR wants it marked `private`.",
)


@check("func.func")
def public_declaration(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if op.regions or op.string("sym_visibility") not in (None, "public"):
        return
    name = op.attribute_location("sym_name")
    edit = Edit(Location(op, op.name_end, name.start), " private ")
    fixes = [] if op.is_generic else [Fix(f"Make @{op.symbol} private", (edit,), keeps_meaning=True)]
    yield RULE.at(name, f"@{op.symbol} has no body, so it must be private", fixes=fixes)
