"""AMD's buffer resources, and its loads straight to workgroup memory."""

from __future__ import annotations

import functools

from msgspec.structs import replace

from halflow_compiler.backend.native import storage_bits
from halflow_compiler.lower.core import access, guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.llvm.pointers import locate, pointee
from halflow_compiler.lower.dialects.memref import update_atomically
from halflow_compiler.lower.gpu.device import device_of
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.values import Buffer, Index, Lowered, Origin, number_in
from halflow_parser.ir.attributes import TypeAttr
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I8, VectorType, element_of

_KINDS = {"fadd": "add", "fmax": "maxnumf", "smax": "maxsi", "umin": "minui"}
_RAW_ATOMICS = {f"amdgpu.raw_buffer_atomic_{name}": kind for name, kind in _KINDS.items()}


@lowers("amdgpu.fat_raw_buffer_cast")
def _resource(cx: Lowering, op: Op) -> Lowered:
    return _clamped(cx, op, cx.buffer(op.operand("source")))


def _clamped(cx: Lowering, op: Op, buffer: Buffer) -> Buffer:
    b = cx.b
    if op.integer("boundsCheck") == 0:
        return buffer
    if (valid := op.optional_operand("validBytes")) is not None:
        size: Index = b.resize(cx[valid], 64)
    else:
        guards.check_view(cx, op, buffer)
        extent: Index = 1
        for count, stride in zip(buffer.sizes, buffer.strides, strict=True):
            extent = b.greatest(extent, b.times(count, stride))
        size = memory.byte_size(b, buffer.element, [extent])
    # What lies before the view stays reachable, so that messages and checks of alignment count from the binding.
    end = b.plus(memory.byte_size(b, buffer.element, [buffer.offset]), size)
    return replace(
        buffer, origin=replace(buffer.origin, capacity=b.least(end, buffer.origin.capacity), is_clamped=True)
    )


def _raw_place(cx: Lowering, op: Op) -> tuple[Buffer, list[Index]]:
    """The resource as one row, and the position in it."""
    b, buffer = cx.b, _clamped(cx, op, cx.buffer(op.operand("memref")))
    indices, skipped = (
        [b.resize(cx[n], 64, signed=True) for n in op.operands(group)] for group in ("indices", "sgprOffset")
    )
    at = functools.reduce(b.plus, skipped, b.plus(memory.position(b, buffer, indices), op.integer("indexOffset") or 0))
    return _as_row(cx, buffer), [at]


def _as_row(cx: Lowering, buffer: Buffer) -> Buffer:
    return memory.dense(cx.b, buffer.element, buffer.base, [guards.element_capacity(cx.b, buffer)], buffer.origin)


def _require_same_element(op: Op, value: Value) -> None:
    if element_of(value.type) != element_of(op.operand("memref").type):
        raise unsupported(op, "unless its value and its buffer have one element type")


@lowers("amdgpu.raw_buffer_load")
def _raw_load(cx: Lowering, op: Op) -> Lowered:
    _require_same_element(op, op.result)
    width = op.result.type.element_count if isinstance(op.result.type, VectorType) else None
    return access.load(cx, op, *_raw_place(cx, op), width)


@lowers("amdgpu.raw_buffer_store")
def _raw_store(cx: Lowering, op: Op) -> None:
    _require_same_element(op, op.operand("value"))
    access.store(cx, op, *_raw_place(cx, op), cx[op.operand("value")])


@lowers(*_RAW_ATOMICS)
def _raw_update(cx: Lowering, op: Op) -> Lowered:
    value = op.operand("value")
    if value.type != element_of(op.operand("memref").type):
        raise unsupported(op, "on more than one element")
    combined = functools.partial(scalars.combine, cx.b, _RAW_ATOMICS[op.name], value.type, cx[value])
    return update_atomically(cx, op, *_raw_place(cx, op), combined)


@lowers("rocdl.make.buffer.rsrc")
def _resource_pointer(cx: Lowering, op: Op) -> Lowered:
    if number_in(cx[op.operand("stride")]) != 0:
        raise unsupported(op, "with a stride")
    return cx[op.operand("base")]


@pointee("rocdl.make.buffer.rsrc")
def _behind_resource(cx: Lowering, op: Op) -> Origin:
    b = cx.b
    buffer, (start,) = locate(cx, op, op.operand("base"), I8)
    room = b.greatest(b.minus(buffer.origin.capacity, start), 0)
    return replace(buffer.origin, capacity=b.least(b.resize(cx[op.operand("numRecords")], 64), room), is_clamped=True)


@lowers("amdgpu.gather_to_lds")
def _gather(cx: Lowering, op: Op) -> None:
    b, moved = cx.b, op.attributes.get("transferType")
    source, target = cx.buffer(op.operand("src")), cx.buffer(op.operand("dst"))
    if not isinstance(moved, TypeAttr) or source.element != target.element or source.is_packed:
        raise unsupported(op, "unless both buffers have one element type, of whole bytes")
    width = storage_bits(moved.type) // storage_bits(source.element)

    def flat(buffer: Buffer, indices: str, skipped: Index) -> tuple[Buffer, list[Index]]:
        """The copy may run on into the next row."""
        return _as_row(cx, buffer), [b.plus(memory.position(b, buffer, cx.indices(op.operands(indices))), skipped)]

    value = access.load(cx, op, *flat(source, "srcIndices", 0), width)
    access.store(cx, op, *flat(target, "dstIndices", b.times(device_of(cx, op).lane(cx, op), width)), value)
