"""Compares a lowered signature with a real C prototype, by size and encoding and never by a type's name."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from msgspec import Struct, structs

from halflow_compiler.abi.ctype import CParameter, CType, Kind, Member, Prototype, leaves
from halflow_compiler.abi.signature import CSignature, Parameter, Part, demoted

_STRIDE_NAME = re.compile(r"(?!.*(size|dim|shape)).*(stride|step|pitch)", re.IGNORECASE)
_SIZE_NAME = re.compile(r"[mnk]|rows|cols|columns|count|len|length|size|width|height", re.IGNORECASE)
_LARGEST_RESULT_IN_REGISTERS = 16


class Mismatch(Struct, frozen=True):
    """Without `passed`, C takes more than it gets. Without either parameter, the results differ."""

    passed: Parameter | None
    taken: CParameter | None
    reason: str  # what goes wrong, as a clause
    is_fatal: bool = True  # false when the call works for some values, or only a name gives the mistake away
    shifts_the_rest: bool = False  # the parameters after it are out of step, so comparing them says nothing


def compare(signature: CSignature, prototype: Prototype, addresses: Collection[int] = ()) -> list[Mismatch]:
    """`addresses` are the integer operands that hold one. C may omit trailing parameters, and MLIR the result."""
    mismatches = []
    for mismatch in _parameter_mismatches(signature, prototype, addresses):
        mismatches.append(mismatch)
        if mismatch.shifts_the_rest:
            return mismatches
    mismatches = mismatches or _one_pointer_each(signature, prototype)
    return [*mismatches, *_result_mismatches(signature.returned, prototype.result)]


def fits_exactly(signature: CSignature, prototype: Prototype) -> bool:
    is_whole = signature.is_complete and len(signature.c_parameters) == len(prototype.parameters)
    return is_whole and not compare(signature, prototype)


def fits_when_demoted(signature: CSignature, prototype: Prototype) -> bool:
    """Whether C takes `float` for each f64, which is what IREE passes by default."""
    return signature.uses_f64 and not compare(demoted(signature), prototype) and bool(compare(signature, prototype))


def _parameter_mismatches(
    signature: CSignature, prototype: Prototype, addresses: Collection[int]
) -> Iterator[Mismatch]:
    passed, taken = (
        signature.c_parameters,
        [piece for parameter in prototype.parameters for piece in _pieces(parameter)],
    )
    for ours, theirs in zip(passed, taken, strict=False):
        if ours.operand in addresses and theirs.type.kind is Kind.POINTER:
            continue
        if mismatch := _type_mismatch(ours, theirs) or (
            len(taken) < len(passed) and _name_mismatch(signature, ours, theirs)
        ):
            yield mismatch
    if len(taken) > len(passed):
        yield Mismatch(None, taken[len(passed)], "it holds whatever was left in its register", shifts_the_rest=True)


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
    return [Mismatch(passed[second], taken[second], reason, is_fatal=False, shifts_the_rest=True)]


def _pieces(parameter: CParameter) -> list[CParameter]:
    """A `double _Complex` travels as two doubles."""
    half = parameter.type.target
    if parameter.type.kind is Kind.COMPLEX and half is not None and half.size == 8:
        return [structs.replace(parameter, type=half)] * 2
    return [parameter]


def _type_mismatch(ours: Parameter, theirs: CParameter) -> Mismatch | None:
    given, wanted = ours.type, theirs.type
    if wanted.kind is Kind.OPAQUE or (given.kind is Kind.POINTER and wanted.spelling.endswith("uintptr_t")):
        return None
    if given.kind is Kind.POINTER and wanted.kind is Kind.POINTER:
        reason = _pointee_difference(ours.part, given, wanted)
        return Mismatch(ours, theirs, reason) if reason else None
    if _are_alike(given, wanted):
        return None
    if given.kind is not wanted.kind:
        is_shift = bool({Kind.POINTER, Kind.STRUCT} & {given.kind, wanted.kind})
        return Mismatch(ours, theirs, f"{_a(given)} is not {_a(wanted)}", shifts_the_rest=is_shift)
    if given.kind is Kind.INTEGER and given.size > wanted.size:
        return Mismatch(ours, theirs, f"only {8 * wanted.size} of its {8 * given.size} bits arrive", is_fatal=False)
    return Mismatch(ours, theirs, f"C reads {8 * wanted.size} bits where {8 * given.size} are passed")


def _name_mismatch(signature: CSignature, ours: Parameter, theirs: CParameter) -> Mismatch | None:
    """Sizes, strides and lengths all have one type. When C also takes too few of them, its names show the shift."""
    is_size_as_stride = ours.part is Part.SIZE and _STRIDE_NAME.match(theirs.name)
    is_stride_as_size = ours.part in (Part.STRIDE, Part.OFFSET) and _SIZE_NAME.fullmatch(theirs.name)
    if not (is_size_as_stride or is_stride_as_size):
        return None
    reason = f"C takes fewer parameters than the {len(signature.c_parameters)} passed, and they are out of step"
    return Mismatch(ours, theirs, reason, is_fatal=False, shifts_the_rest=True)


def _result_mismatches(given: CType, returned: CType) -> Iterator[Mismatch]:
    if given.kind is Kind.VOID:
        if returned.kind is Kind.STRUCT and returned.size > _LARGEST_RESULT_IN_REGISTERS:
            yield Mismatch(None, None, "C takes the first argument for the address of its result")
    elif returned.kind is Kind.VOID:
        yield Mismatch(None, None, "the result is whatever was left in its register")
    elif given.kind is returned.kind is Kind.INTEGER and given.size < returned.size:
        yield Mismatch(None, None, f"only {8 * given.size} of its {8 * returned.size} bits arrive", is_fatal=False)
    elif returned.kind is not Kind.OPAQUE and not _have_one_layout(given, returned):
        yield Mismatch(None, None, f"{_a(returned)} is not {_a(given)}")


def _have_one_layout(ours: CType, theirs: CType) -> bool:
    left, right = leaves(ours), leaves(theirs)
    return len(left) == len(right) and all(_are_alike(a.type, b.type) for a, b in zip(left, right, strict=True))


def _are_alike(ours: CType, theirs: CType) -> bool:
    return ours.kind is theirs.kind and ours.size == theirs.size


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
    is_half_as_bits = ours.kind is Kind.FLOAT and ours.size == theirs.size == 2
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
    if check_name and ours.name == "sizes" and _STRIDE_NAME.match(theirs.name):
        return f"{where} lies where the descriptor has a size, so the ranks differ"
    if ours.type.kind is Kind.POINTER and ours.name != "allocated":
        return _pointee_difference(Part.ALIGNED, ours.type, theirs.type)
    return None


def _a(type_: CType) -> str:
    if type_.kind in (Kind.INTEGER, Kind.FLOAT, Kind.VECTOR, Kind.COMPLEX):
        return f"{'an' if type_.size == 1 else 'a'} {8 * type_.size}-bit {type_.kind}"
    return f"a {type_.size}-byte struct" if type_.kind is Kind.STRUCT else f"a {type_.kind}"
