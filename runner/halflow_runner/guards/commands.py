"""Follows stream and hal host code, to find a use of freed memory and commands that race.

Commands run one after the other here, but a device keeps only the order that fences, barriers and regions give. Each
command gets one bit, and a *past* is the set of those that are sure to have ended.
"""

from __future__ import annotations

import functools
import operator
from collections import deque
from collections.abc import Callable, Sequence

from msgspec import Struct, field

from halflow_compiler.backend import native
from halflow_compiler.backend.commands import RANGE_WORDS, KernelRun, Lifetime, Order, Ordering, Touch
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related
from halflow_compiler.model.footprints import Extent, extent_of
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.lone_exports import known_values
from halflow_compiler.model.ranges import Range, has_value_semantics
from halflow_parser.ir.tree import Use, Value
from halflow_parser.ir.types import DispatchTensorType, Type
from halflow_runner.machine.runtime import Bytes, bytes_at
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure
from halflow_runner.values.arrays import Array, Elements, load, stored_size

_MOST_COMMANDS = 20_000
_REMEMBERED_ACCESSES = 128  # of each allocation


class _Access(Struct, frozen=True, eq=False):
    use: Use
    root: int
    start: int
    end: int
    verb: str = "reads"
    changed: Elements | None = None  # which of the bytes were written, if not all

    def overlap(self, other: _Access) -> range:
        shared = range(max(self.start, other.start), min(self.end, other.end))
        masks = [
            each.changed[shared.start - each.start : shared.stop - each.start]
            for each in (self, other)
            if shared and each.changed is not None
        ]
        return shared if not masks or functools.reduce(operator.and_, masks).any() else range(0)


class _Allocation(Struct):
    freed_by: Use | None = None
    accesses: deque[tuple[int, _Access]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_ACCESSES))


class _Binding(Struct, frozen=True, eq=False):
    """While its kernel runs."""

    whole: _Access
    views: list[tuple[Type, Extent | None, bool]]  # each subspan's type and extent, and whether it is written
    before: Bytes | None  # None if it cannot be written


