"""Conversions and binary operations for any element type, on scalars and vectors alike."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.floats import narrow, widen
from halflow_compiler.lower.llvm.values import DOUBLE, FLOAT, constant, lane_type, llvm_type, widened, width_of
from halflow_parser.ir.types import F32, I1, ComplexType, FloatType, Type

_INTEGER_INSTRUCTIONS = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "div": "sdiv",
    "divui": "udiv",
    "and": "and_",
    "or": "or_",
    "xor": "xor",
}
INTEGER_INTRINSICS = {"minsi": "smin", "maxsi": "smax", "minui": "umin", "maxui": "umax"}
_FLOAT_INTRINSICS = {"minimumf": "minimum", "maximumf": "maximum", "minnumf": "minnum", "maxnumf": "maxnum"}


def combine(b: Builder, kind: str, element: Type, left: ir.Value, right: ir.Value) -> ir.Value:
    """`kind` is add, sub, mul, div, divui, and, or, xor, or an extreme as `arith` spells it: maxsi, minnumf."""
    left, right = b.broadcast([left, right])
    if isinstance(element, ComplexType):
        return _combine_complex(b, kind, element.part, left, right)
    if isinstance(element, FloatType):
        left, right = widen(b, left, element), widen(b, right, element)
        if kind in _FLOAT_INTRINSICS:
            return narrow(b, b.intrinsic(_FLOAT_INTRINSICS[kind], left, right), element)
        return narrow(b, getattr(b, f"f{kind}")(left, right, flags=b.float_flags), element)
    if kind in INTEGER_INTRINSICS:
        return b.intrinsic(INTEGER_INTRINSICS[kind], left, right)
    return getattr(b, _INTEGER_INSTRUCTIONS[kind])(left, right)


def convert(b: Builder, value: ir.Value, source: Type, target: Type, signed: bool = True) -> ir.Value:
    """Keeps the number where it fits. As in linalg's named ops, an `i1` is never negative."""
    return cast(b, value, source, target, signed and I1 not in (source, target))


def cast(b: Builder, value: ir.Value, source: Type, target: Type, signed: bool) -> ir.Value:
    if source == target:
        return value
    if isinstance(target, ComplexType):
        if isinstance(source, ComplexType):
            return make_complex(b, target.part, *complex_parts(b, source.part, value))
        real = widen(b, cast(b, value, source, target.part, signed), target.part)
        return make_complex(b, target.part, real, constant(real.type, 0))
    if isinstance(source, ComplexType):
        return cast(b, b.extract_value(value, 0), source.part, target, signed)
    if isinstance(source, FloatType):
        value = widen(b, value, source)
        if isinstance(target, FloatType):
            return narrow(b, value, target)
        return (b.fptosi if signed else b.fptoui)(value, widened(llvm_type(target), width_of(value)))
    if isinstance(target, FloatType):
        # Where f32 would round, go through f64, so that a narrow result is rounded only once.
        is_single = target == F32 or (target.width < 32 and lane_type(value.type).width <= 24)
        exact = (b.sitofp if signed else b.uitofp)(value, widened(FLOAT if is_single else DOUBLE, width_of(value)))
        return narrow(b, exact, target)
    return b.resize(value, llvm_type(target).width, signed)


def complex_parts(b: Builder, part: Type, value: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Widened, if they are narrow floats."""
    return widen(b, b.extract_value(value, 0), part), widen(b, b.extract_value(value, 1), part)


def make_complex(b: Builder, part: Type, real: ir.Value, imaginary: ir.Value) -> ir.Value:
    """From f32 or f64 parts."""
    return pair(b, narrow(b, real, part), narrow(b, imaginary, part))


def pair(b: Builder, first: ir.Value, second: ir.Value) -> ir.Value:
    empty = ir.Constant(ir.LiteralStructType([first.type, second.type]), ir.Undefined)
    return b.insert_value(b.insert_value(empty, first, 0), second, 1)


def _combine_complex(b: Builder, kind: str, part: Type, left: ir.Value, right: ir.Value) -> ir.Value:
    (p, q), (r, s) = complex_parts(b, part, left), complex_parts(b, part, right)
    if kind == "mul":
        return make_complex(b, part, b.fsub(b.fmul(p, r), b.fmul(q, s)), b.fadd(b.fmul(p, s), b.fmul(q, r)))
    if kind == "div":
        return make_complex(b, part, *_divide_complex(b, p, q, r, s))
    operate = getattr(b, f"f{kind}")
    return make_complex(b, part, operate(p, r), operate(q, s))


def _divide_complex(b: Builder, p: ir.Value, q: ir.Value, r: ir.Value, s: ir.Value) -> tuple[ir.Value, ir.Value]:
    """(p + qi) / (r + si) by Smith's method, which does not overflow on the way."""
    swaps = b.fcmp_ordered("<", b.intrinsic("fabs", r), b.intrinsic("fabs", s))
    # Multiplying both numbers by -i makes the divisor's real part the larger.
    p, q, r, s = (b.select(swaps, *choice) for choice in ((q, p), (b.fneg(p), q), (s, r), (b.fneg(r), s)))
    ratio = b.select(b.fcmp_ordered("==", s, constant(s.type, 0)), s, b.fdiv(s, r))
    scale = b.fadd(r, b.fmul(s, ratio))
    return b.fdiv(b.fadd(p, b.fmul(q, ratio)), scale), b.fdiv(b.fsub(q, b.fmul(p, ratio)), scale)


def floor_divide(b: Builder, left: ir.Value, right: ir.Value) -> ir.Value:
    quotient, is_negative, is_inexact = _divide(b, left, right)
    return b.sub(quotient, b.zext(b.and_(is_inexact, is_negative), left.type))


def ceil_divide(b: Builder, left: ir.Value, right: ir.Value) -> ir.Value:
    quotient, is_negative, is_inexact = _divide(b, left, right)
    return b.add(quotient, b.zext(b.and_(is_inexact, b.not_(is_negative)), left.type))


def _divide(b: Builder, left: ir.Value, right: ir.Value) -> tuple[ir.Value, ir.Value, ir.Value]:
    quotient, is_negative = b.sdiv(left, right), b.icmp_signed("<", b.xor(left, right), constant(left.type, 0))
    return quotient, is_negative, b.icmp_signed("!=", b.mul(quotient, right), left)
