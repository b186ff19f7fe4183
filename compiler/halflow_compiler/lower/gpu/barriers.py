"""Barriers, on buffers and on tensors, and hints that mean nothing to threads that take turns."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.backend import threads
from halflow_compiler.backend.native import storage_bits
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.core.unit import Routine
from halflow_compiler.lower.gpu.device import Device, device_of
from halflow_compiler.lower.gpu.lanes import ALL_LANES, Exchange
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import VOID, Buffer, Index, word
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Stored, Tensor
from halflow_compiler.lower.tensors.traits import Cost, Reading
from halflow_compiler.model.threads import Level, mapping_of
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import TensorType

_MERGE = Routine(
    "halflow.gpu.merge",
    """
define void @halflow.gpu.merge(ptr noalias %shared, ptr %own, ptr %before, i64 %bytes) {
entry:
  br label %block
block:
  %first = phi i64 [ 0, %entry ], [ %next, %step ]
  %left = sub i64 %bytes, %first
  %count = call i64 @llvm.umin.i64(i64 %left, i64 256)
  %own_block = getelementptr i8, ptr %own, i64 %first
  %old_block = getelementptr i8, ptr %before, i64 %first
  %order = call i32 @memcmp(ptr %own_block, ptr %old_block, i64 %count)
  %is_same = icmp eq i32 %order, 0
  %next = add i64 %first, %count
  br i1 %is_same, label %step, label %byte
byte:
  %at = phi i64 [ %first, %block ], [ %after, %byte ]
  %own_at = getelementptr i8, ptr %own, i64 %at
  %old_at = getelementptr i8, ptr %before, i64 %at
  %shared_at = getelementptr i8, ptr %shared, i64 %at
  %new = load i8, ptr %own_at
  %old = load i8, ptr %old_at
  %theirs = load i8, ptr %shared_at
  %is_kept = icmp eq i8 %new, %old
  %merged = select i1 %is_kept, i8 %theirs, i8 %new
  store i8 %merged, ptr %shared_at
  %after = add i64 %at, 1
  %is_last = icmp eq i64 %after, %next
  br i1 %is_last, label %step, label %byte
step:
  %is_over = icmp eq i64 %next, %bytes
  br i1 %is_over, label %done, label %block
done:
  ret void
}
declare i32 @memcmp(ptr, ptr, i64)
""",
)
"""Copies to `shared` the bytes in which `own` differs from `before`."""


def _running_device(cx: Lowering) -> Device | None:
    device = cx.unit.device
    return device if isinstance(device, Device) and device.running else None


def _meet(cx: Lowering, op: Op) -> None:
    if (device := _running_device(cx)) is None:
        return
    if any((mapping := mapping_of(loop)) and loop.results and mapping.level is Level.LANES for loop in op.ancestors()):
        raise unsupported(op, "inside a loop over lanes that works on tensors")
    device.barrier(cx, op)


@lowers("gpu.barrier", "amdgpu.lds_barrier", "iree_gpu.global_subgroup_barrier", "nvvm.barrier")
@lowers("rocdl.barrier", "rocdl.s.barrier", "rocdl.s.barrier.wait")
def _barrier(cx: Lowering, op: Op) -> None:
    scope = op.string("scope") or "workgroup"
    if op.operands() or (op.integer("id") or -1) != -1 or scope not in ("workgroup", "subgroup"):
        raise unsupported(op, "for others than the threads of a workgroup or a subgroup")
    if scope == "workgroup":
        _meet(cx, op)
    elif _running_device(cx):
        _meet_lanes(cx, op, ALL_LANES)


@lowers("nvvm.bar.warp.sync", "rocdl.wave.barrier")
def _warp_barrier(cx: Lowering, op: Op) -> None:
    _meet_lanes(cx, op, cx.b.resize(cx[op.operand("mask")], 64) if op.operands() else 0)


def _meet_lanes(cx: Lowering, op: Op, needed: Index) -> None:
    lanes = Exchange(cx, op, word(0), needed)
    with cx.b.if_then(cx.b.compare("==", lanes.first, device_of(cx, op).lane(cx, op))):
        cx.b.call_symbol(threads.ORDER, VOID, [])


@lowers("amdgpu.sched_barrier", "amdgpu.memory_counter_wait", "rocdl.sched.barrier", "rocdl.sched.group.barrier")
@lowers("rocdl.s.setprio", "rocdl.s.waitcnt", "rocdl.s.barrier.signal")
def _hint(cx: Lowering, op: Op) -> None:
    pass


def _value(plan: Plan, value: Value) -> Tensor | ir.Value:
    return plan[value] if isinstance(value.type, TensorType) else plan.cx.values[value]


@lowers_tensors(
    "iree_vector_ext.to_layout", "iree_gpu.buffer_resource_cast", reads={"input": Reading.IN_PLACE}, cost=Cost.FREE
)
def _same_value(plan: Plan, op: Op) -> Tensor | ir.Value:
    return _value(plan, op.operand("input"))


@lowers_tensors("iree_gpu.value_barrier")
def _value_barrier(plan: Plan, op: Op) -> list[Tensor | ir.Value]:
    if _running_device(plan.cx) and any(isinstance(value.type, TensorType) for value in op.results):
        raise unsupported(op, "on tensors, in code that each thread runs")
    _meet(plan.cx, op)
    return [_value(plan, value) for value in op.operands()]


@lowers_tensors("iree_gpu.barrier_region")
def _barrier_region(plan: Plan, op: Op) -> list[Tensor | ir.Value]:
    """Each thread changes a copy of a tensor. The result has the changes of all."""
    cx, block, device = plan.cx, op.regions[0].entry, _running_device(plan.cx)
    given = [plan.dense(value, op) if isinstance(value.type, TensorType) else None for value in op.operands()]
    for argument, value, tensor in zip(block.arguments, op.operands(), given, strict=True):
        cx.bind(argument, tensor.buffer if tensor else cx.values[value])
    _meet(cx, op)
    terminator = cx.lower_block(block)
    results: list[Tensor | ir.Value] = []
    for position, value in enumerate(terminator.operands() if terminator else ()):
        if not isinstance(value.type, TensorType):
            results.append(cx.values[value])
            continue
        assert terminator is not None
        own = plan.take(value, terminator)
        if device is None:
            results.append(plan.owning(own, block_of(op)))
            continue
        before = given[position] if position < len(given) else None
        if before is None or op.operands()[position].type != value.type or storage_bits(own.element) < 8:
            raise unsupported(op, "unless each tensor that it yields is its input in that place, with whole bytes")
        results.append(Stored(_merge(cx, device, op, before.buffer, own)))
        cx.release(own)
    plan.leave(block)
    _meet(cx, op)
    return results


def _merge(cx: Lowering, device: Device, op: Op, before: Buffer, own: Buffer) -> Buffer:
    b, size = cx.b, memory.byte_size(cx.b, own.element, own.sizes)
    shared = memory.dense(b, own.element, device.storage(op, size), own.sizes)
    with b.if_then(b.compare("==", device.thread(cx), 0)):  # which has its turn first
        memory.copy(b, before, shared)
    cx.unit.call_routine(b, _MERGE, [shared.base, own.base, memory.address(b, before), word(size)])
    return shared