class CommandWatch:
    def __init__(self, findings: dict[object, Diagnostic], trace: Callable[[native.Trace, Array], None] | None) -> None:
        self._findings = findings
        self._trace = trace
        self._shown: dict[tuple[object, int], Value] = {}
        self._forget()

    def _forget(self) -> None:
        self._commands = self._past = 0
        self._outer: list[tuple[int, int]] = []  # for each open region, the past at its start and that of its branches
        self._fences: dict[int, int] = {}
        self._allocations: dict[int, _Allocation] = {}
        self._bindings: list[_Binding] = []

    def hear(self, site: native.Observed, words: Sequence[int]) -> None:
        match site:
            case Ordering():
                self._order(site.order, words)
            case Touch():
                self._command(self._accesses(site.ranges, words))
            case Lifetime():
                (access,) = self._accesses([site.range], words, "frees" if site.frees else "allocates")
                self._command([access])
                if site.frees:
                    self._allocations[access.root] = _Allocation(freed_by=access.use)
            case KernelRun(is_over=False):
                self._start_kernel(site, words)
            case KernelRun():
                self._end_kernel(site)

    def _order(self, order: Order, fences: Sequence[int]) -> None:
        if order in (Order.SUBMIT, Order.FORK):
            self._outer.append((self._past, self._past))
        if order in (Order.SUBMIT, Order.AWAIT):
            self._past = functools.reduce(operator.or_, (self._fences.get(fence, 0) for fence in fences), self._past)
        elif order is Order.SIGNAL:
            if self._commands < _MOST_COMMANDS:
                self._fences.update((fence, self._past) for fence in fences if fence)
            self._past = self._outer.pop()[0]
        elif order is Order.BRANCH:
            start, branches = self._outer.pop()
            self._outer.append((start, branches | self._past))
            self._past = start
        elif order is Order.MERGE:
            self._past |= self._outer.pop()[1]
        elif order is Order.FORGET:
            self._forget()

    def _accesses(self, ranges: Sequence[Range], words: Sequence[int], verb: str = "") -> list[_Access]:
        """Raises RunFailure if one is of freed memory."""
        accesses = []
        for position, range_ in enumerate(ranges):
            root, address, length = words[RANGE_WORDS * position : RANGE_WORDS * (position + 1)]
            use, does = range_.resource, verb or ("writes" if range_.writes else "reads")
            if length and (freed_by := self._allocations.setdefault(root, _Allocation()).freed_by):
                message = f"{'frees' if verb else 'uses'} {use.name} after it has been freed"
                related = [Related(freed_by.op.location, f"it is freed here, as {freed_by.name}")]
                raise RunFailure(codes.USE_AFTER_FREE.at(use.location, message, related=related))
            accesses.append(_Access(use, root, address, address + length, does))
        return accesses

    def _command(self, accesses: Sequence[_Access]) -> None:
        if self._commands >= _MOST_COMMANDS or not (accesses := [each for each in accesses if each.start < each.end]):
            return
        number, self._commands = self._commands, self._commands + 1
        for access in accesses:
            for earlier_number, earlier in self._allocations[access.root].accesses:
                if not self._past >> earlier_number & 1 and {access.verb, earlier.verb} != {"reads"}:
                    self._compare(earlier, access)
        for access in accesses:
            self._allocations[access.root].accesses.append((number, access))
        self._past |= 1 << number
        if self._commands == _MOST_COMMANDS:
            message = f"races between commands are not looked for after the first {_MOST_COMMANDS:,}"
            self._findings[codes.UNORDERED] = codes.NOTE.at(accesses[0].use.op.location, message)

    def _compare(self, earlier: _Access, later: _Access) -> None:
        if not (shared := later.overlap(earlier)):
            return
        first, other = earlier.use.op, f"`{earlier.use.op.name}`"
        if (region := first.enclosing("stream.cmd.concurrent")) and region in later.use.op.ancestors():
            reason, advice = "in the same concurrent region", "move one of them out of the region"
        else:
            reason = "before, and nothing makes it wait for that"
            advice = "await the timepoint or fence that follows it; in one command buffer, put a barrier between them"
        self._findings.setdefault(
            (codes.UNORDERED, later.use.op),
            codes.UNORDERED.at(
                later.use.location,
                f"{later.verb} {count(len(shared), 'byte')} of {later.use.name} that {other} {earlier.verb} {reason}",
                related=[Related(earlier.use.location, f"{other} {earlier.verb} them here")],
                help=advice,
            ),
        )

    def _start_kernel(self, site: KernelRun, words: Sequence[int]) -> None:
        interface = interface_of(site.export) if site.export else None
        known = known_values(interface, words[RANGE_WORDS * len(site.ranges) :]) if interface else {}
        self._bindings = []
        for slot, (range_, whole) in enumerate(zip(site.ranges, self._accesses(site.ranges, words), strict=True)):
            subspans = interface.subspans_of(slot) if interface else []
            views = [(each.value.type, extent_of(each, known), not each.is_marked_read_only) for each in subspans]
            is_input = interface.is_read_only(slot) if interface and range_.writes is None else range_.writes is False
            self._bindings.append(_Binding(whole, views, None if is_input else _bytes_of(whole).copy()))

    def _end_kernel(self, site: KernelRun) -> None:
        """IREE binds whole allocations, so what counts is what the kernel's tensors cover, and what it has changed."""
        accesses = []
        for binding in self._bindings:
            whole = binding.whole
            for position, (type_, extent, is_written) in enumerate(binding.views):
                if extent is None or whole.start + extent.end_bit // 8 > whole.end:
                    continue
                start = whole.start + extent.offset
                end = start + stored_size(extent.type.element, extent.span)
                if isinstance(type_, DispatchTensorType) and type_.access != "readwrite":
                    accesses.append(_Access(whole.use, whole.root, start, end, "writes" if is_written else "reads"))
                if is_written and binding.before is not None and extent.is_dense:
                    self._show(whole.use, position, extent, bytes_at(start, end - start))
            if binding.before is not None and (changed := binding.before != _bytes_of(whole)).any():
                first, last = int(changed.argmax()), changed.size - int(changed[::-1].argmax())
                span = whole.start + first, whole.start + last
                accesses.append(_Access(whole.use, whole.root, *span, "writes", changed[first:last].copy()))
        self._bindings = []
        if not has_value_semantics(site.op):
            self._command(accesses)

    def _show(self, use: Use, position: int, extent: Extent, memory: Bytes) -> None:
        """A tensor that a kernel has written, beside the name of its resource."""
        if self._trace is None:
            return
        key = (use.op, use.start), position
        if key not in self._shown:
            self._shown[key] = Value(use.name, extent.type, use.op, use.start, use.end)
            self._shown[key].block = use.op.block  # so that nothing takes it for a result of the op
        shape = tuple(size or 0 for size in extent.type.shape)
        site = native.Trace(use.op, value=self._shown[key], in_kernel=False)
        self._trace(site, load(memory, extent.type.element, shape))


def _bytes_of(access: _Access) -> Bytes:
    return bytes_at(access.start, access.end - access.start)
