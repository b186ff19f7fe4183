from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.calls import calls_to
from halflow_compiler.abi.ctype import CType, Kind, leaves
from halflow_compiler.abi.library import Link
from halflow_compiler.abi.signature import CSignature
from halflow_compiler.checks.abi.c.boundary import check_linked
from halflow_compiler.checks.abi.c.externals import label
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Severity, rule

RULE = rule(
    "abi/result-in-registers",
    Severity.ERROR,
    "LLVM returns each of several results in a register of its own. On x86-64, C packs the members of a small "
    "struct into shared registers and returns a larger one through memory, so the values that arrive are wrong. Add "
    "`llvm.emit_c_interface`, which passes a pointer for the results, or return one value.",
)
_REGISTER_BYTES = 8


@check_linked
def result_in_registers(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    is_c = link.architecture == "x86_64" and link.prototype(signature.symbol) is not None
    if is_c and calls_to(signature.op) and _differs_from_c(signature.returned):
        results = ", ".join(map(str, signature.result_types))
        yield RULE.at(
            name_location(signature.op),
            f"{label(signature)} returns ({results}) in one register for each number, which no C function does",
            help="add llvm.emit_c_interface, which passes a pointer for the results, or write them to a memref",
        )


def _differs_from_c(result: CType) -> bool:
    members = leaves(result)
    if len(members) < 2:
        return False
    if result.size <= 2 * _REGISTER_BYTES:
        return len({member.offset // _REGISTER_BYTES for member in members}) < len(members)
    # With more than it has registers for, LLVM falls back on memory, as C does.
    floats = sum(member.type.kind in (Kind.FLOAT, Kind.VECTOR) for member in members)
    return len(members) - floats <= 3 and floats <= 4
