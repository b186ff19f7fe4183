"""The files of `--iree-hal-dump-executable-benchmarks-to`: functions that repeat one dispatch on a buffer of zeros."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from halflow_compiler.model.dispatches import Dispatch, dispatches_in
from halflow_compiler.model.folding import fold
from halflow_compiler.model.footprints import constants_passed, extent_of
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.ranges import bound_ranges
from halflow_parser.ir.attributes import DictAttr, SymbolRef, as_string
from halflow_parser.ir.symbols import nearest_table, resolve
from halflow_parser.ir.tree import Op, Use
from halflow_parser.ir.types import I8, TensorType


class Output(Struct, frozen=True, eq=False):
    buffer: Use
    holder: Op  # the global that the buffer is loaded from
    offset: int  # in bytes
    type: TensorType


def is_benchmark(function: Op) -> bool:
    """Its one argument says how often to repeat the dispatch."""
    reflection = function.attributes.get("iree.reflection")
    return isinstance(reflection, DictAttr) and as_string(reflection.get("iree.benchmark")) == "dispatch"


def is_benchmark_setup(op: Op) -> bool:
    return op.enclosing("util.initializer") is not None and any(map(is_benchmark, nearest_table(op).children))


def benchmark_outputs(function: Op) -> list[Output]:
    """What the kernel may write. Empty for any other function."""
    dispatches = dispatches_in(function) if is_benchmark(function) else []
    return [output for dispatch in dispatches if dispatch.exports for output in _outputs(dispatch)]


def _outputs(dispatch: Dispatch) -> Iterator[Output]:
    interface = interface_of(dispatch.exports[0])
    known = constants_passed(dispatch, interface, {})
    for slot, bound in enumerate(bound_ranges(dispatch.op)):
        load = bound.resource.value.producer
        name = load.attributes.get("global") if load else None
        holder = resolve(dispatch.op, name.path) if isinstance(name, SymbolRef) else None
        start, length = (fold(dispatch.op.operands(f"resource_{group}")[slot]) for group in ("offsets", "lengths"))
        if holder is None or start is None or length is None or interface.is_read_only(slot):
            continue
        extents = [extent_of(subspan, known) for subspan in interface.subspans_of(slot)]
        tensors = [
            (each.offset, each.type) for each in extents if each and each.is_dense and each.end_bit <= 8 * length
        ]
        for offset, type_ in dict.fromkeys(tensors) or [(0, TensorType((length,), I8))]:
            yield Output(bound.resource, holder, start + offset, type_)
