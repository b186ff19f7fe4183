"""Runs a dispatch under guard, in up to four passes.

1. The probe fills fresh results with poison, watches the workgroups one by one, and lets the *end* of each buffer that
   C gets touch an inaccessible page.
2. If C gets a subspan that is not aligned, its *start* touches the page.
3. If the order of the workgroups can matter, they run from the last to the first.
4. The last pass gives the results: aligned, undisturbed and on zeros. The start of an aligned buffer touches the page.

The probe is all, if it disturbed nothing or the kernel has other effects.
"""

from __future__ import annotations

import contextlib
import ctypes
import math
import signal
import time
from collections.abc import Callable, Iterator

import numpy as np

from halflow_compiler.backend import native
from halflow_compiler.diagnostics import Diagnostic
from halflow_runner.guards import findings
from halflow_runner.guards.buffers import NOBODY, GuardedBuffer, Watch, bindings_of, tiles_of, variables_of
from halflow_runner.guards.crashes import explain_access
from halflow_runner.guards.fences import Side
from halflow_runner.guards.kernels import GRID_WORDS, Kernel
from halflow_runner.machine.runtime import Runtime, StoppedError
from halflow_runner.machine.streams import STDERR, silenced
from halflow_runner.protocol.failures import RunFailure
from halflow_runner.values.arrays import Elements

_MOST_WATCHED_BYTES = 1 << 24
_MOST_COMPARED_BYTES = 1 << 28  # over all steps of one execution: about 30 ms
_MOST_COMPARED_IN_A_LOOP = 1 << 30  # over all executions
_LEAST_STEP_BYTES = 1 << 18  # as long as it takes to start a step
_SECONDS_WORTH_THREADS = 1e-3
_SURE_POISON_BYTES = 4


