"""The instructions and intrinsics that compute, lane by lane or across a vector."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import elementwise, lowers
from halflow_compiler.lower.dialects.arith import operand_element, result_element
from halflow_compiler.lower.dialects.math import compute
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.floats import narrow, widen
from halflow_compiler.lower.llvm.values import BIT, INT32, Lowered, lane_type, widened, width_of
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import Type

_COMBINATIONS = {
    **{f"llvm.{kind}": kind for kind in ("add", "sub", "mul", "and", "or", "xor")},
    **{f"llvm.f{kind}": kind for kind in ("add", "sub", "mul", "div")},
    **{f"llvm.intr.{name}": kind for kind, name in scalars.INTEGER_INTRINSICS.items()},
    **{f"llvm.intr.{kind}": f"{kind}f" for kind in ("minimum", "maximum", "minnum", "maxnum")},
    "llvm.intr.minimumnum": "minnumf",
    "llvm.intr.maximumnum": "maxnumf",
}
_SIGNED_CASTS = ("trunc", "sext", "fptrunc", "fpext", "fptosi", "sitofp")
_UNSIGNED_CASTS = ("zext", "fptoui", "uitofp")
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SAME_IN_MATH = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 floor fma log log10 "
    "log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"
)
# By the name that LLVM and the C library share: the op of the math dialect, or an intrinsic of this machine's LLVM.
FLOAT_FUNCTIONS = {
    **{name: f"math.{name}" for name in _SAME_IN_MATH.split()},
    "fabs": "math.absf",
    "pow": "math.powf",
    "rint": "math.roundeven",
    "nearbyint": "math.roundeven",
    "fmuladd": "fmuladd",
    "exp10": "exp10",
    "fmax": "maxnum",
    "fmin": "minnum",
    "fmod": "frem",
}
_INTEGER_FUNCTIONS = "bitreverse bswap ctpop fshl fshr sadd.sat ssub.sat uadd.sat usub.sat"
_INTEGER_REDUCTIONS = "add mul and or xor smax smin umax umin"
_REDUCTION_KINDS = {
    **{kind: kind for kind in ("add", "mul", "and", "or", "xor")},
    **{name: kind for kind, name in scalars.INTEGER_INTRINSICS.items()},
    "fadd": "add",
    "fmul": "mul",
    "fmax": "maxnumf",
    "fmin": "minnumf",
    "fmaximum": "maximumf",
    "fminimum": "minimumf",
}


def float_function(b: Builder, name: str, element: Type, *operands: ir.Value) -> ir.Value:
    """One of `FLOAT_FUNCTIONS`."""
    function, wide = FLOAT_FUNCTIONS[name], [widen(b, value, element) for value in operands]
    if function.startswith("math."):
        return narrow(b, compute(b, function, *wide), element)
    return narrow(b, b.frem(*wide) if function == "frem" else b.intrinsic(function, *wide), element)


@elementwise(*_COMBINATIONS)
def _combine(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    return scalars.combine(cx.b, _COMBINATIONS[op.name], result_element(op), left, right)


@elementwise("llvm.shl", "llvm.ashr", "llvm.lshr")
def _shift(cx: Lowering, op: Op, value: ir.Value, count: ir.Value) -> ir.Value:
    return getattr(cx.b, op.name.removeprefix("llvm."))(value, count)


@elementwise("llvm.sdiv", "llvm.udiv", "llvm.srem", "llvm.urem")
def _divide(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    name = op.name.removeprefix("llvm.")
    guards.check_divisor(cx, op, left, right, signed=name.startswith("s"))
    return getattr(cx.b, name)(left, right)


@elementwise("llvm.fneg")
def _negate(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    return narrow(cx.b, cx.b.fneg(widen(cx.b, value, result_element(op))), result_element(op))


@elementwise("llvm.frem", *(f"llvm.intr.{name}" for name in FLOAT_FUNCTIONS))
def _float_function(cx: Lowering, op: Op, *operands: ir.Value) -> ir.Value:
    name = "fmod" if op.name == "llvm.frem" else op.name.removeprefix("llvm.intr.")
    return float_function(cx.b, name, result_element(op), *operands)


@elementwise("llvm.intr.powi", "llvm.intr.ldexp")
def _with_integer(cx: Lowering, op: Op, value: ir.Value, power: ir.Value) -> ir.Value:
    return with_integer(cx.b, op.name.removeprefix("llvm.intr."), result_element(op), value, power)


def with_integer(b: Builder, name: str, element: Type, value: ir.Value, power: ir.Value) -> ir.Value:
    """`ldexp`, or else a float to an integer power."""
    wide = widen(b, value, element)
    if name == "ldexp":
        power = b.resize(power, 32, signed=True)
        return narrow(b, b.intrinsic("ldexp", wide, power, overloads=[wide.type, power.type]), element)
    double = widened(ir.DoubleType(), width_of(wide))
    return narrow(b, compute(b, "math.powf", b.fpext(wide, double), b.sitofp(power, double)), element)


@elementwise("llvm.intr.is.fpclass")
def _classify(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    wide, classes = widen(cx.b, value, operand_element(op)), INT32(op.integer("bit") or 0)
    return cx.b.intrinsic("is.fpclass", wide, classes, result=widened(BIT, width_of(wide)))


@elementwise(*(f"llvm.intr.{name}" for name in _INTEGER_FUNCTIONS.split()))
def _integer_function(cx: Lowering, op: Op, *operands: ir.Value) -> ir.Value:
    return cx.b.intrinsic(op.name.removeprefix("llvm.intr."), *operands)


@elementwise("llvm.intr.abs", "llvm.intr.ctlz", "llvm.intr.cttz")
def _without_poison(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    return cx.b.intrinsic(op.name.removeprefix("llvm.intr."), value, BIT(0))


@lowers(*(f"llvm.intr.{sign}{name}.with.overflow" for sign in "su" for name in ("add", "sub", "mul")))
def _with_overflow(cx: Lowering, op: Op) -> Lowered:
    left, right = cx[op.operand("a")], cx[op.operand("b")]
    result = ir.LiteralStructType([left.type, widened(BIT, width_of(left))])
    return cx.b.intrinsic(op.name.removeprefix("llvm.intr."), left, right, result=result)


@elementwise("llvm.icmp")
def _compare_integers(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    predicate = op.string("predicate") or ""
    compare = cx.b.icmp_unsigned if predicate.startswith("u") else cx.b.icmp_signed
    return compare(_COMPARISONS[predicate[-2:]], left, right)


@elementwise("llvm.fcmp")
def _compare_floats(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    predicate, element = (op.string("predicate") or "").lstrip("_"), operand_element(op)
    return cx.b.fcmp_ordered(predicate, widen(cx.b, left, element), widen(cx.b, right, element))


@elementwise(*(f"llvm.{name}" for name in (*_SIGNED_CASTS, *_UNSIGNED_CASTS)))
def _cast(cx: Lowering, op: Op, value: ir.Value) -> ir.Value:
    is_signed = op.name.removeprefix("llvm.") in _SIGNED_CASTS
    return scalars.cast(cx.b, value, operand_element(op), result_element(op), is_signed)


@lowers(*(f"llvm.intr.vector.reduce.{kind}" for kind in _INTEGER_REDUCTIONS.split()))
def _reduce_integers(cx: Lowering, op: Op) -> Lowered:
    vector = cx[op.operand("in")]
    return cx.b.intrinsic(op.name.removeprefix("llvm.intr."), vector, result=lane_type(vector.type))


@lowers(*(f"llvm.intr.vector.reduce.{kind}" for kind in ("fmax", "fmin", "fmaximum", "fminimum")))
def _reduce_to_extreme(cx: Lowering, op: Op) -> Lowered:
    b, element = cx.b, op.result.type
    wide = widen(b, cx[op.operand("in")], element)
    return narrow(b, b.intrinsic(op.name.removeprefix("llvm.intr."), wide, result=lane_type(wide.type)), element)


@lowers("llvm.intr.vector.reduce.fadd", "llvm.intr.vector.reduce.fmul")
def _reduce_in_order(cx: Lowering, op: Op) -> Lowered:
    total, vector = cx[op.operand("start_value")], cx[op.operand("input")]
    for lane in range(vector.type.count):
        total = scalars.combine(cx.b, op.name[-3:], op.result.type, total, cx.b.extract_element(vector, INT32(lane)))
    return total


@lowers(*(f"llvm.intr.vp.reduce.{kind}" for kind in _REDUCTION_KINDS))
def _reduce_active_lanes(cx: Lowering, op: Op) -> Lowered:
    b, kind = cx.b, _REDUCTION_KINDS[op.name.rpartition(".")[2]]
    total, vector, mask, length = (cx[value] for value in op.operands())
    with b.loop(0, b.least(b.resize(length, 64), vector.type.count), carried=[total]) as lane:
        combined = scalars.combine(b, kind, op.result.type, lane.carried[0], b.extract_element(vector, lane.index))
        lane.carried = [b.select(b.extract_element(mask, lane.index), combined, lane.carried[0])]
    return lane.results[0]
