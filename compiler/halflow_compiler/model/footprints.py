"""How many bytes a tensor holds, and which bytes of its binding a subspan covers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

from halflow_compiler.model.dispatches import Dispatch
from halflow_compiler.model.encodings import digits_of
from halflow_compiler.model.folding import fold, fold_shape
from halflow_compiler.model.interface import Interface, Subspan
from halflow_parser.ir.attributes import StridedLayout
from halflow_parser.ir.tree import Value
from halflow_parser.ir.types import (
    I1,
    IndexType,
    IntegerType,
    MemRefType,
    ShapedType,
    TensorType,
    Type,
    VectorType,
    bit_width,
)

PACKED_I1 = IntegerType(1, "packed i")


class Extent(Struct, frozen=True):
    """Where a subspan lies in its binding."""

    type: TensorType
    offset: int  # in bytes
    span: int  # in elements, with the gaps between them

    @property
    def is_dense(self) -> bool:
        return self.span == self.type.element_count

    @property
    def end_bit(self) -> int:
        return 8 * self.offset + self.span * storage_bits(self.type.element)


def storage_bits(element: Type) -> int:
    """What an element takes in memory here. Two- and four-bit elements are packed."""
    width = bit_width(element) or 64
    if isinstance(element, VectorType):
        width = max((element.element_count or 1) * (bit_width(element.element) or 64), 8)
    return width if width in (2, 4) or element == PACKED_I1 else max(8, 1 << (width - 1).bit_length())


def element_bytes(element: Type) -> int | None:
    """None where IREE packs elements or the target decides: below a byte, and for `index`."""
    if isinstance(element, VectorType):
        return (element_bytes(element.element) or 0) * (element.element_count or 0) or None
    width = 8 if element == I1 else bit_width(element)
    is_plain = width is not None and width >= 8 and width.bit_count() == 1 and not isinstance(element, IndexType)
    return width // 8 if width and is_plain else None


def bytes_of(type_: Type, dynamic_dims: Sequence[Value], known: Mapping[Value, int] | None = None) -> int | None:
    """From the first element to the end of the last. None for a type with an encoding, which may pad it."""
    if not isinstance(type_, ShapedType) or getattr(type_, "encoding", None) is not None:
        return None
    sizes, width = _sizes(type_, dynamic_dims, known), element_bytes(type_.element)
    span = None if sizes is None else _elements_spanned(type_, sizes)
    return None if span is None or width is None else span * width


def _sizes(type_: ShapedType, dynamic_dims: Sequence[Value], known: Mapping[Value, int] | None) -> list[int] | None:
    sizes = [size for size in fold_shape(type_, dynamic_dims, known) if size is not None and size >= 0]
    return sizes if len(sizes) == type_.rank else None


def _elements_spanned(type_: ShapedType, sizes: Sequence[int]) -> int | None:
    """With the gaps between them. None if a stride is not known."""
    if not isinstance(type_, MemRefType) or type_.layout is None or 0 in sizes:
        return math.prod(sizes)
    strides = type_.layout.strides if isinstance(type_.layout, StridedLayout) else ()
    steps = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=False) if stride is not None]
    return sum(steps) + 1 if len(steps) == len(sizes) else None


def extent_of(subspan: Subspan, known: Mapping[Value, int]) -> Extent | None:
    """Where a run lays the subspan out. Unlike `bytes_spanned`, it holds for packed elements and for `index`."""
    type_, offset = subspan.value.type, _start(subspan, known)
    if not isinstance(type_, ShapedType) or offset is None or offset < 0:
        return None
    if (sizes := _sizes(type_, subspan.dynamic_dims, known)) is None:
        return None
    if digits := digits_of(subspan.value):
        tiled = tuple(digit.size or -(-(sizes[digit.dim] + digit.padding) // digit.step) for digit in digits)
        return Extent(TensorType(tiled, type_.element), offset, math.prod(tiled))
    span = max(math.prod(sizes), _elements_spanned(type_, sizes) or 0)
    span += static_offset(type_) if span else 0
    if isinstance(type_.element, VectorType):
        lanes = storage_bits(type_.element) // storage_bits(type_.element.element)
        return Extent(TensorType((*sizes, lanes), type_.element.element), offset, span * lanes)
    return Extent(TensorType(tuple(sizes), type_.element), offset, span)


def _start(subspan: Subspan, known: Mapping[Value, int] | None) -> int | None:
    return 0 if subspan.byte_offset is None else fold(subspan.byte_offset, known)


def bytes_spanned(subspan: Subspan, known: Mapping[Value, int] | None = None) -> range | None:
    start = _start(subspan, known)
    size = bytes_of(subspan.value.type, subspan.dynamic_dims, known)
    return None if start is None or size is None or static_offset(subspan.value.type) else range(start, start + size)


def static_offset(type_: Type) -> int:
    """The number of elements in the `offset:` of a memref type; 0 if it has none or a dynamic one."""
    layout = type_.layout if isinstance(type_, MemRefType) else None
    return (layout.offset or 0) if isinstance(layout, StridedLayout) else 0


def constants_passed(dispatch: Dispatch, interface: Interface, host: Mapping[Value, int]) -> dict[Value, int]:
    """The kernel's values that this dispatch fixes, as `known` for folding. `host` is what is known around it."""
    numbers = {slot: fold(use.value, host) for slot, use in enumerate(dispatch.constants)}
    return {read.value: number for read in interface.constants if (number := numbers.get(read.slot)) is not None}
