"""Functions and globals that are missing or doubled. The dispatch checks look after exports."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.checks.ssa.suggestions import suggestion
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.attributes import SymbolRef
from halflow_parser.ir.symbols import is_symbol_table, nearest_table, resolve, symbols_of
from halflow_parser.ir.tree import ALIAS, Op

UNDEFINED_SYMBOL = rule(
    "ssa/undefined-symbol",
    Severity.ERROR,
    "A call or a global access names a symbol that the nearest module does not have, or that is of another kind. "
    "A kernel sees only the symbols of its own `builtin.module`, so a C function must be declared there.",
)
REDEFINED_SYMBOL = rule(
    "ssa/redefined-symbol", Severity.ERROR, "Two ops of one module, executable or variant have the same `@name`."
)


def _undefined_symbol(op: Op) -> Iterator[Diagnostic]:
    attribute, _, kind = op.traits.refers_to.partition("=")
    reference = op.attributes.get(attribute)
    if not isinstance(reference, SymbolRef) or len(reference.path) > 1:
        return
    location, found = op.attribute_location(attribute), resolve(op, reference.path)
    if found is None and _sees_all_symbols(op):
        peers = (f"@{name}" for name, peer in symbols_of(nearest_table(op)).items() if fnmatchcase(peer.name, kind))
        advice, fixes = suggestion(location, str(reference), peers)
        yield UNDEFINED_SYMBOL.at(location, f"this module has no {kind} {reference}", help=advice, fixes=fixes)
    elif found is not None and found.understood and not fnmatchcase(found.name, kind):
        related = [Related(found.attribute_location("sym_name"), "defined here")]
        yield UNDEFINED_SYMBOL.at(
            location, f"{op.name} needs a {kind}, but {reference} is a {found.name}", related=related
        )


def _sees_all_symbols(op: Op) -> bool:
    table = nearest_table(op)
    between = [holder for holder in op.ancestors() if table in holder.ancestors()]
    if any(holder.is_opaque for holder in between):
        return False  # an op that we do not know may have symbols of its own
    return not (table.parent is None and op.document.is_dump)


@check(UNUSUAL_OP)
def symbols(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if op.traits.refers_to:
        yield from _undefined_symbol(op)
    if not op.regions or not is_symbol_table(op):
        return
    defined = symbols_of(op)
    for child in op.children:
        if child.understood and child.symbol is not None and child.name != ALIAS and defined[child.symbol] is not child:
            related = [Related(defined[child.symbol].attribute_location("sym_name"), "first defined here")]
            location = child.attribute_location("sym_name")
            yield REDEFINED_SYMBOL.at(location, f"@{child.symbol} is already defined", related=related)
