"""Logarithms, and the inverse hyperbolic functions."""

from __future__ import annotations

import math

from llvmlite import ir

from halflow_compiler.lower.llvm.approximations.arithmetic import LN2_HIGH, LN2_LOW, Lanes
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.floats import least_normal
from halflow_parser.ir.types import F32

_LOG = (-0.5, 0.333333313, -0.250008196, 0.200012267, -0.166233569, 0.142017588, -0.131601825, 0.12761575, -0.07634493)
_LOG10_2_HIGH = 0.30078125  # as LN2_HIGH
_SQRT_HALF_BITS = 0x3F3504F3
_LEAST_NORMAL = least_normal(F32)
_HUGE = 2.0**13  # from here on, x^2 + 1 and x^2 - 1 round to x^2


def split(lanes: Lanes, x: ir.Value) -> tuple[ir.Value, ir.Value]:
    """(f, n) with x = (1 + f) * 2^n, and 1 + f between sqrt(1/2) and sqrt(2). For a positive, finite f32."""
    b, width = lanes.builder, lanes.mantissa_bits
    normal = lanes.where(x, "<", _LEAST_NORMAL, lanes.times(x, 2.0**width), x)
    bits = b.sub(b.bitcast(normal, lanes.integers), lanes.number(_SQRT_HALF_BITS))
    n = b.sitofp(b.ashr(bits, lanes.number(width)), lanes.floats)
    mantissa = b.add(b.and_(bits, lanes.number(2**width - 1)), lanes.number(_SQRT_HALF_BITS))
    n = lanes.where(x, "<", _LEAST_NORMAL, lanes.minus(n, float(width)), n)
    return lanes.minus(b.bitcast(mantissa, lanes.floats), 1.0), n


def with_edges(lanes: Lanes, x: ir.Value, result: ir.Value) -> ir.Value:
    """What any logarithm gives where `split` does not apply."""
    result = lanes.where(x, "<", math.inf, result, x)
    return lanes.where(x, "==", 0.0, -math.inf, lanes.where(x, "<", 0.0, math.nan, result))


def _log_plus(lanes: Lanes, x: ir.Value, correction: ir.Value | None) -> ir.Value:
    f, n = split(lanes, x)
    low = lanes.times(n, LN2_LOW) if correction is None else lanes.multiply_add(n, LN2_LOW, correction)
    small = lanes.multiply_add(lanes.times(f, f), lanes.polynomial(_LOG, f), low)
    return with_edges(lanes, x, lanes.multiply_add(n, LN2_HIGH, lanes.plus(f, small)))


def log(builder: Builder, x: ir.Value) -> ir.Value:
    """The natural logarithm within 1.5 ulp; -inf at 0, and NaN below."""
    return _log_plus(Lanes(builder, x), x, None)


def _log_to(lanes: Lanes, x: ir.Value, base: float, high: float) -> ir.Value:
    """`high` is the leading bits of the logarithm of 2."""
    f, n = split(lanes, x)
    natural = lanes.multiply_add(lanes.times(f, f), lanes.polynomial(_LOG, f), f)
    small = lanes.multiply_add(natural, 1 / math.log(base), lanes.times(n, math.log(2, base) - high))
    return with_edges(lanes, x, lanes.multiply_add(n, high, small))


def log2(builder: Builder, x: ir.Value) -> ir.Value:
    """The binary logarithm within 2.5 ulp, and exact for a power of two."""
    return _log_to(Lanes(builder, x), x, 2, 1.0)


def log10(builder: Builder, x: ir.Value) -> ir.Value:
    """The common logarithm within 2.5 ulp, and exact for a power of ten."""
    return _log_to(Lanes(builder, x), x, 10, _LOG10_2_HIGH)


def log1p(builder: Builder, x: ir.Value) -> ir.Value:
    """log(1 + x) within 2 ulp."""
    lanes = Lanes(builder, x)
    rounded = lanes.plus(x, 1.0)
    lost = lanes.minus(x, lanes.minus(rounded, 1.0))
    return lanes.where(x, "==", 0.0, x, _log_plus(lanes, rounded, lanes.over(lost, rounded)))


def _log_of_sum(lanes: Lanes, x: ir.Value, beyond_one: ir.Value) -> ir.Value:
    """log(x + sqrt(x^2 +- 1)), given that sum less 1, which is not looked at if x is huge."""
    result = log1p(lanes.builder, lanes.where(x, ">", _HUGE, lanes.minus(x, 1.0), beyond_one))
    return lanes.where(x, ">", _HUGE, lanes.plus(result, math.log(2)), result)


def asinh(builder: Builder, x: ir.Value) -> ir.Value:
    """The inverse hyperbolic sine within 2.5 ulp."""
    lanes = Lanes(builder, x)
    size, square = lanes.size(x), lanes.times(x, x)
    beyond_one = lanes.plus(size, lanes.over(square, lanes.plus(lanes.root(lanes.plus(square, 1.0)), 1.0)))
    return lanes.with_sign_of(x, _log_of_sum(lanes, size, beyond_one))


def acosh(builder: Builder, x: ir.Value) -> ir.Value:
    """The inverse hyperbolic cosine within 3 ulp."""
    lanes = Lanes(builder, x)
    excess = lanes.minus(x, 1.0)
    beyond_one = lanes.plus(excess, lanes.root(lanes.multiply_add(excess, excess, lanes.times(excess, 2.0))))
    return lanes.where(x, "<", 1.0, math.nan, _log_of_sum(lanes, x, beyond_one))


def atanh(builder: Builder, x: ir.Value) -> ir.Value:
    """The inverse hyperbolic tangent within 2.5 ulp."""
    lanes = Lanes(builder, x)
    size = lanes.size(x)
    doubled = log1p(builder, lanes.over(lanes.times(size, 2.0), lanes.minus(1.0, size)))
    return lanes.where(size, ">", 1.0, math.nan, lanes.with_sign_of(x, lanes.times(doubled, 0.5)))
