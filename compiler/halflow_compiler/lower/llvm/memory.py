"""Views of buffers, and unguarded loads, stores and copies."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.backend.native import storage_bits
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import (
    BIT,
    BYTE,
    INT32,
    POINTER,
    VOID,
    WORD,
    Buffer,
    Index,
    Origin,
    constant,
    known,
    llvm_type,
    storage_type,
    vector_constant,
    widened,
    width_of,
    word,
)
from halflow_parser.ir.affine import AffineMap
from halflow_parser.ir.attributes import StridedLayout
from halflow_parser.ir.types import MemRefType, ShapedType, Type


def dense_strides(b: Builder, sizes: Sequence[Index]) -> tuple[Index, ...]:
    strides: list[Index] = [1]
    for size in reversed(sizes[1:]):
        strides.append(b.times(strides[-1], size))
    return tuple(reversed(strides)) if sizes else ()


def static_strides(b: Builder, type_: ShapedType, sizes: Sequence[Index]) -> tuple[Index | None, ...]:
    """The strides that a memref's type implies; None where it leaves one open."""
    layout = type_.layout if isinstance(type_, MemRefType) else None
    if layout is None or layout == AffineMap.identity(type_.rank):
        return dense_strides(b, sizes)
    return layout.strides if isinstance(layout, StridedLayout) else (None,) * type_.rank


def dense(b: Builder, element: Type, base: ir.Value, sizes: Sequence[Index], origin: Origin | None = None) -> Buffer:
    return Buffer(element, base, 0, tuple(sizes), dense_strides(b, sizes), origin or Origin())


def is_dense(buffer: Buffer) -> bool:
    """Whether the view is known to be row-major without gaps. It may have an offset."""
    inner: Index = 1
    for size, stride in zip(reversed(buffer.sizes), reversed(buffer.strides), strict=True):
        if isinstance(size, int) and size == 1:
            continue
        if _factors(stride) != (expected := _factors(inner)):
            return False
        inner = _Product(expected, _factors(size))
    return True


def is_plain(buffer: Buffer) -> bool:
    """Whether an address and sizes describe the buffer."""
    return is_dense(buffer) and (not buffer.is_packed or (isinstance(buffer.offset, int) and not buffer.offset))


class _Product:
    """Two factors that `is_dense` multiplies without emitting code."""

    def __init__(self, left: tuple[int, list[int]], right: tuple[int, list[int]]) -> None:
        self.factors = (left[0] * right[0], sorted(left[1] + right[1]))


def _factors(index: Index) -> tuple[int, list[int]]:
    """A product as its known factor and the identities of the others."""
    if isinstance(index, _Product):
        return index.factors
    if isinstance(index, ir.Instruction) and index.opname == "mul":
        return _Product(*map(_factors, index.operands)).factors
    index = known(index)
    return (index, []) if isinstance(index, int) else (1, [id(index)])


