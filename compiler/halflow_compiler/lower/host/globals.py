"""`util.global`."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.lower.core import constants, flattening, undefined
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.globals import global_of
from halflow_compiler.lower.host import data, devices, heap, spans
from halflow_compiler.lower.llvm.values import POINTER, WORD, Buffer, Lowered, word
from halflow_parser.ir.attributes import DialectAttr, TypeAttr
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import HAL_DEVICE, DialectType, TensorType, Type

_PLAIN_RECORDS = (
    *("!hal.buffer", "!hal.buffer_view", "!hal.fence", "!hal.file", "!util.buffer"),
    *("!stream.resource", "!stream.timepoint", "!stream.file"),
)


def _type_of(global_: Op) -> Type:
    declared = global_.attributes.get("type")
    if not isinstance(declared, TypeAttr):
        raise unsupported(global_, "without a type")
    return declared.type


def _slot(cx: Lowering, global_: Op) -> ir.Value:
    """Where a global's flattened value is kept. The global owns a tensor that is there."""
    if cx.unit.kernel is not None:
        raise unsupported(global_, "inside an executable")
    if global_ not in cx.unit.globals:
        cx.unit.globals[global_] = cx.unit.variable(ir.LiteralStructType(flattening.flat_types([_type_of(global_)])))
    return cx.unit.globals[global_]


def _initial_value(cx: Lowering, global_: Op) -> Lowered | None:
    type_, value = _type_of(global_), global_.attributes.get("initial_value")
    special = value.name if isinstance(value, DialectAttr) else ""
    if value is None or special in ("util.uninitialized", "util.null", "stream.timepoint"):
        return None
    if type_ == HAL_DEVICE:
        return devices.SOME_HANDLE
    if isinstance(type_, DialectType):
        handle = data.constant_handle(cx, global_, value)
        return spans.clone(cx, spans.whole(cx, handle)) if "is_mutable" in global_.attributes else handle
    if isinstance(type_, TensorType):
        return constants.constant_buffer(cx, global_, value)
    return constants.register_constant(global_, value, type_)


def initialize(cx: Lowering, global_: Op) -> None:
    """A number that is never set is 0. A tensor is undefined: IREE gives it no memory at all."""
    type_, value = _type_of(global_), _initial_value(cx, global_)
    if isinstance(value, Buffer):
        value = cx.clone(value)
    elif isinstance(type_, TensorType):
        value = cx.allocate(type_.element, [size or 0 for size in type_.shape])
        cx.b.call_symbol("memset", POINTER, [value.base, ir.IntType(32)(0), word(value.origin.capacity)])
        undefined.litter(cx, global_, value.base, value.origin.capacity)
    if value is not None:
        _write(cx, _slot(cx, global_), flattening.flatten(cx, type_, value))


def keep_handles(cx: Lowering) -> bool:
    """Spares what the globals hold the next sweep. False if one holds records that cannot be followed."""
    types = {each: _type_of(each) for each in cx.unit.globals if "is_mutable" in each.attributes}
    names = {each: type_.name for each, type_ in types.items() if isinstance(type_, DialectType)}
    heap.keep(cx, [read(cx, each) for each, name in names.items() if name in _PLAIN_RECORDS])
    return all(name in _PLAIN_RECORDS or name in devices.STATELESS for name in names.values())


def read(cx: Lowering, global_: Op) -> Lowered:
    return _read(cx, _slot(cx, global_), _type_of(global_))


def _write(cx: Lowering, slot: ir.Value, flat: list[ir.Value]) -> None:
    for position, value in enumerate(flat):
        cx.b.store(value, cx.b.advance(slot, WORD, position), align=1)


def _read(cx: Lowering, slot: ir.Value, type_: Type) -> Lowered:
    types = enumerate(flattening.flat_types([type_]))
    return flattening.unflatten(
        cx, type_, iter([cx.b.load(cx.b.advance(slot, WORD, n), typ=t, align=1) for n, t in types])
    )


def _load_copy(cx: Lowering, slot: ir.Value, result: Value) -> Lowered | None:
    """A later store releases the global's tensor, so the result gets its own."""
    value = _read(cx, slot, result.type)
    if not isinstance(result.type, TensorType):
        return value
    cx.tensors.define(result, cx.clone(value), owned=True)
    return None


@lowers("util.global.load")
def _load(cx: Lowering, op: Op) -> Lowered | None:
    global_ = global_of(op)
    if "is_mutable" in global_.attributes or cx.source.name == "util.initializer":
        return _load_copy(cx, _slot(cx, global_), op.result)
    value = None if isinstance(op.result.type, DialectType) else _initial_value(cx, global_)
    return _read(cx, _slot(cx, global_), op.result.type) if value is None else value


@lowers("util.global.address")
def _address(cx: Lowering, op: Op) -> Lowered:
    return _slot(cx, global_of(op))


@lowers("util.global.load.indirect")
def _load_indirect(cx: Lowering, op: Op) -> Lowered | None:
    return _load_copy(cx, cx[op.operand("global")], op.result)


@lowers("util.global.store", "util.global.store.indirect")
def _store(cx: Lowering, op: Op) -> None:
    slot = _slot(cx, global_of(op)) if op.name == "util.global.store" else cx[op.operand("global")]
    value = op.operand("value")
    flat = flattening.send(cx, op, [value])
    if isinstance(value.type, TensorType):
        cx.release(_read(cx, slot, value.type))
    _write(cx, slot, flat)
