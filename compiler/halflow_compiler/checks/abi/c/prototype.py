from __future__ import annotations

from collections.abc import Iterator

from msgspec import structs

from halflow_compiler.abi.calls import calls_to
from halflow_compiler.abi.comparing import Mismatch, compare, fits_exactly, fits_when_demoted
from halflow_compiler.abi.ctype import Kind, Prototype
from halflow_compiler.abi.library import Link
from halflow_compiler.abi.printing import prototype_line
from halflow_compiler.abi.signature import (
    Convention,
    CSignature,
    Linkage,
    Parameter,
    Part,
    field_names,
    passed_rank,
    relowered,
)
from halflow_compiler.checks.abi.c.boundary import check_linked
from halflow_compiler.checks.abi.c.externals import adding, c_location, label, removing
from halflow_compiler.checks.sites import name_location
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Fix, Related, Severity, rule
from halflow_parser.ir.types import MemRefType

RULE = rule(
    "abi/prototype",
    Severity.ERROR,
    "The arguments that a declaration or a ukernel op lowers to do not fit the C function's parameters. Nothing in "
    "IREE compares the two: the call gives wrong numbers or crashes. The prototype comes from the object's debug "
    "information, else from its C source. It is a warning when the call works for some values, as with an `int` for "
    "an `index`, or when only the parameters' names show that one is lost or two are exchanged. That C takes fewer "
    "parameters is otherwise information. `halflow header` writes the prototypes that fit.",
)


@check_linked
def prototype(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    linked, found = link.definer(signature.symbol), link.prototype(signature.symbol)
    if linked is None or found is None or signature.is_packed or not signature.is_complete:
        return
    mismatches = compare(signature, found)
    if not mismatches or fits_when_demoted(signature, found):
        return
    first, *others = sorted(mismatches, key=lambda mismatch: list(Severity).index(mismatch.severity))
    related = [c_location(linked, found, first.taken.position if first.taken else None)]
    for other in others:
        place = c_location(linked, found, other.taken.position if other.taken else None).location
        related.append(Related(place, f"also: {mismatch_message(signature, found, other)}"))
    advice, fixes = _way_out(signature, found, first)
    yield RULE.at(
        name_location(signature.op),
        mismatch_message(signature, found, first),
        related=related,
        help=advice,
        fixes=fixes,
        severity=first.severity if calls_to(signature.op) else Severity.INFORMATION,
    )


def mismatch_message(signature: CSignature, found: Prototype, mismatch: Mismatch) -> str:
    name = label(signature)
    if mismatch.taken is None and mismatch.passed is not None:
        passed, left = count(len(signature.c_parameters), "C argument"), _describe(signature, mismatch.passed)
        return f"{name} lowers to {passed}, but C's parameters end before {left}: {mismatch.reason}"
    if mismatch.taken is None:
        expected = ", ".join(map(str, signature.result_types)) or "nothing"
        return f"{name} returns {expected}, but the C function returns `{found.result.spelling}`: {mismatch.reason}"
    taken = f"`{mismatch.taken.type.declare(mismatch.taken.name)}`"
    if mismatch.passed is None:
        passed = count(len(signature.c_parameters), "C argument")
        return f"{name} lowers to {passed}, but C takes {len(found.parameters)}: nothing is passed for {taken}"
    return f"{name} passes {_describe(signature, mismatch.passed)} where C takes {taken}: {mismatch.reason}"


def _describe(signature: CSignature, parameter: Parameter) -> str:
    if parameter.operand is None:
        return "a pointer for its results" if parameter.part is Part.RESULT else f"the field {parameter.part}"
    operand = f"argument {parameter.operand} (`{signature.operand_types[parameter.operand]}`)"
    if parameter.part in (Part.SIZE, Part.STRIDE):
        return f"{parameter.part} {parameter.dim} of {operand}"
    return operand if parameter.part is Part.VALUE else f"the {parameter.part} of {operand}"


def _way_out(signature: CSignature, found: Prototype, mismatch: Mismatch) -> tuple[str, list[Fix]]:
    op, in_c = signature.op, f"define `{prototype_line(_with_names_of(found, signature))}`"
    if mismatch.passed is None and mismatch.taken and field_names(op):
        if signature.linkage is Linkage.STATIC:
            return "hal.import.static passes no fields; use hal.import.bitcode", adding(op, Linkage.BITCODE)
        return f"IREE appends no fields when the last arguments have their types; reorder them, or {in_c}", []
    kinds = [end.type.kind for end in (mismatch.passed, mismatch.taken) if end]
    if mismatch.taken and kinds == [Kind.VECTOR] * 2 and mismatch.shifts_the_rest:
        feature = "+avx" if mismatch.taken.type.size == 32 else "+avx512f"
        return f'give the target `cpu_features = "{feature}"`, or pass the vector in a memref', []
    if signature.convention is Convention.EXPANDED and any(isinstance(t, MemRefType) for t in signature.operand_types):
        why = "without llvm.bareptr a memref of rank r is 3 + 2r arguments"
        if any(isinstance(each, MemRefType) and passed_rank(each) < each.rank for each in signature.operand_types):
            why += ", and one of elements narrower than a byte has rank 1"
        if fits_exactly(relowered(signature, Convention.BARE_POINTER), found):
            return f"{why}; add llvm.bareptr, or {in_c}", adding(op, Convention.BARE_POINTER)
        return f"{why}; change the declaration, or {in_c}", []
    is_bare = signature.convention is Convention.BARE_POINTER
    if is_bare and fits_exactly(relowered(signature, Convention.EXPANDED), found):
        return f"C takes whole descriptors; remove llvm.bareptr, or {in_c}", removing(op, Convention.BARE_POINTER)
    return f"change the {'operands' if signature.convention is Convention.UKERNEL else 'declaration'}, or {in_c}", []


def _with_names_of(found: Prototype, signature: CSignature) -> CSignature:
    """So that a suggested prototype can replace the present one."""
    if len(found.parameters) != len(signature.parameters):
        return signature
    pairs = zip(signature.parameters, found.parameters, strict=True)
    return structs.replace(
        signature, parameters=tuple(structs.replace(ours, name=theirs.name) for ours, theirs in pairs)
    )
