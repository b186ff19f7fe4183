"""`util.global` and `memref.global`."""

from __future__ import annotations

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.backend.native import ALIGNMENT, LoweringError
from halflow_compiler.lower.core import constants, flattening
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.memref import shaped_type
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import BYTE, POINTER, WORD, Buffer, Lowered, Origin, word
from halflow_parser.ir.attributes import DenseAttr, DialectAttr, ResourceAttr, SymbolRef, TypeAttr
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import DialectType, TensorType, Type


def _global_of(op: Op, attribute: str = "global") -> Op:
    reference = op.attributes.get(attribute)
    found = resolve(op, reference.path) if isinstance(reference, SymbolRef) else None
    if found is None or not found.name.endswith(".global") or not found.understood:
        raise LoweringError(op.attribute_location(attribute), f"there is no global {reference}")
    return found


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
    if special.endswith("parameter.named"):
        raise unsupported(global_, "whose value is in a parameter archive")
    if value is None or isinstance(type_, DialectType) or special == "util.uninitialized":
        return None
    if isinstance(type_, TensorType):
        return constants.constant_buffer(cx, global_, value)
    return constants.register_constant(global_, value, type_)


def initialize(cx: Lowering, global_: Op) -> None:
    """A global that is never set holds zeros."""
    type_, value = _type_of(global_), _initial_value(cx, global_)
    if isinstance(value, Buffer):
        value = cx.clone(value)
    elif isinstance(type_, TensorType):
        value = cx.allocate(type_.element, [size or 0 for size in type_.shape])
        cx.b.call_symbol("memset", POINTER, [value.base, ir.IntType(32)(0), word(value.origin.capacity)])
    if value is not None:
        _write(cx, _slot(cx, global_), flattening.flatten(cx, type_, value))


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
    global_ = _global_of(op)
    if "is_mutable" in global_.attributes or cx.source.name == "util.initializer":
        return _load_copy(cx, _slot(cx, global_), op.result)
    value = _initial_value(cx, global_)
    return _read(cx, _slot(cx, global_), op.result.type) if value is None else value


@lowers("util.global.address")
def _address(cx: Lowering, op: Op) -> Lowered:
    return _slot(cx, _global_of(op))


@lowers("util.global.load.indirect")
def _load_indirect(cx: Lowering, op: Op) -> Lowered | None:
    return _load_copy(cx, cx[op.operand("global")], op.result)


@lowers("util.global.store", "util.global.store.indirect")
def _store(cx: Lowering, op: Op) -> None:
    slot = _slot(cx, _global_of(op)) if op.name == "util.global.store" else cx[op.operand("global")]
    value = op.operand("value")
    flat = flattening.send(cx, op, [value])
    if isinstance(value.type, TensorType):
        cx.release(_read(cx, slot, value.type))
    _write(cx, slot, flat)


@lowers("memref.get_global")
def _get_buffer(cx: Lowering, op: Op) -> Lowered:
    global_, type_ = _global_of(op, "name"), shaped_type(op, op.result)
    written = global_.attributes.get("initial_value")
    contents = written if isinstance(written, DenseAttr | ResourceAttr) else None
    if contents is not None and "constant" in global_.attributes:
        buffer = constants.constant_buffer(cx, global_, contents)
        return replace(buffer, origin=replace(buffer.origin, is_readonly=1))
    sizes = cx.sizes(type_, ())
    size = memory.byte_size(cx.b, type_.element, sizes)
    if global_ not in cx.unit.buffers:
        data = bytearray(constants.elements(global_, contents)) if contents else None
        cx.unit.buffers[global_] = cx.unit.variable(ir.ArrayType(BYTE, size), data)
        cx.unit.buffers[global_].align = ALIGNMENT
    return memory.dense(cx.b, type_.element, cx.unit.buffers[global_], sizes, Origin(size))
