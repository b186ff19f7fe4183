"""The llvm ops that kernels use to pass pointers to C."""

from __future__ import annotations

from halflow_compiler.lower.core import access
from halflow_compiler.lower.core.constants import register_constant
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.memref import reserve_stack
from halflow_compiler.lower.llvm.memory import byte_size, dense
from halflow_compiler.lower.llvm.values import POINTER, Lowered, known, llvm_type, storage_type
from halflow_parser.ir.attributes import TypeAttr
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import LLVM_POINTER, Type, bit_width


@lowers("llvm.inttoptr")
def _to_pointer(cx: Lowering, op: Op) -> Lowered:
    return cx.b.inttoptr(cx[op.operand("arg")], POINTER)


@lowers("llvm.ptrtoint")
def _to_integer(cx: Lowering, op: Op) -> Lowered:
    return cx.b.ptrtoint(cx[op.operand("arg")], llvm_type(op.result.type))


@lowers("llvm.load")
def _load(cx: Lowering, op: Op) -> Lowered:
    return access.load(cx, op, dense(cx.b, op.result.type, cx[op.operand("addr")], ()))


@lowers("llvm.store")
def _store(cx: Lowering, op: Op) -> None:
    value = op.operand("value")
    access.store(cx, op, dense(cx.b, value.type, cx[op.operand("addr")], ()), (), cx[value])


@lowers("llvm.getelementptr")
def _advance(cx: Lowering, op: Op) -> Lowered:
    element, indices = _element(op), op.mixed("dynamicIndices") or [0]
    count = indices[0] if isinstance(indices[0], int) else cx.b.resize(cx[indices[0]], 64, signed=True)
    return cx.b.advance(cx[op.operand("base")], storage_type(element), count)


@lowers("llvm.mlir.constant")
def _constant(cx: Lowering, op: Op) -> Lowered:
    return register_constant(op, op.attributes.get("value"), op.result.type)


@lowers("llvm.alloca")
def _allocate(cx: Lowering, op: Op) -> Lowered:
    count = known(cx.b.resize(cx[op.operand("arraySize")], 64))
    return reserve_stack(cx, op, byte_size(cx.b, _element(op), [count]))


def _element(op: Op) -> Type:
    element = op.attributes.get("elem_type")
    if not isinstance(element, TypeAttr) or not (bit_width(element.type) or element.type == LLVM_POINTER):
        raise unsupported(op, f"on {element}")
    return element.type
