"""Warns where IREE computes another number than the op's definition gives."""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import AFTER_BINDING, AFTER_ELEMENTWISE
from halflow_compiler.lower.dialects.arith import operand_element
from halflow_compiler.lower.llvm.floats import widen
from halflow_compiler.lower.llvm.values import constant, number_in
from halflow_compiler.model.executables import targets_around
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import FloatType

_LEAST_MULTIPLIED, _MOST_MULTIPLIED = -2, 3  # the constant exponents for which IREE needs no logarithm


def _check_host_conversion(cx: Lowering, values: Sequence[Value]) -> None:
    """IREE may fold the op or move it into a kernel, so which of its two answers it gives is not known."""
    op = cx.op
    if not (cx.options.guards and cx.is_host and op.name.startswith("arith.fpto") and op.result in values):
        return
    (source,) = op.operands()
    if isinstance(source.type, FloatType) and not (source.producer and source.op.traits.is_constant):
        number = widen(cx.b, cx[source], source.type)
        differs = cx.b.fcmp_ordered("!=", cx.b.intrinsic("round", number), cx.b.intrinsic("trunc", number))
        message = f"this cuts {source.name} to {{}}, but IREE's virtual machine rounds it away from zero"
        guards.warn_if(cx, op, differs, FaultKind.HOST_ROUNDING, message.format, cx[op.result])


def _check_power(cx: Lowering, op: Op, operands: Sequence[ir.Value], result: ir.Value) -> None:
    if op.name != "math.powf" or not cx.options.guards or not _runs_in_a_cpu_kernel(cx, op):
        return
    b = cx.b
    base, exponent, power = (widen(b, value, operand_element(op)) for value in (*operands, result))

    def holds(value: ir.Value, comparison: str, number: int) -> ir.Value:
        return b.fcmp_ordered(comparison, value, constant(value.type, number))

    has_no_logarithm = b.or_(holds(base, "<", 0), b.and_(holds(base, "==", 0), holds(exponent, "==", 0)))
    differs = b.and_(has_no_logarithm, b.fcmp_ordered("==", power, power))
    if number_in(operands[1]) is not None:
        differs = b.and_(
            differs, b.or_(holds(exponent, "<", _LEAST_MULTIPLIED), holds(exponent, ">", _MOST_MULTIPLIED))
        )
    message = f"{op.uses[0].name} is not positive, so IREE's CPU backend makes this power a NaN"
    guards.warn_if(cx, op, differs, FaultKind.POWER_BASE, message.format)


def _runs_in_a_cpu_kernel(cx: Lowering, op: Op) -> bool:
    is_in_tensor_op = any(holder.name.startswith(("linalg.", "iree_linalg_ext.")) for holder in op.ancestors())
    is_host_scalar = cx.is_host and isinstance(op.result.type, FloatType) and not is_in_tensor_op
    return not is_host_scalar and all(target.backend == "llvm-cpu" for target in targets_around(op))


AFTER_BINDING.append(_check_host_conversion)
AFTER_ELEMENTWISE.append(_check_power)
