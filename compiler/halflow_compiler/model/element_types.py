"""The numbers by which IREE's runtime knows element types."""

from __future__ import annotations

from halflow_compiler.model.folding import fold
from halflow_parser.ir.attributes import TypeAttr
from halflow_parser.ir.tree import Value
from halflow_parser.ir.types import BF16, F16, F32, F64, I1, ComplexType, FloatType, IntegerType, Type, bit_width

KIND_SHIFT = 24  # the kind of number stands above the width in bits
INTEGER_KINDS = range(0x10, 0x14)
DENSE_ROW_MAJOR = 1

_INTEGERS = {"i": 0x10, "si": 0x11, "ui": 0x12}
_FLOAT8 = {"f8E5M2": 0x24, "f8E4M3FN": 0x25, "f8E5M2FNUZ": 0x26, "f8E4M3FNUZ": 0x27, "f8E8M0FNU": 0x28}
_KINDS: dict[Type, int] = {
    **{IntegerType(width, prefix): kind for prefix, kind in _INTEGERS.items() for width in range(2, 65)},
    **{FloatType(name, 8): kind for name, kind in _FLOAT8.items()},
    **dict.fromkeys((F16, F32, F64), 0x21),
    **dict.fromkeys(map(ComplexType, (F32, F64)), 0x23),
    BF16: 0x22,
}
_NUMBERS = {type_: kind << KIND_SHIFT | (bit_width(type_) or 0) for type_, kind in _KINDS.items()}
_NUMBERS[I1] = 0x13 << KIND_SHIFT | 8
_TYPES = {number: type_ for type_, number in _NUMBERS.items()}


def number_of(element: Type) -> int:
    """0, which fits any type, for one that the runtime does not know."""
    return _NUMBERS.get(element, 0)


def element_numbered(number: int | None) -> Type | None:
    return _TYPES.get(number or 0)


def element_in(value: Value) -> Type | None:
    """The type that an `i32` stands for."""
    written = value.op.attributes.get("type") if value.producer and value.op.name == "hal.element_type" else None
    return written.type if isinstance(written, TypeAttr) else element_numbered(fold(value))
