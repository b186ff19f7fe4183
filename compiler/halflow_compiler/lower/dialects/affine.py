"""affine."""

from __future__ import annotations

import functools

from llvmlite import ir

from halflow_compiler.lower.core import access, guards, undefined
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import elementwise, lowers, unsupported
from halflow_compiler.lower.dialects.scf import lower_if, lower_loop
from halflow_compiler.lower.dialects.vector_memory import Transfer
from halflow_compiler.lower.llvm.affine import apply_map, evaluate, operate
from halflow_compiler.lower.llvm.values import BIT, Index, Lowered, known, word
from halflow_parser.ir.affine import AffineMap, AffineSet
from halflow_parser.ir.attributes import DYNAMIC
from halflow_parser.ir.tree import Op


def _map(op: Op, name: str) -> AffineMap:
    map_ = op.attributes.get(name)
    if not isinstance(map_, AffineMap):
        raise unsupported(op, f"with the map {map_}")
    return map_


def _results(cx: Lowering, op: Op, name: str, group: str) -> list[Index]:
    return apply_map(cx.b, _map(op, name), cx.indices(op.operands(group)))


@elementwise("affine.apply", "affine.min", "affine.max")
def _apply(cx: Lowering, op: Op, *operands: ir.Value) -> ir.Value:
    results = apply_map(cx.b, _map(op, "map"), [known(value) for value in operands])
    return word(functools.reduce(cx.b.least if op.name == "affine.min" else cx.b.greatest, results))


def _basis(op: Op, dynamic: tuple[ir.Value, ...], rank: int) -> list[Index | None]:
    """The outermost size may be left out, and is only a promise."""
    rest = iter(dynamic)
    basis = [known(next(rest)) if size == DYNAMIC else size for size in op.integers("static_basis") or ()]
    return [None, *basis][-rank:]


def _within(cx: Lowering, op: Op, result: Index, digit: Index, size: Index | None) -> ir.Value:
    """The result, which is poison if a digit is past its size. GPU kernels leave such indices to the hardware."""
    if size is None or not cx.options.guards or cx.unit.device:
        return word(result)
    is_outside, result = cx.b.broadcast([guards.is_at_least(cx.b, digit, size), word(result)])
    return undefined.poison_if(cx, op, is_outside, result, "gets an index that is outside its basis")


@elementwise("affine.delinearize_index")
def _delinearize(cx: Lowering, op: Op, linear: ir.Value, *dynamic: ir.Value) -> list[ir.Value]:
    rest, digits, (outermost, *inner) = known(linear), [], _basis(op, dynamic, len(op.results))
    for size in reversed(inner):
        digits.append(operate(cx.b, "mod", rest, size))
        rest = operate(cx.b, "floordiv", rest, size)
    return [_within(cx, op, rest, rest, outermost), *map(word, reversed(digits))]


@elementwise("affine.linearize_index")
def _linearize(cx: Lowering, op: Op, *operands: ir.Value) -> ir.Value:
    rank = len(op.operands("multi_index"))
    digits = list(zip(map(known, operands[:rank]), _basis(op, operands[rank:], rank), strict=True))
    total = digits[0][0]
    for digit, size in digits[1:]:
        total = cx.b.plus(cx.b.times(total, size), digit)
    for digit, size in digits if "disjoint" in op.attributes else ():
        total = _within(cx, op, total, digit, size)
    return word(total)


@lowers("affine.for")
def _for(cx: Lowering, op: Op) -> None:
    start = functools.reduce(cx.b.greatest, _results(cx, op, "lowerBoundMap", "lowerBoundOperands"))
    end = functools.reduce(cx.b.least, _results(cx, op, "upperBoundMap", "upperBoundOperands"))
    lower_loop(cx, op, (start, end, op.integer("step") or 1), op.operands("inits"))


@lowers("affine.if")
def _if(cx: Lowering, op: Op) -> None:
    set_, operands = op.attributes.get("condition"), cx.indices(op.operands("operands"))
    if not isinstance(set_, AffineSet):
        raise unsupported(op, f"with the condition {set_}")
    holds = ir.Constant(BIT, 1)
    for expression, comparison in set_.constraints:
        value = evaluate(cx.b, expression, operands[: set_.dims], operands[set_.dims :])
        holds = cx.b.and_(holds, cx.b.compare(comparison, value, 0))
    lower_if(cx, op, holds)


@lowers("affine.load")
def _load(cx: Lowering, op: Op) -> Lowered:
    return access.load(cx, op, cx.buffer(op.operand("memref")), _results(cx, op, "map", "indices"))


@lowers("affine.store")
def _store(cx: Lowering, op: Op) -> None:
    access.store(cx, op, cx.buffer(op.operand("memref")), _results(cx, op, "map", "indices"), cx[op.operand("value")])


@lowers("affine.vector_load")
def _vector_load(cx: Lowering, op: Op) -> Lowered:
    return Transfer(cx, op, cx.buffer(op.operand("memref")), _results(cx, op, "map", "indices"), op.result).read()


@lowers("affine.vector_store")
def _vector_store(cx: Lowering, op: Op) -> None:
    value = op.operand("value")
    Transfer(cx, op, cx.buffer(op.operand("memref")), _results(cx, op, "map", "indices"), value).write(cx[value])
