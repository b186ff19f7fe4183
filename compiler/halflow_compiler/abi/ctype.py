"""C types: those that MLIR types lower to, and those found in debug information, in one form so that they compare."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct, structs

from halflow_compiler.abi.processors import X86_64, Processor
from halflow_compiler.diagnostics import FilePosition
from halflow_parser.ir.types import BF16, ComplexType, FloatType, IndexType, IntegerType, Type, VectorType, bit_width


class Kind(StrEnum):
    VOID = "void"
    INTEGER = "integer"  # also enums and bool; signless MLIR integers say nothing about signedness
    FLOAT = "float"
    COMPLEX = "complex"
    POINTER = "pointer"
    ARRAY = "array"
    VECTOR = "vector"
    STRUCT = "struct"
    OPAQUE = "opaque"  # unions, functions, incomplete structs: nothing can be said about them


class CType(Struct, frozen=True):
    kind: Kind
    spelling: str  # as C writes it, without a declared name: `const float *`
    size: int = 0  # in bytes; 0 when unknown
    target: CType | None = None  # what a pointer points to, or the element of an array or vector
    members: tuple[Member, ...] = ()
    is_const: bool = False
    base: str = ""  # the language's own name for a number, behind any typedef: `_Float16`, `unsigned char`
    is_signed: bool = False

    def declare(self, name: str) -> str:
        """`float *name`, `intptr_t name[2]`."""
        if self.kind is Kind.ARRAY and self.target is not None:
            count = self.size // self.target.size if self.size and self.target.size else ""
            return self.target.declare(f"{name}[{count}]")
        return f"{self.spelling}{'' if self.spelling.endswith('*') else ' '}{name}".rstrip()


class Member(Struct, frozen=True):
    name: str
    type: CType
    offset: int


class CParameter(Struct, frozen=True):
    name: str
    type: CType
    position: FilePosition | None = None


class Prototype(Struct, frozen=True):
    """A C function as its debug information describes it."""

    name: str
    result: CType
    parameters: tuple[CParameter, ...]
    is_variadic: bool = False
    position: FilePosition | None = None

    def __str__(self) -> str:
        parameters = [parameter.type.declare(parameter.name) for parameter in self.parameters]
        listed = ", ".join([*parameters, "..."] if self.is_variadic else parameters)
        return self.result.declare(f"{self.name}({listed or 'void'})")


VOID = CType(Kind.VOID, "void")

_FLOAT_SPELLINGS = {"f16": "_Float16", "bf16": "__bf16", "f32": "float", "f64": "double"}
_SMALLEST_VECTOR_REGISTER = 16
_INTEGER_SIZES = (1, 2, 4, 8)
_MOST_LEAVES = 64  # of one array; more than any descriptor has


def integer(size: int, *, is_signed: bool = True) -> CType:
    return CType(Kind.INTEGER, f"{'' if is_signed else 'u'}int{8 * size}_t", size, is_signed=is_signed)


def constant(type_: CType) -> CType:
    return structs.replace(type_, spelling=f"const {type_.spelling}", is_const=True)


def pointer_to(target: CType, pointer_size: int) -> CType:
    return CType(Kind.POINTER, target.declare("*"), pointer_size, target)


def array_of(element: CType, count: int) -> CType:
    """A count of 0 gives a flexible array member."""
    return CType(Kind.ARRAY, f"{element.spelling}[{count or ''}]", element.size * count, element)


def struct_of(name: str, fields: list[tuple[str, CType]]) -> CType:
    """Lays members out at their natural alignment, as LLVM and C both do."""
    members, end = [], 0
    for field_name, type_ in fields:
        offset = _round_up(end, _alignment(type_))
        members.append(Member(field_name, type_, offset))
        end = offset + type_.size
    size = _round_up(end, max((_alignment(type_) for _, type_ in fields), default=1))
    return CType(Kind.STRUCT, name, size, members=tuple(members))


def stored_type(type_: Type, pointer_size: int) -> CType | None:
    """The C type of an MLIR scalar or one-dimensional vector in memory; None where C has no equivalent."""
    if isinstance(type_, IndexType):
        return CType(Kind.INTEGER, "size_t", pointer_size)
    if isinstance(type_, IntegerType):
        if type_.width == 1:
            return CType(Kind.INTEGER, "bool", 1)
        size = next((size for size in _INTEGER_SIZES if type_.width <= 8 * size), None)
        return integer(size, is_signed=type_.prefix != "ui") if size else None
    if isinstance(type_, FloatType):
        if base := _FLOAT_SPELLINGS.get(type_.name):
            # Few compilers have `__bf16`, so its bits stand in.
            return CType(Kind.FLOAT, "uint16_t" if type_ == BF16 else base, type_.width // 8, base=base)
        return integer(1, is_signed=False) if type_.width <= 8 else None
    if isinstance(type_, ComplexType):
        part = stored_type(type_.part, pointer_size)
        part = part and structs.replace(part, spelling=part.base or part.spelling)
        return CType(Kind.COMPLEX, f"{part.spelling} _Complex", 2 * part.size, part) if part else None
    if isinstance(type_, VectorType) and type_.rank == 1 and (type_.element_count or 0).bit_count() == 1:
        return _vector(type_, type_.element_count or 0, pointer_size)
    return None


def passed_type(type_: Type, processor: Processor) -> CType | None:
    """The same in registers. A vector that takes several is an array of them."""
    if type_ == BF16:
        return integer(2, is_signed=False)
    if not isinstance(type_, VectorType):
        return stored_type(type_, processor.pointer_size)
    count, lanes = type_.element_count or 0, (type_.shape or (1,))[-1] or 0
    lane = _vector(type_, 1, processor.pointer_size)
    if lane is None or not count:
        return None
    padded = lane.size << (lanes - 1).bit_length()
    if lanes == 1:
        register = passed_type(type_.element, processor)
    elif padded > processor.vector_bytes:
        is_split_evenly, lanes = lanes.bit_count() == 1, processor.vector_bytes // lane.size
        register = _vector(type_, lanes, processor.pointer_size) if is_split_evenly else None
    elif padded < 8:  # only x86 keeps such lanes together, at the start of a register
        is_x86 = processor.architecture == X86_64
        register = _vector(type_, _SMALLEST_VECTOR_REGISTER // lane.size, processor.pointer_size) if is_x86 else None
    else:
        register = _vector(type_, padded // lane.size, processor.pointer_size)
    return array_of(register, count // lanes) if register and count > lanes else register


def is_packed(element: Type) -> bool:
    """Whether IREE keeps a memref of these as bytes, with several elements in each."""
    return (bit_width(element) or 8) < 8


def _vector(type_: VectorType, lanes: int, pointer_size: int) -> CType | None:
    element = stored_type(type_.element, pointer_size)
    if (
        element is None
        or element.kind is Kind.COMPLEX
        or type_.scalable
        or bit_width(type_.element) not in (8, 16, 32, 64)
    ):
        return None
    return CType(Kind.VECTOR, f"vector_{lanes}x{type_.element}", lanes * element.size, element)


def leaves(type_: CType, name: str = "", offset: int = 0) -> list[Member]:
    """The scalars and pointers in a type, each named after the member that holds it."""
    if type_.kind is Kind.STRUCT:
        return [leaf for member in type_.members for leaf in leaves(member.type, member.name, offset + member.offset)]
    element = type_.target
    if type_.kind in (Kind.ARRAY, Kind.COMPLEX) and element is not None and element.size:
        starts = range(offset, offset + max(type_.size, element.size), element.size)[:_MOST_LEAVES]
        return [leaf for start in starts for leaf in leaves(element, name, start)]
    return [Member(name, type_, offset)]


def _alignment(type_: CType) -> int:
    if type_.kind is Kind.STRUCT:
        return max((_alignment(member.type) for member in type_.members), default=1)
    if type_.kind in (Kind.ARRAY, Kind.COMPLEX) and type_.target is not None:
        return _alignment(type_.target)
    return max(type_.size, 1)


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
