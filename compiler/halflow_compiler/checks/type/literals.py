"""Whether a constant fits its type."""

from __future__ import annotations

import re

from halflow_parser.ir.attributes import Attribute, DenseAttr, FloatAttr, IntegerAttr
from halflow_parser.ir.tree import Location
from halflow_parser.ir.types import FloatType, IndexType, IntegerType, ShapedType, Type

_LONGEST_CHECKED = 100_000  # a longer list was written by a program
_PUNCTUATION = re.compile(r"\([^()]*\)|[\[\]]|[^\s,\[\]]+")
_DECIMAL = re.compile(r"-?\d{1,30}")


def literal_mistake(value: Attribute | None, location: Location) -> str | None:
    if isinstance(value, FloatAttr) and isinstance(value.type, IntegerType | IndexType):
        return f"{value.value} is a float, but its type is {value.type}"
    if isinstance(value, IntegerAttr) and "0x" not in location.text and "#" not in location.text:
        return _integer_mistake(value.value, value.type)
    if isinstance(value, DenseAttr) and isinstance(value.type, ShapedType) and len(value.spelling) < _LONGEST_CHECKED:
        return _dense_mistake(value.literal, value.type)
    return None


def _integer_mistake(number: int, type_: Type) -> str | None:
    if isinstance(type_, FloatType):
        return f"a constant of type {type_} needs a decimal point: {number}.0"
    if (
        isinstance(type_, IntegerType)
        and 0 < type_.width <= 128
        and not -(1 << type_.width - 1) <= number < 1 << type_.width
    ):
        return f"{number} does not fit in {type_}"
    return None


def _dense_mistake(literal: str, type_: ShapedType) -> str | None:
    if '"' in literal or not type_.element_count:
        return None
    counts: list[int] = []  # of the items so far in each open list
    for token in _PUNCTUATION.findall(literal):
        if token == "]":
            found, wanted = counts.pop() if counts else 0, type_.shape[len(counts)]
            if found != wanted:
                return f"dimension {len(counts)} of {type_} has {wanted} elements, but a list here has {found}"
            continue
        if counts:
            counts[-1] += 1
        if token == "[":
            counts.append(0)
        if len(counts) > type_.rank or (token != "[" and 0 < len(counts) < type_.rank):
            return f"{type_} needs lists nested {type_.rank} deep"
        if _DECIMAL.fullmatch(token) and (mistake := _integer_mistake(int(token), type_.element)):
            return mistake
    return None
