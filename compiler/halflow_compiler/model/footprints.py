"""How many bytes a tensor holds, and which bytes of its binding a subspan covers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from halflow_compiler.model.dispatches import Dispatch
from halflow_compiler.model.folding import fold, fold_shape
from halflow_compiler.model.interface import Interface, Subspan
from halflow_parser.ir.attributes import StridedLayout
from halflow_parser.ir.tree import Value
from halflow_parser.ir.types import I1, IndexType, MemRefType, ShapedType, Type, VectorType, bit_width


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
    sizes = [size for size in fold_shape(type_, dynamic_dims, known) if size is not None and size >= 0]
    if len(sizes) < type_.rank or (width := element_bytes(type_.element)) is None:
        return None
    if not isinstance(type_, MemRefType) or type_.layout is None or 0 in sizes:
        return math.prod(sizes) * width
    strides = type_.layout.strides if isinstance(type_.layout, StridedLayout) else ()
    steps = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=False) if stride is not None]
    return (sum(steps) + 1) * width if len(steps) == len(sizes) else None


def bytes_spanned(subspan: Subspan, known: Mapping[Value, int] | None = None) -> range | None:
    start = 0 if subspan.byte_offset is None else fold(subspan.byte_offset, known)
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
