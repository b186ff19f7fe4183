"""Exponentials, and the hyperbolic functions that grow like them."""

from __future__ import annotations

import math

from llvmlite import ir

from halflow_compiler.lower.llvm.approximations.arithmetic import LN2_HIGH, LN2_LOW, Lanes
from halflow_compiler.lower.llvm.builder import Builder

_EXP = (1.0, 1.0, 0.49999994, 0.166665211, 0.041668389, 0.0083687352, 0.00138145592)
_SINH = (0.166667163, 0.00833027158, 0.000203732154)


def _reduce(lanes: Lanes, x: ir.Value) -> tuple[ir.Value, ir.Value]:
    """(r, n) with e^x = e^r * 2^n. Only the low bits of n count."""
    n, bits = lanes.nearest(x, 1 / math.log(2))
    return lanes.multiply_add(n, -LN2_LOW, lanes.multiply_add(n, -LN2_HIGH, x)), bits


def _scaled_exp(lanes: Lanes, rest: ir.Value, n: ir.Value) -> ir.Value:
    half = lanes.builder.ashr(n, lanes.number(1))  # 2^n itself may not be a normal number
    partly = lanes.times(lanes.polynomial(_EXP, rest), lanes.power_of_two(half))
    return lanes.times(partly, lanes.power_of_two(lanes.builder.sub(n, half)))


def exp(builder: Builder, x: ir.Value) -> ir.Value:
    """e^x within 1.5 ulp, with overflow to infinity and gradual underflow."""
    lanes = Lanes(builder, x)
    return _scaled_exp(lanes, *_reduce(lanes, lanes.clamp(x, -104.0, 89.0)))


def exp_of_negative(builder: Builder, x: ir.Value) -> ir.Value:
    """e^x for x <= 0 or NaN, as softmax needs it: within 1.5 ulp, but results below 1.2e-38 may become 0."""
    lanes = Lanes(builder, x)
    rest, n = _reduce(lanes, lanes.where(x, "<", -88.0, -88.0, x))
    return lanes.times(lanes.polynomial(_EXP, rest), lanes.power_of_two(n))


def exp2(builder: Builder, x: ir.Value) -> ir.Value:
    """2^x within 1.5 ulp, and exact for a whole number."""
    lanes = Lanes(builder, x)
    x = lanes.clamp(x, -151.0, 129.0)
    n, bits = lanes.nearest(x, 1.0)
    return _scaled_exp(lanes, lanes.times(lanes.minus(x, n), math.log(2)), bits)


def expm1(builder: Builder, x: ir.Value) -> ir.Value:
    """e^x - 1 within 2.5 ulp."""
    lanes = Lanes(builder, x)
    rest, n = _reduce(lanes, lanes.clamp(x, -30.0, 89.0))
    small = lanes.multiply_add(lanes.times(rest, rest), lanes.polynomial(_EXP[2:], rest), rest)
    half_scale = lanes.power_of_two(builder.sub(n, lanes.number(1)))  # 2^n itself may be infinite
    result = lanes.times(lanes.multiply_add(half_scale, small, lanes.minus(half_scale, 0.5)), 2.0)
    return lanes.where(lanes.size(x), "<", 1e-20, x, result)


def _half_exp(lanes: Lanes, size: ir.Value) -> ir.Value:
    rest, n = _reduce(lanes, lanes.where(size, ">", 90.0, 90.0, size))
    return _scaled_exp(lanes, rest, lanes.builder.sub(n, lanes.number(1)))


def sinh(builder: Builder, x: ir.Value) -> ir.Value:
    """The hyperbolic sine within 2.5 ulp."""
    lanes = Lanes(builder, x)
    half = _half_exp(lanes, size := lanes.size(x))
    small = lanes.odd_polynomial(_SINH, size, lanes.times(x, x))
    return lanes.with_sign_of(x, lanes.where(size, "<", 1.0, small, lanes.minus(half, lanes.over(0.25, half))))


def cosh(builder: Builder, x: ir.Value) -> ir.Value:
    """The hyperbolic cosine within 2 ulp."""
    lanes = Lanes(builder, x)
    half = _half_exp(lanes, lanes.size(x))
    return lanes.plus(half, lanes.over(0.25, half))
