"""Floats narrower than f32. They are held as their bits, and computed on as f32."""

from __future__ import annotations

import math
from enum import Enum, auto

from llvmlite import ir
from msgspec import Struct

from halflow_compiler.backend.optimize import host_features
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import (
    DOUBLE,
    FLOAT,
    UnsupportedTypeError,
    constant,
    lane_type,
    widened,
    width_of,
)
from halflow_parser.ir.types import BF16, F16, F32, F64, Type

_F32_MANTISSA, _F32_BIAS = 23, 127
_SCALE = "f8E8M0FNU"  # an exponent alone, with neither sign nor zero


class _Specials(Enum):
    IEEE = auto()
    ALL_ONES_IS_NAN = auto()
    NEGATIVE_ZERO_IS_NAN = auto()
    NONE = auto()


class _Format(Struct, frozen=True):
    exponent: int
    mantissa: int
    bias: int
    specials: _Specials

    @property
    def sign(self) -> int:
        return 1 << (self.exponent + self.mantissa)

    @property
    def largest(self) -> int:
        """The bits of the largest finite number."""
        reserved = {_Specials.IEEE: 1 << self.mantissa, _Specials.ALL_ONES_IS_NAN: 1}
        return self.sign - 1 - reserved.get(self.specials, 0)

    @property
    def nan(self) -> int:
        if self.specials is _Specials.IEEE:
            return self.largest + 1 + (1 << (self.mantissa - 1))
        return self.sign if self.specials is _Specials.NEGATIVE_ZERO_IS_NAN else self.sign - 1

    @property
    def least(self) -> float:
        return math.ldexp(1, 1 - self.bias - self.mantissa)


FORMATS = {
    "f16": _Format(5, 10, 15, _Specials.IEEE),
    "f8E5M2": _Format(5, 2, 15, _Specials.IEEE),
    "f8E4M3": _Format(4, 3, 7, _Specials.IEEE),
    "f8E3M4": _Format(3, 4, 3, _Specials.IEEE),
    "f8E4M3FN": _Format(4, 3, 7, _Specials.ALL_ONES_IS_NAN),
    "f8E5M2FNUZ": _Format(5, 2, 16, _Specials.NEGATIVE_ZERO_IS_NAN),
    "f8E4M3FNUZ": _Format(4, 3, 8, _Specials.NEGATIVE_ZERO_IS_NAN),
    "f8E4M3B11FNUZ": _Format(4, 3, 11, _Specials.NEGATIVE_ZERO_IS_NAN),
    "f6E3M2FN": _Format(3, 2, 3, _Specials.NONE),
    "f6E2M3FN": _Format(2, 3, 1, _Specials.NONE),
    "f4E2M1FN": _Format(2, 1, 1, _Specials.NONE),
}


def widen(b: Builder, value: ir.Value, type_: Type) -> ir.Value:
    """A scalar or vector with elements of a float type, as f32. f32 and f64 stay as they are."""
    if type_ in (F32, F64):
        return value
    if type_ == F16 and "f16c" in host_features():
        return b.fpext(b.bitcast(value, _like(value, ir.HalfType())), _like(value, FLOAT))
    bits = b.resize(value, 32)
    if type_ == BF16:
        return _as_float(b, b.shl(bits, _number(bits, 16)))
    if str(type_) == _SCALE:
        power = _as_float(b, b.shl(bits, _number(bits, _F32_MANTISSA)))
        return _replace(b, bits, "==", 0, 2.0**-_F32_BIAS, _replace(b, bits, "==", 0xFF, math.nan, power))
    return _decode(b, bits, _format_of(type_))


def narrow(b: Builder, value: ir.Value, type_: Type) -> ir.Value:
    """An f32 or f64 scalar or vector, rounded to the nearest number of a float type, ties to even."""
    is_double = lane_type(value.type) == DOUBLE
    if type_ == F64:
        return value if is_double else b.fpext(value, _like(value, DOUBLE))
    if type_ == F32:
        return b.fptrunc(value, _like(value, FLOAT)) if is_double else value
    if is_double:
        value = _round_to_odd(b, value)
    if type_ == F16 and "f16c" in host_features():
        return b.bitcast(b.fptrunc(value, _like(value, ir.HalfType())), _like(value, ir.IntType(16)))
    bits = as_bits(b, value)
    if type_ == BF16:
        is_nan = b.fcmp_unordered("uno", value, value)
        return b.resize(b.select(is_nan, _number(bits, 0x7FC0), _shift_to_nearest(b, bits, 16)), 16)
    if str(type_) == _SCALE:
        return b.resize(b.lshr(bits, _number(bits, _F32_MANTISSA)), 8)
    format_ = _format_of(type_)
    return b.resize(_encode(b, value, format_), format_.sign.bit_length())


