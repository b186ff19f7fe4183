"""What the guards know of a dispatch before it runs, and where in the text to point."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from halflow_compiler.backend import native
from halflow_compiler.diagnostics import Related
from halflow_compiler.model.buffers import Access, Effect, trace
from halflow_compiler.model.dispatches import BINARY
from halflow_compiler.model.distribution import dealt_loop, iteration_count, leaves_grid_to_iree
from halflow_compiler.model.executables import export_of
from halflow_compiler.model.footprints import Extent, extent_of, storage_bits
from halflow_compiler.model.functions import reachable_functions
from halflow_compiler.model.interface import Interface, Subspan, interface_of
from halflow_compiler.model.lone_exports import known_values
from halflow_compiler.model.threads import threading_of
from halflow_parser.ir.tree import Location, Op, Value
from halflow_parser.ir.types import MemRefType, ShapedType, element_of
from halflow_runner.guards import objects
from halflow_runner.machine.linking import Image
from halflow_runner.machine.runtime import words_at

GRID_WORDS = 3


class Window(NamedTuple):
    """The bytes of a binding that some of its subspans cover."""

    start: int
    end: int
    type: ShapedType | None  # None if there are several, or one with gaps
    name: str
    sites: tuple[int, ...] = ()  # of those subspans, where they can be moved apart from the others


class Kernel:
    def __init__(self, image: Image, site: native.DispatchSite) -> None:
        self.site = site
        self.objects = image.objects_by_kernel.get(site.kernel, [])
        self.watched_bytes = 0  # compared so far, in all executions
        self._piece = image.pieces_by_kernel[site.kernel]
        self._sites = image.program.sites
        self._export = export_of(self._piece.source)
        self._interface = interface_of(self._export) if self._export else Interface(None)
        self.body: Op = (self._export and self._export.function) or self._piece.source
        self.has_threads = bool(self._export and threading_of(self._export))  # the virtual GPU then finds its races
        self.dealt_loop = dealt_loop(self._export) if self._export else None

    @property
    def label(self) -> str:
        return self._export.label if self._export else f"@{self.site.name}"

    @property
    def calls_c(self) -> bool:
        """Or other code that does not check its own accesses."""
        return bool(self._piece.externals) or self.is_binary

    @property
    def is_binary(self) -> bool:
        return self._piece.source.name == BINARY

    @property
    def only_call(self) -> Op | None:
        calls = {external.call for external in self._piece.externals}
        return calls.pop() if len(calls) == 1 else None

    @functools.cached_property
    def lasting_effect(self) -> str | None:
        """Why it must run only once, continuing "it ...". Bindings and C's variables can be put back."""
        uses = (op for op in self.ops if op.name == "memref.get_global")
        is_written = any(
            _may_write(access) for op in uses if not _is_shared(op) for access in trace(op.result).accesses
        )
        return "writes a `memref.global`" if is_written else next(objects.lasting_effects(self.objects), None)

    @property
    def is_repeatable(self) -> bool:
        return self.lasting_effect is None

    @functools.cached_property
    def may_use_atomics(self) -> bool:
        in_c = any(map(objects.may_synchronize, self.objects))
        return in_c or any("atomic" in op.name.lower() or op.name == "llvm.cmpxchg" for op in self.ops)

    @functools.cached_property
    def ops(self) -> list[Op]:
        return [op for function in reachable_functions(self.body) for op in function.walk()]

    @functools.cached_property
    def variables(self) -> list[objects.Variable]:
        return objects.variables_of(self.objects)

    @functools.cached_property
    def tiles(self) -> dict[int, native.Tile]:
        sites = self._sites.items() if self.calls_c else ()
        return {number: site for number, site in sites if isinstance(site, native.Tile) and site.op in self.ops}

    @functools.cached_property
    def has_unfenced_tile(self) -> bool:
        """Whether C gets stack memory of a size that is only known as the kernel runs."""
        allocas = (op for op in self.ops if op.name == "memref.alloca" and op.operands("dynamicSizes"))
        return self.calls_c and any(trace(op.result).having(Effect.EXTERNAL) for op in allocas)

    def known_values(self, launch: int) -> dict[Value, int]:
        """The constants of one launch."""
        types = map(self._interface.constant_type, range(self._interface.constant_count))
        *starts, count = itertools.accumulate(map(native.word_count, types), initial=0)
        words = words_at(launch + 8 * (GRID_WORDS + 2 * len(self.site.bindings)), count)
        return known_values(self._interface, [words[start] for start in starts])

    def implied_workgroups(self, launch: int) -> int | None:
        """How many IREE will launch, where the text leaves that to the loop that is dealt to them."""
        if not (self.dealt_loop and self._export and leaves_grid_to_iree(self._export)):
            return None
        return iteration_count(self.dealt_loop, self.known_values(launch))

    def windows(self, slot: int, launch: int) -> list[Window]:
        """In the order of their bytes, and none where they are not known. A subspan of rank 0 is a plain pointer."""
        subspans, known = self._interface.subspans_of(slot), self.known_values(launch)
        extents = [extent for subspan in subspans if (extent := extent_of(subspan, known)) and extent.type.rank]
        may_be_padded = any(getattr(subspan.value.type, "encoding", None) for subspan in subspans)
        if not self._is_followed(slot) or len(extents) < len(subspans) or may_be_padded:
            return []
        # C may reach a subspan that seems unused through the base of another.
        can_part = all(subspan.trace.accesses and self._sites_of(subspan) for subspan in subspans)
        windows: list[Window] = []
        for window in sorted(map(self._window, subspans, extents), key=lambda each: each.start):
            is_apart = not windows or (can_part and windows[-1].end <= window.start)
            windows.append(window if is_apart else _joined(windows.pop(), window))
        return windows

    def _window(self, subspan: Subspan, extent: Extent) -> Window:
        start = extent.offset - extent.offset % max(storage_bits(extent.type.element) // 8, 1)
        type_ = extent.type if extent.is_dense else None
        return Window(start, -(-extent.end_bit // 8), type_, subspan.value.name, self._sites_of(subspan))

    def _sites_of(self, subspan: Subspan) -> tuple[int, ...]:
        sites = self._sites.items() if self.calls_c else ()
        return tuple(n for n, site in sites if isinstance(site, native.SharedSubspan) and site.op is subspan.op)

    def may_read(self, slot: int) -> bool:
        return not self._is_followed(slot) or not all(map(_only_writes, self._accesses(slot)))

    def writes_whole_elements(self, slot: int, bits: int) -> bool:
        views = (view for subspan in self._interface.subspans_of(slot) for view in subspan.trace.views)
        return all(storage_bits(element_of(view.type)) == bits for view in views if isinstance(view.type, ShapedType))

    def _is_followed(self, slot: int) -> bool:
        """Whether the model knows all that happens to a binding."""
        is_known = all(access.effect is not Effect.UNKNOWN for access in self._accesses(slot))
        return self._interface.is_complete and bool(self._interface.subspans_of(slot)) and is_known

    def _accesses(self, slot: int) -> Iterator[Access]:
        return (access for subspan in self._interface.subspans_of(slot) for access in subspan.trace.accesses)

    def call_at(self, site: int) -> Op | None:
        """The call that a cursor names."""
        return self._sites[site].op if site in self._sites else None

    def writer_of(self, slot: int) -> Op | None:
        """The op that writes a binding, if only one can."""
        writers = {access.use.op for access in self._accesses(slot) if _may_write(access)}
        return writers.pop() if len(writers) == 1 else None

    def repeated_writer_of(self, slot: int) -> Op | None:
        """An op that writes a binding outside the loop that is dealt to the workgroups."""
        loop = self.dealt_loop
        writers = (access.use.op for access in self._accesses(slot) if _may_write(access))
        return next((op for op in writers if loop and self.body in op.ancestors() and loop not in op.ancestors()), None)

    def count_location(self) -> Location | None:
        region = self._export.count_region if self._export else None
        return region.ops[-1].location if region else None

    def spell_workgroup(self, number: int, grid: Sequence[int]) -> str:
        return f"workgroup {spell_id(number, grid)} of {self.label}"

    def dispatched_here(self, grid: Sequence[int]) -> Related:
        return Related(self.site.op.location, f"dispatched here, with {spell_grid(grid)} workgroups")


def _joined(first: Window, second: Window) -> Window:
    type_ = first.type if first[:3] == second[:3] else None
    return Window(first.start, max(first.end, second.end), type_, "the subspans", first.sites + second.sites)


def spell_id(number: int, grid: Sequence[int]) -> str:
    x, y = max(grid[0], 1), max(grid[1], 1)
    return f"({number % x}, {number // x % y}, {number // (x * y)})"


def spell_grid(grid: Sequence[int]) -> str:
    return "x".join(map(str, grid))


def _may_write(access: Access) -> bool:
    return access.effect is not Effect.READ


def _only_writes(access: Access) -> bool:
    """An op with `outs` may accumulate into them."""
    use = access.use
    return access.effect is Effect.WRITE and not use.is_in(use.op.traits.reads) and not use.is_in("outputs")


def _is_shared(op: Op) -> bool:
    """Whether a global is a GPU's workgroup memory, which ends with its workgroup."""
    return isinstance(op.result.type, MemRefType) and op.result.type.space is not None
