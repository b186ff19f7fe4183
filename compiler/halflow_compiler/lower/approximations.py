"""f32 math for scalars and vectors, where LLVM would call libm once for each lane.

The coefficients are minimax fits of the relative error. An ulp is that of the exact result, subnormals included. The
bounds hold with and without fused multiply-add.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from llvmlite import ir

from halflow_compiler.lower.builder import Builder
from halflow_compiler.lower.values import DOUBLE, INT32, constant, widened, width_of

_EXP = (1.0, 1.0, 0.49999994, 0.166665211, 0.041668389, 0.0083687352, 0.00138145592)
_LOG = (-0.5, 0.333333313, -0.250008196, 0.200012267, -0.166233569, 0.142017588, -0.131601825, 0.12761575, -0.07634493)
_TANH = (
    (1.0, 0.133797169, 0.00349403429, 2.05834767e-05, 1.33190659e-08),
    (1.0, 0.467130333, 0.025871072, 0.000328309223, 7.76201659e-07),
)
_ERF = (
    (1.12837911, 0.190407261, 0.0527488366, 0.00376565312, 0.000284883834, 2.05008496e-06),
    (1.0, 0.502076805, 0.114109449, 0.0149692884, 0.00116254482, 3.80917518e-05),
)
_SIN = (1.0, -0.166666552, 0.00833216868, -0.000195159868)
_COS = (1.0, -0.5, 0.0416666456, -0.00138873549, 2.44369785e-05)
_HALF_PI_HIGH, _HALF_PI_LOW = 1.5707963267341256, 6.077100506506192e-11  # the first has 33 bits
_LARGEST_REDUCED = 32768.0
_LN2_HIGH = 0.693359375  # has few enough bits for its product with an exponent to be exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_MANTISSA_BITS = 23
_ONE_BITS = 127 << _MANTISSA_BITS
_SQRT_HALF_BITS = 0x3F3504F3


class _Lanes:
    """Arithmetic on values of one shape, in which a Python number stands for a constant."""

    def __init__(self, builder: Builder, like: ir.Value) -> None:
        self.builder = builder
        self.count = width_of(like)
        self.floats, self.integers = like.type, widened(INT32, self.count)

    def number(self, value: ir.Value | float) -> ir.Value:
        if not isinstance(value, int | float):
            return value
        return constant(self.integers if isinstance(value, int) else self.floats, value)

    def multiply_add(self, a: ir.Value | float, b: ir.Value | float, c: ir.Value | float) -> ir.Value:
        return self.builder.intrinsic("fmuladd", self.number(a), self.number(b), self.number(c))

    def polynomial(self, coefficients: Sequence[float], x: ir.Value) -> ir.Value:
        total = self.number(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self.multiply_add(total, x, coefficient)
        return total

    def where(self, x: ir.Value, comparison: str, limit: float, then: ir.Value | float, other: ir.Value) -> ir.Value:
        holds = self.builder.fcmp_ordered(comparison, x, self.number(limit))
        return self.builder.select(holds, self.number(then), other)

    def clamp(self, x: ir.Value, low: float, high: float) -> ir.Value:
        """A NaN passes through."""
        x = self.where(x, "<", low, low, x)
        return self.where(x, ">", high, high, x)

    def power_of_two(self, exponent: ir.Value) -> ir.Value:
        bits = self.builder.add(self.builder.shl(exponent, self.number(_MANTISSA_BITS)), self.number(_ONE_BITS))
        return self.builder.bitcast(bits, self.floats)


def _reduced_exp(lanes: _Lanes, x: ir.Value) -> tuple[ir.Value, ir.Value]:
    """(m, n) with e^x = m * 2^n. Only the low bits of n count."""
    shifted = lanes.multiply_add(x, 1 / math.log(2), _ROUNDER)
    n = lanes.builder.fsub(shifted, lanes.number(_ROUNDER))
    rest = lanes.multiply_add(n, -_LN2_LOW, lanes.multiply_add(n, -_LN2_HIGH, x))
    return lanes.polynomial(_EXP, rest), lanes.builder.bitcast(shifted, lanes.integers)


def exp(builder: Builder, x: ir.Value) -> ir.Value:
    """e^x within 1.5 ulp, with overflow to infinity and gradual underflow."""
    lanes = _Lanes(builder, x)
    mantissa, n = _reduced_exp(lanes, lanes.clamp(x, -104.0, 89.0))
    half = builder.ashr(n, lanes.number(1))  # 2^n itself may not be a normal number
    return builder.fmul(builder.fmul(mantissa, lanes.power_of_two(half)), lanes.power_of_two(builder.sub(n, half)))


def exp_of_negative(builder: Builder, x: ir.Value) -> ir.Value:
    """e^x for x <= 0 or NaN, as softmax needs it: within 1.5 ulp, but results below 1.2e-38 may become 0."""
    lanes = _Lanes(builder, x)
    mantissa, n = _reduced_exp(lanes, lanes.where(x, "<", -88.0, -88.0, x))
    return builder.fmul(mantissa, lanes.power_of_two(n))


def log(builder: Builder, x: ir.Value) -> ir.Value:
    """The natural logarithm within 1.5 ulp; -inf at 0, and NaN below."""
    lanes = _Lanes(builder, x)
    smallest_normal = 2.0**-126
    normal = lanes.where(x, "<", smallest_normal, builder.fmul(x, lanes.number(2.0**_MANTISSA_BITS)), x)
    # x = (1 + f) * 2^n, with 1 + f between sqrt(1/2) and sqrt(2).
    bits = builder.sub(builder.bitcast(normal, lanes.integers), lanes.number(_SQRT_HALF_BITS))
    n = builder.sitofp(builder.ashr(bits, lanes.number(_MANTISSA_BITS)), lanes.floats)
    n = lanes.where(x, "<", smallest_normal, builder.fsub(n, lanes.number(float(_MANTISSA_BITS))), n)
    mantissa = builder.add(builder.and_(bits, lanes.number(2**_MANTISSA_BITS - 1)), lanes.number(_SQRT_HALF_BITS))
    f = builder.fsub(builder.bitcast(mantissa, lanes.floats), lanes.number(1.0))
    small = lanes.multiply_add(builder.fmul(f, f), lanes.polynomial(_LOG, f), builder.fmul(n, lanes.number(_LN2_LOW)))
    result = lanes.multiply_add(n, _LN2_HIGH, builder.fadd(f, small))
    result = lanes.where(x, "<", math.inf, result, x)
    return lanes.where(x, "==", 0.0, -math.inf, lanes.where(x, "<", 0.0, math.nan, result))


def _odd_rational(lanes: _Lanes, x: ir.Value, limit: float, fit: tuple[Sequence[float], Sequence[float]]) -> ir.Value:
    """x P(x^2) / Q(x^2), for a function that rounds to 1 from `limit` on. It never leaves [-1, 1]."""
    builder = lanes.builder
    square = builder.fmul(x, x)
    square = lanes.where(square, ">", limit * limit, limit * limit, square)
    slope = builder.fdiv(lanes.polynomial(fit[0], square), lanes.polynomial(fit[1], square))
    return lanes.clamp(builder.fmul(x, slope), -1.0, 1.0)


def tanh(builder: Builder, x: ir.Value) -> ir.Value:
    """The hyperbolic tangent within 7 ulp."""
    return _odd_rational(_Lanes(builder, x), x, 9.0, _TANH)


def erf(builder: Builder, x: ir.Value) -> ir.Value:
    """The error function within 8 ulp."""
    return _odd_rational(_Lanes(builder, x), x, 3.92, _ERF)


def _sine(builder: Builder, x: ir.Value, name: str, quarter_turns: int) -> ir.Value:
    """sin(x + quarter_turns * pi / 2). The reduction to [-pi/4, pi/4] is done in f64."""
    lanes = _Lanes(builder, x)
    shifted = lanes.multiply_add(x, 2 / math.pi, _ROUNDER)
    exact = builder.fpext(x, widened(DOUBLE, lanes.count))
    wide = _Lanes(builder, exact)
    n = builder.fpext(builder.fsub(shifted, lanes.number(_ROUNDER)), wide.floats)
    rest = wide.multiply_add(n, -_HALF_PI_LOW, wide.multiply_add(n, -_HALF_PI_HIGH, exact))
    rest = builder.fptrunc(rest, lanes.floats)
    square = builder.fmul(rest, rest)
    sine, cosine = builder.fmul(rest, lanes.polynomial(_SIN, square)), lanes.polynomial(_COS, square)
    quadrant = builder.add(builder.bitcast(shifted, lanes.integers), lanes.number(quarter_turns))
    is_odd, is_negated = (
        builder.icmp_signed("!=", builder.and_(quadrant, lanes.number(bit)), lanes.number(0)) for bit in (1, 2)
    )
    value = builder.select(is_odd, cosine, sine)
    value = builder.select(is_negated, builder.fneg(value), value)
    is_large = builder.fcmp_ordered(">", builder.intrinsic("fabs", x), lanes.number(_LARGEST_REDUCED))
    return builder.choose(
        builder.any_lane(is_large),
        lambda: [builder.select(is_large, builder.intrinsic(name, x), value)],
        lambda: [value],
    )[0]


def sin(builder: Builder, x: ir.Value) -> ir.Value:
    """The sine within 2.5 ulp. Beyond 32768, it branches to libm."""
    return _sine(builder, x, "sin", 0)


def cos(builder: Builder, x: ir.Value) -> ir.Value:
    """The cosine within 2.5 ulp. Beyond 32768, it branches to libm."""
    return _sine(builder, x, "cos", 1)


APPROXIMATIONS: dict[str, Callable[[Builder, ir.Value], ir.Value]] = {
    "math.exp": exp,
    "math.log": log,
    "math.tanh": tanh,
    "math.erf": erf,
    "math.sin": sin,
    "math.cos": cos,
}
