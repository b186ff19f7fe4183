"""Compares a lowered signature with a real C prototype, by size and encoding and never by a type's name."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct, structs

from halflow_compiler.abi.calls import address_operands
from halflow_compiler.abi.ctype import CParameter, CType, Kind, Member, Prototype, leaves
from halflow_compiler.abi.name_clues import misplaced_name, role_of_name
from halflow_compiler.abi.signature import CSignature, Parameter, Part, demoted
from halflow_compiler.diagnostics import Severity
from halflow_parser.ir.types import BF16

_LARGEST_RESULT_IN_REGISTERS = 16
_HALF_FLOATS = {"_Float16", "__fp16"}, {"__bf16"}


class Mismatch(Struct, frozen=True):
    """Without `passed`, C takes more than it gets, and without `taken` less. Without either, the results differ."""

    passed: Parameter | None
    taken: CParameter | None
    reason: str  # what goes wrong, as a clause
    severity: Severity = Severity.ERROR  # a warning when the call works for some values, or only a name tells
    shifts_the_rest: bool = False  # the parameters after it are out of step, so comparing them says nothing


def compare(signature: CSignature, prototype: Prototype) -> list[Mismatch]:
    """Nothing only if each argument has its parameter. MLIR may ignore the result."""
    passed = signature.c_parameters
    taken = [piece for parameter in prototype.parameters for piece in _pieces(parameter)]
    addresses, mismatches = address_operands(signature.op), []
    for ours, theirs in zip(passed, taken, strict=False):
        is_address = ours.operand in addresses and theirs.type.kind is Kind.POINTER
        if not is_address and (mismatch := _type_mismatch(signature, ours, theirs)):
            mismatches.append(mismatch)
            if mismatch.shifts_the_rest:
                break
    misplaced = None if prototype.is_variadic else misplaced_name(signature, taken)
    if misplaced and not any(passed.index(each.passed) <= misplaced.position for each in mismatches if each.passed):
        # Where the names part company is the cause, and a type that differs further on only its effect.
        severity = Severity.ERROR if any(each.severity is Severity.ERROR for each in mismatches) else Severity.WARNING
        return [Mismatch(passed[misplaced.position], taken[misplaced.position], misplaced.reason, severity, True)]
    if mismatches and mismatches[-1].shifts_the_rest:
        return mismatches
    if len(taken) > len(passed):
        return [
            *mismatches,
            Mismatch(None, taken[len(passed)], "it holds whatever was left in its register", Severity.ERROR, True),
        ]
    mismatches = mismatches or _one_pointer_each(signature, prototype)
    if len(taken) < len(passed) and not mismatches:
        reason, severity = "that is harmless only if no parameter is missing before it", Severity.INFORMATION
        if prototype.is_variadic:
            reason, severity = "what `...` takes cannot be compared, and a float does not arrive", Severity.WARNING
        mismatches.append(Mismatch(passed[len(taken)], None, reason, severity))
    return [*mismatches, *_result_mismatches(signature.returned, prototype.result)]


def fits_exactly(signature: CSignature, prototype: Prototype) -> bool:
    return signature.is_complete and not compare(signature, prototype)


def fits_when_demoted(signature: CSignature, prototype: Prototype) -> bool:
    """Whether C takes `float` for each f64, which is what IREE passes by default."""
    return signature.uses_f64 and _works(demoted(signature), prototype) and not _works(signature, prototype)


def _works(signature: CSignature, prototype: Prototype) -> bool:
    return all(mismatch.severity is Severity.INFORMATION for mismatch in compare(signature, prototype))


def _one_pointer_each(signature: CSignature, prototype: Prototype) -> list[Mismatch]:
    """`f(in, out)` and `f(in, out, n)` fit the start of one expanded descriptor, but are meant for two buffers."""
    passed, taken = signature.c_parameters, prototype.parameters
    buffers = [parameter for parameter in passed if parameter.part is Part.ALLOCATED]
    if len(buffers) < 2:
        return []
    second = passed.index(buffers[0]) + 1
    if not second < len(taken) <= second + 2 or len(taken) > len(signature.operand_types):
        return []
    reason = f"C's parameters end inside this descriptor, so argument {buffers[1].operand} never arrives"
    return [Mismatch(passed[second], taken[second], reason, Severity.WARNING, shifts_the_rest=True)]


def _pieces(parameter: CParameter) -> list[CParameter]:
    """A `double _Complex` travels as two doubles, and a struct around one number as that number."""
    type_ = parameter.type
    if type_.kind is Kind.COMPLEX and type_.target is not None and type_.target.size == 8:
        return [structs.replace(parameter, type=type_.target)] * 2
    if type_.kind is Kind.STRUCT and len(members := leaves(type_)) == 1 and members[0].type.size == type_.size:
        return [structs.replace(parameter, type=structs.replace(members[0].type, spelling=type_.spelling))]
    return [parameter]


def _type_mismatch(signature: CSignature, ours: Parameter, theirs: CParameter) -> Mismatch | None:
    given, wanted = ours.type, theirs.type
    if wanted.kind is Kind.OPAQUE:
        return Mismatch(ours, theirs, "halflow cannot tell how C passes that type", Severity.WARNING, True)
    if given.kind is Kind.POINTER and wanted.kind is Kind.POINTER:
        reason = _pointee_difference(ours.part, given, wanted)
        return Mismatch(ours, theirs, reason) if reason else None
    is_extended = ours.extension and given.kind is wanted.kind is Kind.INTEGER and given.size <= wanted.size <= 4
    if (
        _are_alike(given, wanted)
        or is_extended
        or (given.kind is Kind.POINTER and wanted.spelling.endswith("uintptr_t"))
    ):
        return None
    if ours not in signature.parameters and given.kind is wanted.kind is Kind.VECTOR and given.size < wanted.size:
        reason = f"the target's registers have {8 * given.size} bits, so IREE splits it over several"
        return Mismatch(ours, theirs, reason, shifts_the_rest=True)
    if ours.operand is not None and signature.operand_types[ours.operand] == BF16 and wanted.kind is Kind.FLOAT:
        return Mismatch(ours, theirs, "IREE passes its bits in an integer register, as a `uint16_t`")
    if given.kind is not wanted.kind or given.size == wanted.size:
        is_shift = bool({Kind.POINTER, Kind.STRUCT} & {given.kind, wanted.kind})
        return Mismatch(ours, theirs, f"{_a(given)} is not {_a(wanted)}", shifts_the_rest=is_shift)
    if given.kind is Kind.INTEGER and given.size > wanted.size:
        return Mismatch(ours, theirs, f"only {8 * wanted.size} of its {8 * given.size} bits arrive", Severity.WARNING)
    return Mismatch(ours, theirs, f"C reads {8 * wanted.size} bits where {8 * given.size} are passed")


def _result_mismatches(given: CType, returned: CType) -> Iterator[Mismatch]:
    if given.kind is Kind.VOID:
        if returned.kind is Kind.STRUCT and returned.size > _LARGEST_RESULT_IN_REGISTERS:
            yield Mismatch(None, None, "C takes the first argument for the address of its result")
    elif returned.kind is Kind.VOID:
        yield Mismatch(None, None, "the result is whatever was left in its register")
    elif given.kind is returned.kind is Kind.INTEGER and given.size < returned.size:
        yield Mismatch(None, None, f"only {8 * given.size} of its {8 * returned.size} bits arrive", Severity.WARNING)
    elif returned.kind is Kind.OPAQUE:
        yield Mismatch(None, None, "halflow cannot tell how C returns that type", Severity.WARNING)
    elif not _have_one_layout(given, returned):
        yield Mismatch(None, None, f"{_a(returned)} is not {_a(given)}")


def _have_one_layout(ours: CType, theirs: CType) -> bool:
    left, right = leaves(ours), leaves(theirs)
    return len(left) == len(right) and all(_are_alike(a.type, b.type) for a, b in zip(left, right, strict=True))


def _are_alike(ours: CType, theirs: CType) -> bool:
    if ours.kind is theirs.kind is Kind.VECTOR and ours.target and theirs.target:
        # `__m128i` holds any integers, and the bits of floats that C does not have.
        are_bits = theirs.target.kind is Kind.INTEGER and (ours.target.kind is Kind.INTEGER or ours.target.size == 2)
        return ours.size == theirs.size and (are_bits or _are_alike(ours.target, theirs.target))
    are_other_halves = all({ours.base, theirs.base} & names for names in _HALF_FLOATS)
    return ours.kind is theirs.kind and ours.size == theirs.size and not are_other_halves


def _pointee_difference(part: Part, given: CType, wanted: CType) -> str | None:
    ours, theirs = given.target, wanted.target
    if ours is None or theirs is None or ours.kind is Kind.VOID or part in (Part.ALLOCATED, Part.PROCESSOR_DATA):
        return None
    if theirs.kind in (Kind.VOID, Kind.OPAQUE) or _is_raw_bytes(theirs):
        return None
    return _descriptor_difference(ours, theirs) if ours.kind is Kind.STRUCT else _element_difference(ours, theirs)


def _is_raw_bytes(type_: CType) -> bool:
    """`char` and `uint8_t` are how C looks at any memory; `int8_t` is a number."""
    return type_.kind is Kind.INTEGER and type_.size == 1 and not re.search(r"\b(int8_t|_?[Bb]ool)$", type_.spelling)


def _innermost(type_: CType) -> CType:
    while type_.kind in (Kind.ARRAY, Kind.VECTOR, Kind.COMPLEX) and type_.target is not None:
        type_ = type_.target
    return type_


def _element_difference(element: CType, pointee: CType) -> str | None:
    ours, theirs = _innermost(element), _innermost(pointee)
    if theirs.kind is Kind.STRUCT:
        is_descriptor = leaves(theirs)[0].type.kind is Kind.POINTER
        return "C expects a descriptor, and gets the data itself" if is_descriptor else None
    # Plain C has no 16-bit floats, so their bits travel in integers.
    is_half_as_bits = (ours.kind, theirs.kind) == (Kind.FLOAT, Kind.INTEGER) and ours.size == theirs.size == 2
    is_simd = pointee.kind is Kind.VECTOR and ours.kind is theirs.kind is Kind.INTEGER  # `__m128i` holds any integers
    if theirs.kind is Kind.OPAQUE or _are_alike(ours, theirs) or is_half_as_bits or is_simd:
        return None
    return f"each element is {_a(ours)}, which C takes for {_a(theirs)}"


def _descriptor_difference(descriptor: CType, pointee: CType) -> str | None:
    if pointee.kind is not Kind.STRUCT:
        is_raw_words = pointee.kind in (Kind.POINTER, Kind.INTEGER) and pointee.size == leaves(descriptor)[0].type.size
        return None if is_raw_words else "C expects the data itself, and gets a descriptor"
    ours = {leaf.offset: leaf for leaf in leaves(descriptor)}
    has_any_rank = descriptor.members[-1].type.size == 0
    seen: set[str] = set()
    for theirs in leaves(pointee):
        starts_member = theirs.name not in seen
        seen.add(theirs.name)
        if theirs.offset in ours:
            if reason := _member_difference(ours[theirs.offset], theirs, check_name=starts_member and not has_any_rank):
                return reason
        elif starts_member and not has_any_rank:
            return (
                f"its member `{theirs.name}`, at byte {theirs.offset}, is outside the {descriptor.size}-byte descriptor"
            )
    return None


def _member_difference(ours: Member, theirs: Member, *, check_name: bool) -> str | None:
    where = f"its member `{theirs.name}`, at byte {theirs.offset},"
    if theirs.type.kind is Kind.OPAQUE:
        return None
    if not _are_alike(ours.type, theirs.type):
        return f"{where} is {_a(theirs.type)} where the descriptor has {_a(ours.type)}"
    if check_name and ours.name == "sizes" and role_of_name(theirs.name) is Part.STRIDE:
        return f"{where} lies where the descriptor has a size, so the ranks differ"
    if ours.type.kind is Kind.POINTER and ours.name != "allocated":
        return _pointee_difference(Part.ALIGNED, ours.type, theirs.type)
    return None


def _a(type_: CType) -> str:
    if type_.kind is Kind.VECTOR and type_.target:
        return f"a vector of {type_.size // max(type_.target.size, 1)} {type_.target.base or type_.target.spelling}"
    if type_.kind is Kind.FLOAT and type_.size == 2:
        return "a bfloat16" if type_.base == "__bf16" else "a half float"
    if type_.kind in (Kind.INTEGER, Kind.FLOAT, Kind.COMPLEX):
        return f"{'an' if type_.size == 1 else 'a'} {8 * type_.size}-bit {type_.kind}"
    return f"a {type_.size}-byte struct" if type_.kind is Kind.STRUCT else f"a {type_.kind}"
