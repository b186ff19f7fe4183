"""Runs a dispatch under guard.

The first pass fills fresh results with poison, watches the workgroups one by one, and lets the *end* of each binding of
a C kernel touch an inaccessible page. A second pass gives the results: aligned, undisturbed, on zeros, and with the
*start* touching the page. It is left out when the first disturbed nothing, or when the kernel has other effects.
"""

from __future__ import annotations

import contextlib
import ctypes
import math
import signal
import time
from collections.abc import Callable

import numpy as np

from halflow_compiler.backend import native
from halflow_compiler.diagnostics import Diagnostic
from halflow_runner.guards import findings
from halflow_runner.guards.buffers import NOBODY, GuardedBinding, Watch
from halflow_runner.guards.crashes import explain_access
from halflow_runner.guards.fences import Side
from halflow_runner.guards.kernels import Kernel
from halflow_runner.machine.runtime import Runtime, StoppedError, words_at
from halflow_runner.machine.streams import STDERR, silenced
from halflow_runner.protocol.failures import RunFailure
from halflow_runner.values.arrays import Elements

_MOST_WATCHED_BYTES = 1 << 24
_MOST_COMPARED_BYTES = 1 << 28  # over all steps: about 30 ms
_MOST_STEPS = 1024
_WATCHED_EXECUTIONS = 4  # of a dispatch in a loop
_SECONDS_WORTH_THREADS = 1e-3
_SURE_POISON_BYTES = 4
_GRID_WORDS = 3