def as_bits(b: Builder, value: ir.Value) -> ir.Value:
    """A scalar or vector of floats as integers of the same width. Integers stay as they are."""
    lane = lane_type(value.type)
    if isinstance(lane, ir.IntType):
        return value
    return b.bitcast(value, _like(value, ir.IntType(64 if lane == DOUBLE else 32)))


def is_finite(b: Builder, value: ir.Value) -> ir.Value:
    return b.fcmp_ordered("<", b.intrinsic("fabs", value), _number(value, math.inf))


def least_normal(type_: Type) -> float:
    bias = {"f64": 1023, "f32": _F32_BIAS, "bf16": _F32_BIAS}.get(str(type_)) or _format_of(type_).bias
    return math.ldexp(1, 1 - bias)


def _format_of(type_: Type) -> _Format:
    if str(type_) not in FORMATS:
        raise UnsupportedTypeError(type_)
    return FORMATS[str(type_)]


def _decode(b: Builder, bits: ir.Value, format_: _Format) -> ir.Value:
    magnitude = b.and_(bits, _number(bits, format_.sign - 1))
    shifted = b.shl(magnitude, _number(bits, _F32_MANTISSA - format_.mantissa))
    normal = _as_float(b, b.add(shifted, _number(bits, (_F32_BIAS - format_.bias) << _F32_MANTISSA)))
    subnormal = b.fmul(b.sitofp(magnitude, normal.type), _number(normal, format_.least))
    result = b.select(b.icmp_unsigned("<", magnitude, _number(bits, 1 << format_.mantissa)), subnormal, normal)
    if format_.specials is _Specials.NEGATIVE_ZERO_IS_NAN:
        result = _replace(b, bits, "==", format_.nan, math.nan, result)
    elif format_.specials is not _Specials.NONE:
        result = _replace(b, magnitude, ">", format_.largest, math.nan, result)
    if format_.specials is _Specials.IEEE:
        result = _replace(b, magnitude, "==", format_.largest + 1, math.inf, result)
    return b.select(b.icmp_unsigned(">=", bits, _number(bits, format_.sign)), b.fneg(result), result)


def _encode(b: Builder, value: ir.Value, format_: _Format) -> ir.Value:
    magnitude = b.intrinsic("fabs", value)
    bits = as_bits(b, magnitude)
    rebiased = b.sub(bits, _number(bits, (_F32_BIAS - format_.bias) << _F32_MANTISSA))
    normal = _shift_to_nearest(b, rebiased, _F32_MANTISSA - format_.mantissa)
    # Adding a number whose last place is the least subnormal lets the CPU do the rounding.
    anchor = _number(value, math.ldexp(format_.least, _F32_MANTISSA))
    subnormal = b.sub(as_bits(b, b.fadd(magnitude, anchor)), as_bits(b, anchor))
    is_subnormal = b.fcmp_ordered("<", magnitude, _number(value, math.ldexp(format_.least, format_.mantissa)))
    code = b.select(is_subnormal, subnormal, normal)
    overflow = format_.largest if format_.specials is _Specials.NONE else format_.largest + 1
    code = _replace(b, code, ">", format_.largest, overflow, code)
    code = b.select(b.fcmp_unordered("uno", value, value), _number(code, format_.nan), code)
    is_negative = b.icmp_signed("<", as_bits(b, value), _number(bits, 0))
    signed = b.select(is_negative, b.or_(code, _number(code, format_.sign)), code)
    return _replace(b, code, "==", 0, 0, signed) if format_.specials is _Specials.NEGATIVE_ZERO_IS_NAN else signed


def _shift_to_nearest(b: Builder, bits: ir.Value, shift: int) -> ir.Value:
    is_odd = b.and_(b.lshr(bits, _number(bits, shift)), _number(bits, 1))
    return b.lshr(b.add(b.add(bits, is_odd), _number(bits, (1 << (shift - 1)) - 1)), _number(bits, shift))


def _round_to_odd(b: Builder, double: ir.Value) -> ir.Value:
    """An f64 as an f32 that rounds on to any narrower type as the f64 itself would."""
    single = b.fptrunc(double, _like(double, FLOAT))
    back = b.fpext(single, double.type)
    overshot = b.fcmp_ordered(">", b.intrinsic("fabs", back), b.intrinsic("fabs", double))
    truncated = b.sub(as_bits(b, single), b.resize(overshot, 32))
    return _as_float(b, b.or_(truncated, b.resize(b.fcmp_ordered("!=", back, double), 32)))


def _replace(b: Builder, bits: ir.Value, comparison: str, bound: int, number: float, otherwise: ir.Value) -> ir.Value:
    return b.select(b.icmp_unsigned(comparison, bits, _number(bits, bound)), _number(otherwise, number), otherwise)


def _as_float(b: Builder, bits: ir.Value) -> ir.Value:
    return b.bitcast(bits, _like(bits, FLOAT))


def _like(value: ir.Value, lane: ir.Type) -> ir.Type:
    return widened(lane, width_of(value))


def _number(like: ir.Value, number: float) -> ir.Constant:
    return constant(like.type, number)
