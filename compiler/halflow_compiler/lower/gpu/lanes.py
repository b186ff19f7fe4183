"""How the lanes of a subgroup trade values."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.backend import threads
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.gpu.device import device_of
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import BIT, BYTE, DOUBLE, POINTER, Index, lane_type, width_of, word
from halflow_parser.ir.tree import Op

ALL_LANES = -1


def bytes_of(value: ir.Value) -> int:
    """Of a scalar or a vector, in memory."""
    lane = lane_type(value.type)
    bits = lane.width if isinstance(lane, ir.IntType) else 64 if lane in (DOUBLE, POINTER) else 32
    return -(-bits * (width_of(value) or 1) // 8)


def trade(cx: Lowering, op: Op, data: ir.Value, size: int, needed: Index, combine: ir.Value | None = None) -> ir.Value:
    """Waits for the lanes of the mask `needed`, and gives the address of the data of all, side by side."""
    if size > threads.MOST_EXCHANGED_BYTES:
        raise unsupported(op, f"on more than {threads.MOST_EXCHANGED_BYTES} bytes for each lane")
    arguments = device_of(cx, op).place(op), word(needed), data, word(size), combine or ir.Constant(POINTER, None)
    return cx.b.call_symbol(threads.EXCHANGE, POINTER, arguments)


class Exchange:
    """The value that each lane brought. It can be read until the thread next waits."""

    def __init__(self, cx: Lowering, op: Op, value: ir.Value, needed: Index) -> None:
        if isinstance(value.type, ir.LiteralStructType):
            raise unsupported(op, "on anything but numbers and vectors")
        self._b, self._type, self._size = cx.b, value.type, bytes_of(value)
        with cx.b.scratch(self._size) as slot:
            cx.b.store(value, slot, align=1)
            self._data = trade(cx, op, slot, self._size, needed)

    @property
    def mask(self) -> ir.Value:
        """The lanes that came."""
        return self._b.read_word(self._data, -1)

    @property
    def first(self) -> ir.Value:
        return first_lane_of(self._b, self.mask)

    def came(self, lane: Index) -> ir.Value:
        return self._b.resize(self._b.lshr(self.mask, word(lane)), 1)

    def read(self, lane: Index) -> ir.Value:
        return self._b.load(self.address(lane), typ=self._type, align=1)

    def address(self, lane: Index) -> ir.Value:
        return self._b.advance(self._data, BYTE, self._b.times(lane, self._size))


def first_lane_of(b: Builder, mask: ir.Value) -> ir.Value:
    return b.intrinsic("cttz", mask, ir.Constant(BIT, 0))


def from_lane(cx: Lowering, op: Op, value: ir.Value, source: Index, otherwise: ir.Value, needed: Index = 0) -> ir.Value:
    """The value that another lane has. `otherwise` stands in where the subgroup has no such lane."""
    b, lanes = cx.b, device_of(cx, op).lanes(op)
    exists = b.icmp_unsigned("<", word(source), word(lanes))
    lane = b.and_(word(source), word(lanes - 1))
    exchange = Exchange(cx, op, value, b.or_(word(needed), b.shl(b.resize(exists, 64), lane)))
    return b.select(b.and_(exists, exchange.came(lane)), exchange.read(lane), otherwise)


def first_lanes(cx: Lowering, count: Index) -> ir.Value:
    """A mask of 1 to 64 lanes."""
    return cx.b.lshr(word(ALL_LANES), cx.b.and_(word(cx.b.minus(threads.MOST_LANES, count)), word(63)))
