"""What a kernel can ask: its workgroup, its constants and its bindings."""

from __future__ import annotations

import math

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.backend.native import RELOCATE, LoweringError, SharedSubspan, storage_bits
from halflow_compiler.diagnostics import Related
from halflow_compiler.lower.core import workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.regions import call_region
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.core.words import WordReader
from halflow_compiler.lower.dialects.memref import laid_out, reaches_c, shaped_type
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import POINTER, WORD, Buffer, Index, Lowered, Origin, llvm_type, word
from halflow_compiler.model.distribution import dealt_loop
from halflow_compiler.model.executables import Export
from halflow_compiler.model.interface import (
    CONSTANT_LOAD,
    STREAM_SUBSPAN,
    SUBSPAN,
    interface_of,
    slot_of,
    workgroup_ids_in,
)
from halflow_parser.ir.attributes import as_items, as_string
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import DispatchTensorType, ShapedType, bit_width

_QUERIES = ("hal.interface.workgroup", "flow.dispatch.workgroup", "stream.dispatch.workgroup")
_GRID_WORDS = {
    **{f"{prefix}.id": workgroup.ID for prefix in _QUERIES},
    **{f"{prefix}.count": workgroup.COUNT for prefix in _QUERIES},
    "gpu.block_id": workgroup.ID,
    "gpu.grid_dim": workgroup.COUNT,
    "gpu.thread_id": workgroup.THREAD,
}
_OPERATIONS_PER_ELEMENT = 8


def distributes_itself(export: Export) -> bool:
    """Whether IREE deals the iterations of an `scf.forall` to the workgroups. One workgroup can then run them all."""
    loops = (op for op in interface_of(export).walk() if op.name == "scf.forall")
    is_mapped = any("workgroup_mapping" in str(loop.attributes.get("mapping")) for loop in loops)
    is_whole = is_mapped and dealt_loop(export) is None
    return is_whole and not any(map(workgroup_ids_in, interface_of(export).functions))


def kernel_around(cx: Lowering, op: Op) -> Export:
    if cx.unit.kernel is None or cx.workgroup is None:
        raise unsupported(op, "outside a dispatch's own code")
    return cx.unit.kernel


def _dimension(op: Op) -> int:
    name = op.string("dimension")
    dimension = "xyz".find(name) if name else op.integer("dimension")
    if dimension is None or not 0 <= dimension <= 2:
        raise LoweringError(op.attribute_location("dimension"), "the grid has only the dimensions 0, 1 and 2")
    return dimension


@lowers(*_GRID_WORDS)
def _grid(cx: Lowering, op: Op) -> Lowered:
    kernel_around(cx, op)
    return cx.b.read_word(cx.workgroup, _GRID_WORDS[op.name] + _dimension(op))


@lowers(*(f"{prefix}.size" for prefix in _QUERIES), "gpu.block_dim")
def _size(cx: Lowering, op: Op) -> Lowered:
    return word(kernel_around(cx, op).thread_counts[_dimension(op)])


def _slot(op: Op, export: Export, noun: str, count: int) -> int:
    slot = slot_of(op, export.layout)
    if slot is None or not 0 <= slot < count or not export.kind.has_layout:
        message = f"{export.label} has no {noun} {slot}: its layout has {count}"
        raise LoweringError(op.location, message, Related(export.op.attribute_location("layout"), "this is the layout"))
    return slot


@lowers(CONSTANT_LOAD)
def _constant(cx: Lowering, op: Op) -> Lowered:
    export, type_ = kernel_around(cx, op), op.result.type
    interface = interface_of(export)
    slot = _slot(op, export, "constant", interface.constant_count)
    return WordReader(cx.b, cx.workgroup, workgroup.BINDINGS + 2 * interface.binding_count + slot).scalar(type_)


@lowers("hal.executable.constant.load")
def _executable_constant(cx: Lowering, op: Op) -> Lowered:
    variant, key = kernel_around(cx, op).variant, op.string("key")
    for block in variant.constant_blocks if variant else ():
        keys = [as_string(item) for item in as_items(block.attributes.get("keys"))]
        if key in keys:
            device = [ir.Constant(POINTER, None) for _ in block.regions[0].entry.arguments]
            value = call_region(cx, block.regions[0], device)[keys.index(key)]
            return cx.b.bitcast(cx.b.resize(value, bit_width(op.result.type) or 32), llvm_type(op.result.type))
    raise LoweringError(op.attribute_location("key"), f'no `hal.executable.constant.block` of this variant has "{key}"')


def _entry(cx: Lowering, slot: Index) -> ir.Value:
    """Where the launch holds the address and the length of a binding."""
    return cx.b.advance(cx.workgroup, WORD, cx.b.plus(workgroup.BINDINGS, cx.b.times(slot, 2)))


def binding_origin(cx: Lowering, slot: Index, readonly: bool) -> Origin:
    return Origin(cx.b.read_word(_entry(cx, slot), 1), slot, int(readonly))


def view_binding(
    cx: Lowering, slot: Index, type_: ShapedType, sizes: list[Index], byte_offset: Index = 0, readonly: bool = False
) -> Buffer:
    b, bits = cx.b, storage_bits(cx.stored_element(type_))
    cx.unit.expect_work(math.prod(size for size in sizes if isinstance(size, int)) * _OPERATIONS_PER_ELEMENT)
    readonly = readonly or (isinstance(type_, DispatchTensorType) and type_.access == "readonly")
    view = laid_out(cx, type_, b.read_word(_entry(cx, slot), 0, POINTER), sizes, binding_origin(cx, slot, readonly))
    skipped = b.times(byte_offset, 8 // bits) if bits < 8 else b.quotient(byte_offset, bits // 8)
    return replace(view, offset=b.plus(view.offset, skipped))


@lowers(SUBSPAN, STREAM_SUBSPAN)
def _subspan(cx: Lowering, op: Op) -> Lowered:
    export, type_ = kernel_around(cx, op), shaped_type(op, op.result)
    sizes, offset = cx.sizes(type_, op.operands("dynamic_dims")), cx.index(op.optional_operand("byte_offset") or 0)
    interface = interface_of(export)
    if op.name == STREAM_SUBSPAN:
        view = view_binding(cx, cx.index(op.operand("binding")), type_, sizes, offset)
    else:
        slot = _slot(op, export, "binding", interface.binding_count)
        view = view_binding(cx, slot, type_, sizes, offset, interface.is_read_only(slot))
    sharing = [other for own in interface.subspans if own.op is op for other in interface.subspans_of(own.slot)]
    if cx.options.guards and len(sharing) > 1 and any(reaches_c(each.value) for each in sharing):
        site = word(cx.unit.site(SharedSubspan(op)))
        return replace(view, base=cx.b.call_symbol(RELOCATE, POINTER, [site, view.base]))
    return view


@lowers("flow.dispatch.tie_shape")
def _tie_shape(cx: Lowering, op: Op) -> Lowered:
    sizes = tuple(cx.sizes(shaped_type(op, op.result), op.operands("dynamic_dims")))
    return replace(cx.buffer(op.operand("operand")), sizes=sizes, strides=memory.dense_strides(cx.b, sizes))
