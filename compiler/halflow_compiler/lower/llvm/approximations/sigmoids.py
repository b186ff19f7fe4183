"""Odd functions that level off at 1."""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.lower.llvm.approximations.arithmetic import Lanes
from halflow_compiler.lower.llvm.builder import Builder

_TANH = (
    (1.0, 0.133797169, 0.00349403429, 2.05834767e-05, 1.33190659e-08),
    (1.0, 0.467130333, 0.025871072, 0.000328309223, 7.76201659e-07),
)
_ERF = (
    (1.12837911, 0.190407261, 0.0527488366, 0.00376565312, 0.000284883834, 2.05008496e-06),
    (1.0, 0.502076805, 0.114109449, 0.0149692884, 0.00116254482, 3.80917518e-05),
)


def _odd_rational(lanes: Lanes, x: ir.Value, limit: float, fit: tuple[Sequence[float], Sequence[float]]) -> ir.Value:
    """x P(x^2) / Q(x^2), for a function that rounds to 1 from `limit` on. It never leaves [-1, 1]."""
    square = lanes.times(x, x)
    square = lanes.where(square, ">", limit * limit, limit * limit, square)
    slope = lanes.over(lanes.polynomial(fit[0], square), lanes.polynomial(fit[1], square))
    return lanes.clamp(lanes.times(x, slope), -1.0, 1.0)


def tanh(builder: Builder, x: ir.Value) -> ir.Value:
    """The hyperbolic tangent within 7 ulp."""
    return _odd_rational(Lanes(builder, x), x, 9.0, _TANH)


def erf(builder: Builder, x: ir.Value) -> ir.Value:
    """The error function within 8 ulp."""
    return _odd_rational(Lanes(builder, x), x, 3.92, _ERF)
