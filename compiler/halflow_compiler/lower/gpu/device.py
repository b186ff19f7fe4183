"""A kernel's side of the virtual GPU: its threads, the memory that they share, and the places where they wait."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir

from halflow_compiler.backend import native, threads
from halflow_compiler.backend.native import LoweringError
from halflow_compiler.backend.threads import Place
from halflow_compiler.lower.core import workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.parallel import outlined
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.lower.gpu.watching import Watcher
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import BYTE, POINTER, VOID, WORD, Index, word
from halflow_compiler.model.executables import Export, Kind
from halflow_compiler.model.threads import MOST_THREADS, Threading, awaits_cooperative_matrices, fence_of
from halflow_parser.ir.tree import Op

_LARGEST_ALLOCATION = 1 << 24
_USUAL_LANES = 32  # how the threads take turns, where the kernel cannot tell


class Device:
    """Implements `unit.Device`."""

    def __init__(self, unit: Unit, export: Export, threading: Threading) -> None:
        self.threading = threading
        self.running = threading.count if threading.is_per_thread else 0  # how many threads run the code being lowered
        self._export = export
        self._unit = unit
        self._site = threads.Device(export.op, thread_counts=threading.counts, places=[], memories=[])
        self._allocations: dict[Op, tuple[ir.Value, int]] = {}
        self._start = unit.function("start", VOID, [POINTER])
        self._watcher = Watcher(self._site)
        self._is_watched = unit.options.guards and threading.shares_buffers
        self._check_size()
        if threading.is_per_thread and awaits_cooperative_matrices(export):
            message = f"halflow cannot run {export.label} at this stage: its threads still hold whole subgroups' work"
            raise LoweringError(export.op.location, message, help="take a dump after `SPIRVVectorToGPUSubgroupMMAPass`")
        if self._is_watched:
            unit.observers.append(self._watcher.observe)

    def _check_size(self) -> None:
        export, count, lanes = self._export, self.threading.count, self.threading.subgroup_size or _USUAL_LANES
        if min(self.threading.counts) < 1 or count > MOST_THREADS:
            message = f"a workgroup of {export.label} has {count} threads, but a GPU allows 1 to {MOST_THREADS}"
        elif lanes.bit_count() != 1 or not 0 < lanes <= threads.MOST_LANES:
            message = f"halflow cannot run subgroups of {lanes} lanes, only powers of two up to {threads.MOST_LANES}"
        elif count == 1 and export.workgroup_size is None and export.kind is Kind.BARE and not export.dispatch_config:
            message = f"{export.label} has threads, but nothing says how many a workgroup has"
        else:
            return
        raise LoweringError(export.op.location, message, help="state `workgroup_size` and `subgroup_size` for it")

    @contextmanager
    def dispatching(self, cx: Lowering, first: ir.Value) -> Iterator[tuple[ir.Value, ir.Value]]:
        """Gives the range of workgroups to run. There is one virtual GPU, so whoever has the first runs them all."""
        b = cx.b
        with b.if_then(b.compare("==", first, 0)):
            b.call(self._start, [cx.workgroup])
            with b.keeping_denormals():
                yield first, b.product(b.read_word(cx.workgroup, workgroup.COUNT + axis) for axis in range(3))
            b.call_symbol(threads.FINISH, VOID, [])

    def complete(self) -> None:
        """Once the kernel is lowered, and all its memory known."""
        b, words, threading, watcher = Builder(self._start), self._start.args[0], self.threading, self._watcher
        grain = watcher.unit_bytes.bit_length() - 1
        shape = *threading.counts[:2], threading.subgroup_size or _USUAL_LANES
        numbers = map(word, (*shape, grain, int(threading.are_staggered), int(threading.is_generated)))
        thread_id = b.advance(words, WORD, workgroup.THREAD)
        b.call_symbol(threads.START, VOID, [word(self._unit.site(self._site)), thread_id, *numbers])
        if self._is_watched:
            for op, (start, size) in self._allocations.items():
                if not threading.is_generated or watcher.may_be_read(start):
                    watcher.watch_allocation(b, op, start, size)
            watcher.watch_bindings(b, self._export, words)
        b.ret_void()

    # Threads

    def position(self, cx: Lowering) -> list[ir.Value]:
        return [
            cx.b.read_word(cx.workgroup, first + axis)
            for first in (workgroup.THREAD, workgroup.ID)
            for axis in range(3)
        ]

    def spell(self, *numbers: int) -> str:
        return f", in thread {numbers[:3]} of workgroup {numbers[3:]}"

    def thread(self, cx: Lowering) -> Index:
        """Its number in the workgroup, where x varies fastest."""
        number: Index = 0
        for axis, count in reversed(list(enumerate(self.threading.counts))):
            number = cx.b.plus(cx.b.times(number, count), self.thread_id(cx, axis))
        return number

    def thread_id(self, cx: Lowering, axis: int) -> Index:
        return cx.b.read_word(cx.workgroup, workgroup.THREAD + axis) if self.threading.counts[axis] > 1 else 0

    def lanes(self, op: Op) -> int:
        return required_lanes(op, self.threading.subgroup_size)

    def lane(self, cx: Lowering, op: Op) -> Index:
        return cx.b.remainder(self.thread(cx), self.lanes(op))

    def enter_workgroup(self, cx: Lowering, number: Index, count_x: Index, count_y: Index) -> None:
        cx.b.call_symbol(threads.ENTER, VOID, cx.b.words(number, count_x, count_y))

    @contextmanager
    def launch(self, cx: Lowering, count: int) -> Iterator[None]:
        """Each of so many threads runs the code inside."""
        outer, self.running = self.running, count
        with outlined(cx, "thread", []) as outline:
            yield
        self.running = outer
        cx.b.call_symbol(threads.RUN, VOID, [outline.function, outline.closure, word(count)])

    def place(self, op: Op) -> ir.Value:
        """Names an op at which threads wait."""
        return word(self._site.number(Place(op)))

    def barrier(self, cx: Lowering, op: Op) -> None:
        """Code that a workgroup runs as one needs none."""
        if self.running:
            cx.b.call_symbol(
                threads.BARRIER, VOID, [self.place(op), word(int(fence_of(op) | self.threading.implied_fence))]
            )

    # Memory

    def allocate(self, cx: Lowering, op: Op, size: Index) -> ir.Value:
        """All threads get the same bytes, however often they ask."""
        if op not in self._allocations:
            self._allocations[op] = self.storage(op, size), int(size)
        return self._allocations[op][0]

    def storage(self, op: Op, size: Index) -> ir.Value:
        """Bytes that the threads share, and that are not watched."""
        if not isinstance(size, int) or not 0 <= size <= _LARGEST_ALLOCATION:
            raise unsupported(
                op, f"in workgroup memory, unless its size is fixed and at most {_LARGEST_ALLOCATION} bytes"
            )
        variable = self._unit.variable(ir.ArrayType(BYTE, max(size, 1)))
        variable.align = native.ALIGNMENT
        return variable


def required_lanes(op: Op, subgroup_size: int | None) -> int:
    if subgroup_size is None:
        raise unsupported(op, "without the size of a subgroup: state `subgroup_size`, or give a GPU target")
    return subgroup_size


def device_of(cx: Lowering, op: Op) -> Device:
    """For an op that a thread runs."""
    device = cx.unit.device
    if not isinstance(device, Device) or not device.running:
        raise unsupported(op, "outside the code that one thread of a GPU runs")
    return device
