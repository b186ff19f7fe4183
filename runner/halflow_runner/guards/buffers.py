"""One binding, stack tile or C variable during a guarded dispatch: where the kernel sees it, and who wrote what."""

from __future__ import annotations

import itertools
import math

import numpy as np
from msgspec import Struct

from halflow_compiler.backend import native
from halflow_parser.ir.types import I8, ShapedType, TensorType
from halflow_runner.guards.fences import Fence, Side
from halflow_runner.guards.kernels import GRID_WORDS, Kernel, Window
from halflow_runner.machine.runtime import Bytes, bytes_at, words_at
from halflow_runner.values.arrays import Array, Elements, load
from halflow_runner.values.showing import spell_element

NOBODY = -1
_MOST_COPIED = 1 << 24  # bytes of a binding of a compiled kernel, which may be all the weights of a model
# Quiet NaNs in every float type of that size, so that arithmetic hands them on.
_POISON = {1: 0xA5, 2: 0x7FE5, 4: 0x7FE5A5A5, 8: 0x7FFDA5A5A5A5A5A5}


class Overlap(Struct, frozen=True):
    elements: Elements
    earlier: int
    later: int


class GuardedBuffer:
    """It is examined in *units*: elements, or halves of those that take 16 bytes."""

    def __init__(
        self,
        slot: int,
        facts: native.BoundBuffer,
        whole: Bytes,
        window: Window | None = None,
        *,
        label: str | None = None,
        is_fenced: bool = False,
        is_aliased: bool = False,
    ) -> None:
        """Only the window of the memory is looked at. `slot` is `NO_BINDING` for what is none."""
        self.slot, self.facts, self.is_aliased = slot, facts, is_aliased
        self.start, self.end, type_, name, self.sites = window or Window(0, whole.size, facts.type, "")
        self.size = self.end - self.start
        self.is_whole = self.size == whole.size
        self.type = type_ or TensorType((self.size,), I8)
        self.element_bits = native.storage_bits(self.type.element)
        part = f"{name} (bytes {self.start} to {self.end - 1} of binding {slot})"
        self.label = label or (f"binding {slot}" if self.is_whole else part)
        self.home_address = whole.ctypes.data + self.start
        self.fence = Fence(self.size, self.start % native.ALIGNMENT) if is_fenced else None
        self._unit = min(max(self.element_bits // 8, 1), 8)
        self._home = self._memory = whole[self.start : self.end]
        self._original: Bytes | None = None
        if facts.is_fresh and not self.is_whole:
            whole[:] = 0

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

    def spell_unit(self, units: Elements, unit: int) -> str:
        """The element that a unit of these contents belongs to."""
        element = int(self.elements_of(np.array([unit]))[0])
        return spell_element(load(units.view(np.uint8), self.type.element, self.shape), element)

    def elements_of(self, units: Elements) -> Elements:
        """From positions of units to those of elements."""
        return np.unique(units // 2) if self.element_bits > 64 else units * max(8 // self.element_bits, 1)


def bindings_of(kernel: Kernel, launch: int) -> list[GuardedBuffer]:
    """C gets a fenced copy of each, unless the kernel could then miss its own write through another."""
    bound = kernel.site.bindings
    words = words_at(launch + 8 * GRID_WORDS, 2 * len(bound))
    addresses, sizes = words[::2], words[1::2]
    windows = [_windows(kernel, slot, launch, size) for slot, size in enumerate(sizes)]
    spans = [
        (at + parts[0].start, at + parts[-1].end) if parts else (at, at + size)
        for at, size, parts in zip(addresses, sizes, windows, strict=True)
    ]
    aliased = {
        slot
        for pair in itertools.combinations(range(len(bound)), 2)
        if max(spans[n][0] for n in pair) < min(spans[n][1] for n in pair)
        if not all(bound[n].is_readonly for n in pair)
        for slot in pair
    }
    return [
        GuardedBuffer(
            slot,
            facts,
            bytes_at(addresses[slot], sizes[slot]),
            window,
            is_fenced=kernel.calls_c and slot not in aliased and not (kernel.is_binary and sizes[slot] > _MOST_COPIED),
            is_aliased=slot in aliased,
        )
        for slot, facts in enumerate(bound)
        for window in windows[slot] or (None,)
    ]


def _windows(kernel: Kernel, slot: int, launch: int, size: int) -> list[Window]:
    """For what C gets, and for plain bytes, of which a kernel mostly uses a small part."""
    is_typed = kernel.site.bindings[slot].type is not None
    windows = kernel.windows(slot, launch) if kernel.calls_c or not is_typed else []
    is_usable = (each.start < each.end <= size and not (is_typed and each.end - each.start == size) for each in windows)
    return windows if all(is_usable) else []


def tiles_of(kernel: Kernel) -> list[GuardedBuffer]:
    def guarded(site: int, tile: native.Tile) -> GuardedBuffer:
        value = tile.op.result
        facts = native.BoundBuffer(value.type if isinstance(value.type, ShapedType) else None, False, False)
        memory, window = np.zeros(tile.size, np.uint8), Window(0, tile.size, facts.type, value.name, (site,))
        return GuardedBuffer(native.NO_BINDING, facts, memory, window, label=value.name, is_fenced=True)

    return list(itertools.starmap(guarded, kernel.tiles.items()))


def variables_of(kernel: Kernel) -> list[GuardedBuffer]:
    facts = native.BoundBuffer(None, False, False)
    return [
        GuardedBuffer(native.NO_BINDING, facts, bytes_at(address, size), label=f"the C variable `{name}`")
        for name, address, size in kernel.variables
    ]


class Watch:
    """Compares a buffer after each step with what it held, to learn which workgroup wrote each unit."""

    def __init__(self, buffer: GuardedBuffer, *, undoes: bool) -> None:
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
