"""The host's hal ops: buffer views around a function's arguments, fences, and questions to the device."""

from __future__ import annotations

import fnmatch
import os

from llvmlite import ir

from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.memref import shaped_type
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import BIT, BUFFER_VIEW, LARGEST_RANK, Buffer, Lowered, llvm_type, word
from halflow_compiler.model.entry_points import view_type
from halflow_compiler.model.targets import Target
from halflow_parser.ir.attributes import DialectAttr, DictAttr
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import HAL_BUFFER_VIEW, ShapedType

_DATA, _SIZES, _RANK = range(3)


def make_view(b: Builder, op: Op, buffer: Buffer) -> ir.Value:
    """A `!hal.buffer_view` of a dense buffer."""
    if buffer.rank > LARGEST_RANK:
        raise unsupported(op, f"on a buffer view of more than {LARGEST_RANK} dimensions")
    view = b.insert_value(ir.Constant(BUFFER_VIEW, None), memory.address(b, buffer), _DATA)
    for dim, size in enumerate(buffer.sizes):
        view = b.insert_value(view, word(size), [_SIZES, dim])
    return b.insert_value(view, word(buffer.rank), _RANK)


def open_view(b: Builder, view: ir.Value, type_: ShapedType) -> Buffer:
    sizes = [b.extract_value(view, [_SIZES, dim]) if size is None else size for dim, size in enumerate(type_.shape)]
    return memory.dense(b, type_.element, b.extract_value(view, _DATA), sizes)


@lowers("hal.tensor.import")
def _import(cx: Lowering, op: Op) -> Lowered:
    source, type_ = op.operand("source"), shaped_type(op, op.result)
    if source.type != HAL_BUFFER_VIEW or op.operands("byte_offset"):
        raise unsupported(op, f"from part of a {source.type}")
    sizes = cx.sizes(type_, op.operands("target_dims"))
    return memory.dense(cx.b, type_.element, cx.b.extract_value(cx[source], _DATA), sizes)


@lowers("hal.tensor.export")
def _export(cx: Lowering, op: Op) -> Lowered:
    if op.result.type != HAL_BUFFER_VIEW:
        raise unsupported(op, f"to a {op.result.type}")
    buffer, type_ = cx.tensors.take(op.operand("source"), op), view_type(op)
    sizes = cx.sizes(type_, op.operands("source_dims"))
    return make_view(cx.b, op, memory.dense(cx.b, type_.element, buffer.base, sizes))


@lowers("hal.buffer_view.dim")
def _dim(cx: Lowering, op: Op) -> Lowered:
    dim = op.integer("index") or 0
    if not 0 <= dim < LARGEST_RANK:
        raise unsupported(op, f"of dimension {dim}")
    return cx.b.extract_value(cx[op.operand("buffer_view")], [_SIZES, dim])


@lowers("hal.buffer_view.rank")
def _rank(cx: Lowering, op: Op) -> Lowered:
    return cx.b.extract_value(cx[op.operand("buffer_view")], _RANK)


@lowers("hal.devices.get", "hal.fence.create", "hal.fence.await", "hal.fence.signal")
def _synchronous(cx: Lowering, op: Op) -> list[Lowered]:
    """There is one device, and each dispatch ends before the next op starts: a handle is null and a status is OK."""
    return [ir.Constant(llvm_type(result.type), None) for result in op.results]


@lowers("hal.devices.count")
def _device_count(cx: Lowering, op: Op) -> Lowered:
    return word(1)


@lowers("hal.device.query")
def _query(cx: Lowering, op: Op) -> list[Lowered]:
    answer, type_ = _answer(cx, op.string("category") or "", op.string("key") or ""), op.results[1].type
    if answer is None and "default_value" in op.attributes:
        return [ir.Constant(BIT, 0), constants.register_constant(op, op.attributes["default_value"], type_)]
    return [ir.Constant(BIT, int(answer is not None)), constants.scalar_constant(type_, answer or 0)]


def _answer(cx: Lowering, category: str, key: str) -> int | None:
    """What IREE's local device says; None where it does not know."""
    match category, key:
        case "hal.device.id", _:
            return any(fnmatch.fnmatchcase(name, key) for name in ("local-sync", "local-task"))
        case "hal.executable.format", _:
            return Target("llvm-cpu", key, DictAttr(()), DialectAttr("hal.executable.target")).loads_on_x86_64
        case "hal.cpu", _:
            return key in cx.unit.features
        case "hal.device", "concurrency":
            return 1
        case "hal.dispatch", "concurrency":
            return os.cpu_count() or 1
    return None
