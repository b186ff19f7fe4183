"""Unwritten memory and poison. With guards, the runner chooses their values, to see if they reach a result."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.backend import native
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import POINTER, VOID, Index, llvm_type, number_in, width_of, word
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import Type, element_of


def litter(cx: Lowering, op: Op, address: ir.Value, size: Index) -> None:
    """Marks bytes as undefined. `op`, which made them, is blamed if a result depends on them."""
    if cx.options.guards:
        cx.b.call_symbol(native.LITTER, VOID, [word(cx.unit.site(native.Undefined(op))), address, word(size)])


def element(cx: Lowering, op: Op, type_: Type) -> ir.Value:
    """An element of an undefined tensor that has no memory."""
    return _junk(cx, native.Undefined(op), type_) if cx.options.guards else ir.Constant(llvm_type(type_), None)


def poison(cx: Lowering, op: Op, width: int | None, reason: str) -> ir.Value:
    """A value of the op's element type in each lane. `reason` continues the op's name."""
    return cx.b.splat(_junk(cx, native.Poison(op, reason=reason), element_of(op.result.type)), width)


def poison_if(cx: Lowering, op: Op, condition: ir.Value, value: ir.Value, reason: str) -> ir.Value:
    """An integer result that is undefined where the condition holds. Junk of zeros leaves it as it is."""
    if not cx.options.guards or number_in(condition) == 0:
        return value
    b = cx.b

    def spoiled() -> list[ir.Value]:
        return [b.select(condition, b.xor(value, poison(cx, op, width_of(value), reason)), value)]

    return b.choose(b.any_lane(condition), spoiled, lambda: [value])[0]


def _junk(cx: Lowering, site: native.Undefined, type_: Type) -> ir.Value:
    address = cx.b.call_symbol(native.JUNK, POINTER, [word(cx.unit.site(site))])
    return memory.load(cx.b, memory.dense(cx.b, type_, address, ()), ())
