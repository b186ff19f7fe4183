"""Powers. They go through f64, where Taylor's series are so close that a result that f32 can hold is exact."""

from __future__ import annotations

import math

from llvmlite import ir

from halflow_compiler.lower.llvm.approximations.arithmetic import Lanes
from halflow_compiler.lower.llvm.approximations.logarithms import split, with_edges
from halflow_compiler.lower.llvm.builder import Builder

_LOG2 = tuple(2 / (n * math.log(2)) for n in range(1, 15, 2))  # of (1 + s) / (1 - s), over s, in s^2
_EXP2 = tuple(math.log(2) ** n / math.factorial(n) for n in range(9))


def _power(lanes: Lanes, size: ir.Value, exponent: ir.Value | float) -> ir.Value:
    """Of an f32 that is not negative, to an f64."""
    f, n = split(lanes, size)
    wide = Lanes(lanes.builder, f := lanes.as_double(f))
    s = wide.over(f, wide.plus(f, 2.0))
    log2 = wide.multiply_add(s, wide.polynomial(_LOG2, wide.times(s, s)), lanes.as_double(with_edges(lanes, size, n)))
    product = wide.clamp(wide.times(log2, exponent), -200.0, 200.0)
    whole, bits = wide.nearest(product, 1.0)
    power = wide.times(wide.polynomial(_EXP2, wide.minus(product, whole)), wide.power_of_two(bits))
    return lanes.builder.fptrunc(power, lanes.floats)


def powf(builder: Builder, x: ir.Value, y: ir.Value) -> ir.Value:
    """x^y within 0.6 ulp, with the special cases of C's `pow`."""
    lanes = Lanes(builder, x)
    size = lanes.size(x)
    result = lanes.where(size, "==", 1.0, 1.0, lanes.where(y, "==", 0.0, 1.0, _power(lanes, size, lanes.as_double(y))))

    def if_whole(value: ir.Value, then: ir.Value, other: ir.Value) -> ir.Value:
        return lanes.where(builder.intrinsic("trunc", value), "==", value, then, other)

    to_whole = if_whole(lanes.times(y, 0.5), result, lanes.with_sign_of(x, result))
    to_fraction = lanes.where(x, "<", 0.0, lanes.where(size, "<", math.inf, math.nan, result), result)
    return if_whole(y, to_whole, to_fraction)


def cbrt(builder: Builder, x: ir.Value) -> ir.Value:
    """The cube root within 0.6 ulp."""
    lanes = Lanes(builder, x)
    return lanes.with_sign_of(x, _power(lanes, lanes.size(x), 1 / 3))
