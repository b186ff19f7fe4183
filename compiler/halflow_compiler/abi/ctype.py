"""C types: those that MLIR types lower to, and those found in debug information, in one form so that they compare."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct, structs

from halflow_compiler.diagnostics import FilePosition
from halflow_parser.ir.types import ComplexType, FloatType, IndexType, IntegerType, Type, VectorType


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
_INTEGER_SIZES = (1, 2, 4, 8)
_MOST_LEAVES = 64  # of one array; more than any descriptor has


def integer(size: int, *, is_signed: bool = True) -> CType:
    return CType(Kind.INTEGER, f"{'' if is_signed else 'u'}int{8 * size}_t", size)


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


def scalar_type(type_: Type, pointer_size: int) -> CType | None:
    """The C type of an MLIR scalar or one-dimensional vector; None where C has no equivalent."""
    if isinstance(type_, IndexType):
        return CType(Kind.INTEGER, "size_t", pointer_size)
    if isinstance(type_, IntegerType):
        if type_.width == 1:
            return CType(Kind.INTEGER, "bool", 1)
        size = next((size for size in _INTEGER_SIZES if type_.width <= 8 * size), None)
        return integer(size, is_signed=type_.prefix != "ui") if size else None
    if isinstance(type_, FloatType):
        if type_.name in _FLOAT_SPELLINGS:
            return CType(Kind.FLOAT, _FLOAT_SPELLINGS[type_.name], type_.width // 8)
        return integer(1, is_signed=False) if type_.width <= 8 else None
    if isinstance(type_, ComplexType):
        part = scalar_type(type_.part, pointer_size)
        return CType(Kind.COMPLEX, f"{part.spelling} _Complex", 2 * part.size, part) if part else None
    if isinstance(type_, VectorType) and type_.rank == 1 and not type_.scalable:
        element, count = scalar_type(type_.element, pointer_size), type_.element_count or 0
        if element and element.kind is not Kind.COMPLEX and count.bit_count() == 1:
            return CType(Kind.VECTOR, f"vector_{count}x{type_.element}", count * element.size, element)
    return None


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
