"""What the names of a C function's parameters give away. Offsets, sizes and strides all have one type, so when one is
lost or two are exchanged, nothing else does.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct

from halflow_compiler.abi.calls import argument, calls_to
from halflow_compiler.abi.ctype import CParameter
from halflow_compiler.abi.naming import declared_names
from halflow_compiler.abi.signature import CSignature, Parameter, Part

_WORDS_OF_ROLES = {
    Part.OFFSET: r"offsets?|off|ofs",
    Part.STRIDE: r"strides?|step|pitch|ld[a-d]?",
    Part.SIZE: r"sizes?|dims?|shape|rows|cols|columns|count|len|length|width|height",
}


class Clue(Struct, frozen=True):
    position: int  # of the first parameter that gets another's argument
    reason: str


def role_of_name(name: str) -> Part | None:
    """None if the name suggests no role, or several."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
    roles = [role for role, pattern in _WORDS_OF_ROLES.items() if any(re.fullmatch(pattern, word) for word in words)]
    return roles[0] if len(roles) == 1 else Part.SIZE if name.lower() in ("m", "n", "k") else None


def misplaced_name(signature: CSignature, taken: Sequence[CParameter]) -> Clue | None:
    passed = signature.c_parameters
    ours, theirs = ([re.sub(r"\W|_", "", each.name).lower() for each in side] for side in (passed, taken))
    is_short = len(taken) < len(passed)
    too_few = f"C takes {len(taken)} parameters for {len(passed)} arguments"
    for position, (given, wanted) in enumerate(zip(passed, taken, strict=False)):
        if ours[position] == theirs[position] or given.part is Part.ALLOCATED:
            continue
        if is_short and theirs[position] in ours[position + 1 :] and ours[position] not in theirs:
            return Clue(position, f"{too_few}, and has none for `{given.name}`")
        # The names at a call are those of values, which one call may well pass the other way round.
        if theirs[position] in ours and ours[position] in theirs and declared_names(signature.op):
            return Clue(position, f"the declaration has `{given.name}` here, and `{wanted.name}` elsewhere")
        role, named = _role(signature, given) if is_short else given.part, role_of_name(wanted.name)
        earlier = (name for each, name in zip(passed[:position], taken, strict=False) if _role(signature, each) is role)
        breaks_habit = is_short and role is Part.OFFSET and any(role_of_name(each.name) is role for each in earlier)
        if role in _WORDS_OF_ROLES and named is not role and (named or breaks_habit):
            return Clue(position, f"{too_few}, and they are out of step" if is_short else f"its name says {named}")
    return None


def _role(signature: CSignature, parameter: Parameter) -> Part:
    """An `index` is an offset if a call takes it from a buffer's metadata."""
    uses = (argument(call, parameter.operand) for call in calls_to(signature.op)[:1] if parameter.part is Part.VALUE)
    value = next((use.value for use in uses if use), None)
    is_offset = value and value.producer and value.op.name.endswith(".extract_strided_metadata") and value.index == 1
    return Part.OFFSET if is_offset else parameter.part
