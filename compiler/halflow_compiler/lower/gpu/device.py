"""A kernel's side of the virtual GPU: its threads, the memory that they share, and the places where they wait."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from llvmlite import ir

from halflow_compiler.backend import native, threads
from halflow_compiler.backend.native import LoweringError
from halflow_compiler.backend.threads import Memory, Place
from halflow_compiler.lower.core import workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.parallel import outlined
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import BYTE, POINTER, VOID, WORD, Access, Index, width_of, word
from halflow_compiler.model.executables import Export, Kind
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.threads import Threading, awaits_cooperative_matrices
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import MemRefType, ShapedType

_LARGEST_ALLOCATION = 1 << 24
_MOST_MEMORIES = 256
_COARSEST_UNIT = 4
_ANY_BASE = ""
_USUAL_LANES = 32  # how the threads take turns, where the kernel cannot tell


class Device:
    """Implements `unit.Device`."""

    def __init__(self, unit: Unit, export: Export, threading: Threading) -> None:
        self.threading = threading
        self.running = threading.count if threading.is_per_thread else 0  # how many threads run the code being lowered
        self._export = export
        self._unit = unit
        self._places: list[Place] = []
        self._allocations: dict[Op, tuple[ir.Value, int]] = {}
        self._read_bases: set[str] = set()
        self._unit_bytes = _COARSEST_UNIT
        # A loop around a compare-and-swap starts with a plain load, which is no race.
        self._reads_are_atomic = any(op.name == "llvm.cmpxchg" for op in interface_of(export).walk())
        self._start = unit.function("start", VOID, [POINTER])
        self._is_watched = unit.options.guards and threading.shares_buffers
        self._check_size()
        if threading.is_per_thread and awaits_cooperative_matrices(export):
            message = f"halflow cannot run {export.label} at this stage: its threads still hold whole subgroups' work"
            raise LoweringError(export.op.location, message, help="take a dump after `SPIRVVectorToGPUSubgroupMMAPass`")
        if self._is_watched:
            unit.observers.append(self._observe)

    def _check_size(self) -> None:
        export, count, lanes = self._export, self.threading.count, self.threading.subgroup_size or _USUAL_LANES
        if min(self.threading.counts) < 1 or count > threads.MOST_THREADS:
            message = f"a workgroup of {export.label} has {count} threads, but a GPU allows 1 to {threads.MOST_THREADS}"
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
        b, words, interface = Builder(self._start), self._start.args[0], interface_of(self._export)
        memories: list[Memory] = []
        site = self._unit.site(
            threads.Device(self._export.op, thread_counts=self.threading.counts, places=self._places, memories=memories)
        )
        numbers = *self.threading.counts[:2], self.threading.subgroup_size or _USUAL_LANES
        numbers += (
            self._unit_bytes.bit_length() - 1,
            int(self.threading.are_staggered),
            int(self.threading.is_generated),
        )
        b.call_symbol(threads.START, VOID, [word(site), b.advance(words, WORD, workgroup.THREAD), *map(word, numbers)])

        def watch(described: Memory, start: ir.Value, size: Index) -> None:
            if len(memories) == _MOST_MEMORIES:
                raise unsupported(self._export.op, f"with more than {_MOST_MEMORIES} buffers that its threads share")
            memories.append(described)
            b.call_symbol(threads.WATCH, VOID, [start, word(size), word(int(described.slot is None))])

        for op, (start, size) in self._allocations.items() if self._is_watched else ():
            if not self.threading.is_generated or self._read_bases & {start.name, _ANY_BASE}:
                watch(_describe_allocation(op), start, size)
        for slot in range(interface.binding_count) if self._is_watched else ():
            if not interface.is_read_only(slot):
                entry = workgroup.BINDINGS + 2 * slot
                watch(
                    Memory(f"binding {slot}", None, slot),
                    b.read_word(words, entry, POINTER),
                    b.read_word(words, entry + 1),
                )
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
        self._places.append(Place(op))
        return word(len(self._places) - 1)

    def barrier(self, cx: Lowering, op: Op) -> None:
        """Code that a workgroup runs as one needs none."""
        if self.running:
            cx.b.call_symbol(threads.BARRIER, VOID, [self.place(op)])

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

    @contextmanager
    def _observe(self, cx: Lowering, access: Access) -> Iterator[None]:
        buffer = access.buffer
        is_constant = isinstance(buffer.origin.is_readonly, int) and buffer.origin.is_readonly
        is_shared = not is_constant and getattr(buffer.base, "opname", "") not in ("alloca", "call")
        if is_shared and (access.is_atomic or not access.writes):
            if not isinstance(buffer.origin.binding, int) or buffer.origin.binding == native.NO_BINDING:
                self._read_bases.add(buffer.base.name if isinstance(buffer.base, ir.GlobalVariable) else _ANY_BASE)
            self._tell(cx, access, threads.READ, access.is_atomic or self._reads_are_atomic or buffer.is_packed)
        yield
        if is_shared and access.writes:
            # Neighbours in a byte are written with atomics, on a GPU as here.
            self._tell(cx, access, threads.WRITE, access.is_atomic or buffer.is_packed)

    def _tell(self, cx: Lowering, access: Access, service: str, is_atomic: bool) -> None:
        b, buffer = cx.b, access.buffer
        size = max(native.storage_bits(buffer.element) // 8, 1)
        if access.writes:
            self._unit_bytes = min(self._unit_bytes, size)
        self._places.append(Place(access.op, service == threads.WRITE, size))
        mark = word(threads.mark(len(self._places) - 1, is_atomic))
        at = word(memory.position(b, buffer, access.indices))
        count = width_of(at) or access.width

        def tell(position: Index, elements: int) -> None:
            start = memory.address(b, memory.dense(b, buffer.element, buffer.base, [1]), [position])
            b.call_symbol(service, VOID, [start, word(memory.byte_size(b, buffer.element, [elements])), mark])

        if access.mask is None and width_of(at) is None:
            tell(at, count or 1)
            return
        with b.loop(0, count or 1) as lane, ExitStack() as masked:
            if access.mask is not None:
                masked.enter_context(b.if_then(b.extract_element(access.mask, lane.index)))
            tell(b.extract_element(at, lane.index) if width_of(at) else b.plus(at, lane.index), 1)


def _describe_allocation(op: Op) -> Memory:
    type_ = op.result.type if op.results else None
    is_dense = isinstance(type_, MemRefType) and type_.layout is None
    name = op.result.name if op.results else f"@{op.symbol}"
    return Memory(name, type_ if is_dense and isinstance(type_, ShapedType) else None)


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
