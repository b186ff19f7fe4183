"""memref."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.abi.calls import UKERNEL
from halflow_compiler.backend import native
from halflow_compiler.backend.native import ALIGNMENT, FaultKind, storage_bits
from halflow_compiler.lower.core import access, flattening, guards, undefined
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects import descriptors
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.floats import as_bits
from halflow_compiler.lower.llvm.values import (
    BYTE,
    INT32,
    POINTER,
    VOID,
    WORD,
    Access,
    Buffer,
    Index,
    Lowered,
    Origin,
    llvm_type,
    word,
)
from halflow_compiler.model.buffers import Effect, trace
from halflow_compiler.model.functions import FUNCTIONS, signature_of
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.attributes import StridedLayout, as_integer, as_integers, as_items
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import ComplexType, MemRefType, ShapedType, bit_width

_LARGEST_STACK_BUFFER = 1 << 20
_WORKGROUP_SPACE = 3
_ATOMIC_KINDS = {
    **{kind: kind[:-1] for kind in ("addf", "addi", "mulf", "muli", "andi", "ori", "xori")},
    **{kind: f"{kind}i" for kind in ("mins", "maxs", "minu", "maxu")},
}


def shaped_type(op: Op, value: Value) -> ShapedType:
    type_ = value.type
    if not isinstance(type_, ShapedType):
        raise unsupported(op, f"on {type_}")
    layout = type_.layout if isinstance(type_, MemRefType) else None
    # A view takes its strides from its source, so the layout of its type does not matter.
    if isinstance(layout, AffineMap) and layout != AffineMap.identity(type_.rank) and not op.operands("source"):
        raise unsupported(op, f"with the layout {layout}")
    return type_


def laid_out(cx: Lowering, type_: ShapedType, base: ir.Value, sizes: Sequence[Index], origin: Origin) -> Buffer:
    """A buffer with the offset and strides of its type. Those that the type leaves open are dense."""
    buffer = memory.dense(cx.b, cx.stored_element(type_), base, sizes, origin)
    layout = type_.layout if isinstance(type_, MemRefType) else None
    if not isinstance(layout, StridedLayout):
        return buffer
    strides = (dense if fixed is None else fixed for dense, fixed in zip(buffer.strides, layout.strides, strict=True))
    return replace(buffer, offset=layout.offset or 0, strides=tuple(strides))


@lowers("memref.alloc", "memref.alloca")
def _allocate(cx: Lowering, op: Op) -> Lowered:
    b, type_ = cx.b, shaped_type(op, op.result)
    view = laid_out(cx, type_, ir.Constant(POINTER, None), cx.sizes(type_, op.operands("dynamicSizes")), Origin())
    count = b.product(view.sizes)
    if isinstance(type_, MemRefType) and type_.layout is not None:
        count = b.greatest(b.plus(memory.position(b, view, [b.minus(size, 1) for size in view.sizes]), 1), 0)
    size = memory.byte_size(b, type_.element, [count])
    is_small = isinstance(size, int) and size <= _LARGEST_STACK_BUFFER
    is_local = is_workgroup_memory(op.result) or (is_small and _ends_with_its_kernel(cx, op))
    if cx.unit.device and is_workgroup_memory(op.result):
        base = cx.unit.device.allocate(cx, op, size)
    elif op.name == "memref.alloc" and not is_local:
        base = cx.allocate(type_.element, [count]).base
        undefined.litter(cx, op, base, size)
    else:
        base = reserve_stack(cx, op, size)
    return replace(view, base=base, origin=Origin(size))


def _ends_with_its_kernel(cx: Lowering, op: Op) -> bool:
    """Whether nothing frees or outlives an allocation, which each workgroup would then leak."""
    signature = signature_of(cx.source) if cx.source.name in FUNCTIONS else None
    is_freed = any(inner.name == "memref.dealloc" for inner in cx.source.walk())
    return cx.unit.kernel is not None and op.parent is cx.source and not (is_freed or (signature and signature.results))


def reserve_stack(cx: Lowering, op: Op, size: Index) -> ir.Value:
    if isinstance(size, int) and 0 <= size <= _LARGEST_STACK_BUFFER:
        base = cx.b.stack(BYTE, size, ALIGNMENT)
        if cx.options.guards and reaches_c(op.result):
            base = cx.b.call_symbol(native.RELOCATE, POINTER, [word(cx.unit.site(native.Tile(op, size=size))), base])
    else:
        base = _grow_stack(cx, op, size)
    undefined.litter(cx, op, base, size)
    return base


def reaches_c(buffer: Value) -> bool:
    return any(each.effect is Effect.EXTERNAL or each.use.op.name == UKERNEL for each in trace(buffer).accesses)


def _grow_stack(cx: Lowering, op: Op, size: Index) -> ir.Value:
    def describe(size: int) -> str:
        return f"allocates {size} bytes on the stack, but the limit is {_LARGEST_STACK_BUFFER}; use `memref.alloc`"

    is_too_large = cx.b.icmp_unsigned(">", word(size), word(_LARGEST_STACK_BUFFER))
    guards.fault_if(cx, op, is_too_large, FaultKind.CRASH, describe, size)
    base = cx.b.alloca(BYTE, word(size))
    base.type, base.align = POINTER, ALIGNMENT
    return base


@lowers("memref.dealloc")
def _deallocate(cx: Lowering, op: Op) -> None:
    value = op.operand("memref")
    if not is_workgroup_memory(value) and not (value.producer and value.op.name == "memref.alloca"):
        cx.release(cx.buffer(value))


def is_workgroup_memory(value: Value) -> bool:
    space = value.type.space if isinstance(value.type, MemRefType) else None
    return str(space).lower().endswith("<workgroup>") or as_integer(space) == _WORKGROUP_SPACE


def element_of_op(cx: Lowering, op: Op) -> tuple[Buffer, list[Index]]:
    return cx.buffer(op.optional_operand("base") or op.operand("memref")), cx.indices(op.operands("indices"))


@lowers("memref.load")
def _load(cx: Lowering, op: Op) -> Lowered:
    return access.load(cx, op, *element_of_op(cx, op))


@lowers("memref.store")
def _store(cx: Lowering, op: Op) -> None:
    access.store(cx, op, *element_of_op(cx, op), cx[op.operand("value")])


@lowers("memref.atomic_rmw", "memref.generic_atomic_rmw")
def _update_atomically(cx: Lowering, op: Op) -> Lowered:
    return update_atomically(cx, op, *element_of_op(cx, op), functools.partial(_updated, cx, op))


def update_atomically(
    cx: Lowering, op: Op, buffer: Buffer, indices: Sequence[Index], updated: Callable[[ir.Value], ir.Value]
) -> ir.Value:
    """Gives the element's old value."""
    b = cx.b
    bits, target = storage_bits(buffer.element), memory.address(b, buffer, indices)
    if bit_width(buffer.element) != bits or not 8 <= bits <= 64 or isinstance(buffer.element, ComplexType):
        raise unsupported(op, f"on {buffer.element}")

    def emit(_mask: ir.Value | None) -> list[ir.Value]:
        retry, done = b.append_basic_block(), b.append_basic_block()
        b.branch(retry)
        b.position_at_end(retry)
        old = b.load_atomic(target, "monotonic", bits // 8, typ=llvm_type(buffer.element))
        exchange = b.cmpxchg(target, as_bits(b, old), as_bits(b, updated(old)), "acq_rel", "monotonic")
        b.cbranch(b.extract_value(exchange, 1), done, retry)
        b.position_at_end(done)
        return [old]

    return access.perform(cx, Access(op, buffer, indices, writes=True, is_atomic=True), False, emit)[0]


def _updated(cx: Lowering, op: Op, old: ir.Value) -> ir.Value:
    if op.regions:
        return cx.inline(op.regions[0].entry, [old])[0]
    kind, operand = op.string("kind") or "", op.operand("value")
    if kind == "assign":
        return cx[operand]
    return scalars.combine(cx.b, _ATOMIC_KINDS.get(kind, kind), operand.type, old, cx[operand])


@lowers("memref.copy")
def _copy(cx: Lowering, op: Op) -> None:
    source, target = cx.buffer(op.operand("source")), cx.buffer(op.operand("target"))
    guards.check_view(cx, op, source)
    guards.check_slice(cx, op, target, [0] * source.rank, source.sizes, [1] * source.rank, writes=True)
    access.copy(cx, op, source, target)


@lowers("memref.dim")
def _dim(cx: Lowering, op: Op) -> Lowered:
    return word(cx.b.pick(cx.index(op.operand("index")), cx.buffer(op.operand("source")).sizes, 0))


@lowers("memref.rank")
def _rank(cx: Lowering, op: Op) -> Lowered:
    return word(cx.buffer(op.operand("memref")).rank)


@lowers("memref.cast", "memref.memory_space_cast", "memref.assume_alignment")
def _same_buffer(cx: Lowering, op: Op) -> Lowered | None:
    buffer = cx.buffer(op.operands()[0])
    if op.results and isinstance(op.result.type, ShapedType) and op.result.type.rank != buffer.rank:
        raise unsupported(op, f"from a buffer of rank {buffer.rank} to {op.result.type}")
    return buffer if op.results else None


@lowers("arith.select")
def _select(cx: Lowering, op: Op) -> None:
    sides = zip(*(flattening.send(cx, op, op.operands(group)) for group in ("true_value", "false_value")), strict=True)
    flattening.receive(cx, op.results, [cx.b.select(cx[op.operand("condition")], *both) for both in sides])


@lowers("arith.bitcast", "arith.index_cast", "arith.index_castui")
def _cast_elements(cx: Lowering, op: Op) -> Lowered:
    buffer, element = cx.buffer(op.operand("in")), shaped_type(op, op.result).element
    if storage_bits(element) != storage_bits(buffer.element):
        raise unsupported(op, "between buffers whose elements differ in size")
    return replace(buffer, element=element)


@lowers("memref.distinct_objects")
def _same_buffers(cx: Lowering, op: Op) -> list[Lowered]:
    return [cx.buffer(value) for value in op.operands()]


@lowers("memref.prefetch")
def _prefetch(cx: Lowering, op: Op) -> None:
    target = memory.address(cx.b, cx.buffer(op.operand("memref")), cx.indices(op.operands("indices")))
    is_write, locality, is_data = (INT32(n) for n in (0, 3, 1))
    cx.b.intrinsic("prefetch", target, is_write, locality, is_data, result=VOID)


@lowers("memref.subview")
def _subview(cx: Lowering, op: Op) -> Lowered:
    offsets, sizes, steps = (cx.indices(op.mixed(group)) for group in ("offsets", "sizes", "strides"))
    view = memory.subview(cx.b, cx.buffer(op.operand("source")), offsets, sizes, steps)
    static = [size if isinstance(size, int) else None for size in op.mixed("sizes")]
    return memory.select_dims(view, memory.kept_dims(static, shaped_type(op, op.result).shape))


@lowers("memref.reinterpret_cast")
def _reinterpret(cx: Lowering, op: Op) -> Lowered:
    (offset,), sizes, strides = (tuple(cx.indices(op.mixed(group))) for group in ("offsets", "sizes", "strides"))
    source = cx.buffer(op.operand("source"))
    offset = cx.b.plus(offset, descriptors.pointer_shift(cx, source, op.operand("source")))
    return replace(source, offset=offset, sizes=sizes, strides=strides)


@lowers("memref.view")
def _view(cx: Lowering, op: Op) -> Lowered:
    b, source, type_ = cx.b, cx.buffer(op.operand("source")), shaped_type(op, op.result)
    shift = b.plus(source.offset, cx.index(op.operand("byte_shift")))
    origin = replace(source.origin, capacity=b.minus(source.origin.capacity, shift))
    sizes = cx.sizes(type_, op.operands("sizes"))
    return memory.dense(b, type_.element, b.advance(source.base, BYTE, shift), sizes, origin)


@lowers("memref.reshape")
def _reshape(cx: Lowering, op: Op) -> Lowered:
    b, shape = cx.b, cx.buffer(op.operand("shape"))
    rank = shaped_type(op, op.result).rank
    sizes = tuple(b.resize(access.load(cx, op, shape, [dim]), 64, signed=True) for dim in range(rank))
    return replace(cx.buffer(op.operand("source")), sizes=sizes, strides=memory.dense_strides(b, sizes))


@lowers("memref.transpose")
def _transpose(cx: Lowering, op: Op) -> Lowered:
    permutation = op.attributes.get("permutation")
    results = permutation.results if isinstance(permutation, AffineMap) else ()
    return memory.select_dims(cx.buffer(op.operand("in")), [dim.position for dim in results if isinstance(dim, Dim)])


def _groups(op: Op) -> list[list[int]]:
    return [as_integers(group) or [] for group in as_items(op.attributes.get("reassociation"))]


@lowers("memref.collapse_shape")
def _collapse(cx: Lowering, op: Op) -> Lowered:
    source = cx.buffer(op.operand("src"))
    sizes, strides = [], []
    for group in _groups(op):
        sizes.append(cx.b.product(source.sizes[dim] for dim in group))
        stride = source.strides[group[0]]
        for dim in group[1:]:  # the stride of a dimension of size 1 means nothing
            stride = cx.b.pick(cx.b.minus(source.sizes[dim], 1), [stride], source.strides[dim])
        strides.append(stride)
    return replace(source, sizes=tuple(sizes), strides=tuple(strides))


@lowers("memref.expand_shape")
def _expand(cx: Lowering, op: Op) -> Lowered:
    b, source, shape = cx.b, cx.buffer(op.operand("src")), shaped_type(op, op.result).shape
    sizes = cx.indices(op.mixed("output_shape")) or [1 if size is None else size for size in shape]
    strides: list[Index] = [1] * len(shape)
    for size, stride, group in zip(source.sizes, source.strides, _groups(op), strict=True):
        for dim in () if op.mixed("output_shape") else (dim for dim in group if shape[dim] is None):
            sizes[dim] = b.quotient(size, b.product(sizes[other] for other in group))
        for dim, inner in zip(group, memory.dense_strides(b, [sizes[dim] for dim in group]), strict=True):
            strides[dim] = b.times(stride, inner)
    return replace(source, sizes=tuple(sizes), strides=tuple(strides))


@lowers("memref.extract_strided_metadata", "iree_codegen.extract_strided_metadata")
def _metadata(cx: Lowering, op: Op) -> list[Lowered]:
    source = cx.buffer(op.operand("source"))
    return [*descriptors.base_and_offset(cx, op, source, op.operand("source")), *source.sizes, *source.strides]


@lowers("memref.extract_aligned_pointer_as_index")
def _pointer(cx: Lowering, op: Op) -> Lowered:
    source = op.operand("source")
    return cx.b.ptrtoint(descriptors.pointer_and_offset(cx, cx.buffer(source), source)[0], WORD)
