"""How MLIR values look in LLVM.

- Integers and `index` are LLVM integers. `f32` and `f64` are LLVM floats. Narrower floats are integers that hold their
  bits; `floats.widen` and `floats.narrow` convert them. A complex number is a struct of its two parts.
- A vector of any rank is one flat LLVM vector.
- A memref, a dispatch tensor and a tensor that has been given memory are a `Buffer`.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TypeAlias

from llvmlite import ir
from msgspec import Struct

from halflow_compiler.backend.native import NO_BINDING, storage_bits
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import (
    F32,
    F64,
    STREAM_BINDING,
    ComplexType,
    DialectType,
    FloatType,
    IndexType,
    IntegerType,
    Type,
    VectorType,
)
from halflow_parser.syntax.llvm_types import aggregate_of

BIT, BYTE, INT32, WORD = ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.IntType(64)
FLOAT, DOUBLE, POINTER, VOID = ir.FloatType(), ir.DoubleType(), ir.PointerType(), ir.VoidType()
MOST_LANES = 16384  # LLVM unrolls a vector in full, which takes minutes for a much longer one

Index: TypeAlias = "int | ir.Value"
"""A 64-bit integer that is a Python `int` where it is known. `Builder.plus` and its kin keep it so."""


class UnsupportedTypeError(Exception):
    """Whoever lowers the op adds its name and place."""


class MissingSizesError(Exception):
    """An op gives fewer sizes than a type has `?`."""


class Origin(Struct, frozen=True):
    """What guards know about the memory behind a buffer."""

    capacity: Index = 2**62  # bytes from the base
    binding: Index = NO_BINDING
    is_readonly: Index = 0
    is_clamped: bool = False  # as in a GPU's buffer resource: outside it, a load gives zero and a store is dropped


class Buffer(Struct, frozen=True):
    """A strided view. The offset and strides count elements."""

    element: Type
    base: ir.Value  # the start of the allocation or binding
    offset: Index
    sizes: tuple[Index, ...]
    strides: tuple[Index, ...]
    origin: Origin = Origin()

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def is_packed(self) -> bool:
        """Whether several elements share a byte."""
        return storage_bits(self.element) < 8

    @property
    def holds_vectors(self) -> bool:
        return isinstance(self.element, VectorType)


class Access(Struct, frozen=True):
    """One element; or `width` that are adjacent in memory, along `axis`; or, where an index is a vector, one a lane."""

    op: Op
    buffer: Buffer  # of rank 0 for a raw pointer
    indices: Sequence[Index]
    width: int | None = None
    mask: ir.Value | None = None  # the lanes that take part
    axis: int = -1
    writes: bool = False
    is_atomic: bool = False  # it reads too


Lowered: TypeAlias = "ir.Value | Buffer"


@functools.cache
def llvm_type(type_: Type) -> ir.Type:
    """The type of a scalar or vector in registers. Handles such as `!hal.device` are pointers."""
    if isinstance(type_, IndexType) or type_ == STREAM_BINDING:
        return WORD
    if type_ in (F32, F64):
        return FLOAT if type_ == F32 else DOUBLE
    if isinstance(type_, IntegerType | FloatType) and 0 < type_.width <= (
        4096 if isinstance(type_, IntegerType) else 16
    ):
        return ir.IntType(type_.width)
    if isinstance(type_, ComplexType):
        return ir.LiteralStructType([llvm_type(type_.part)] * 2)
    if isinstance(type_, VectorType) and not type_.scalable and not isinstance(type_.element, ComplexType):
        if not 0 < (type_.element_count or 0) <= MOST_LANES:
            raise UnsupportedTypeError(f"{type_}: a vector may have up to {MOST_LANES} elements")
        return ir.VectorType(llvm_type(type_.element), type_.element_count)
    if (aggregate := aggregate_of(type_)) is not None:
        fields = [llvm_type(field) for field in aggregate.fields]
        if aggregate.count is None:
            return ir.LiteralStructType(fields, aggregate.is_packed)
        return ir.ArrayType(fields[0], aggregate.count)
    if isinstance(type_, DialectType):
        return POINTER
    raise UnsupportedTypeError(type_)


def storage_type(element: Type) -> ir.Type:
    """The type of an element in memory, where `i1` takes a byte."""
    in_registers = llvm_type(element)
    return ir.IntType(storage_bits(element)) if isinstance(in_registers, ir.IntType) else in_registers


def width_of(value: ir.Value) -> int | None:
    """The number of lanes; None for a scalar."""
    return value.type.count if isinstance(value.type, ir.VectorType) else None


def lane_type(type_: ir.Type) -> ir.Type:
    return type_.element if isinstance(type_, ir.VectorType) else type_


def widened(scalar: ir.Type, width: int | None) -> ir.Type:
    return scalar if width is None else ir.VectorType(scalar, width)


class Splat(ir.Constant):  # type: ignore[misc]
    """A constant vector with one value in all lanes, whose text does not grow with its width."""

    def __init__(self, lane: ir.Constant, width: int) -> None:
        self.type, self.lane, self.constant = ir.VectorType(lane.type, width), lane, ()

    def _get_reference(self) -> str:
        return f"splat ({self.lane})"


def constant(type_: ir.Type, number: int | float) -> ir.Constant:
    """A scalar, or a vector with the number in each lane."""
    scalar = ir.Constant(lane_type(type_), number)
    return Splat(scalar, type_.count) if isinstance(type_, ir.VectorType) else scalar


def number_in(value: ir.Value) -> int | float | None:
    """The number that a constant scalar, or each lane of a splat, holds."""
    lane = value.lane if isinstance(value, Splat) else value
    return lane.constant if isinstance(lane, ir.Constant) and isinstance(lane.constant, int | float) else None


def vector_constant(element: ir.Type, numbers: Sequence[int | float]) -> ir.Constant:
    return ir.Constant(ir.VectorType(element, len(numbers)), [ir.Constant(element, number) for number in numbers])


def word(index: Index) -> ir.Value:
    return _word(index) if isinstance(index, int) else index


@functools.lru_cache(maxsize=4096)
def _word(number: int) -> ir.Constant:
    return ir.Constant(WORD, int(number))


def known(value: Index) -> Index:
    """A constant word as a Python `int`; anything else as it is."""
    number = number_in(value) if isinstance(value, ir.Constant) and value.type == WORD else None
    return value if number is None else int(number)
