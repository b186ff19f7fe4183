"""Deals the iterations of an `scf.forall` to workgroups, subgroups, threads or lanes, as IREE's passes will."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from halflow_compiler.lower.core import workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.gpu.device import Device
from halflow_compiler.lower.llvm.values import WORD, Index, word
from halflow_compiler.lower.tensors.ops.forall import DEALERS, split_number
from halflow_compiler.model.functions import reachable_functions
from halflow_compiler.model.threads import Level, Mapping, cooperates, is_within_workgroup, mapping_of
from halflow_parser.ir.tree import Op


def _deal(cx: Lowering, op: Op, counts: Sequence[Index]) -> AbstractContextManager[list[Index]] | None:
    device, mapping = cx.unit.device, mapping_of(op)
    if not isinstance(device, Device) or mapping is None:
        return None
    if len(mapping.axes) != len(counts):
        raise unsupported(op, "unless its mapping has one entry for each loop")
    # Tensors cannot race. A subgroup has one of each, so its threads start only at the loop over its lanes.
    is_plain = mapping.level is Level.SUBGROUPS or not cooperates(op)
    if op.results and is_plain and mapping.level is not Level.WORKGROUPS and not device.running:
        return None
    return _iterations(cx, device, op, mapping, counts)


@contextmanager
def _iterations(
    cx: Lowering, device: Device, op: Op, mapping: Mapping, counts: Sequence[Index]
) -> Iterator[list[Index]]:
    order = sorted(range(len(counts)), key=mapping.axes.__getitem__)
    ordered, total = [counts[dim] for dim in order], cx.b.product(counts)
    with ExitStack() as nest:
        if mapping.level is Level.WORKGROUPS:
            number = nest.enter_context(_each_workgroup(cx, device, op, ordered))
        else:
            nest.enter_context(_on_threads(cx, device, op, mapping, total))
            if not mapping.is_linear:
                yield _along_axes(cx, device, nest, dict(zip(mapping.axes, counts, strict=True)))
                return
            number = _own_share(cx, device, nest, op, mapping.level, total)
        indices = dict(zip(order, split_number(cx.b, number, ordered), strict=True))
        yield [indices[dim] for dim in range(len(counts))]


@contextmanager
def _each_workgroup(cx: Lowering, device: Device, op: Op, counts: Sequence[Index]) -> Iterator[Index]:
    """The threads stay, and become those of the next workgroup."""
    b = cx.b
    grid = [*[*counts, 1][:2], b.product(counts[2:])]
    with b.loop(0, b.product(counts)) as loop:
        device.barrier(cx, op)
        with b.if_then(b.compare("==", device.thread(cx), 0)):
            device.enter_workgroup(cx, loop.index, *grid[:2])
            for axis, id_ in enumerate(split_number(b, loop.index, grid)):
                b.store(word(id_), b.advance(cx.workgroup, WORD, workgroup.ID + axis))
        yield loop.index


@contextmanager
def _on_threads(cx: Lowering, device: Device, op: Op, mapping: Mapping, total: Index) -> Iterator[None]:
    """The workgroup meets before and after a loop over its threads or subgroups."""
    if not device.running:
        if any(cooperates(function) for function in reachable_functions(op) if function is not op):
            raise unsupported(op, "with a barrier or a subgroup op in a function that it calls")
        count = device.lanes(op) if mapping.level is Level.LANES else device.threading.count
        is_known = isinstance(total, int)
        if count == 1 and cooperates(op) and not (is_known and total == 1):
            raise unsupported(op, "on a workgroup of one thread: state `workgroup_size`")
        if is_known and mapping.level is Level.THREADS and mapping.is_linear:
            count = max(min(count, total), 1)
        with device.launch(cx, count):
            yield
    elif op.results:
        raise unsupported(op, "on tensors, in code that each thread runs")
    elif mapping.level is Level.LANES or any(map(is_within_workgroup, op.ancestors())):
        yield
    else:
        device.barrier(cx, op)
        yield
        device.barrier(cx, op)


def _own_share(cx: Lowering, device: Device, nest: ExitStack, op: Op, level: Level, total: Index) -> Index:
    b, first, step = cx.b, device.thread(cx), device.running
    if level is Level.LANES:
        first, step = device.lane(cx, op), min(device.lanes(op), step)
    elif level is Level.SUBGROUPS:
        first, step = b.quotient(first, device.lanes(op)), -(-step // device.lanes(op))
        if not cooperates(op) and not any(is_within_workgroup(inner) for inner in op.walk() if inner is not op):
            nest.enter_context(b.if_then(b.compare("==", device.lane(cx, op), 0)))  # one lane does it for all
    return nest.enter_context(b.loop(first, total, step)).index


def _along_axes(cx: Lowering, device: Device, nest: ExitStack, counts: dict[int, Index]) -> list[Index]:
    loops = [
        nest.enter_context(cx.b.loop(device.thread_id(cx, axis), counts.get(axis, 1), step))
        for axis, step in enumerate(device.threading.counts)
    ]
    return [loops[axis].index for axis in counts]


DEALERS.append(_deal)