class GuardedDispatch:
    def __init__(self, runtime: Runtime, kernel: Kernel, launch: int) -> None:
        self.kernel = kernel
        self._runtime = runtime
        self._launch = launch
        self._table = (ctypes.c_uint64 * (GRID_WORDS + 2 * len(kernel.site.bindings))).from_address(launch)
        if self._table[:GRID_WORDS] == [1, 1, 1]:
            self._table[0] = kernel.implied_workgroups(launch) or 1
        self.grid: list[int] = self._table[:GRID_WORDS]
        self._workgroups = range(math.prod(self.grid))
        self.buffers = bindings_of(kernel, launch)
        self.outputs = [buffer for buffer in self.buffers if not buffer.facts.is_readonly]
        self._tiles = tiles_of(kernel)
        self._variables = variables_of(kernel)
        self._shared = [*self.outputs, *self._variables]  # what workgroups can race on
        self._steps: list[range] = []
        self._watches: list[Watch] = []
        self.findings: list[Diagnostic] = []
        # Not yet known to reach a result. None if no fresh result can have kept or shown what it held.
        self.unwritten: list[Diagnostic] | None = None

    def run(self, before_repeating: Callable[[float], None]) -> None:
        """Raises RunFailure, or StoppedError if no buffer explains a crash."""
        kernel, row = self.kernel, self._runtime.running
        assert row is not None
        started, spent, row.grid[0] = time.perf_counter(), row.nanoseconds, self.grid[0]
        self._steps = self._plan_steps()
        self._probe()
        suspects = {buffer: units for buffer in self.outputs if (units := self._untouched(buffer)).size}
        is_exposed = any(map(self._may_show_its_past, self.outputs))
        self.findings += self._overlaps()
        goes_backwards = self._may_depend_on_order() and not self.findings
        if kernel.is_repeatable and (kernel.calls_c or self._watches or suspects or is_exposed or goes_backwards):
            before_repeating((time.perf_counter() - started) * (1 + goes_backwards))
            is_slow = row.nanoseconds - spent > _SECONDS_WORTH_THREADS * 1e9
            self._probe_starts()
            backwards = self._run_backwards() if goes_backwards else {}
            row.nanoseconds = spent
            self._prepare(Side.ALIGNED, poisoned=False)
            self._run(self._workgroups, on_threads=is_slow and not self.findings)
            self._compare_orders(backwards)
            # What holds the poison on zeros too was written so.
            suspects = {buffer: units[~buffer.poisoned()[units]] for buffer, units in suspects.items()}
        else:
            suspects = {buffer: _clear_if_sure(buffer, units) for buffer, units in suspects.items()}
        for buffer in (*self.outputs, *self._tiles):
            self._commit(buffer)
        found = [findings.unwritten(kernel, self.grid, each, units) for each, units in suspects.items() if units.size]
        self.unwritten = found if found or is_exposed else None

    def writers(self, buffer: GuardedBuffer) -> Elements | None:
        """The workgroup that wrote each element, where each was watched alone."""
        watch = self._watch_of(buffer)
        return watch.writers[:: 2 if buffer.element_bits > 64 else 1] if watch and self._is_each_watched else None

    @property
    def _is_each_watched(self) -> bool:
        return len(self._steps) == self._workgroups.stop

    @property
    def _can_race(self) -> bool:
        is_many = self._workgroups.stop > 1 and not self.kernel.has_threads
        return is_many and any(buffer.size for buffer in self._shared)

    def _watch_of(self, buffer: GuardedBuffer) -> Watch | None:
        return next((watch for watch in self._watches if watch.buffer is buffer), None)

    def _plan_steps(self) -> list[range]:
        """One workgroup each. Of too many, the first and last ones: a fault of the tiling shows there too."""
        size, count = sum(buffer.size for buffer in self._shared), self._workgroups.stop
        is_affordable = size <= _MOST_WATCHED_BYTES and self.kernel.watched_bytes < _MOST_COMPARED_IN_A_LOOP
        if not (self._can_race and count < 2**31 and is_affordable):
            return []
        size = max(size, _LEAST_STEP_BYTES)
        ends = count if count * size <= _MOST_COMPARED_BYTES else _MOST_COMPARED_BYTES // size // 8
        starts = [*range(count)] if ends == count else [*range(ends + 1), *range(count - ends, count)]
        self.kernel.watched_bytes += size * len(starts)
        return list(map(range, starts, [*starts[1:], count]))

    def _probe(self) -> None:
        """A kernel that relies on the alignment that IREE promises gets a second chance."""
        is_misaligned = any(each.fence and each.end % native.ALIGNMENT for each in (*self.buffers, *self._tiles))
        try:
            with silenced(STDERR) if is_misaligned and self.kernel.is_repeatable else contextlib.nullcontext():
                self._watch(Side.END)
        except StoppedError as error:
            if not is_misaligned or not error.stop.may_be_misalignment:
                raise
            self._watch(Side.ALIGNED)

    def _probe_starts(self) -> None:
        if not any(buffer.fence and buffer.fence.skew for buffer in self.buffers):
            return
        self._prepare(Side.START, poisoned=False)
        try:
            with silenced(STDERR):
                self._run(self._workgroups)
        except StoppedError as error:
            if not error.stop.may_be_misalignment:
                raise

    def _watch(self, side: Side) -> None:
        self._prepare(side, poisoned=True)
        if not self._steps:
            self._run(self._workgroups, on_threads=self.kernel.is_repeatable and not self._variables)
            return
        undoes = self.kernel.is_repeatable and not self.kernel.may_use_atomics
        self._watches = [Watch(buffer, undoes=undoes) for buffer in self._shared if buffer.has_own_bytes]
        for number, step in enumerate(self._steps):
            self._run(step)
            for watch in self._watches:
                watch.note(number)

    def _overlaps(self) -> Iterator[Diagnostic]:
        for watch in () if self.kernel.may_use_atomics else self._watches:
            if watch.overlap:
                yield findings.overlap(self.kernel, self.grid, watch.buffer, watch.overlap, self._steps)

    def _may_depend_on_order(self) -> bool:
        """In a way that watching has not ruled out."""
        is_settled = self._is_each_watched and len(self._watches) == len(self._shared) and not self._variables
        reads = any(self.kernel.may_read(buffer.slot) or buffer.is_aliased for buffer in self.outputs)
        return self._can_race and not self.kernel.may_use_atomics and (reads or not is_settled)

    def _run_backwards(self) -> dict[GuardedBuffer, Elements]:
        self._prepare(Side.ALIGNED, poisoned=False)
        with self._explaining():
            self._runtime.run_backwards(self._launch, self._workgroups.stop)
        return {buffer: buffer.units.copy() for buffer in self.outputs}

    def _compare_orders(self, backwards: dict[GuardedBuffer, Elements]) -> None:
        for buffer, units in backwards.items():
            if not np.array_equal(units, buffer.units):
                unit = int(np.argmax(units != buffer.units))
                values = buffer.spell_unit(buffer.units, unit), buffer.spell_unit(units, unit)
                pair = self._find_pair(buffer, unit)
                raise RunFailure(findings.race(self.kernel, self.grid, buffer, unit, values, pair))

    def _find_pair(self, buffer: GuardedBuffer, unit: int) -> findings.Pair | None:
        """The workgroup that writes a unit, and the nearest one that changes it by running first."""
        watch = self._watch_of(buffer)
        if watch is None or not self._is_each_watched or (reader := int(watch.writers[unit])) == NOBODY:
            return None

        def outcome(*workgroups: int) -> int:
            self._prepare(Side.ALIGNED, poisoned=False)
            for number in workgroups:
                self._run(range(number, number + 1))
            return int(buffer.units[unit])

        alone = outcome(reader)
        for writer in sorted(self._workgroups, key=lambda number: abs(number - reader))[1:]:
            if outcome(writer, reader) != alone:
                written = ((each.buffer, np.flatnonzero(each.writers == writer)) for each in self._watches)
                return findings.Pair(reader, writer, [(each, units) for each, units in written if units.size])
        return None

    def gaps(self) -> Iterator[tuple[str, str]]:
        """After the run, what the guards could not do: why, continuing "the kernel ...", and what that may hide."""
        kernel = self.kernel
        if kernel.lasting_effect:
            hidden = "reads of uninitialized memory, before the start of a buffer, or of what another workgroup writes"
            yield f"{kernel.lasting_effect}, and ran only once", hidden
        if kernel.calls_c and not all(buffer.fence for buffer in self.buffers):
            why = "overlap" if any(buffer.is_aliased for buffer in self.buffers) else "are too large to copy"
            yield f"gets bindings that {why}", "accesses outside them"
        if kernel.has_unfenced_tile:
            yield "gives C a `memref.alloca` of dynamic size", "accesses outside it"
        if self._can_race and kernel.may_use_atomics:
            yield "uses atomics", "races between workgroups"
        elif self._can_race and not self._is_each_watched:
            why = "runs too often" if kernel.watched_bytes >= _MOST_COMPARED_IN_A_LOOP else "is too large"
            hidden = "two that write one element" + ", with the same result in either order," * kernel.is_repeatable
            yield f"{why} to watch each workgroup alone", hidden

    def _prepare(self, side: Side, *, poisoned: bool) -> None:
        # Fresh results come last, since another binding may cover them too.
        for buffer in sorted((*self.buffers, *self._tiles, *self._variables), key=lambda each: each.facts.is_fresh):
            buffer.prepare(side, poisoned=poisoned)
        for buffer in self.buffers:
            self._table[GRID_WORDS + 2 * buffer.slot] = buffer.address - buffer.start

    def _run(self, workgroups: range, *, on_threads: bool = False) -> None:
        is_serial = self._tiles or self.kernel.has_threads
        with self._explaining():
            self._runtime.run_workgroups(self._launch, workgroups, on_threads=on_threads and not is_serial)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        moved = {site: each.address - each.start for each in (*self.buffers, *self._tiles) for site in each.sites}
        try:
            with self._runtime.relocating(moved) if moved else contextlib.nullcontext():
                yield
        except StoppedError as error:
            stop = error.stop
            for buffer in (*self.buffers, *self._tiles):
                if stop.cause == signal.SIGSEGV and buffer.fence and buffer.fence.surrounds(stop.address):
                    raise RunFailure(explain_access(self.kernel, self.grid, buffer, stop)) from None
            raise

    def _untouched(self, buffer: GuardedBuffer) -> Elements:
        if not buffer.facts.is_fresh or not buffer.has_own_bytes:
            return np.zeros(0, np.intp)
        watch = self._watch_of(buffer)
        return np.flatnonzero(buffer.poisoned() if watch is None else watch.writers == NOBODY)

    def _may_show_its_past(self, buffer: GuardedBuffer) -> bool:
        """Whether what a fresh result held may live on in a way that poison does not show."""
        if not buffer.facts.is_fresh:
            return False
        is_plain = buffer.has_own_bytes and self.kernel.writes_whole_elements(buffer.slot, buffer.element_bits)
        return self.kernel.may_read(buffer.slot) or not is_plain or not buffer.is_whole

    def _commit(self, buffer: GuardedBuffer) -> None:
        if buffer.fence is None:
            return
        if (offset := buffer.fence.damaged_offset()) is not None:
            raise RunFailure(findings.overrun(self.kernel, self.grid, buffer, offset))
        try:
            if buffer.differs_from_home():
                self._runtime.copy(buffer.home_address, buffer.address, buffer.size)
        except StoppedError as error:
            if error.stop.cause != signal.SIGSEGV:
                raise
            raise RunFailure(findings.constant_written(self.kernel, self.grid, buffer)) from None


def _clear_if_sure(buffer: GuardedBuffer, units: Elements) -> Elements:
    """Without a second pass, a few poisoned bytes may well be data."""
    needed = -(-_SURE_POISON_BYTES // buffer.units.itemsize)
    runs = np.split(units, np.flatnonzero(np.diff(units) != 1) + 1) if needed > 1 else [units]
    sure = np.concatenate([units[:0], *(run for run in runs if run.size >= needed)])
    buffer.units[sure] = 0
    return sure
