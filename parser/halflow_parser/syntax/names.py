"""Connects each use of a value or block to its definition."""

from __future__ import annotations

import bisect
from collections.abc import Iterator

from halflow_parser.ir.tree import UNDEFINED, Block, Op, Region, Use, Value
from halflow_parser.ir.types import UNKNOWN


def is_scope(op: Op) -> bool:
    """Whether names inside the op are resolved without any from outside."""
    return op.parent is None or op.traits.is_isolated


def resolve_names(scope: Op) -> None:
    """Resolves the names in an op's regions, except inside the scopes nested in it."""
    for region in scope.regions:
        _Resolver().region(region, {}, may_shadow=False)


def has_loose_values(op: Op) -> bool:
    """Whether the op defines or uses values of the scope around it."""
    return bool(op.uses or op.results or (op.regions and not is_scope(op)))


def _has_header(op: Op) -> bool:
    """Whether the op's own text may bind names in a way that we do not know, as a function's signature does."""
    return not op.understood and not op.is_generic and bool(op.regions or op.symbol)


class _Resolver:
    def __init__(self) -> None:
        self._visible: dict[str, Value] = {}
        self._waiting: list[dict[str, list[Use]]] = []  # for each open region, the uses whose name is not yet defined
        self._hidden: list[list[tuple[str, Value | None]]] = []  # for each open region, what its names replaced
        self._depths: dict[Value, int] = {}
        self._barrier = 0  # a name from a region less deep than this may be defined again

    def region(self, region: Region, header: dict[str, Value], *, may_shadow: bool) -> None:
        self._waiting.append({})
        self._hidden.append([])
        outer_barrier = self._barrier
        if may_shadow:
            self._barrier = len(self._hidden)
        for name, value in header.items():
            self._show(name, value)
        labels: dict[str, Block] = {}
        for block in region.blocks:
            labels.setdefault(block.label, block)
        for block in region.blocks:
            for argument in block.arguments:
                if header.get(argument.name) is not argument:
                    self._define(argument)
            for op in block.ops:
                if has_loose_values(op):
                    self._op(op)
                for successor in op.successors:
                    successor.block = labels.get(successor.label)
        self._barrier = outer_barrier
        self._leave()

    def _leave(self) -> None:
        for name, earlier in reversed(self._hidden.pop()):
            if earlier is None:
                del self._visible[name]
            else:
                self._visible[name] = earlier
        waiting = self._waiting.pop()
        if self._waiting:
            for name, uses in waiting.items():
                self._waiting[-1].setdefault(name, []).extend(uses)

    def _op(self, op: Op) -> None:
        op.facts = None  # they may hold the values that its uses had before
        header = self._header(op) if _has_header(op) else {}
        for use in op.uses:
            name = use.name.removesuffix("#0")
            value = self._visible.get(name) or header.get(name)
            use.value, use.is_early = value or UNDEFINED, False
            if value is None:
                self._waiting[-1].setdefault(name, []).append(use)
            else:
                value.uses.append(use)
        if op.regions and not is_scope(op):
            for region in op.regions:
                self.region(region, header, may_shadow=not op.understood)
        for result in op.results:
            self._define(result)

    def _header(self, op: Op) -> dict[str, Value]:
        """What all regions of an unknown op see: names bound in its text, and any that are not in scope."""
        header = {
            value.name: value for region in op.regions if not region.entry.label for value in region.entry.arguments
        }
        for use in op.uses:
            if use.name.removesuffix("#0") not in self._visible and use.name not in header:
                value = header[use.name] = Value(use.name, UNKNOWN, op, use.start, use.end)
                value.block = op.regions[0].entry if op.regions else None
        for value in header.values():
            value.uses, value.shadows = [], None
        return header

    def _define(self, value: Value) -> None:
        value.uses, value.shadows = [], None
        if not value.name:
            return
        name = value.name.removesuffix("#0")
        earlier = self._visible.get(name)
        if earlier is not None and self._depths.get(earlier, -1) >= self._barrier:
            value.shadows = earlier
        self._depths[value] = len(self._hidden)
        self._show(name, value)
        for use in self._waiting[-1].pop(name, ()):
            use.value, use.is_early = value, True
            value.uses.append(use)

    def _show(self, name: str, value: Value) -> None:
        self._hidden[-1].append((name, self._visible.get(name)))
        self._visible[name] = value


def values_in_scope(op: Op, offset: int) -> Iterator[Value]:
    """The named values defined before an absolute offset in the op's own text, the nearest first."""
    for holder in (op, *op.ancestors()):
        position = offset - holder.start
        region = holder.regions[0] if holder.parent is None and holder.regions else holder.region_at(position)
        if region is not None:
            yield from (value for value in _defined_before(region, position) if value.name)
            if is_scope(holder):
                return


def _defined_before(region: Region, position: int) -> Iterator[Value]:
    for block in reversed(region.blocks):
        if block is region.entry or block.start < position:
            stop = bisect.bisect_left(block.ops, position, key=lambda op: op.offset + op.length)
            for index in reversed(range(stop)):
                yield from block.ops[index].results
            yield from block.arguments
