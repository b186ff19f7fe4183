"""Memory that nothing has written yet. With guards, the runner chooses its contents, to see if they reach a result."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.backend import native
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import POINTER, VOID, Index, llvm_type, word
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import Type


def litter(cx: Lowering, op: Op, address: ir.Value, size: Index) -> None:
    """Marks bytes as undefined. `op`, which made them, is blamed if a result depends on them."""
    if cx.options.guards:
        cx.b.call_symbol(native.LITTER, VOID, [_site(cx, op), address, word(size)])


def element(cx: Lowering, op: Op, type_: Type) -> ir.Value:
    """An element of an undefined tensor that has no memory."""
    if not cx.options.guards:
        return ir.Constant(llvm_type(type_), None)
    return memory.load(cx.b, memory.dense(cx.b, type_, cx.b.call_symbol(native.JUNK, POINTER, [_site(cx, op)]), ()), ())


def _site(cx: Lowering, op: Op) -> ir.Value:
    return word(cx.unit.site(native.Undefined(op)))
