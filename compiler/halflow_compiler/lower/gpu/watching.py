"""Tells the virtual GPU which memory a kernel's threads share, and of each access to it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from llvmlite import ir

from halflow_compiler.backend import native, threads
from halflow_compiler.backend.threads import Memory, Place
from halflow_compiler.lower.core import workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import POINTER, VOID, Access, Buffer, Index, width_of, word
from halflow_compiler.model.atomics import hands_over, is_atomic_access
from halflow_compiler.model.executables import Export
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.threads import mapping_of
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import MemRefType, TensorType

_MOST_MEMORIES = 256
_COARSEST_UNIT = 4
_ANY_BASE = ""


class Watcher:
    def __init__(self, site: threads.Device) -> None:
        self.unit_bytes = _COARSEST_UNIT  # the narrowest write
        self._site = site
        self._read_bases: set[str] = set()

    @contextmanager
    def observe(self, cx: Lowering, access: Access) -> Iterator[None]:
        buffer = access.buffer
        if not _may_be_shared(buffer) or _is_for_all_workgroups(access):
            yield
            return
        if access.is_atomic or not access.writes:
            if not isinstance(buffer.origin.binding, int) or buffer.origin.binding == native.NO_BINDING:
                self._read_bases.add(buffer.base.name if isinstance(buffer.base, ir.GlobalVariable) else _ANY_BASE)
            self._tell(cx, access, threads.READ)
        yield
        if access.writes:
            self._tell(cx, access, threads.WRITE)
        if hands_over(access.op):
            cx.b.call_symbol(threads.HAND_OVER, VOID, [word(self._site.number(Place(access.op)))])

    def may_be_read(self, allocation: ir.Value) -> bool:
        return not self._read_bases.isdisjoint((allocation.name, _ANY_BASE))

    def watch_allocation(self, b: Builder, op: Op, start: ir.Value, size: int) -> None:
        type_ = op.result.type if op.results else None
        dense = type_ if isinstance(type_, MemRefType) and type_.layout is None else None
        self._watch(b, Memory(op.result.name if op.results else f"@{op.symbol}", dense), start, size)

    def watch_bindings(self, b: Builder, export: Export, words: ir.Value) -> None:
        interface = interface_of(export)
        for slot in range(interface.binding_count):
            if not interface.is_read_only(slot):
                entry = workgroup.BINDINGS + 2 * slot
                start, size = b.read_word(words, entry, POINTER), b.read_word(words, entry + 1)
                self._watch(b, Memory(f"binding {slot}", None, slot), start, size)

    def _watch(self, b: Builder, described: Memory, start: ir.Value, size: Index) -> None:
        if len(self._site.memories) == _MOST_MEMORIES:
            raise unsupported(self._site.op, f"with more than {_MOST_MEMORIES} buffers that its threads share")
        self._site.memories.append(described)
        b.call_symbol(threads.WATCH, VOID, [start, word(size), word(int(described.slot is None))])

    def _tell(self, cx: Lowering, access: Access, service: str) -> None:
        b, buffer = cx.b, access.buffer
        size = max(native.storage_bits(buffer.element) // 8, 1)
        if access.writes:
            self.unit_bytes = min(self.unit_bytes, size)
        # Neighbours in a byte are written with atomics, on a GPU as here.
        is_atomic = access.is_atomic or buffer.is_packed or is_atomic_access(access.op)
        mark = word(threads.mark(self._site.number(Place(access.op, service == threads.WRITE, size)), is_atomic))
        at = word(memory.position(b, buffer, access.indices))
        count = width_of(at) or access.width or 1

        def tell(position: Index, elements: int) -> None:
            start = memory.address(b, memory.dense(b, buffer.element, buffer.base, [1]), [position])
            b.call_symbol(service, VOID, [start, word(memory.byte_size(b, buffer.element, [elements])), mark])

        if access.mask is None and width_of(at) is None:
            tell(at, count)
            return
        with b.loop(0, count) as lane, ExitStack() as masked:
            if access.mask is not None:
                masked.enter_context(b.if_then(b.extract_element(access.mask, lane.index)))
            tell(b.extract_element(at, lane.index) if width_of(at) else b.plus(at, lane.index), 1)


def _may_be_shared(buffer: Buffer) -> bool:
    """Not if it is read-only, or comes from the thread's own stack or heap."""
    is_constant = isinstance(buffer.origin.is_readonly, int) and buffer.origin.is_readonly
    return not is_constant and getattr(buffer.base, "opname", "") not in ("alloca", "call")


def _is_for_all_workgroups(access: Access) -> bool:
    """A loop over workgroups has its output loaded and stored in one piece, which IREE has yet to move into it."""
    producers = (value.producer for value in access.op.operands() if isinstance(value.type, TensorType))
    uses = [use for value in access.op.results if isinstance(value.type, TensorType) for use in value.uses]
    return any(map(_is_over_workgroups, producers)) or (bool(uses) and all(_is_over_workgroups(use.op) for use in uses))


def _is_over_workgroups(loop: Op | None) -> bool:
    mapping = mapping_of(loop) if loop else None
    return mapping is not None and mapping.is_of_workgroups
