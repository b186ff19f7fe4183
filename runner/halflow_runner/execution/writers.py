"""Adds to a shown tensor which workgroup, and on a GPU which thread, wrote each of its elements."""

from __future__ import annotations

from msgspec import structs

from halflow_compiler.backend import native
from halflow_compiler.model.dispatches import dispatch_of
from halflow_compiler.model.footprints import storage_bits
from halflow_compiler.model.functions import RETURNS
from halflow_parser.ir.tree import Op, Value
from halflow_runner.execution.call import Execution
from halflow_runner.execution.preparing import Invocation
from halflow_runner.protocol.outcomes import Shown
from halflow_runner.protocol.tensors import TensorBytes
from halflow_runner.values.arrays import element_named

Origin = tuple[Op, int]
"""A dispatch, and one of its bindings."""


def origin_of(value: Value) -> Origin | None:
    if value.producer and value.op.name == "hal.tensor.export":
        value = value.op.operands()[0]
    dispatch = dispatch_of(value.op) if value.producer else None
    slot = dispatch.results[value.index].slot if dispatch else None
    return None if slot is None else (value.op, slot)


def result_origins(invocation: Invocation, program: native.Program) -> dict[int, Origin | None]:
    if invocation.is_export:
        return {position: (invocation.target, slot) for position, slot in enumerate(invocation.result_slots(program))}
    returns = [op for op in invocation.target.children if op.name in RETURNS]
    return dict(enumerate(map(origin_of, returns[0].operands()))) if len(returns) == 1 else {}


def with_writers(shown: Shown, execution: Execution, origin: Origin | None) -> Shown:
    if origin and shown.tensor and (found := execution.thread_listener.writers.get(origin)):
        step, rest = divmod(storage_bits(element_named(shown.tensor.element)), 8 * found.unit_bytes)
        ids = [each[:: step or 1][: shown.tensor.count] for each in (found.workgroups, found.threads)]
        if rest or ids[0].size != shown.tensor.count:
            return shown
        workgroups, threads = (TensorBytes(shown.tensor.shape, "i32", each.tobytes()) for each in ids)
        return structs.replace(
            shown, writers=workgroups, grid=found.grid, threads=threads, thread_counts=found.thread_counts
        )
    if origin not in execution.writers or origin is None or shown.tensor is None:
        return shown
    writers, grid = execution.writers[origin]
    if writers.size != shown.tensor.count:
        return shown
    return structs.replace(shown, writers=TensorBytes(shown.tensor.shape, "i32", writers.tobytes()), grid=grid)
