"""A push constant that is a number on one side and the bits of a float on the other."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import exchange_operands
from halflow_compiler.checks.sites import DispatchedExport, site_check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.interface import ConstantRead
from halflow_parser.ir.tree import Use
from halflow_parser.ir.types import F32, I32, INDEX

CONSTANT_MEANING = rule(
    "abi/constant-meaning",
    Severity.WARNING,
    "Every push constant is an `i32`, so nothing stops a dispatch from passing a size where the kernel takes the bits "
    "of a float, or the reverse. Here the host makes the word one way and the kernel undoes it another way. Usually "
    "two operands are exchanged, or one side has `arith.fptosi` or `arith.sitofp` where the other has "
    "`arith.bitcast`.",
)
BITS, NUMBER = "the bits of a float", "an integer"
_NUMERIC_CASTS = tuple(
    f"arith.{name}" for name in ("index_cast", "index_castui", "fptosi", "fptoui", "sitofp", "uitofp")
)


@site_check
def constant_meaning(site: DispatchedExport) -> Iterator[Diagnostic]:
    if not site.export.kind.has_layout or not site.constants_line_up:
        return
    operands = site.dispatch.constants
    # A word that is loaded twice may be meant both ways.
    pairs = ((use, reads[0]) for slot, use in enumerate(operands) if len(reads := site.interface.reads_of(slot)) == 1)
    wrong = [(use, read) for use, read in pairs if {made_as(use), _read_as(read)} == {BITS, NUMBER}]
    if not wrong:
        return
    (use, read), *others = wrong
    partner = others[0][0] if len(others) == 1 and made_as(others[0][0]) != made_as(use) else None
    yield CONSTANT_MEANING.at(
        use.location,
        f"{use.name} holds {made_as(use)}, but {site.export.label} reads constant {read.slot} as {_read_as(read)}",
        related=[Related(read.meaning.location, "read here"), Related(use.value.location, "made here")],
        help=f"exchange it with {partner.name}" if partner else "check the order of the scalars, and both conversions",
        fixes=exchange_operands(use, partner) if partner else [],
    )


def made_as(use: Use) -> str | None:
    op = use.value.producer
    if op is None or use.value.type != I32 or not op.uses:
        return None
    if op.name == "arith.bitcast" and op.uses[0].value.type == F32:
        return BITS
    return NUMBER if op.name in _NUMERIC_CASTS else None


def _read_as(read: ConstantRead) -> str | None:
    users = [use.op for use in read.value.uses]
    if read.value.type == INDEX or (users and all(op.name in _NUMERIC_CASTS for op in users)):
        return NUMBER
    is_bitcast = users and all(op.name == "arith.bitcast" and op.results and op.result.type == F32 for op in users)
    return BITS if is_bitcast else None
