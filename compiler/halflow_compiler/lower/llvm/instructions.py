"""The commonest LLVM instructions, written as text at once and never computed twice.

llvmlite's own take five times as long to make and print, which is most of the time that lowering takes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from halflow_compiler.lower.llvm.values import BIT, POINTER, VOID, constant, widened, width_of

_COMPARISONS = {"==": "eq", "!=": "ne", "<": "{}lt", "<=": "{}le", ">": "{}gt", ">=": "{}ge"}
_SIGNED, _UNSIGNED = ({sign: name.format(prefix) for sign, name in _COMPARISONS.items()} for prefix in "su")
_MOST_REMEMBERED = 256  # each is copied at a branch, and an old value is no cheaper to keep than to compute


class _Line(ir.Instruction):  # type: ignore[misc]
    def __init__(self, block: ir.Block, type_: ir.Type, opname: str, operands: Sequence[ir.Value], text: str) -> None:
        self.parent, self.type, self.opname, self.operands = block, type_, opname, operands
        self._name = f"{block._name}_{len(block.instructions)}"
        self._text = text if type_ is VOID else f"%{self._name} = {text}"

    def get_reference(self) -> str:
        return f"%{self._name}"

    def set_metadata(self, name: str, node: ir.Value) -> None:
        self._text += f", !{name} {node.get_reference()}"

    def __str__(self) -> str:
        return self._text


def _typed(value: ir.Value) -> str:
    return f"{value.type} {value.get_reference()}"


def _pair(left: ir.Value, right: ir.Value) -> str:
    if left.type is not right.type and left.type != right.type:
        raise ValueError(f"operands must have one type, not {left.type} and {right.type}")
    return f"{left.type} {left.get_reference()}, {right.get_reference()}"


def _binary(opname: str) -> Callable[..., ir.Value]:
    def emit(self: QuickBuilder, left: ir.Value, right: ir.Value, flags: Sequence[str] = ()) -> ir.Value:
        text = f"{opname} {' '.join(flags)} {_pair(left, right)}" if flags else f"{opname} {_pair(left, right)}"
        return self._pure(left.type, opname, (left, right), text)

    return emit


class QuickBuilder(ir.IRBuilder):  # type: ignore[misc]
    """What it remembers holds at its position. It forgets all when it moves, unless it is told what still holds."""

    def __init__(self, block: ir.Block) -> None:
        super().__init__(block)
        self._computed: dict[str, ir.Value] = {}

    add, sub, mul, udiv, urem = map(_binary, ("add", "sub", "mul", "udiv", "urem"))
    and_, or_, xor, shl, lshr = map(_binary, ("and", "or", "xor", "shl", "lshr"))
    fadd, fsub, fmul, fdiv = map(_binary, ("fadd", "fsub", "fmul", "fdiv"))

    def position_at_end(self, block: ir.Block) -> None:
        super().position_at_end(block)
        self._computed = {}

    def go_on_in(self, block: ir.Block) -> None:
        """Moves to a block that can only be reached through the current position."""
        super().position_at_end(block)

    @contextmanager
    def detour(self, block: ir.Block, after: ir.Block) -> Iterator[None]:
        """Builds from `block` on, then moves to `after`. Both can only be reached through the current position."""
        computed, self._computed = self._computed, dict(self._computed)
        self.go_on_in(block)
        yield
        self._computed = computed
        self.go_on_in(after)

    def rule_out(self, condition: ir.Value) -> None:
        """Notes a condition that is false from here on."""
        self._computed[condition.get_reference()] = condition

    def is_ruled_out(self, condition: ir.Value) -> bool:
        return condition.get_reference() in self._computed

    def not_(self, value: ir.Value) -> ir.Value:
        return self.xor(value, constant(value.type, -1))

    def icmp_signed(self, comparison: str, left: ir.Value, right: ir.Value) -> ir.Value:
        return self._compare(_SIGNED[comparison], left, right)

    def icmp_unsigned(self, comparison: str, left: ir.Value, right: ir.Value) -> ir.Value:
        return self._compare(_UNSIGNED[comparison], left, right)

    def _compare(self, name: str, left: ir.Value, right: ir.Value) -> ir.Value:
        return self._pure(widened(BIT, width_of(left)), "icmp", (left, right), f"icmp {name} {_pair(left, right)}")

    def select(self, condition: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
        text = f"select {_typed(condition)}, {_typed(then)}, {_typed(otherwise)}"
        return self._pure(then.type, "select", (condition, then, otherwise), text)

    def element_address(self, type_: ir.Type, pointer: ir.Value, *path: ir.Value) -> ir.Value:
        """A vector as the first index gives a vector of addresses."""
        text = f"getelementptr {type_}, {_typed(pointer)}, {', '.join(map(_typed, path))}"
        return self._pure(widened(POINTER, width_of(path[0])), "getelementptr", (pointer, *path), text)

    def load(self, pointer: ir.Value, *, typ: ir.Type, align: int | None = None) -> ir.Value:
        return self._line(typ, "load", (pointer,), f"load {typ}, {_typed(pointer)}{_aligned(align)}")

    def store(self, value: ir.Value, pointer: ir.Value, align: int | None = None) -> Any:
        return self._line(VOID, "store", (value, pointer), f"store {_typed(value)}, {_typed(pointer)}{_aligned(align)}")

    def call_pointer(
        self, function: ir.Value, result: ir.Type, arguments: Sequence[ir.Value], flags: Sequence[str] = ()
    ) -> ir.Value:
        """The arguments, and not an earlier declaration, decide the type of the call."""
        text = f"call {' '.join(flags)} {result} {function.get_reference()}({', '.join(map(_typed, arguments))})"
        return self._line(VOID if result == VOID else result, "call", (function, *arguments), text)

    def _pure(self, type_: ir.Type, opname: str, operands: Sequence[ir.Value], text: str) -> ir.Value:
        if (known := self._computed.get(text)) is None:
            if len(self._computed) >= _MOST_REMEMBERED:
                self._computed.clear()
            known = self._computed[text] = self._line(type_, opname, operands, text)
        return known

    def _line(self, type_: ir.Type, opname: str, operands: Sequence[ir.Value], text: str) -> ir.Value:
        line = _Line(self._block, type_, opname, operands, text)
        self._insert(line)
        return line


def _aligned(align: int | None) -> str:
    return "" if align is None else f", align {align}"
