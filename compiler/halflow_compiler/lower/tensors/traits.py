"""What fusion and lifetimes need to know of each op: how it reads its tensors, and what its result costs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple

from halflow_compiler.lower.core.registry import ELEMENTWISE
from halflow_compiler.model.encodings import digits_of
from halflow_parser.ir.tree import Op, Use, Value
from halflow_parser.ir.types import TensorType, VectorType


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
ELEMENTWISE_OPS, CONSTANT_OPS, LONG_VECTOR_OPS = "#elementwise", "#constant", "#long-vector"
ENCODED_OPS = "#encoded"
IN_LOOPS: set[str] = set()  # the ops, beside the elementwise ones, that can go through a long vector in loops
ONLY_IN_LOOPS: set[str] = set()  # those that do so however short their vectors are

_MOST_UNROLLED_LANES = 512
_MOST_LANES_WITHOUT_LOOPS = 4096  # LLVM takes minutes for many more

_DEAR_PARTS = ("div", "rem", "math.", "complex.")
_CHEAP_MATH = ("math.absf", "math.absi", "math.fma", "math.floor", "math.ceil", "math.copysign")


def family_of(op: Op) -> str | None:
    """The name of an op's lowering where its types call for another than the usual one."""
    if _is_on_long_vectors(op):
        return LONG_VECTOR_OPS
    if op.name.startswith("iree_tensor_ext.dispatch.tensor.") and op.understood:
        return None if digits_of(binding_of(op)) is None else ENCODED_OPS
    if not op.results or not isinstance(op.result.type, TensorType):
        return None
    return ELEMENTWISE_OPS if op.name in ELEMENTWISE else CONSTANT_OPS if op.name == "arith.constant" else None


def binding_of(op: Op) -> Value:
    """What a dispatch tensor load or store goes to."""
    return op.operand("source" if op.results else "target")


def _is_on_long_vectors(op: Op) -> bool:
    op = op.children[0] if op.name == "vector.mask" and op.children else op
    has_loops = op.name in IN_LOOPS or op.name in ELEMENTWISE
    if not has_loops and not op.name.startswith("vector."):
        return False
    most = 0 if op.name in ONLY_IN_LOOPS else _MOST_UNROLLED_LANES if has_loops else _MOST_LANES_WITHOUT_LOOPS
    types = (value.type for value in (*op.results, *op.operands()))
    return op.understood and any(isinstance(it, VectorType) and (it.element_count or 0) > most for it in types)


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
