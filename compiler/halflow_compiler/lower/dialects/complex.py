"""complex. Transcendental functions are libm's, in double precision."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import elementwise, lowers, unsupported
from halflow_compiler.lower.dialects.arith import operand_element, result_element
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.floats import as_bits, narrow
from halflow_compiler.lower.llvm.scalars import cast, combine, complex_parts, make_complex, pair
from halflow_compiler.lower.llvm.values import DOUBLE, Lowered, llvm_type
from halflow_parser.ir.attributes import as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F64, ComplexType, Type, bit_width

_WIDE = ComplexType(F64)
_LIBM = ("cos", "exp", "log", "pow", "sin", "sqrt", "tan", "tanh")
_ONE, _I = (ir.Constant.literal_struct([DOUBLE(real), DOUBLE(1 - real)]) for real in (1, 0))


def _part(op: Op, type_: Type) -> Type:
    if not isinstance(type_, ComplexType):
        raise unsupported(op, f"on {type_}")
    return type_.part


@lowers("complex.constant")
def _constant(cx: Lowering, op: Op) -> Lowered:
    part, items = _part(op, op.result.type), as_items(op.attributes.get("value"))
    return ir.Constant.literal_struct([constants.register_constant(op, item, part) for item in items])


@elementwise("complex.create")
def _create(cx: Lowering, op: Op, real: ir.Value, imaginary: ir.Value) -> ir.Value:
    return pair(cx.b, real, imaginary)


@elementwise("complex.re", "complex.im")
def _one_part(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    return cx.b.extract_value(value, int(op.name == "complex.im"))


@elementwise("complex.add", "complex.sub", "complex.mul", "complex.div")
def _combine(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    return combine(cx.b, op.name.removeprefix("complex."), result_element(op), left, right)


@elementwise("complex.neg", "complex.conj")
def _negate(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    b, part = cx.b, _part(op, result_element(op))
    real, imaginary = complex_parts(b, part, value)
    return make_complex(b, part, b.fneg(real) if op.name == "complex.neg" else real, b.fneg(imaginary))


@elementwise("complex.eq", "complex.neq")
def _compare(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    b, part = cx.b, _part(op, operand_element(op))
    sides = zip(complex_parts(b, part, left), complex_parts(b, part, right), strict=True)
    are_equal = b.and_(*(b.fcmp_ordered("==", *both) for both in sides))
    return are_equal if op.name == "complex.eq" else b.not_(are_equal)


@elementwise("complex.bitcast")
def _bitcast(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    b, target = cx.b, result_element(op)
    bits = bit_width(target) or 0
    half = ir.Constant(ir.IntType(bits), bits // 2)
    if isinstance(operand_element(op), ComplexType):
        low, high = (b.resize(as_bits(b, b.extract_value(value, n)), bits) for n in range(2))
        value = b.or_(low, b.shl(high, half))
    if not isinstance(target, ComplexType):
        return b.bitcast(value, llvm_type(target))
    halves = as_bits(b, value), b.lshr(as_bits(b, value), half)
    return pair(b, *(b.bitcast(b.resize(part, bits // 2), llvm_type(target.part)) for part in halves))


@elementwise("complex.abs", "complex.angle")
def _polar(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    parts = complex_parts(cx.b, F64, cast(cx.b, value, operand_element(op), _WIDE, True))
    result = cx.b.call_symbol("cabs" if op.name == "complex.abs" else "carg", DOUBLE, parts)
    return narrow(cx.b, result, result_element(op))


@elementwise(*(f"complex.{name}" for name in (*_LIBM, "atan2", "expm1", "log1p", "powi", "rsqrt", "sign")))
def _function(cx: Lowering, op: Op, *operands: ir.Value) -> ir.Value:
    wide = [cast(cx.b, value, operand_element(op, n), _WIDE, True) for n, value in enumerate(operands)]
    return cast(cx.b, _compute(cx.b, op.name.removeprefix("complex."), *wide), _WIDE, result_element(op), True)


def _compute(b: Builder, name: str, *operands: ir.Value) -> ir.Value:
    def apply(kind: str, left: ir.Value, right: ir.Value) -> ir.Value:
        return combine(b, kind, _WIDE, left, right)

    z = operands[0]
    match name:
        case "expm1":
            return apply("sub", _compute(b, "exp", z), _ONE)
        case "log1p":
            return _compute(b, "log", apply("add", z, _ONE))
        case "rsqrt":
            return apply("div", _ONE, _compute(b, "sqrt", z))
        case "sign":
            size = b.call_symbol("cabs", DOUBLE, parts := complex_parts(b, F64, z))
            return b.select(b.fcmp_ordered("==", size, DOUBLE(0)), z, pair(b, *(b.fdiv(n, size) for n in parts)))
        case "atan2":  # -i log((x + iz) / sqrt(x^2 + z^2))
            x = operands[1]
            radius = _compute(b, "sqrt", apply("add", apply("mul", x, x), apply("mul", z, z)))
            return apply("div", _compute(b, "log", apply("div", apply("add", x, apply("mul", _I, z)), radius)), _I)
    # On x86-64 a `double complex` travels as its two parts do.
    parts_in = [part for value in operands for part in complex_parts(b, F64, value)]
    return b.call_symbol("cpow" if name == "powi" else f"c{name}", z.type, parts_in)
