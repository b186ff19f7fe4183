"""Dispatches on resources and buffers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from halflow_compiler.backend.commands import KernelRun
from halflow_compiler.backend.native import FaultKind, LoweringError
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.core.words import scalar_words
from halflow_compiler.lower.dialects.dispatch import launch_first_that_holds, launch_kernel, launch_of, require_dispatch
from halflow_compiler.lower.dialects.grid import count_workgroups
from halflow_compiler.lower.host import spans, timeline
from halflow_compiler.lower.host.binaries import binary_export
from halflow_compiler.lower.host.recording import lowers_recorded
from halflow_compiler.lower.host.spans import Span
from halflow_compiler.lower.llvm.values import BIT, INT32, Index, Lowered, word
from halflow_compiler.model.dispatches import BINARY, Dispatch, binary_named, dispatch_of, looked_up
from halflow_compiler.model.executables import export_of
from halflow_compiler.model.ranges import Range, as_use, bound_ranges
from halflow_compiler.model.variants import choices_of
from halflow_parser.ir.attributes import SymbolRef
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op


@contextmanager
def _observed(cx: Lowering, dispatch: Dispatch, ranges: Sequence[Range], bound: Sequence[Span]) -> Iterator[None]:
    export = choices_of(dispatch)[0].kernel if dispatch.exports else None
    constants = [next(scalar_words(cx.b, cx[use.value])) for use in dispatch.constants]
    timeline.tell(
        cx, KernelRun, [*(each for span in bound for each in span), *constants], ranges=tuple(ranges), export=export
    )
    yield
    timeline.tell(cx, KernelRun, is_over=True, ranges=tuple(ranges), export=export)


def _launch(cx: Lowering, dispatch: Dispatch, ranges: Sequence[Range], bound: Sequence[Span]) -> None:
    launch = launch_of(cx, dispatch, [span.as_buffer(cx) for span in bound], [None] * len(bound))
    with _observed(cx, dispatch, ranges, bound):
        launch_first_that_holds(cx, launch, choices_of(dispatch))


@lowers("stream.cmd.dispatch")
def _command(cx: Lowering, op: Op) -> None:
    ranges = bound_ranges(op)
    _launch(cx, require_dispatch(op), ranges, [spans.locate(cx, range_) for range_ in ranges])


@lowers("stream.async.dispatch", "stream.tensor.dispatch")
def _on_values(cx: Lowering, op: Op) -> list[Lowered]:
    dispatch, operands = require_dispatch(op), iter(bound_ranges(op))
    sizes = dict(zip(op.results, cx.indices(op.operands("result_sizes")), strict=False))
    if len(sizes) < len(op.results):
        raise unsupported(op, "without a size for each result")
    handles, ranges, bound = [], [], []
    for binding in dispatch.bindings:
        result = as_use(binding.result) if binding.result else None
        if binding.operand is None:
            assert binding.result is not None and result is not None
            range_, handle = Range(result), spans.allocate(cx, sizes[binding.result], is_undefined=True)
            bound.append(spans.whole(cx, handle)._replace(length=sizes[binding.result]))
        else:
            range_, value = next(operands, None) or Range(binding.operand, writes=None), binding.operand.value
            handle = spans.private(cx, op, value) if binding.is_tied else cx[value]
            bound.append(spans.locate(cx, range_, handle))
        handles.append(handle)
        ranges.append(replace(range_, resource=result or range_.resource, writes=result is not None))
    _launch(cx, dispatch, ranges, bound)
    return [handles[result.slot or 0] for result in dispatch.results]


@lowers_recorded("dispatch", "dispatch.indirect")
def _recorded(cx: Lowering, op: Op) -> None:
    if (reference := looked_up(op)) is None:
        raise unsupported(op, f"unless {op.operand('entry_point').name} is looked up by its name in the same function")
    if (binary := binary_named(op, reference)) and (dispatch := dispatch_of(op)):
        try:
            export = binary_export(op, binary, reference)
        except LoweringError as error:
            if binary.parent is None or sum(each.name == BINARY for each in binary.parent.children) == 1:
                raise
            # The host code chooses among the binaries, and may never come here.
            fault_if(cx, op, BIT(1), FaultKind.UNSUPPORTED, partial(str, error.message))
            return
        cx.unit.compilation.note(
            binary, "the kernels ran as this machine code, so their accesses were not checked one by one"
        )
    else:
        dispatch = require_dispatch(op)
        export = dispatch.exports[0]
    ranges = bound_ranges(op)
    bound = [spans.locate(cx, range_) for range_ in ranges]
    launch = launch_of(cx, dispatch, [span.as_buffer(cx) for span in bound], [None] * len(bound))
    grid = _grid(cx, op)
    with _observed(cx, dispatch, ranges, bound):
        launch_kernel(cx, launch, export, grid)


def _grid(cx: Lowering, op: Op) -> list[Index]:
    if (source := op.optional_operand("source")) is None:
        return cx.indices([op.operand(axis) for axis in "xyz"])
    counts = Range(op.groups["source"][0], op.operand("source_offset"), 12)
    span = spans.locate(cx, counts, spans.handle_of(cx, source))
    spans.touch(cx, [counts], [span])
    return [cx.b.resize(cx.b.load(cx.b.advance(span.address, INT32, n), typ=INT32, align=1), 64) for n in range(3)]


@lowers("hal.executable.calculate_workgroups")
def _calculate_workgroups(cx: Lowering, op: Op) -> list[Lowered]:
    name = op.attributes.get("entry_point")
    target = resolve(op, name.path) if isinstance(name, SymbolRef) else None
    if (export := export_of(target) if target else None) is None:
        raise LoweringError(op.attribute_location("entry_point"), f"there is no export {name}")
    return [word(count) for count in count_workgroups(cx, op, cx.indices(op.operands("workload")), export)]
