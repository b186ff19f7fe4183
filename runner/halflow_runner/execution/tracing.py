"""Keeps the values that a run reports, to show them beside their definitions."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct, field

from halflow_compiler.backend import native
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import TensorType
from halflow_runner.protocol.outcomes import Shown, Traced
from halflow_runner.values.arrays import Array
from halflow_runner.values.showing import show

_LONGEST_HISTORY = 8
_MOST_BYTES_EACH = 1 << 22
_MOST_BYTES = 1 << 25
_HOST_REGIONS = ("scf.for", "scf.if", "scf.while", "scf.index_switch", "scf.execute_region")


class _Record(Struct):
    in_kernel: bool
    last: Shown
    count: int = 0
    history: list[str] = field(default_factory=list)


class Tracer:
    def __init__(self, max_elements: int) -> None:
        self.whole: dict[Value, Array | None] = {}  # of the host values that the caller has put here
        self._max_elements = max_elements
        self._records: dict[Value, _Record] = {}
        self._bytes_left = _MOST_BYTES

    def note(self, site: native.Trace, array: Array) -> None:
        if not site.in_kernel and site.value in self.whole:
            self.whole[site.value] = Array(array.data.copy(), array.element, array.is_scalar)
        earlier = self._records.get(site.value)
        if earlier and earlier.last.tensor:
            self._bytes_left += len(earlier.last.tensor.data)
        shown = show(array, self._max_elements, min(self._bytes_left, _MOST_BYTES_EACH))
        self._bytes_left -= len(shown.tensor.data) if shown.tensor else 0
        record = self._records.setdefault(site.value, _Record(site.in_kernel, shown))
        record.last = shown
        record.count += 1
        if len(record.history) < _LONGEST_HISTORY:
            record.history.append(shown.summary)

    def traced(self) -> Iterator[tuple[Value, Traced]]:
        for value, record in self._records.items():
            history = tuple(record.history) if record.count > 1 else ()
            yield value, Traced(value.name, value.location.span, record.last, record.count, history, record.in_kernel)


def fused_values(function: Op, program: native.Program) -> list[Traced]:
    """The tensors of a host function that never exist in memory."""
    existing = {site.value for site in program.sites.values() if isinstance(site, native.Trace)}
    fused, pending = [], list(function.children)
    for op in pending:
        if op.name in _HOST_REGIONS:
            pending += op.children
        if not op.name.endswith((".constant", ".empty")):
            missing = (value for value in op.results if isinstance(value.type, TensorType) and value not in existing)
            fused += [Traced(value.name, value.location.span, None, count=0) for value in missing if value.name]
    return fused