class GuardedDispatch:
    def __init__(self, runtime: Runtime, kernel: Kernel, launch: int) -> None:
        self.kernel = kernel
        self._runtime = runtime
        self._launch = launch
        words = words_at(launch, _GRID_WORDS + 2 * len(kernel.site.bindings))
        self.grid = words[:_GRID_WORDS]
        addresses, sizes = words[_GRID_WORDS::2], words[_GRID_WORDS + 1 :: 2]
        self._workgroups = range(math.prod(self.grid))
        self.buffers = [
            GuardedBinding(slot, facts, addresses[slot], sizes[slot], is_fenced=kernel.calls_c)
            for slot, facts in enumerate(kernel.site.bindings)
        ]
        self.outputs = [buffer for buffer in self.buffers if not buffer.facts.is_readonly]
        self.steps: list[range] = []
        self.watches: list[Watch] = []

    def run(self, before_repeating: Callable[[float], None]) -> dict[tuple[str, int], Diagnostic]:
        """Gives warnings by code and binding. Raises RunFailure, or StoppedError if no binding explains a crash."""
        row = self._runtime.running
        assert row is not None
        started, spent = time.perf_counter(), row.nanoseconds
        self.steps = self._plan_steps() if row.count <= _WATCHED_EXECUTIONS else []
        self._probe()
        suspects = {buffer: units for buffer in self.outputs if (units := self._untouched(buffer)).size}
        if self.kernel.is_repeatable and (self.kernel.calls_c or self.watches or suspects):
            before_repeating(time.perf_counter() - started)
            is_slow, row.nanoseconds = row.nanoseconds - spent > _SECONDS_WORTH_THREADS * 1e9, spent
            self._prepare(Side.START, poisoned=False)
            self._run(self._workgroups, on_threads=is_slow and not any(watch.overlap for watch in self.watches))
            # What holds the poison on zeros too was written so.
            suspects = {buffer: units[~buffer.poisoned()[units]] for buffer, units in suspects.items()}
        else:
            suspects = {buffer: _clear_if_sure(buffer, units) for buffer, units in suspects.items()}
        for buffer in self.outputs:
            self._commit(buffer)
        return self._findings(suspects)

    def writers(self, slot: int) -> Elements | None:
        """The workgroup that wrote each element, where each was watched alone."""
        watch = next((watch for watch in self.watches if watch.buffer.slot == slot), None)
        if watch is None or len(self.steps) < len(self._workgroups):
            return None
        return watch.writers[:: 2 if watch.buffer.element_bits > 64 else 1]

    def _plan_steps(self) -> list[range]:
        """One workgroup each. Of too many, the first and last ones: a fault of the tiling shows there too."""
        size, count = sum(buffer.size for buffer in self.outputs), self._workgroups.stop
        if not 1 < count < 2**31 or not 0 < size <= _MOST_WATCHED_BYTES:
            return []
        affordable = min(_MOST_COMPARED_BYTES // size, _MOST_STEPS)
        if count <= affordable:
            return [range(n, n + 1) for n in range(count)]
        ends = affordable // 8
        starts = [*range(ends + 1), *range(count - ends, count)]
        return list(map(range, starts, [*starts[1:], count]))

    def _probe(self) -> None:
        """A kernel that relies on the alignment that IREE promises gets a second chance."""
        is_misaligned = any(buffer.fence and buffer.size % native.ALIGNMENT for buffer in self.buffers)
        try:
            with silenced(STDERR) if is_misaligned and self.kernel.is_repeatable else contextlib.nullcontext():
                self._watch(Side.END)
        except StoppedError as error:
            if not is_misaligned or not error.stop.may_be_misalignment:
                raise
            self._watch(Side.START)

    def _watch(self, side: Side) -> None:
        self._prepare(side, poisoned=True)
        if not self.steps:
            self._run(self._workgroups, on_threads=self.kernel.is_repeatable)
            return
        undoes = self.kernel.is_repeatable
        self.watches = [Watch(buffer, undoes=undoes) for buffer in self.outputs if buffer.has_own_bytes]
        for number, step in enumerate(self.steps):
            self._run(step, on_threads=False)
            for watch in self.watches:
                watch.note(number)

    def _prepare(self, side: Side, *, poisoned: bool) -> None:
        table = (ctypes.c_uint64 * (_GRID_WORDS + 2 * len(self.buffers))).from_address(self._launch)
        for buffer in self.buffers:
            buffer.prepare(side, poisoned=poisoned)
            table[_GRID_WORDS + 2 * buffer.slot] = buffer.address

    def _run(self, workgroups: range, *, on_threads: bool) -> None:
        try:
            self._runtime.run_workgroups(self._launch, workgroups, on_threads=on_threads)
        except StoppedError as error:
            stop = error.stop
            for buffer in self.buffers:
                if stop.cause == signal.SIGSEGV and buffer.fence and buffer.fence.surrounds(stop.address):
                    raise RunFailure(explain_access(self.kernel, self.grid, buffer, stop)) from None
            raise

    def _untouched(self, buffer: GuardedBinding) -> Elements:
        if not buffer.facts.is_fresh or not buffer.has_own_bytes:
            return np.zeros(0, np.intp)
        watch = next((watch for watch in self.watches if watch.buffer is buffer), None)
        return np.flatnonzero(buffer.poisoned() if watch is None else watch.writers == NOBODY)

    def _commit(self, buffer: GuardedBinding) -> None:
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

    def _findings(self, unwritten: dict[GuardedBinding, Elements]) -> dict[tuple[str, int], Diagnostic]:
        kernel, grid = self.kernel, self.grid
        found = [
            (each, findings.unwritten(kernel, grid, each, units)) for each, units in unwritten.items() if units.size
        ]
        for watch in self.watches:
            if watch.overlap and not kernel.may_use_atomics:
                found.append((watch.buffer, findings.overlap(kernel, grid, watch.buffer, watch.overlap, self.steps)))
        return {(finding.code, buffer.slot): finding for buffer, finding in found}


def _clear_if_sure(buffer: GuardedBinding, units: Elements) -> Elements:
    """Without a second pass, a few poisoned bytes may well be data."""
    needed = -(-_SURE_POISON_BYTES // buffer.units.itemsize)
    runs = np.split(units, np.flatnonzero(np.diff(units) != 1) + 1) if needed > 1 else [units]
    sure = np.concatenate([units[:0], *(run for run in runs if run.size >= needed)])
    buffer.units[sure] = 0
    return sure
