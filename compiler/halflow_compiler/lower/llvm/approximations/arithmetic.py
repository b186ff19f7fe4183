"""What the approximations are written in."""

from __future__ import annotations

import math
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import DOUBLE, INT32, WORD, constant, lane_type, widened, width_of

LN2_HIGH = 0.693359375  # has few enough bits for its product with an exponent to be exact
LN2_LOW = math.log(2) - LN2_HIGH


class Lanes:
    """Arithmetic on floats of one shape, in which a Python number stands for a constant."""

    def __init__(self, builder: Builder, like: ir.Value) -> None:
        self.builder = builder
        self.count = width_of(like)
        is_double = lane_type(like.type) == DOUBLE
        self.floats, self.integers = like.type, widened(WORD if is_double else INT32, self.count)
        self.mantissa_bits, self._bias = (52, 1023) if is_double else (23, 127)

    def number(self, value: ir.Value | float) -> ir.Value:
        if not isinstance(value, int | float):
            return value
        return constant(self.integers if isinstance(value, int) else self.floats, value)

    def plus(self, a: ir.Value | float, b: ir.Value | float) -> ir.Value:
        return self.builder.fadd(self.number(a), self.number(b))

    def minus(self, a: ir.Value | float, b: ir.Value | float) -> ir.Value:
        return self.builder.fsub(self.number(a), self.number(b))

    def times(self, a: ir.Value | float, b: ir.Value | float) -> ir.Value:
        return self.builder.fmul(self.number(a), self.number(b))

    def over(self, a: ir.Value | float, b: ir.Value | float) -> ir.Value:
        return self.builder.fdiv(self.number(a), self.number(b))

    def multiply_add(self, a: ir.Value | float, b: ir.Value | float, c: ir.Value | float) -> ir.Value:
        return self.builder.intrinsic("fmuladd", self.number(a), self.number(b), self.number(c))

    def as_double(self, x: ir.Value) -> ir.Value:
        return self.builder.fpext(x, widened(DOUBLE, self.count))

    def size(self, x: ir.Value) -> ir.Value:
        return self.builder.intrinsic("fabs", x)

    def root(self, x: ir.Value) -> ir.Value:
        return self.builder.intrinsic("sqrt", x)

    def with_sign_of(self, sign: ir.Value, x: ir.Value) -> ir.Value:
        return self.builder.intrinsic("copysign", x, sign)

    def polynomial(self, coefficients: Sequence[float], x: ir.Value) -> ir.Value:
        total = self.number(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self.multiply_add(total, x, coefficient)
        return total

    def odd_polynomial(self, coefficients: Sequence[float], x: ir.Value, square: ir.Value) -> ir.Value:
        """x + x^3 P(x^2)."""
        return self.multiply_add(self.times(x, square), self.polynomial(coefficients, square), x)

    def where(
        self, x: ir.Value, comparison: str, limit: ir.Value | float, then: ir.Value | float, other: ir.Value | float
    ) -> ir.Value:
        """No comparison holds for a NaN."""
        holds = self.builder.fcmp_ordered(comparison, x, self.number(limit))
        return self.builder.select(holds, self.number(then), self.number(other))

    def clamp(self, x: ir.Value, low: float, high: float) -> ir.Value:
        """A NaN passes through."""
        x = self.where(x, "<", low, low, x)
        return self.where(x, ">", high, high, x)

    def nearest(self, x: ir.Value, factor: float) -> tuple[ir.Value, ir.Value]:
        """The integer nearest to a product: as a float, and in the low bits of an integer."""
        rounder = 1.5 * 2.0**self.mantissa_bits
        shifted = self.multiply_add(x, factor, rounder)
        return self.minus(shifted, rounder), self.builder.bitcast(shifted, self.integers)

    def power_of_two(self, exponent: ir.Value) -> ir.Value:
        shifted = self.builder.shl(exponent, self.number(self.mantissa_bits))
        bits = self.builder.add(shifted, self.number(self._bias << self.mantissa_bits))
        return self.builder.bitcast(bits, self.floats)
