"""One binding during a guarded dispatch: where the kernel sees it, and who wrote what."""

from __future__ import annotations

import math

import numpy as np
from msgspec import Struct

from halflow_compiler.backend import native
from halflow_parser.ir.types import I8, TensorType
from halflow_runner.guards.fences import Fence, Side
from halflow_runner.machine.runtime import Bytes, bytes_at
from halflow_runner.values.arrays import Array, Elements, load

NOBODY = -1
# Quiet NaNs in every float type of that size, so that arithmetic hands them on.
_POISON = {1: 0xA5, 2: 0x7FE5, 4: 0x7FE5A5A5, 8: 0x7FFDA5A5A5A5A5A5}


class Overlap(Struct, frozen=True):
    elements: Elements
    earlier: int
    later: int


class GuardedBinding:
    """It is examined in *units*: elements, or halves of those that take 16 bytes."""

    def __init__(self, slot: int, facts: native.BoundBuffer, address: int, size: int, is_fenced: bool) -> None:
        self.slot = slot
        self.facts = facts
        self.size = size
        self.type = facts.type or TensorType((size,), I8)
        self.element_bits = native.storage_bits(self.type.element)
        self.home_address = address
        self.fence = Fence(size) if is_fenced else None
        self._unit = min(max(self.element_bits // 8, 1), 8)
        self._home = self._memory = bytes_at(address, size)
        self._original: Bytes | None = None

    @property
    def address(self) -> int:
        return self.fence.address if self.fence else self.home_address

    @property
    def has_own_bytes(self) -> bool:
        """False for packed elements, where neighbours share a byte."""
        return self.element_bits >= 8

    @property
    def units(self) -> Elements:
        return self._memory.view(f"u{self._unit}")

    @property
    def shape(self) -> tuple[int, ...]:
        """Flat where two sizes are dynamic."""
        count, shape = self.size * 8 // self.element_bits, self.type.shape
        fixed = math.prod(size for size in shape if size is not None)
        if shape.count(None) > 1 or not fixed:
            return (count,)
        return tuple(count // fixed if size is None else size for size in shape)

    @property
    def array(self) -> Array:
        return load(self._home, self.type.element, self.shape)

    def prepare(self, side: Side, *, poisoned: bool) -> None:
        """Sets it up as it was before the dispatch, any number of times."""
        if self.fence:
            self._memory = self.fence.place(side)
        if self.facts.is_fresh:
            self.units[:] = _POISON[self._unit] if poisoned and self.has_own_bytes else 0
        elif self.fence:
            self._memory[:] = self._home
        elif self._original is None:
            self._original = None if self.facts.is_readonly else self._home.copy()
        elif not np.array_equal(self._memory, self._original):  # an input may be a constant, which is write-protected
            self._memory[:] = self._original
        if self.fence and self.facts.is_readonly:
            self.fence.make_read_only()

    def differs_from_home(self) -> bool:
        return not np.array_equal(self._memory, self._home)

    def poisoned(self) -> Elements:
        return np.asarray(self.units == _POISON[self._unit])

    def elements_of(self, units: Elements) -> Elements:
        """From positions of units to those of elements."""
        return units if self.element_bits <= 64 else np.unique(units // 2)


class Watch:
    """Compares a buffer after each step with what it held, to learn which workgroup wrote each unit."""

    def __init__(self, buffer: GuardedBinding, *, undoes: bool) -> None:
        self.buffer = buffer
        self.writers = np.full(buffer.units.size, NOBODY, np.int32)
        self.overlap: Overlap | None = None
        self._undoes = undoes  # each step's writes, so that writing the same value again shows too
        self._units = buffer.units
        self._before = self._units.copy()
        self._written_bytes = np.zeros_like(self._units)

    def note(self, step: int) -> None:
        changed = np.flatnonzero(self._units != self._before)
        if not changed.size:
            return
        is_dense = changed[-1] - changed[0] < changed.size
        where = slice(changed[0], changed[-1] + 1) if is_dense else changed  # a slice is many times faster
        if self.overlap is None:
            self._look_for_overlap(changed, where, step)
        self.writers[where] = step
        if self._undoes:
            self._units[where] = self._before[where]
        else:
            self._before[where] = self._units[where]

    def _look_for_overlap(self, changed: Elements, where: slice | Elements, step: int) -> None:
        """By bytes, as a kernel may view the buffer as a narrower type than the host does."""
        flipped = self._units[where] ^ self._before[where]
        written = (flipped.view(np.uint8) != 0).view(flipped.dtype)
        again = changed[self._written_bytes[where] & written != 0]
        self._written_bytes[where] |= written
        if again.size:
            earlier = int(self.writers[again[0]])
            self.overlap = Overlap(self.buffer.elements_of(again[self.writers[again] == earlier]), earlier, step)
