"""The arithmetic instructions of GPUs that need no other thread."""

from __future__ import annotations

import functools

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.llvm.arithmetic import float_function
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.floats import narrow, widen
from halflow_compiler.lower.llvm.values import BYTE, INT32, Lowered, constant, llvm_type, width_of
from halflow_compiler.model.executables import targets_around
from halflow_parser.ir.attributes import as_string
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F32, I32, FloatType, Type, VectorType, element_of

_FOUR_BYTES = ir.VectorType(BYTE, 4)
_FUNCTIONS = {"rocdl.rsq": "rsqrt", "rocdl.sqrt": "sqrt", "rocdl.exp2": "exp2", "rocdl.tanh": "tanh"}
# Whether the left and the right factors are signed.
_DOT_SIGNS = {"SDot": (True, True), "UDot": (False, False), "SUDot": (True, False)}


@lowers(*(f"spirv.{name}{ending}" for name in _DOT_SIGNS for ending in ("", "AccSat")))
def _dot(cx: Lowering, op: Op) -> Lowered:
    b, result = cx.b, llvm_type(op.result.type)
    signs = _DOT_SIGNS[op.name.removeprefix("spirv.").removesuffix("AccSat")]
    factors = [cx[value] for value in op.operands()[:2]]
    if factors[0].type == INT32:
        factors = [b.bitcast(packed, _FOUR_BYTES) for packed in factors]
    if not width_of(factors[0]) or not all(isinstance(each, ir.IntType) for each in (result, factors[0].type.element)):
        raise unsupported(op, "on anything but vectors of integers, or four bytes in an i32")
    terms = b.mul(*(b.resize(factor, result.width, signed) for factor, signed in zip(factors, signs, strict=True)))
    total = b.intrinsic("vector.reduce.add", terms, result=result)
    if not op.name.endswith("AccSat"):
        return total
    return b.intrinsic("sadd.sat" if signs[0] else "uadd.sat", total, cx[op.operand("accumulator")])


@lowers("amdgpu.dot")
def _amd_dot(cx: Lowering, op: Op) -> Lowered:
    b, (*factors, addend) = cx.b, op.operands()
    if "clamp" in op.attributes or addend.type not in (F32, I32):
        raise unsupported(op, "with `clamp`, or with a sum of 16 bits")
    left, right = (
        scalars.cast(b, cx[factor], element_of(factor.type), addend.type, signed=f"unsigned{name}" not in op.attributes)
        for name, factor in zip("AB", factors, strict=True)
    )
    terms = scalars.combine(b, "mul", addend.type, left, right)
    each = (b.extract_element(terms, INT32(lane)) for lane in range(width_of(terms) or 0))
    return functools.reduce(functools.partial(scalars.combine, b, "add", addend.type), each, cx[addend])


@lowers(*_FUNCTIONS)
def _function(cx: Lowering, op: Op) -> Lowered:
    return float_function(cx.b, _FUNCTIONS[op.name], op.result.type, cx[op.operand("arg")])


@lowers("rocdl.rcp", "nvvm.rcp.approx.ftz.f")
def _reciprocal(cx: Lowering, op: Op) -> Lowered:
    wide = widen(cx.b, cx[op.operand("arg")], op.result.type)
    return narrow(cx.b, cx.b.fdiv(constant(wide.type, 1.0), wide), op.result.type)


@lowers("rocdl.fmed3")
def _median(cx: Lowering, op: Op) -> Lowered:
    def pick(extreme: str, left: ir.Value, right: ir.Value) -> ir.Value:
        return scalars.combine(cx.b, f"{extreme}numf", element_of(op.result.type), left, right)

    x, y, z = (cx[value] for value in op.operands())
    return pick("max", pick("min", x, y), pick("min", pick("max", x, y), z))


def fp8_of(op: Op, name: str) -> Type:
    """What AMD's `fp8` or `bf8` is on the op's target."""
    gpu = next((target.gpu for target in targets_around(op) if target.gpu), None)
    if (architecture := as_string(gpu.get("arch")) if gpu else None) is None:
        raise unsupported(op, "without a target, which decides what an 8-bit float is")
    format_ = "f8E4M3FN" if name == "fp8" else "f8E5M2"
    return FloatType(format_.removesuffix("FN") + "FNUZ" if architecture.startswith("gfx94") else format_, 8)


def _float_and_place(op: Op, packed: Type) -> tuple[Type, int]:
    """The 8-bit float of a conversion, and which of the bytes, or of their pairs, it chooses."""
    place = next(filter(None, map(op.integer, ("index", "wordIndex", "byteSel", "wordSel"))), 0)
    is_typed = op.name.startswith("amdgpu.")
    return element_of(packed) if is_typed else fp8_of(op, "fp8" if "fp8" in op.name else "bf8"), place


def _four_bytes(b: Builder, value: ir.Value) -> ir.Value:
    """Of an i32, a byte or a vector of bytes. Those that it lacks are zero."""
    whole = b.bitcast(value, ir.IntType(8 * count)) if (count := width_of(value)) else value
    return b.bitcast(b.resize(whole, 32), _FOUR_BYTES)


@lowers("amdgpu.ext_packed_fp8", *(f"rocdl.cvt.{way}.{name}" for way in ("f32", "pk.f32") for name in ("fp8", "bf8")))
def _extend_packed(cx: Lowering, op: Op) -> Lowered:
    b, (source,) = cx.b, op.operands()
    (float_, place), packed = _float_and_place(op, source.type), _four_bytes(b, cx[source])
    if isinstance(op.result.type, VectorType):
        return widen(b, b.shuffle(packed, [2, 3] if place else [0, 1]), float_)
    return widen(b, b.extract_element(packed, INT32(place % 4)), float_)


@lowers("amdgpu.packed_trunc_2xfp8", "rocdl.cvt.pk.fp8.f32", "rocdl.cvt.pk.bf8.f32")
def _round_packed(cx: Lowering, op: Op) -> Lowered:
    b, (float_, place) = cx.b, _float_and_place(op, op.result.type)
    old = op.optional_operand("existing") or op.optional_operand("old")
    packed = _four_bytes(b, cx[old] if old else INT32(0))
    for at, value in enumerate((value for value in op.operands() if value is not old), 2 if place else 0):
        packed = b.insert_element(packed, narrow(b, cx[value], float_), INT32(at))
    return b.bitcast(packed, llvm_type(op.result.type))
