"""arith, index and ub."""

from __future__ import annotations

from collections.abc import Iterable

from llvmlite import ir

from halflow_compiler.lower.core import constants, guards, undefined
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import elementwise, lowers, unsupported
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.llvm.floats import as_bits, narrow, widen
from halflow_compiler.lower.llvm.values import (
    Lowered,
    constant,
    lane_type,
    llvm_type,
    number_in,
    widened,
    width_of,
)
from halflow_parser.ir.tree import Op, Use
from halflow_parser.ir.types import F32, FloatType, IndexType, IntegerType, TensorType, Type, VectorType, element_of

_COMBINATIONS = {
    **{f"{name}{suffix}": name for name in ("add", "sub", "mul") for suffix in "if"},
    **{f"{name}i": name for name in ("and", "or", "xor")},
    **{name: name for name in ("minsi", "maxsi", "minui", "maxui", "minimumf", "maximumf", "minnumf", "maxnumf")},
    "divf": "div",
    "minimumnumf": "minnumf",
    "maximumnumf": "maxnumf",
}
_SHIFTS = {"shli": "shl", "shrsi": "ashr", "shrui": "lshr"}
_DIVISIONS = {"divsi": "sdiv", "divui": "udiv", "remsi": "srem", "remui": "urem"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SIGNED_CASTS = ("extsi", "trunci", "extf", "truncf", "convertf", "sitofp", "fptosi", "index_cast")
_UNSIGNED_CASTS = ("extui", "uitofp", "fptoui", "index_castui")
# The others let LLVM turn a NaN or an infinity into poison, or trade accuracy, which is no help in finding a bug.
_HONOURED_FLAGS = ("reassoc", "contract")
_SCALE_EXPONENT = 0x7F800000


def _spellings(names: Iterable[str]) -> list[str]:
    """`arith.addi` is also `index.add`."""
    return [
        *(f"arith.{name}" for name in names),
        *(f"index.{name[:-1]}" for name in names if name.endswith("i")),
    ]


def _arith_name(op: Op) -> str:
    dialect, _, name = op.name.partition(".")
    return f"{name}i" if dialect == "index" else name


def operand_element(op: Op, position: int = 0) -> Type:
    return element_of(op.operands()[position].type)


def result_element(op: Op) -> Type:
    return element_of(op.result.type)


def _refuse_other_rounding(op: Op) -> None:
    if op.string("roundingmode") not in (None, "to_nearest_even"):
        raise unsupported(op, f"with the rounding mode `{op.string('roundingmode')}`")


@lowers("arith.constant", "util.unfoldable_constant")
def _constant(cx: Lowering, op: Op) -> Lowered:
    if isinstance(op.result.type, TensorType):
        return constants.constant_buffer(cx, op, op.attributes["value"])
    return constants.register_constant(op, op.attributes.get("value"), op.result.type)


@lowers("index.constant", "index.bool.constant", "index.sizeof")
def _index_constant(cx: Lowering, op: Op) -> Lowered:
    number = op.integer("value")
    return constants.from_bits(op.result.type, 64 if number is None else number)


@lowers("llvm.mlir.poison", "llvm.mlir.undef", "llvm.mlir.zero", "util.null", "iree_codegen.null_pointer")
def _zero(cx: Lowering, op: Op) -> Lowered:
    return ir.Constant(llvm_type(op.result.type), None)


@lowers("ub.poison")
def _poison(cx: Lowering, op: Op) -> Lowered:
    zero = _zero(cx, op)
    is_number = isinstance(op.result.type, IntegerType | IndexType | FloatType | VectorType)
    if not (cx.options.guards and is_number) or all(map(_is_filler, op.result.uses)):
        return zero
    return undefined.poison(cx, op, width_of(zero), "has no defined value")


def _is_filler(use: Use) -> bool:
    """IREE gives poison to every read that needs no padding, and starts with it each vector that it builds in parts."""
    op = use.op
    is_inside = op.name == "vector.transfer_read" and all(op.integers("in_bounds") or [0]) and not op.operands("mask")
    return is_inside or (op.name.startswith("vector.insert") and use.is_in("dest"))


@elementwise(*_spellings(_COMBINATIONS))
def _combine(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    _refuse_other_rounding(op)
    kind = _COMBINATIONS[_arith_name(op)]
    if "fastmath" not in op.attributes:
        return scalars.combine(cx.b, kind, result_element(op), left, right)
    with cx.b.fast_math(*dict.fromkeys((*cx.b.float_flags, *fast_math_flags(op)))):
        return scalars.combine(cx.b, kind, result_element(op), left, right)


def fast_math_flags(op: Op) -> list[str]:
    written = str(op.attributes.get("fastmath", "")).replace("fastmath", "")
    return [flag for flag in _HONOURED_FLAGS if flag in written or "fast" in written]


@elementwise(*_spellings(_SHIFTS))
def _shift(cx: Lowering, op: Op, value: ir.Value, count: ir.Value) -> ir.Value:
    shifted, bits = getattr(cx.b, _SHIFTS[_arith_name(op)])(value, count), lane_type(count.type).width
    if not cx.options.guards or number_in(count) in range(bits):
        return shifted
    is_too_far = cx.b.icmp_unsigned(">", count, constant(count.type, bits - 1))
    shifted = cx.b.select(is_too_far, constant(shifted.type, 0), shifted)
    return undefined.poison_if(cx, op, is_too_far, shifted, f"shifts by a count that is not between 0 and {bits - 1}")


@elementwise(*_spellings([*_DIVISIONS, "ceildivsi", "ceildivui", "floordivsi"]))
def _divide(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    b, name = cx.b, _arith_name(op)
    guards.check_divisor(cx, op, left, right, signed=name.endswith("si"))
    if name in _DIVISIONS:
        return getattr(b, _DIVISIONS[name])(left, right)
    if name == "ceildivui":
        quotient = b.udiv(left, right)
        return b.add(quotient, b.zext(b.icmp_unsigned("!=", b.mul(quotient, right), left), left.type))
    return (scalars.ceil_divide if name == "ceildivsi" else scalars.floor_divide)(b, left, right)


@elementwise("arith.addui_extended", "arith.subui_extended")
def _with_carry(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> list[ir.Value]:
    if op.name == "arith.subui_extended":
        return [cx.b.sub(left, right), cx.b.icmp_unsigned("<", left, right)]
    total = cx.b.add(left, right)
    return [total, cx.b.icmp_unsigned("<", total, left)]


@elementwise("arith.mulsi_extended", "arith.mului_extended")
def _full_product(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> list[ir.Value]:
    b, bits = cx.b, lane_type(left.type).width
    product = b.mul(*(b.resize(value, 2 * bits, signed=op.name == "arith.mulsi_extended") for value in (left, right)))
    return [b.resize(product, bits), b.resize(b.lshr(product, constant(product.type, bits)), bits)]


@elementwise("arith.remf")
def _float_remainder(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    element = result_element(op)
    return narrow(cx.b, cx.b.frem(widen(cx.b, left, element), widen(cx.b, right, element)), element)


@elementwise("arith.negf")
def _negate(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    return narrow(cx.b, cx.b.fneg(widen(cx.b, value, result_element(op))), result_element(op))


@elementwise("arith.cmpi", "index.cmp")
def _compare_integers(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    predicate = op.string("predicate") or op.string("pred") or ""
    compare = cx.b.icmp_unsigned if predicate.startswith("u") else cx.b.icmp_signed
    return compare(_COMPARISONS[predicate[-2:]], left, right)


@elementwise("arith.cmpf")
def _compare_floats(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    element = operand_element(op)
    return cx.b.fcmp_ordered(op.string("predicate"), widen(cx.b, left, element), widen(cx.b, right, element))


@elementwise("arith.select")
def _select(cx: Lowering, op: Op, condition: ir.Value, chosen: ir.Value, other: ir.Value) -> ir.Value:
    return cx.b.select(condition, chosen, other)


@elementwise(*(f"arith.{name}" for name in (*_SIGNED_CASTS, *_UNSIGNED_CASTS)), "index.casts", "index.castu")
def _cast(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    _refuse_other_rounding(op)
    is_signed = op.name == "index.casts" or _arith_name(op) in _SIGNED_CASTS
    source, target = operand_element(op), result_element(op)
    result = scalars.cast(cx.b, value, source, target, is_signed)
    if not (cx.options.guards and op.name.startswith("arith.fpto")):
        return result
    number, limit = widen(cx.b, value, source), 2.0 ** (lane_type(result.type).width - is_signed)
    whole = cx.b.intrinsic("trunc", number)
    is_outside = cx.b.or_(
        cx.b.fcmp_unordered("<", whole, constant(whole.type, -limit * is_signed)),
        cx.b.fcmp_unordered(">=", whole, constant(whole.type, limit)),
    )
    return undefined.poison_if(cx, op, is_outside, result, f"gets a number that does not fit in {target}")


@elementwise("arith.bitcast")
def _bitcast(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    return cx.b.bitcast(value, widened(llvm_type(result_element(op)), width_of(value)))


@elementwise("arith.scaling_extf", "arith.scaling_truncf")
def _scale(cx: Lowering, op: Op, value: ir.Value, scale: ir.Value) -> ir.Value:
    _refuse_other_rounding(op)
    b, scale_type = cx.b, operand_element(op, 1)
    value, scale = widen(b, value, operand_element(op)), widen(b, scale, scale_type)
    if str(scale_type) != "f8E8M0FNU":  # of any other scale, only the exponent counts
        bits = as_bits(b, narrow(b, scale, F32))
        scale = b.bitcast(b.and_(bits, constant(bits.type, _SCALE_EXPONENT)), widened(ir.FloatType(), width_of(bits)))
    scale = b.fpext(scale, value.type)
    return narrow(b, b.fmul(value, scale) if op.name.endswith("extf") else b.fdiv(value, scale), result_element(op))
