"""What the virtual GPU finds, in words: races, threads that part ways, and reads of what nobody wrote."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from halflow_compiler.backend import threads
from halflow_compiler.backend.native import Grid, storage_bits
from halflow_compiler.backend.threads import Event, Place, Report
from halflow_compiler.diagnostics import Diagnostic, Related, Severity
from halflow_compiler.model.threads import Fence, fence_of, mapping_of
from halflow_parser.ir.tree import Op
from halflow_runner.guards.buffers import NOBODY
from halflow_runner.guards.kernels import Kernel, spell_id
from halflow_runner.machine.runtime import bytes_at, words_at
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure
from halflow_runner.values.arrays import Elements
from halflow_runner.values.showing import spell_position

_THREAD_MASK = (1 << threads.THREAD_BITS) - 1
_WRITE = np.dtype([("mark", "u4"), ("epoch", "u4"), ("workgroup", "u4"), ("value", "u4")])


class ThreadWriters(Struct, frozen=True):
    """Who wrote each unit of a binding last. Both arrays have numbers in which x varies fastest, or `NOBODY`."""

    workgroups: Elements
    threads: Elements
    unit_bytes: int
    grid: Grid
    thread_counts: Grid


class ThreadListener:
    def __init__(self, *, keeps_writers: bool) -> None:
        self.writers: dict[tuple[Op, int], ThreadWriters] = {}  # by dispatch and binding
        self._keeps_writers = keeps_writers

    def hear(self, site: threads.Device, words: int, kernel: Kernel) -> Diagnostic | None:
        """Gives a warning, or raises RunFailure."""
        report = _read_report(words)
        if report.event == Event.WRITERS:
            if self._keeps_writers and report.offset and (slot := site.memories[report.memory].slot) is not None:
                self.writers[kernel.site.op, slot] = _read_writers(site, report)
            return None
        finding = _Wording(site, report, kernel).finding()
        if finding.severity is Severity.ERROR:
            raise RunFailure(finding)
        return finding


def stop_if_stuck(site: threads.Device, words: int) -> None:
    """For a run with junk in undefined memory. Its races do not count: only its results show whether junk matters."""
    if _read_report(words).event in (Event.DIVERGENT_BARRIER, Event.DIVERGENT_LANES, Event.NO_STACKS):
        raise RunFailure(codes.DIVERGENCE.at(site.op.location, "its threads wait for each other for ever"))


def _read_report(words: int) -> Report:
    return Report(*words_at(words, len(Report.__struct_fields__)))


def _read_writers(site: threads.Device, report: Report) -> ThreadWriters:
    size, grain = report.mark, report.other_mark
    writes = bytes_at(report.offset, (size >> grain) * _WRITE.itemsize).view(_WRITE)
    workgroups, numbers = (
        np.where(writes["epoch"], writes[field] & mask, NOBODY).astype(np.int32)
        for field, mask in (("workgroup", 2**31 - 1), ("mark", _THREAD_MASK))
    )
    grid = report.count_x, report.count_y, report.workgroup // (report.count_x * report.count_y) + 1
    x, y, z = site.thread_counts
    return ThreadWriters(workgroups, numbers, 1 << grain, grid, (x, y, z))


class _Wording:
    def __init__(self, site: threads.Device, report: Report, kernel: Kernel) -> None:
        self._site, self._report, self._kernel = site, report, kernel
        self._where = f"{self._workgroup(report.workgroup)} of {kernel.label}"

    def finding(self) -> Diagnostic:
        return {
            Event.RACE: self._race,
            Event.UNINITIALIZED: self._uninitialized,
            Event.DIVERGENT_BARRIER: self._divergence,
            Event.DIVERGENT_LANES: self._divergence,
            Event.UNWATCHED: self._unwatched,
            Event.HANDED_OVER: self._handed_over,
            Event.NO_STACKS: self._no_stacks,
        }[Event(self._report.event)]()

    def _race(self) -> Diagnostic:
        report = self._report
        place, other = self._place(report.mark), self._place(report.other_mark)
        thread, other_thread = self._thread(report.mark), self._thread(report.other_mark)
        does = ("writes another value to it" if place.writes else "writes it") if other.writes else "reads it"
        access = f"{'writes' if place.writes else 'reads'} {self._element(place)}"
        if report.other_workgroup == report.workgroup:
            message = f"{thread} {access}, and {other_thread} {does}, with no barrier between them, in {self._where}"
            advice = self._advice_on_barriers()
        else:
            other_thread += f" of {self._workgroup(report.other_workgroup)}"
            message = f"{thread} of {self._where} {access}, and {other_thread} {does}"
            advice = "no barrier orders two workgroups: use an atomic op, or a second dispatch"
        note = Related(other.op.location, f"{other_thread} {'writes' if other.writes else 'reads'} it here")
        return codes.RACE.at(place.op.location, message, related=[note], help=advice)

    def _advice_on_barriers(self) -> str:
        is_global = self._site.memories[self._report.memory].slot is not None
        needed, kind = (Fence.GLOBAL, "global") if is_global else (Fence.WORKGROUP, "workgroup")
        advice = "put a `gpu.barrier` between the two, or let only one thread use the element"
        if all(needed in fence_of(place.op) for place in self._site.places):
            return advice
        return f"{advice}; a barrier counts only if it fences {kind} memory"

    def _uninitialized(self) -> Diagnostic:
        place = self._place(self._report.mark)
        message = (
            f"{self._thread(self._report.mark)} reads {self._element(place)}, which no thread has written, "
            f"in {self._where}"
        )
        advice = "workgroup memory starts undefined in each workgroup"
        return codes.UNINITIALIZED.at(place.op.location, message, help=advice)

    def _divergence(self) -> Diagnostic:
        marks = self._report.mark, self._report.other_mark
        # The start of a workgroup's turn in an `scf.forall` is a barrier of ours. Whoever is there has ended.
        waiting, absent = marks[::-1] if self._has_ended(marks[0]) else marks
        op, other_thread = self._place(waiting).op, self._thread(absent)
        related = []
        if self._has_ended(absent):
            instead = "ends without reaching it"
        else:
            instead = "waits at another op"
            related.append(Related(self._place(absent).op.location, f"{other_thread} waits here"))
        message = f"{self._thread(waiting)} waits at this `{op.name}` for {other_thread}, which {instead}"
        whole = "workgroup" if self._report.event == Event.DIVERGENT_BARRIER else "subgroup"
        advice = f"every thread of the {whole} must reach it, and equally often"
        return codes.DIVERGENCE.at(op.location, f"{message}, in {self._where}", related=related, help=advice)

    def _unwatched(self) -> Diagnostic:
        name = self._site.memories[self._report.memory].name
        message = f"races on {name} of {self._kernel.label} are not looked for: it has {self._report.offset} bytes"
        return codes.UNGUARDED.at(self._kernel.site.op.location, message)

    def _handed_over(self) -> Diagnostic:
        op = self._place(self._report.mark).op
        message = (
            f"races across this `{op.name}` are not looked for: its result is tested, so it may be a lock or a ticket"
        )
        return codes.UNGUARDED.at(op.location, message)

    def _no_stacks(self) -> Diagnostic:
        return codes.MEMORY.at(self._site.op.location, f"there is no room for the threads of {self._kernel.label}")

    def _has_ended(self, mark: int) -> bool:
        return mark < 0 or ((mapping := mapping_of(self._place(mark).op)) is not None and mapping.is_of_workgroups)

    def _place(self, mark: int) -> Place:
        return self._site.places[mark >> threads.THREAD_BITS + 1]

    def _thread(self, mark: int) -> str:
        return f"thread {spell_id(mark & _THREAD_MASK, self._site.thread_counts)}"

    def _workgroup(self, number: int) -> str:
        return f"workgroup {spell_id(number, (self._report.count_x, self._report.count_y))}"

    def _element(self, place: Place) -> str:
        memory = self._site.memories[self._report.memory]
        type_ = memory.type if memory.slot is None else self._kernel.site.bindings[memory.slot].type
        shape: Sequence[int] = [size or 0 for size in type_.shape] if type_ else [0]
        element = self._report.offset * 8 // storage_bits(type_.element) if type_ else 0
        if element < math.prod(shape):
            return f"element {spell_position(element, tuple(shape))} of {memory.name}"
        return f"element {self._report.offset // place.element_bytes} of {memory.name}"
