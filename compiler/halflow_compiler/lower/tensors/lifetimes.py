"""Releases each allocation after its last reader, and knows when an op may take one over.

An allocation belongs to the block that made it. Values of that block hold it: the tensor that it stores, views of that,
and fused tensors that have yet to read it. A use inside a region counts as a use by the op around the region.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm.values import POINTER, Buffer
from halflow_compiler.lower.tensors.traits import Reading, reading_of
from halflow_parser.ir.tree import Block, Op, Region, Value

_NULL = ir.Constant(POINTER, None)


class Allocation:
    def __init__(self, buffer: Buffer, block: Block) -> None:
        self.buffer = buffer
        self.block = block
        self.holders: set[Value] = set()


def home_of(value: Value) -> Block:
    block = value.block or value.op.block
    assert block is not None
    return block


class Lifetimes:
    def __init__(self, cx: Lowering) -> None:
        self._cx = cx
        self._live: dict[Block, list[Allocation]] = defaultdict(list)
        self._held: dict[Value, list[Allocation]] = {}
        self._readers: dict[Value, list[Op] | None] = {}
        self._ending: dict[Op, list[Value]] = defaultdict(list)
        self._sent: set[Allocation] = set()  # along the edge that is being emitted
        self._edges_left: dict[Block, int] = {}
        self._parked: dict[Region, dict[Allocation, ir.Value]] = defaultdict(dict)

    def own(self, buffer: Buffer, block: Block) -> Allocation:
        """Unless a value holds it by then, it is released after the block's current op."""
        allocation = Allocation(buffer, block)
        self._live[block].append(allocation)
        return allocation

    def hold(self, value: Value, allocations: Iterable[Allocation]) -> None:
        """Replaces what a value holds. Memory of other blocks outlives it anyway."""
        self._drop(value)
        home = home_of(value)
        self._held[value] = [allocation for allocation in allocations if allocation.block is home]
        if not self._held[value]:
            return
        for allocation in self._held[value]:
            allocation.holders.add(value)
        readers = self._readers[value] = _readers(value, home)
        if readers is not None:
            self._ending[max(readers, key=lambda op: op.offset, default=value.op)].append(value)

    def give_away(self, allocation: Allocation, user: Op) -> bool:
        """Hands an allocation to an op, if that op's one use of it is the last."""
        if allocation not in self._live[allocation.block] or allocation in self._sent:
            return False
        remaining: list[Op] = []
        for holder in allocation.holders:
            readers = self._readers[holder]
            if readers is None:
                return False
            remaining += (reader for reader in readers if reader.offset >= user.offset)
        if remaining != [user]:
            return False
        if user.successors:
            self._sent.add(allocation)
        else:
            self._live[allocation.block].remove(allocation)
        return True

    def finish(self, op: Op) -> None:
        for value in self._ending.pop(op, ()):
            self._drop(value)
        live = self._live.get(op.block) if op.block else None
        if live:
            for allocation in live:
                if not allocation.holders:
                    self._cx.release(allocation.buffer)
            live[:] = [allocation for allocation in live if allocation.holders]

    def leave(self, block: Block) -> None:
        """Called once for each edge out of the block."""
        successors = block.ops[-1].successors if block.ops else []
        for allocation in self._live[block]:
            if successors and any(self._readers[holder] is None for holder in allocation.holders):
                self._park(allocation)
            elif allocation not in self._sent:
                self._cx.release(allocation.buffer)
        self._sent.clear()
        if not successors:
            for allocation, slot in self._parked[block.region].items():
                self._exchange(slot, allocation, _NULL)
        edges_left = self._edges_left.pop(block, len(successors)) - 1
        if edges_left > 0:
            self._edges_left[block] = edges_left
        else:
            del self._live[block]

    def _drop(self, value: Value) -> None:
        for allocation in self._held.pop(value, ()):
            allocation.holders.discard(value)

    def _park(self, allocation: Allocation) -> None:
        """Keeps what other blocks read until its own block runs again, or control leaves the region."""
        slots = self._parked[allocation.block.region]
        if allocation not in slots:
            slots[allocation] = self._cx.b.stack(POINTER)
            self._cx.b.prologue.store(_NULL, slots[allocation])
        self._exchange(slots[allocation], allocation, allocation.buffer.base)

    def _exchange(self, slot: ir.Value, allocation: Allocation, base: ir.Value) -> None:
        b = self._cx.b
        earlier = b.load(slot, typ=POINTER)
        with b.if_then(b.icmp_unsigned("!=", earlier, _NULL)):
            self._cx.release(replace(allocation.buffer, base=earlier))
        b.store(base, slot)


def _readers(value: Value, home: Block) -> list[Op] | None:
    """For each use of a value's elements, the op of its block. None if another block of the region has one."""
    readers = []
    for use in value.uses:
        if reading_of(use) is not Reading.SHAPE:
            reader = next((op for op in (use.op, *use.op.ancestors()) if op.block is home), None)
            if reader is None:
                return None
            readers.append(reader)
    return readers
