"""Integers that are known before the program runs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterator, Mapping, Sequence

from halflow_parser.ir.affine import AffineMap
from halflow_parser.ir.attributes import IntegerAttr
from halflow_parser.ir.tree import Op, Value, cached_on_op
from halflow_parser.ir.types import INDEX, IndexType, IntegerType, ShapedType, Type, bit_width
from halflow_parser.syntax.names import is_scope


def _ceil_divide(left: int, right: int) -> int:
    return -(-left // right)


def _divide(left: int, right: int) -> int:
    return left // right if (left < 0) == (right < 0) else _ceil_divide(left, right)


_SIGNED: dict[str, Callable[..., int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": _divide,
    "arith.ceildivsi": _ceil_divide,
    "arith.floordivsi": operator.floordiv,
    "arith.remsi": lambda left, right: left - _divide(left, right) * right,
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.select": lambda condition, chosen, other: chosen if condition else other,
    "arith.index_cast": int,
    "arith.extsi": int,
    "arith.trunci": int,
    "iree_tensor_ext.dispatch.workload.ordinal": int,
}
_UNSIGNED: dict[str, Callable[..., int]] = {
    "arith.divui": operator.floordiv,
    "arith.ceildivui": _ceil_divide,
    "arith.remui": operator.mod,
    "arith.minui": min,
    "arith.maxui": max,
    "arith.shli": lambda number, bits: number << min(bits, 64),
    "arith.shrui": lambda number, bits: number >> min(bits, 64),
    "arith.index_castui": int,
    "arith.extui": int,
    "util.align": lambda number, alignment: _ceil_divide(number, alignment) * alignment,
}
_AFFINE: dict[str, Callable[[list[int]], int]] = {"affine.apply": max, "affine.min": min, "affine.max": max}
_AFFINE_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": _ceil_divide,
    "mod": operator.mod,
}
_IDENTITIES = ("util.assume.int", "util.optimization_barrier")
_DIMS = ("tensor.dim", "memref.dim")
_MOST_MEMOS = 64


def fold(value: Value, known: Mapping[Value, int] | None = None) -> int | None:
    """The signed value of an integer or index. `known` gives values from outside, such as push constants."""
    known = known or {}
    if value in known:
        return _wrap(known[value], value.type)
    if (sources := _sources(value)) is None:
        return None
    if not sources:
        return _evaluate(value, [])
    # Many dispatches ask for sizes at the end of the same long chains.
    memos = _memos_of(_scope_around(value.op))
    if len(memos) > _MOST_MEMOS:
        memos.clear()
    folded = memos.setdefault(frozenset(known.items()), {})
    if value in folded:
        return folded[value]
    for step, sources in _steps_towards(value, known, folded):
        if step in known:
            folded[step] = _wrap(known[step], step.type)
        elif sources is None:
            return folded.setdefault(value, None)
        else:
            numbers = [number for source in sources if (number := folded.get(source)) is not None]
            folded[step] = _evaluate(step, numbers) if len(numbers) == len(sources) else None
    return folded[value]


def unknowns_of(value: Value) -> tuple[Value, ...]:
    """The values that `fold` must be told in order to fold this one."""
    if _sources(value) is None:
        return (value,)
    found = _unknowns_in(_scope_around(value.op))
    if value not in found:
        found[value] = tuple(step for step, sources in _steps_towards(value, (), ()) if sources is None)
    return found[value]


def _scope_around(op: Op) -> Op:
    """All that the op's values are computed from lies in it."""
    return next(filter(is_scope, op.ancestors()))


@cached_on_op
def _memos_of(_scope: Op) -> dict[frozenset[tuple[Value, int]], dict[Value, int | None]]:
    return {}


@cached_on_op
def _unknowns_in(_scope: Op) -> dict[Value, tuple[Value, ...]]:
    return {}


def fold_shape(
    type_: ShapedType, dynamic_dims: Sequence[Value], known: Mapping[Value, int] | None = None
) -> tuple[int | None, ...]:
    """The shape of a type, with each `?` filled in where its size folds."""
    if len(dynamic_dims) != type_.dynamic_dims:
        return type_.shape
    sizes = (fold(dim, known) for dim in dynamic_dims)
    return tuple(next(sizes) if size is None else size for size in type_.shape)


def _steps_towards(
    value: Value, known: Container[Value], done: Container[Value]
) -> Iterator[tuple[Value, list[Value] | None]]:
    """The value and all that it is computed from and is not yet done, each with its sources and after them."""
    sources: dict[Value, list[Value] | None] = {}
    stack = [(value, False)]
    while stack:
        step, is_ready = stack.pop()
        if is_ready:
            yield step, sources[step]
        elif step not in sources and step not in done:
            sources[step] = None if step in known else _sources(step)
            stack.append((step, True))
            stack += [(source, False) for source in reversed(sources[step] or ())]


def _sources(value: Value) -> list[Value] | None:
    """The integers that a value is computed from; None if we cannot compute it."""
    op = value.producer
    if op is None or not op.understood or not isinstance(value.type, (IntegerType, IndexType)):
        return None
    if op.name in _IDENTITIES:
        return op.operands()[value.index : value.index + 1] or None
    if op.name in _DIMS:
        return None if _static_dim(op) is None else []
    if op.name == "arith.constant" or op.name in _SIGNED or op.name in _UNSIGNED or op.name in _AFFINE:
        return op.operands()
    return None


def _static_dim(op: Op) -> int | None:
    source, constant = op.operand("source").type, op.operand("index").producer
    dimension = constant.integer("value") if constant and constant.name == "arith.constant" else None
    if dimension is None or not isinstance(source, ShapedType):
        return None
    return source.shape[dimension] if 0 <= dimension < source.rank else None


def _evaluate(value: Value, numbers: list[int]) -> int | None:
    try:
        number = _apply(value.op, numbers)
    except (ArithmeticError, LookupError, TypeError, ValueError):  # division by zero, or an op with wrong operands
        return None
    return None if number is None else _wrap(number, value.type)


def _apply(op: Op, numbers: list[int]) -> int | None:
    if op.name == "arith.constant":
        constant = op.attributes.get("value")
        return constant.value if isinstance(constant, IntegerAttr) else None
    if op.name in _IDENTITIES:
        return numbers[0]
    if op.name in _DIMS:
        return _static_dim(op)
    if op.name in _SIGNED:
        return _SIGNED[op.name](*numbers)
    if op.name in _UNSIGNED:
        widths = (bit_width(operand.type) or 64 for operand in op.operands())
        return _UNSIGNED[op.name](*(number % 2**width for number, width in zip(numbers, widths, strict=True)))
    map_ = op.attributes.get("map")
    if not isinstance(map_, AffineMap):
        return None
    return _AFFINE[op.name](map_.apply(numbers, lambda name, left, right: _AFFINE_OPERATORS[name](left, right)))


def _wrap(number: int, type_: Type) -> int:
    half = 1 << 63 if type_ is INDEX else 1 << (min(bit_width(type_) or 64, 128) - 1)
    return (number + half) % (2 * half) - half
