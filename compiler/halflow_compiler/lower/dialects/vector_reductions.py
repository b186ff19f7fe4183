"""vector ops that combine lanes. Floats are combined in the order of the lanes, unless `fastmath` frees it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.arith import fast_math_flags
from halflow_compiler.lower.dialects.vector import as_result, concatenate, lanes_of, rearrange, shape_of
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.llvm.values import Lowered, width_of, word
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.attributes import as_items
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import F32, F64, FloatType, VectorType, element_of

MaskedLowering = Callable[[Lowering, Op, "ir.Value | None"], "Lowered | None"]
MASKABLE: dict[str, MaskedLowering] = {}

_OLD_KINDS = {"minf": "minnumf", "maxf": "maxnumf"}
_REDUCTIONS = {
    **scalars.INTEGER_INTRINSICS,
    "minimumf": "fminimum",
    "maximumf": "fmaximum",
    "minnumf": "fmin",
    "maxnumf": "fmax",
}


def maskable(*names: str) -> Callable[[MaskedLowering], MaskedLowering]:
    """Registers the lowering of an op that `vector.mask` may hold. Its third argument is that mask, or None."""

    def register(lowering: MaskedLowering) -> MaskedLowering:
        MASKABLE.update(dict.fromkeys(names, lowering))
        lowers(*names)(lambda cx, op: lowering(cx, op, None))
        return lowering

    return register


@lowers("vector.mask")
def _mask(cx: Lowering, op: Op) -> Lowered | None:
    inner, mask = op.children[0], cx[op.operand("mask")]
    if inner.name in MASKABLE:
        result = MASKABLE[inner.name](cx, inner, mask)
    elif inner.name == "vector.yield":
        result = cx[inner.operands()[0]] if op.results else None
    else:
        raise unsupported(inner, "under `vector.mask`")
    passthru = op.optional_operand("passthru")
    return cx.b.select(mask, result, cx[passthru]) if passthru else result


def kind_of(op: Op) -> str:
    kind = op.string("kind") or "add"
    return _OLD_KINDS.get(kind, kind)


def combine(cx: Lowering, op: Op, total: ir.Value, term: ir.Value, is_active: ir.Value | None) -> ir.Value:
    with cx.b.fast_math(*fast_math_flags(op)):
        combined = scalars.combine(cx.b, kind_of(op), element_of(op.result.type), total, term)
    return combined if is_active is None else cx.b.select(is_active, combined, total)


def _columns(cx: Lowering, vector: ir.Value | None, lanes: NDArray[Any]) -> Iterable[ir.Value | None]:
    return (None if vector is None else rearrange(cx.b, vector, column) for column in lanes.T)


def _by_result(lanes: NDArray[Any], reduced: list[int]) -> NDArray[Any]:
    """One row for each element of the result, holding the lanes that are combined into it."""
    moved = np.moveaxis(lanes, reduced, range(-len(reduced), 0))
    return moved.reshape(-1, int(np.prod([lanes.shape[dim] for dim in reduced])))


@maskable("vector.reduction", "vector.multi_reduction")
def _reduce(cx: Lowering, op: Op, mask: ir.Value | None) -> Lowered:
    b, source, initial = cx.b, op.operands()[0], op.optional_operand("acc")
    reduced = op.integers("reduction_dims")
    lanes = _by_result(lanes_of(shape_of(source) or (1,)), [0] if reduced is None else reduced)
    element = element_of(source.type)
    if len(lanes) == 1 and mask is None and (element in (F32, F64) or not isinstance(element, FloatType)):
        start = cx[initial] if initial else constants.neutral(kind_of(op), element)
        whole = _reduce_whole(cx, op, cx[source], b.extract_element(start, word(0)) if width_of(start) else start)
        return b.splat(whole, 1) if isinstance(op.result.type, VectorType) else whole
    terms = list(zip(_columns(cx, cx[source], lanes), _columns(cx, mask, lanes), strict=True))
    if initial is not None:
        total = b.splat(cx[initial], len(lanes))
    elif mask is None:
        total = terms.pop(0)[0]
    else:
        total = b.splat(constants.neutral(kind_of(op), element), len(lanes))
    for term, is_active in terms:
        total = combine(cx, op, total, term, is_active)
    return as_result(b, total, op.result)


def _reduce_whole(cx: Lowering, op: Op, vector: ir.Value, start: ir.Value) -> ir.Value:
    kind, lane = kind_of(op), start.type
    if kind in ("add", "mul") and not isinstance(lane, ir.IntType):
        name = f"vector.reduce.f{kind}"
        return cx.b.intrinsic(name, start, vector, overloads=[vector.type], flags=fast_math_flags(op))
    whole = cx.b.intrinsic(f"vector.reduce.{_REDUCTIONS.get(kind, kind)}", vector, result=lane)
    return combine(cx, op, start, whole, None)


@lowers("vector.scan")
def _scan(cx: Lowering, op: Op) -> list[Lowered]:
    b, source = cx.b, op.operand("source")
    lanes = _by_result(lanes_of(shape_of(source)), [op.integer("reduction_dim") or 0])
    terms = list(_columns(cx, cx[source], lanes))
    totals = [terms.pop(0) if op.integer("inclusive") else cx[op.operand("initial_value")]]
    for term in terms[: lanes.shape[1] - 1]:
        totals.append(combine(cx, op, totals[-1], term, None))
    return [rearrange(b, concatenate(b, totals), np.argsort(lanes.T.reshape(-1))), totals[-1]]


def accumulate_product(
    cx: Lowering, op: Op, total: ir.Value, left: ir.Value, right: ir.Value, is_active: ir.Value | None
) -> ir.Value:
    b, element = cx.b, element_of(op.result.type)
    if kind_of(op) != "add" or element not in (F32, F64):
        return combine(cx, op, total, scalars.combine(b, "mul", element, left, right), is_active)
    fused = b.intrinsic("fmuladd", left, right, total)
    return fused if is_active is None else b.select(is_active, fused, total)


@maskable("vector.outerproduct")
def _outer_product(cx: Lowering, op: Op, mask: ir.Value | None) -> Lowered:
    b, initial = cx.b, op.optional_operand("acc")
    left, right = (b.splat(cx[op.operand(group)], 1) for group in ("lhs", "rhs"))
    rows, columns = np.indices((left.type.count, right.type.count))
    left, right = rearrange(b, left, rows), rearrange(b, right, columns)
    if initial is None:
        return scalars.combine(b, "mul", element_of(op.result.type), left, right)
    return accumulate_product(cx, op, cx[initial], left, right, mask)


@maskable("vector.contract")
def _contract(cx: Lowering, op: Op, mask: ir.Value | None) -> Lowered:
    b, element, operands = cx.b, element_of(op.result.type), op.operands()
    *sides, result_dims = indexed_dims(op)
    extents = {
        dim: n for dims, v in zip(sides, operands, strict=False) for dim, n in zip(dims, shape_of(v), strict=True)
    }
    order = [*result_dims, *(dim for dim in sorted(extents) if dim not in result_dims)]
    point = dict(zip(order, np.indices([extents[dim] for dim in order]), strict=True))
    results = int(np.prod(shape_of(op.result)))

    def terms(vector: ir.Value | None, dims: list[int]) -> Iterable[ir.Value | None]:
        lanes = lanes_of([extents[dim] for dim in dims])[tuple(point[dim] for dim in dims)]
        return _columns(cx, vector, lanes.reshape(results, -1))

    def promoted(value: Value) -> ir.Value:
        return scalars.cast(b, cx[value], element_of(value.type), element, signed=True)

    total = b.splat(cx[operands[2]], results)
    factors = (terms(promoted(value), dims) for value, dims in zip(operands, sides, strict=False))
    for left, right, is_active in zip(*factors, terms(mask, sorted(extents)), strict=True):
        total = accumulate_product(cx, op, total, left, right, is_active)
    return as_result(b, total, op.result)


def indexed_dims(op: Op) -> list[list[int]]:
    maps = [item for item in as_items(op.attributes.get("indexing_maps")) if isinstance(item, AffineMap)]
    if len(maps) != 3 or not all(isinstance(result, Dim) for map_ in maps for result in map_.results):
        raise unsupported(op, "with these indexing maps")
    return [[result.position for result in map_.results if isinstance(result, Dim)] for map_ in maps]
