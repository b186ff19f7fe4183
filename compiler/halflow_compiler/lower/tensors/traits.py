"""What fusion and lifetimes need to know of each op: how it reads its tensors, and what its result costs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple

from halflow_compiler.lower.core.registry import ELEMENTWISE
from halflow_parser.ir.tree import Op, Use
from halflow_parser.ir.types import TensorType


class Reading(Enum):
    SHAPE = auto()  # no element
    IN_PLACE = auto()  # at the subscripts of the result
    ONCE = auto()  # each element at most once
    REPEATED = auto()
    WHOLE = auto()  # by writing it somewhere
    MEMORY = auto()


class Cost(Enum):
    """Of computing an element of a result inside another op's loops."""

    FREE = auto()  # it only moves elements
    CHEAP = auto()
    DEAR = auto()
    REDUCTION = auto()
    ASSEMBLED = auto()  # it cannot be, but the whole can be written to where it is wanted
    EAGER = auto()  # the op runs where it stands


class Traits(NamedTuple):
    """A mapping gives the readings by operand group; any other group needs MEMORY."""

    readings: Mapping[str, Reading] | Callable[[Use], Reading] = MappingProxyType({})
    cost: Cost | Callable[[Op], Cost] = Cost.EAGER


TRAITS: dict[str, Traits] = {}
ELEMENTWISE_OPS, CONSTANT_OPS = "#elementwise", "#constant"

_DEAR_PARTS = ("div", "rem", "math.", "complex.")
_CHEAP_MATH = ("math.absf", "math.absi", "math.fma", "math.floor", "math.ceil", "math.copysign")


def family_of(op: Op) -> str | None:
    """For an op that also works on scalars, but here gives a tensor, the name that its lowering has."""
    if not op.results or not isinstance(op.result.type, TensorType):
        return None
    return ELEMENTWISE_OPS if op.name in ELEMENTWISE else CONSTANT_OPS if op.name == "arith.constant" else None


def is_dear(name: str) -> bool:
    return name not in _CHEAP_MATH and any(part in name for part in _DEAR_PARTS)


def reading_of(use: Use) -> Reading:
    op = use.op
    if not op.understood:
        return Reading.MEMORY
    readings = TRAITS.get(family_of(op) or op.name, Traits()).readings
    if callable(readings):
        return readings(use)
    return next((reading for group, reading in readings.items() if use in op.groups.get(group, ())), Reading.MEMORY)


def cost_of(op: Op) -> Cost:
    if not op.understood:
        return Cost.EAGER
    cost = TRAITS.get(family_of(op) or op.name, Traits()).cost
    return cost(op) if callable(cost) else cost
