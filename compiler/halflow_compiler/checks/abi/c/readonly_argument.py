from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from halflow_compiler.abi.calls import argument, calls_to, is_input_only, read_only_origin
from halflow_compiler.abi.comparing import compare
from halflow_compiler.abi.ctype import CParameter, CType, Kind, Prototype
from halflow_compiler.abi.library import Link
from halflow_compiler.abi.signature import CSignature, Part
from halflow_compiler.checks.abi.c.boundary import check_linked
from halflow_compiler.checks.abi.c.externals import c_location, label
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.tree import Op, Use
from halflow_parser.ir.types import TensorType

RULE = rule(
    "abi/readonly-argument",
    Severity.WARNING,
    "A ReadOnly binding reaches the pointer through which a C function writes, usually because source and "
    "destination are exchanged. On a CPU the write goes through and corrupts the input. A missing `const` alone is "
    "not reported: the parameter must be named as an output, or be the only way for a result to leave the function. "
    "Exchange the arguments or drop ReadOnly; if C only reads the buffer, make the pointer `const`.",
)
_OUTPUT_NAME = re.compile(r"(out|output|dst|dest|destination|result)(\d*|_(ptr|data|buf|buffer))", re.IGNORECASE)
_BUFFER_PARTS = (Part.ALIGNED, Part.DESCRIPTOR, Part.UNRANKED_DESCRIPTOR, Part.VALUE)


class _Pointer(Struct, frozen=True):
    use: Use
    taken: CParameter
    is_input: bool  # on MLIR's side
    is_const: bool  # on C's side


@check_linked
def readonly_argument(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    linked, prototype = link.definer(signature.symbol), link.prototype(signature.symbol)
    if linked is None or prototype is None or signature.is_packed or not signature.is_complete:
        return
    if any(each.severity is Severity.ERROR or each.shifts_the_rest for each in compare(signature, prototype)):
        return
    for call in calls_to(signature.op):
        pointers = _pointers(signature, prototype, call)
        if (output := _written_input(call, pointers)) is None:
            continue
        origin = read_only_origin(output.use.value)
        swapped = next((pointer for pointer in pointers if pointer.is_const and not pointer.is_input), None)
        yield RULE.at(
            output.use.location,
            f"{output.use.name} is {'a ReadOnly binding' if origin else 'one of the ins'}, but {label(signature)} "
            f"passes it to `{output.taken.type.declare(output.taken.name)}`, the C function's output",
            related=[
                *([Related(origin.location, f"{origin.name} is ReadOnly")] if origin else []),
                c_location(linked, prototype, output.taken.position),
            ],
            help=f"{swapped.use.name} is writable and goes to the const `{swapped.taken.name}`: are the two exchanged?"
            if swapped
            else f"pass a writable buffer; if C only reads it, make `{output.taken.name}` a pointer to const",
        )


def _pointers(signature: CSignature, prototype: Prototype, call: Op) -> list[_Pointer]:
    pairs = zip(signature.c_parameters, prototype.parameters, strict=False)
    return [
        _Pointer(use, taken, is_input_only(use), _is_const(taken.type))
        for passed, taken in pairs
        if passed.part in _BUFFER_PARTS and taken.type.kind is Kind.POINTER and (use := argument(call, passed.operand))
    ]


def _is_const(pointer: CType) -> bool:
    """Of a descriptor, it or its data may be const."""
    target = pointer.target
    while target is not None and target.kind is Kind.ARRAY and not target.is_const:
        target = target.target
    if target is None:
        return False
    data = [member.type for member in target.members if member.type.kind is Kind.POINTER][-1:]
    return target.is_const or any(map(_is_const, data))


def _written_input(call: Op, pointers: list[_Pointer]) -> _Pointer | None:
    suspects = [pointer for pointer in pointers if pointer.is_input and not pointer.is_const]
    if named := next((pointer for pointer in suspects if _OUTPUT_NAME.fullmatch(pointer.taken.name)), None):
        return named
    has_other_output = any(not pointer.is_input and not pointer.is_const for pointer in pointers)
    is_result_used = any(result.uses and not isinstance(result.type, TensorType) for result in call.results)
    return suspects[-1] if suspects and not has_other_output and not is_result_used else None
