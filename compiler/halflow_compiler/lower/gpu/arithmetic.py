"""The arithmetic instructions of GPUs that need no other thread."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.llvm.values import BYTE, INT32, Lowered, llvm_type, width_of
from halflow_parser.ir.tree import Op

# Whether the left and the right factors are signed.
_DOT_SIGNS = {"SDot": (True, True), "UDot": (False, False), "SUDot": (True, False)}


@lowers(*(f"spirv.{name}{ending}" for name in _DOT_SIGNS for ending in ("", "AccSat")))
def _dot(cx: Lowering, op: Op) -> Lowered:
    b, result = cx.b, llvm_type(op.result.type)
    signs = _DOT_SIGNS[op.name.removeprefix("spirv.").removesuffix("AccSat")]
    factors = [cx[value] for value in op.operands()[:2]]
    if factors[0].type == INT32:
        factors = [b.bitcast(packed, ir.VectorType(BYTE, 4)) for packed in factors]
    if not width_of(factors[0]) or not all(isinstance(each, ir.IntType) for each in (result, factors[0].type.element)):
        raise unsupported(op, "on anything but vectors of integers, or four bytes in an i32")
    terms = b.mul(*(b.resize(factor, result.width, signed) for factor, signed in zip(factors, signs, strict=True)))
    total = b.intrinsic("vector.reduce.add", terms, result=result)
    if not op.name.endswith("AccSat"):
        return total
    return b.intrinsic("sadd.sat" if signs[0] else "uadd.sat", total, cx[op.operand("accumulator")])
