"""math. Narrow floats are computed as f32, and f32 by polynomials where there is one; the rest calls libm."""

from __future__ import annotations

import math
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import elementwise
from halflow_compiler.lower.dialects.arith import operand_element
from halflow_compiler.lower.llvm.approximations import APPROXIMATIONS
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.floats import is_finite, least_normal, narrow, widen
from halflow_compiler.lower.llvm.values import BIT, DOUBLE, FLOAT, constant, lane_type, number_in, widened, width_of
from halflow_parser.ir.tree import Op

_INTRINSICS = {
    "math.absf": "fabs",
    "vector.fma": "fma",
    **{f"math.{name}": name for name in ("ceil", "copysign", "floor", "fma", "round", "roundeven", "sqrt", "trunc")},
}
_LIBM = (
    "acos acosh asin asinh atan atan2 atanh cos cosh sin sinh tan tanh "
    "cbrt erf erfc exp exp2 expm1 log log10 log1p log2"
)
_LARGEST_MULTIPLIED_POWER = 4


@elementwise(*_INTRINSICS, *(f"math.{name}" for name in _LIBM.split()), "math.powf", "math.rsqrt", "math.clampf")
def _float_function(cx: Lowering, op: Op, *operands: ir.Value) -> ir.Value:
    element = operand_element(op)
    return narrow(cx.b, compute(cx.b, op.name, *(widen(cx.b, value, element) for value in operands)), element)


def compute(b: Builder, name: str, *operands: ir.Value) -> ir.Value:
    """A math op, by name, on f32 or f64."""
    first = operands[0]
    if name in _INTRINSICS:
        return b.intrinsic(_INTRINSICS[name], *operands)
    if name == "math.rsqrt":
        return b.fdiv(constant(first.type, 1), b.intrinsic("sqrt", first))
    if name == "math.clampf":
        return b.intrinsic("maximum", b.intrinsic("minimum", first, operands[2]), operands[1])
    if name == "math.powf" and (power := _small_power(b, first, number_in(operands[1]))) is not None:
        return power
    if lane_type(first.type) == FLOAT and name in APPROXIMATIONS:
        return APPROXIMATIONS[name](b, *operands)
    return _call_libm(b, "pow" if name == "math.powf" else name.removeprefix("math."), operands)


def _small_power(b: Builder, base: ir.Value, exponent: float | None) -> ir.Value | None:
    if exponent not in range(1, _LARGEST_MULTIPLIED_POWER + 1):
        return None
    power = base
    for _ in range(int(exponent or 0) - 1):
        power = b.fmul(power, base)
    return power


def _call_libm(b: Builder, name: str, operands: Sequence[ir.Value]) -> ir.Value:
    type_, width = operands[0].type, width_of(operands[0])
    if width is None:
        return b.call_symbol(f"{name}f" if type_ == FLOAT else name, type_, operands)
    with b.loop(0, width, carried=operands[:1]) as lane:
        result = _call_libm(b, name, [b.extract_element(value, lane.index) for value in operands])
        lane.carried = [b.insert_element(lane.carried[0], result, lane.index)]
    return lane.results[0]


@elementwise("math.sincos")
def _sine_and_cosine(cx: Lowering, op: Op, value: ir.Value) -> list[ir.Value]:
    b, element = cx.b, operand_element(op)
    return [narrow(b, compute(b, name, widen(b, value, element)), element) for name in ("math.sin", "math.cos")]


@elementwise("math.fpowi")
def _float_to_integer_power(cx: Lowering, op: Op, base: ir.Value, exponent: ir.Value) -> ir.Value:
    b, element = cx.b, operand_element(op)
    base = widen(b, base, element)
    if (power := _small_power(b, base, number_in(exponent))) is None:
        # In f64, because f32 cannot tell a large odd exponent from an even one.
        double = widened(DOUBLE, width_of(base))
        power = _call_libm(b, "pow", [b.fpext(base, double), b.sitofp(exponent, double)])
    return narrow(b, power, element)


@elementwise("math.ipowi")
def _integer_power(cx: Lowering, op: Op, base: ir.Value, exponent: ir.Value) -> ir.Value:
    b, zero, one = cx.b, constant(base.type, 0), constant(base.type, 1)
    with b.loop(0, lane_type(base.type).width, carried=[one, base, exponent]) as step:
        power, square, rest = step.carried
        is_odd = b.icmp_unsigned("!=", b.and_(rest, one), zero)
        step.carried = [b.select(is_odd, b.mul(power, square), power), b.mul(square, square), b.lshr(rest, one)]
    is_unit = b.icmp_signed("==", b.intrinsic("abs", base, ir.Constant(BIT, 0)), one)
    return b.select(b.or_(is_unit, b.icmp_signed(">=", exponent, zero)), step.results[0], zero)


@elementwise("math.absi", "math.ctlz", "math.cttz", "math.ctpop")
def _integer_function(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    if op.name == "math.ctpop":
        return cx.b.intrinsic("ctpop", value)
    return cx.b.intrinsic(op.name.removeprefix("math.").removesuffix("i"), value, ir.Constant(BIT, 0))


@elementwise("math.isfinite", "math.isinf", "math.isnan", "math.isnormal")
def _classify(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    b, element = cx.b, operand_element(op)
    size = b.intrinsic("fabs", widen(b, value, element))
    match op.name:
        case "math.isnan":
            return b.fcmp_unordered("uno", size, size)
        case "math.isinf":
            return b.fcmp_ordered("==", size, constant(size.type, math.inf))
        case "math.isnormal":
            return b.and_(is_finite(b, size), b.fcmp_ordered(">=", size, constant(size.type, least_normal(element))))
    return is_finite(b, size)


@elementwise("arith.flush_denormals")
def _flush_denormals(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    b, element = cx.b, operand_element(op)
    wide = widen(b, value, element)
    is_denormal = b.fcmp_ordered("<", b.intrinsic("fabs", wide), constant(wide.type, least_normal(element)))
    return b.select(is_denormal, narrow(b, b.intrinsic("copysign", constant(wide.type, 0), wide), element), value)
