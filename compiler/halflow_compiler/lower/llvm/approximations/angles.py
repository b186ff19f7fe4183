"""The trigonometric functions and their inverses."""

from __future__ import annotations

import math

from llvmlite import ir

from halflow_compiler.lower.llvm.approximations.arithmetic import Lanes
from halflow_compiler.lower.llvm.builder import Builder

_SIN = (1.0, -0.166666552, 0.00833216868, -0.000195159868)
_COS = (1.0, -0.5, 0.0416666456, -0.00138873549, 2.44369785e-05)
_ASIN = (0.166667521, 0.0749530941, 0.0454691499, 0.0241847783, 0.0421583056)
_ATAN = (
    *(-0.333331525, 0.199937686, -0.142110243, 0.106658928),
    *(-0.0755199343, 0.0432094261, -0.0163665209, 0.00292035984),
)
_HALF_PI_HIGH, _HALF_PI_LOW = 1.5707963267341256, 6.077100506506192e-11  # the first has 33 bits
_LARGEST_REDUCED = 32768.0


def _reduce(lanes: Lanes, x: ir.Value) -> tuple[ir.Value, ir.Value, ir.Value]:
    """The sine and cosine of what x is beyond some quarter turns, and their number. That is found in f64."""
    b, (n, quadrant) = lanes.builder, lanes.nearest(x, 2 / math.pi)
    exact, n = lanes.as_double(x), lanes.as_double(n)
    wide = Lanes(b, exact)
    rest = b.fptrunc(wide.multiply_add(n, -_HALF_PI_LOW, wide.multiply_add(n, -_HALF_PI_HIGH, exact)), lanes.floats)
    square = lanes.times(rest, rest)
    return lanes.times(rest, lanes.polynomial(_SIN, square)), lanes.polynomial(_COS, square), quadrant


def _has_bit(lanes: Lanes, integer: ir.Value, bit: int) -> ir.Value:
    return lanes.builder.icmp_signed("!=", lanes.builder.and_(integer, lanes.number(bit)), lanes.number(0))


def _unless_large(lanes: Lanes, x: ir.Value, value: ir.Value, name: str) -> ir.Value:
    b = lanes.builder
    is_large = b.fcmp_ordered(">", lanes.size(x), lanes.number(_LARGEST_REDUCED))
    return b.choose(b.any_lane(is_large), lambda: [b.select(is_large, b.intrinsic(name, x), value)], lambda: [value])[0]


def _sine(lanes: Lanes, x: ir.Value, quarter_turns: int) -> ir.Value:
    """sin(x + quarter_turns * pi / 2)."""
    b, (sine, cosine, quadrant) = lanes.builder, _reduce(lanes, x)
    quadrant = b.add(quadrant, lanes.number(quarter_turns))
    value = b.select(_has_bit(lanes, quadrant, 1), cosine, sine)
    return b.select(_has_bit(lanes, quadrant, 2), b.fneg(value), value)


def sin(builder: Builder, x: ir.Value) -> ir.Value:
    """The sine within 2.5 ulp. Beyond 32768, it branches to libm."""
    lanes = Lanes(builder, x)
    return _unless_large(lanes, x, _sine(lanes, x, 0), "sin")


def cos(builder: Builder, x: ir.Value) -> ir.Value:
    """The cosine within 2.5 ulp. Beyond 32768, it branches to libm."""
    lanes = Lanes(builder, x)
    return _unless_large(lanes, x, _sine(lanes, x, 1), "cos")


def tan(builder: Builder, x: ir.Value) -> ir.Value:
    """The tangent within 4.5 ulp. Beyond 32768, it branches to libm."""
    lanes = Lanes(builder, x)
    sine, cosine, quadrant = _reduce(lanes, x)
    is_odd = _has_bit(lanes, quadrant, 1)
    value = lanes.over(builder.select(is_odd, builder.fneg(cosine), sine), builder.select(is_odd, sine, cosine))
    return _unless_large(lanes, x, value, "tan")


def _folded_arcsine(lanes: Lanes, size: ir.Value) -> ir.Value:
    """asin(size) up to a half, and acos(size) / 2 from there on."""
    square = lanes.where(size, ">", 0.5, lanes.multiply_add(size, -0.5, 0.5), lanes.times(size, size))
    return lanes.odd_polynomial(_ASIN, lanes.where(size, ">", 0.5, lanes.root(square), size), square)


def asin(builder: Builder, x: ir.Value) -> ir.Value:
    """The inverse sine within 2.5 ulp."""
    lanes = Lanes(builder, x)
    folded = _folded_arcsine(lanes, size := lanes.size(x))
    return lanes.with_sign_of(x, lanes.where(size, ">", 0.5, lanes.multiply_add(folded, -2.0, math.pi / 2), folded))


def acos(builder: Builder, x: ir.Value) -> ir.Value:
    """The inverse cosine within 1.5 ulp."""
    lanes = Lanes(builder, x)
    folded = lanes.with_sign_of(x, _folded_arcsine(lanes, size := lanes.size(x)))
    outer = lanes.multiply_add(folded, 2.0, lanes.where(x, "<", 0.0, math.pi, 0.0))
    return lanes.where(size, ">", 0.5, outer, lanes.minus(math.pi / 2, folded))


def _angle(lanes: Lanes, rise: ir.Value, run: ir.Value | float) -> ir.Value:
    """In the first quadrant."""
    ratio = lanes.over(lanes.where(rise, ">", run, run, rise), lanes.where(rise, ">", run, rise, run))
    if not isinstance(run, float):  # both may be 0, or infinite
        ratio = lanes.where(rise, "==", run, lanes.where(rise, "==", 0.0, 0.0, 1.0), ratio)
    flat = lanes.odd_polynomial(_ATAN, ratio, lanes.times(ratio, ratio))
    return lanes.where(rise, ">", run, lanes.minus(math.pi / 2, flat), flat)


def atan(builder: Builder, x: ir.Value) -> ir.Value:
    """The inverse tangent within 2.5 ulp."""
    lanes = Lanes(builder, x)
    return lanes.with_sign_of(x, _angle(lanes, lanes.size(x), 1.0))


def atan2(builder: Builder, y: ir.Value, x: ir.Value) -> ir.Value:
    """The angle of a point within 2.5 ulp, with the special cases of C's `atan2`."""
    lanes = Lanes(builder, x)
    angle = _angle(lanes, lanes.size(y), lanes.size(x))
    is_left = builder.icmp_signed("<", builder.bitcast(x, lanes.integers), lanes.number(0))
    return lanes.with_sign_of(y, builder.select(is_left, lanes.minus(math.pi, angle), angle))
