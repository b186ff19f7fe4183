"""Affine expressions, maps and sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct

from halflow_parser.ir.attributes import Attribute

T = TypeVar("T")


class Dim(Struct, frozen=True, cache_hash=True):
    position: int

    def __str__(self) -> str:
        return f"d{self.position}"


class Symbol(Struct, frozen=True, cache_hash=True):
    position: int

    def __str__(self) -> str:
        return f"s{self.position}"


class Binary(Struct, frozen=True, cache_hash=True):
    """`a - b` is stored as `a + b * -1`, as MLIR stores it."""

    operator: str  # +, *, floordiv, ceildiv or mod
    left: AffineExpr
    right: AffineExpr

    def __str__(self) -> str:
        left, right = (f"({side})" if self._needs_parentheses(side) else str(side) for side in (self.left, self.right))
        return f"{left} {self.operator} {right}"

    def _needs_parentheses(self, side: AffineExpr) -> bool:
        return isinstance(side, Binary) and self.operator != "+"


AffineExpr = int | Dim | Symbol | Binary


def evaluate(
    expression: AffineExpr, dims: Sequence[T], symbols: Sequence[T], operate: Callable[[str, T | int, T | int], T | int]
) -> T | int:
    if isinstance(expression, Binary):
        left, right = (evaluate(side, dims, symbols, operate) for side in (expression.left, expression.right))
        return operate(expression.operator, left, right)
    if isinstance(expression, int):
        return expression
    return (dims if isinstance(expression, Dim) else symbols)[expression.position]


class AffineMap(Attribute, frozen=True):
    dims: int
    symbols: int
    results: tuple[AffineExpr, ...]

    @staticmethod
    def identity(rank: int) -> AffineMap:
        return AffineMap(rank, 0, tuple(map(Dim, range(rank))))

    def apply(self, operands: Sequence[T], operate: Callable[[str, T | int, T | int], T | int]) -> list[T | int]:
        return [evaluate(result, operands[: self.dims], operands[self.dims :], operate) for result in self.results]

    def __str__(self) -> str:
        return f"affine_map<{_variables(self.dims, self.symbols)} -> ({', '.join(map(str, self.results))})>"


class AffineSet(Attribute, frozen=True):
    dims: int
    symbols: int
    constraints: tuple[tuple[AffineExpr, str], ...]  # each compared with zero by `>=` or `==`

    def __str__(self) -> str:
        constraints = ", ".join(f"{expression} {comparison} 0" for expression, comparison in self.constraints)
        return f"affine_set<{_variables(self.dims, self.symbols)} : ({constraints})>"


def _variables(dims: int, symbols: int) -> str:
    symbol_list = f"[{', '.join(f's{n}' for n in range(symbols))}]" if symbols else ""
    return f"({', '.join(f'd{n}' for n in range(dims))}){symbol_list}"
