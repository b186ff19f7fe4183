"""An op's operands and results, by the names of its signature."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from halflow_compiler.model.dispatches import type_of
from halflow_parser.ir.tree import Location, Op, Use, Value
from halflow_parser.ir.types import UNKNOWN, DialectType, Type, surely_differ
from halflow_parser.ops.signatures import split_by_arity
from halflow_parser.syntax.attributes.parser import parse_piece
from halflow_parser.syntax.scanner import ParseError


class Part(NamedTuple):
    item: Use | Value
    type: Type

    @property
    def name(self) -> str:
        return self.item.name or "the result"

    @property
    def location(self) -> Location:
        return self.item.location if self.item.name else self.item.op.location


def has_type_errors(op: Op) -> bool:
    """Whether an operand's type is in dispute, which has its own report."""
    return any(use.type is not use.value.type and surely_differ(use.type, use.value.type) for use in op.uses)


def parts_of(op: Op) -> dict[str, list[Part]]:
    assert op.definition is not None
    parts = {name: [Part(use, type_of(use)) for use in uses] for name, uses in op.groups.items()}
    slots, results = op.definition.signature.results, iter(op.results)
    for slot, size in zip(slots, split_by_arity(slots, len(op.results)) or [0] * len(slots), strict=True):
        parts[slot.name] = [Part(value, value.type) for value in itertools.islice(results, size)]
    return parts


def held_type(holder: Type) -> Type:
    """The `T` of `!util.ptr<T>` or `!util.list<T>`."""
    try:
        held: Type = parse_piece("type", holder.body[1:-1], {}) if isinstance(holder, DialectType) else UNKNOWN
    except ParseError:
        return UNKNOWN
    return held
