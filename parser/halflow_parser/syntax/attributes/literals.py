"""Whether a number or a `dense<...>` list fits its type."""

from __future__ import annotations

import functools
import re

from halflow_parser.ir.types import ComplexType, FloatType, IndexType, IntegerType, ShapedType, Type, bit_width

_LONGEST_CHECKED = 20_000  # a longer list was written by a program
_TOKEN = re.compile(r"\([^()]*\)|[\[\],]|(?:-\s*)?[^\s,\[\]]+")
_DECIMAL = re.compile(r"-?\s*\d{1,30}")
_FLOAT = re.compile(r"-?\s*\d+\.\d*(?:[eE][-+]?\d+)?")
_OTHER_ELEMENT = re.compile(r"-?\s*(?:0x[0-9a-fA-F]+|\d+)|true|false|\(.*\)", re.S)


def number_mistake(text: str, type_: Type) -> str | None:
    if isinstance(type_, IntegerType | IndexType) and _FLOAT.fullmatch(text):
        return f"{text} is a float, but its type is {type_}"
    if not _DECIMAL.fullmatch(text):
        return None
    number = int("".join(text.split()))
    if isinstance(type_, FloatType):
        return f"a constant of type {type_} needs a decimal point: {number}.0"
    if (
        isinstance(type_, IntegerType)
        and 0 < type_.width <= 128
        and not -(1 << type_.width - 1) <= number < 1 << type_.width
    ):
        return f"{number} does not fit in {type_}"
    return None


def dense_mistake(literal: str, type_: Type) -> str | None:
    if not isinstance(type_, ShapedType) or len(literal) > _LONGEST_CHECKED:
        return None
    if type_.element_count is None:
        return f"a constant needs a static shape, not {type_}"
    if literal.startswith('"0x'):
        return _bytes_mistake((len(literal) - len('"0x"')) // 2, type_)
    return None if '"' in literal or not type_.element_count else _list_mistake(literal, type_)


def _bytes_mistake(given: int, type_: ShapedType) -> str | None:
    bits = bit_width(type_.element)
    if bits is None or bits % 8 or given in (bits // 8, bits // 8 * (type_.element_count or 0)):
        return None
    return f"{type_} takes {bits // 8 * (type_.element_count or 0)} bytes, but this string holds {given}"


@functools.lru_cache(maxsize=512)
def _list_mistake(literal: str, type_: ShapedType) -> str | None:
    counts: list[int] = []  # of the items so far in each open list
    previous = "["
    for token in _TOKEN.findall(literal):
        if (token in ",]") == (previous in ",[") and (previous, token) != ("[", "]"):
            return f"expected {'an element' if token in ',]' else '`,` or `]`'} before `{token}` in this list"
        previous = token
        if token == "]":
            found, wanted = counts.pop() if counts else 0, type_.shape[len(counts)] if type_.shape else 0
            if found != wanted:
                return f"dimension {len(counts)} of {type_} has {wanted} elements, but a list here has {found}"
        elif token != ",":
            if counts:
                counts[-1] += 1
            if token == "[":
                counts.append(0)
            if len(counts) > type_.rank or (token != "[" and 0 < len(counts) < type_.rank):
                return f"{type_} needs lists nested {type_.rank} deep"
            if token != "[" and (mistake := _element_mistake(token, type_.element)):
                return mistake
    return None


def _element_mistake(token: str, element: Type) -> str | None:
    is_number = isinstance(element, IntegerType | IndexType | FloatType | ComplexType)
    if is_number and not _FLOAT.fullmatch(token) and not _OTHER_ELEMENT.fullmatch(token):
        return f"`{token}` is not a number"
    return number_mistake(token, element)
