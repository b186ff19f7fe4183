"""Evaluates affine expressions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.scalars import floor_divide
from halflow_compiler.lower.llvm.values import Index
from halflow_parser.ir import affine
from halflow_parser.ir.affine import AffineExpr, AffineMap


def evaluate(b: Builder, expression: AffineExpr, dims: Sequence[Index], symbols: Sequence[Index] = ()) -> Index:
    """Dimensions and symbols may be vectors."""
    return affine.evaluate(expression, dims, symbols, partial(operate, b))


def apply_map(b: Builder, map_: AffineMap, operands: Sequence[Index]) -> list[Index]:
    return map_.apply(operands, partial(operate, b))


def operate(b: Builder, operator: str, left: Index, right: Index) -> Index:
    match operator:
        case "+":
            return b.plus(left, right)
        case "*":
            return b.times(left, right)
        case "floordiv":
            return _floor_quotient(b, left, right)
        case "ceildiv":
            return _floor_quotient(b, b.plus(left, b.minus(right, 1)), right)
    return b.minus(left, b.times(_floor_quotient(b, left, right), right))


def _floor_quotient(b: Builder, left: Index, right: Index) -> Index:
    if isinstance(right, int) and right > 0:
        if isinstance(left, int):
            return left // right
        if right.bit_count() == 1:
            return b.ashr(*b.words(left, right.bit_length() - 1))
    return floor_divide(b, *b.words(left, right))
