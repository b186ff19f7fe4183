"""The llvm ops that kernels use to pass pointers to C."""

from __future__ import annotations

from halflow_compiler.lower.context import Lowering
from halflow_compiler.lower.registry import lowers, unsupported
from halflow_compiler.lower.values import POINTER, Lowered, llvm_type, storage_type
from halflow_parser.attributes import TypeAttr
from halflow_parser.ir import Op


@lowers("llvm.inttoptr")
def _to_pointer(cx: Lowering, op: Op) -> Lowered:
    return cx.b.inttoptr(cx[op.operand("arg")], POINTER)


@lowers("llvm.ptrtoint")
def _to_integer(cx: Lowering, op: Op) -> Lowered:
    return cx.b.ptrtoint(cx[op.operand("arg")], llvm_type(op.result.type))


@lowers("llvm.load")
def _load(cx: Lowering, op: Op) -> Lowered:
    return cx.b.load(cx[op.operand("addr")], typ=llvm_type(op.result.type), align=1)


@lowers("llvm.store")
def _store(cx: Lowering, op: Op) -> None:
    cx.b.store(cx[op.operand("value")], cx[op.operand("addr")], align=1)


@lowers("llvm.getelementptr")
def _advance(cx: Lowering, op: Op) -> Lowered:
    element, indices = op.attributes.get("elem_type"), op.mixed("dynamicIndices")
    if not isinstance(element, TypeAttr) or len(indices) != 1 or str(element.type).startswith(("!llvm.s", "!llvm.a")):
        raise unsupported(op, "into a struct or an array")
    count = indices[0] if isinstance(indices[0], int) else cx.b.resize(cx[indices[0]], 64, signed=True)
    return cx.b.advance(cx[op.operand("base")], storage_type(element.type), count)