def byte_size(b: Builder, element: Type, sizes: Sequence[Index]) -> Index:
    bits, count = storage_bits(element), b.product(sizes)
    return b.times(count, bits // 8) if bits >= 8 else b.ceil_quotient(count, 8 // bits)


def position(b: Builder, buffer: Buffer, indices: Sequence[Index]) -> Index:
    """How many elements lie between the base and an element."""
    total = buffer.offset
    for index, stride in zip(indices, buffer.strides, strict=True):
        total = b.plus(total, b.times(index, stride))
    return total


def address(b: Builder, buffer: Buffer, indices: Sequence[Index] | None = None) -> ir.Value:
    """Of an element, by default the first. For packed elements it is that of the byte."""
    return _address_at(b, buffer, buffer.offset if indices is None else position(b, buffer, indices))


def _address_at(b: Builder, buffer: Buffer, at: Index) -> ir.Value:
    if buffer.is_packed:
        return b.advance(buffer.base, BYTE, b.quotient(at, 8 // storage_bits(buffer.element)))
    return b.advance(buffer.base, storage_type(buffer.element), at)


def subview(
    b: Builder, buffer: Buffer, offsets: Sequence[Index], sizes: Sequence[Index], steps: Sequence[Index] | None = None
) -> Buffer:
    strides = buffer.strides if steps is None else tuple(map(b.times, buffer.strides, steps))
    return replace(buffer, offset=position(b, buffer, offsets), sizes=tuple(sizes), strides=strides)


def select_dims(buffer: Buffer, dims: Sequence[int]) -> Buffer:
    """Permutes the dimensions, or drops some of size 1."""
    sizes, strides = (tuple(values[dim] for dim in dims) for values in (buffer.sizes, buffer.strides))
    return replace(buffer, sizes=sizes, strides=strides)


def kept_dims(sizes: Sequence[Index | None], shape: Sequence[int | None]) -> list[int]:
    """Which dimensions of a slice remain in its rank-reduced type. Pass the op's static sizes, None where dynamic."""
    kept: list[int] = []
    for dim, size in enumerate(sizes):
        is_unit = isinstance(size, int) and size == 1
        is_needed = len(shape) - len(kept) == len(sizes) - dim
        if len(kept) < len(shape) and (is_needed or not is_unit or shape[len(kept)] == 1):
            kept.append(dim)
    return kept


def load(
    b: Builder, buffer: Buffer, indices: Sequence[Index], width: int | None = None, mask: ir.Value | None = None
) -> ir.Value:
    """One element; or `width` that are adjacent in memory; or, where an index is a vector, one for each lane.

    Lanes that `mask` turns off are not read, and give zero.
    """
    at = word(position(b, buffer, indices))
    if buffer.is_packed:
        return _load_packed(b, buffer, each_lane(b, at, width), mask)
    stored = widened(storage_type(buffer.element), width_of(at) or width)
    value = _load_raw(b, _address_at(b, buffer, at), stored, _alignment(buffer), mask)
    scalar = llvm_type(buffer.element)
    return b.resize(value, scalar.width) if isinstance(scalar, ir.IntType) else value


def store(b: Builder, buffer: Buffer, indices: Sequence[Index], value: ir.Value, mask: ir.Value | None = None) -> None:
    """The counterpart of `load`."""
    at = word(position(b, buffer, indices))
    if buffer.is_packed:
        _store_packed(b, buffer, each_lane(b, at, width_of(value)), value, mask)
        return
    if isinstance(llvm_type(buffer.element), ir.IntType):
        value = b.resize(value, storage_bits(buffer.element))
    target, alignment = _address_at(b, buffer, at), _alignment(buffer)
    if mask is None and width_of(target) is None:
        b.store(value, target, align=alignment)
        return
    name = "masked.store" if width_of(target) is None else "masked.scatter"
    arguments = value, target, ir.Constant(INT32, alignment), _mask_or_all(mask, value.type)
    b.intrinsic(name, *arguments, result=VOID, overloads=[value.type, target.type])


def _alignment(buffer: Buffer) -> int:
    return min(max(storage_bits(buffer.element) // 8, 1), 4)


def _mask_or_all(mask: ir.Value | None, type_: ir.VectorType) -> ir.Value:
    return constant(ir.VectorType(BIT, type_.count), 1) if mask is None else mask


def _load_raw(b: Builder, source: ir.Value, type_: ir.Type, alignment: int, mask: ir.Value | None) -> ir.Value:
    if mask is None and width_of(source) is None:
        return b.load(source, typ=type_, align=alignment)
    name = "masked.load" if width_of(source) is None else "masked.gather"
    arguments = source, ir.Constant(INT32, alignment), _mask_or_all(mask, type_), ir.Constant(type_, None)
    return b.intrinsic(name, *arguments, result=type_, overloads=[type_, source.type])


def each_lane(b: Builder, at: Index, width: int | None) -> Index:
    return at if width is None or width_of(word(at)) else b.plus(at, vector_constant(WORD, range(width)))


def _shift_in_byte(b: Builder, buffer: Buffer, at: ir.Value) -> ir.Value:
    bits = storage_bits(buffer.element)
    return b.resize(b.times(b.remainder(at, 8 // bits), bits), 8)


def _load_packed(b: Builder, buffer: Buffer, at: ir.Value, mask: ir.Value | None) -> ir.Value:
    byte = _load_raw(b, _address_at(b, buffer, at), widened(BYTE, width_of(at)), 1, mask)
    return b.resize(b.lshr(byte, _shift_in_byte(b, buffer, at)), storage_bits(buffer.element))


def _store_packed(b: Builder, buffer: Buffer, at: ir.Value, value: ir.Value, mask: ir.Value | None) -> None:
    if (width := width_of(value)) is not None:
        with b.loop(0, width) as lane, b.if_then(b.extract_element(_mask_or_all(mask, value.type), lane.index)):
            _store_packed(b, buffer, b.extract_element(at, lane.index), b.extract_element(value, lane.index), None)
        return
    target, shift = _address_at(b, buffer, at), _shift_in_byte(b, buffer, at)
    # Atomic, since another thread may own the rest of the byte.
    b.atomic_rmw("and", target, b.not_(b.shl(ir.Constant(BYTE, 2**value.type.width - 1), shift)), "monotonic")
    b.atomic_rmw("or", target, b.shl(b.resize(value, 8), shift), "monotonic")


def copy(b: Builder, source: Buffer, target: Buffer) -> None:
    """Copies between views of one shape, on this thread."""
    rows = next(dim for dim in range(source.rank + 1) if _are_dense_from(dim, source, target))
    with ExitStack() as nest:
        indices: list[Index] = [nest.enter_context(b.loop(0, size)).index for size in source.sizes[:rows]]
        if rows == source.rank:
            store(b, target, indices, load(b, source, indices))
            return
        indices += [0] * (source.rank - rows)
        count = word(byte_size(b, source.element, source.sizes[rows:]))
        b.call_symbol("memmove", POINTER, [address(b, target, indices), address(b, source, indices), count])


def _are_dense_from(dim: int, *buffers: Buffer) -> bool:
    inner = range(dim, buffers[0].rank)
    return not inner or all(not buffer.is_packed and is_dense(select_dims(buffer, inner)) for buffer in buffers)
