"""An op's signature: its operand groups and results, and what is known of their types."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from halflow_parser.ir import types
from halflow_parser.ir.attributes import Attribute
from halflow_parser.ir.types import UNKNOWN, Type

_SCALARS = {
    str(it): it for it in (types.INDEX, types.I1, types.I8, types.I16, types.I32, types.I64, types.F32, types.F64)
}
_SLOT = re.compile(r"(\w+)([*?]?)(?:: ([\w!.-]+)(?:\(([\w, ]+)\))?)?")
_MOST_ELEMENTS = 65_536


class Slot(Struct, frozen=True):
    """One operand group or result group."""

    name: str
    arity: str  # "" for one value, "?" for at most one, "*" for any number
    rule: str  # an exact type, a class such as `float-like`, a derivation such as `same`, or ""
    sources: tuple[str, ...]  # what a derivation reads


class OpSignature(Struct, frozen=True):
    operands: tuple[Slot, ...]
    results: tuple[Slot, ...]

    def find(self, name: str) -> Slot | None:
        return next((slot for slot in (*self.operands, *self.results) if slot.name == name), None)


@functools.cache
def parse_signature(text: str) -> OpSignature:
    operands, _, results = text.partition("->")
    return OpSignature(_slots(operands), _slots(results))


def _slots(text: str) -> tuple[Slot, ...]:
    return tuple(
        Slot(name, arity, rule, tuple(sources.split(", ")) if sources else ())
        for name, arity, rule, sources in _SLOT.findall(text)
    )


def split_by_arity(slots: Sequence[Slot], count: int) -> list[int] | None:
    """How many of `count` values each slot takes, if the slots of varying size share them evenly."""
    varying = sum(1 for slot in slots if slot.arity)
    spare = count - (len(slots) - varying)
    if spare < 0 or (spare and not varying):
        return None
    lists = sum(1 for slot in slots if slot.arity == "*")
    if lists:
        return None if spare % lists else [{"": 1, "?": 0, "*": spare // lists}[slot.arity] for slot in slots]
    optional = iter([1] * spare + [0] * varying)
    return [next(optional) if slot.arity else 1 for slot in slots] if spare <= varying else None


def _element(type_: Type) -> Type:
    return type_.element if isinstance(type_, types.ShapedType | types.UnrankedType) else UNKNOWN


def _as_bools(type_: Type) -> Type:
    if isinstance(type_, types.ShapedType | types.UnrankedType):
        return replace(type_, element=types.I1)
    return UNKNOWN if type_ == UNKNOWN else types.I1


def _tensors(sources: list[Type]) -> list[Type]:
    is_buffer = (types.MemRefType, types.VectorType)
    return [type_ for type_ in sources if not isinstance(type_, is_buffer)]


def _elements(sources: list[Type]) -> list[Type]:
    count = sources[0].element_count if isinstance(sources[0], types.ShapedType) else None
    return [_element(sources[0])] * min(count or 1, _MOST_ELEMENTS)


def _outer_product(sources: list[Type]) -> list[Type]:
    left, right = sources
    if isinstance(left, types.VectorType) and isinstance(right, types.VectorType):
        scalable = (*left.scalable, *(left.rank + dim for dim in right.scalable))
        return [types.VectorType(left.shape + right.shape, left.element, scalable)]
    return [left]


_DERIVATIONS: dict[str, Callable[[list[Type]], list[Type]]] = {
    "same": lambda sources: sources,
    "element": lambda sources: [_element(sources[0])],
    "elements": _elements,
    "bool": lambda sources: [_as_bools(sources[0])],
    "part": lambda sources: [sources[0].part if isinstance(sources[0], types.ComplexType) else UNKNOWN],
    "tensors": _tensors,
    "outer-product": _outer_product,
}


def implied_types(
    slot: Slot, known: Mapping[str, list[Type]], attributes: Mapping[str, Attribute]
) -> list[Type] | None:
    """The types that a slot's rule gives it: one for each value, or one for them all. None if it gives none."""
    if slot.rule in _SCALARS or slot.rule.startswith("!"):
        return [_SCALARS.get(slot.rule) or types.DialectType(slot.rule)]
    if slot.rule == "attribute":
        return [getattr(attributes.get(slot.sources[0]), "type", None) or UNKNOWN]
    if not slot.sources or any(source not in known for source in slot.sources):
        return None
    sources = [type_ for source in slot.sources for type_ in known[source]]
    if slot.rule == "shuffled":
        vector, mask = sources[0], getattr(attributes.get("mask"), "items", ())
        return [
            replace(vector, shape=(len(mask), *vector.shape[1:])) if isinstance(vector, types.VectorType) else UNKNOWN
        ]
    return _DERIVATIONS[slot.rule](sources)
