"""MLIR types as immutable values. `str()` gives the MLIR spelling."""

from __future__ import annotations

import math
import re
from typing import ClassVar

from msgspec import Struct

Shape = tuple[int | None, ...]
"""Sizes by dimension; None is `?`."""


class Attribute(Struct, frozen=True, cache_hash=True):
    """The base of all attributes, which types hold too. Aliases are already replaced by what they stand for."""

    has_one_spelling: ClassVar[bool] = False

    def surely_differs(self, other: Attribute) -> bool:
        """Whether MLIR would tell the two apart. One attribute may have several spellings."""
        return False


class Type(Struct, frozen=True, cache_hash=True):
    """The base of all types. Aliases are already replaced by what they stand for."""


class UnknownType(Type, frozen=True):
    """What we could not read or infer. Checks stay quiet about it."""

    def __str__(self) -> str:
        return "<unknown>"


class IntegerType(Type, frozen=True):
    width: int
    prefix: str = "i"  # i, si or ui

    def __str__(self) -> str:
        return f"{self.prefix}{self.width}"


class IndexType(Type, frozen=True):
    def __str__(self) -> str:
        return "index"


class FloatType(Type, frozen=True):
    name: str  # f32, bf16, f8E4M3FN, ...
    width: int

    def __str__(self) -> str:
        return self.name


class ComplexType(Type, frozen=True):
    part: Type

    def __str__(self) -> str:
        return f"complex<{self.part}>"


class ShapedType(Type, frozen=True):
    """A ranked tensor, memref, vector or dispatch tensor."""

    shape: Shape
    element: Type

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dynamic_dims(self) -> int:
        return self.shape.count(None)

    @property
    def element_count(self) -> int | None:
        return None if None in self.shape else math.prod(size or 0 for size in self.shape)

    def _spell(self, keyword: str, *extras: Attribute | None) -> str:
        sizes = "".join(f"{'?' if size is None else size}x" for size in self.shape)
        return f"{keyword}<{sizes}{self.element}{''.join(f', {extra}' for extra in extras if extra is not None)}>"


class TensorType(ShapedType, frozen=True):
    encoding: Attribute | None = None

    def __str__(self) -> str:
        return self._spell("tensor", self.encoding)


class MemRefType(ShapedType, frozen=True):
    layout: Attribute | None = None  # a StridedLayout or an AffineMap
    space: Attribute | None = None

    def __str__(self) -> str:
        return self._spell("memref", self.layout, self.space)


class VectorType(ShapedType, frozen=True):
    scalable: tuple[int, ...] = ()  # the dimensions written `[4]`

    def __str__(self) -> str:
        sizes = "".join(f"[{size}]x" if dim in self.scalable else f"{size}x" for dim, size in enumerate(self.shape))
        return f"vector<{sizes}{self.element}>"


class DispatchTensorType(ShapedType, frozen=True):
    """`!iree_tensor_ext.dispatch.tensor`, or the older `!flow.dispatch.tensor`."""

    access: str = "readwrite"  # readonly, writeonly or readwrite
    encoding: Attribute | None = None

    def __str__(self) -> str:
        return f"!iree_tensor_ext.dispatch.tensor<{self.access}:{self._spell('tensor', self.encoding)}>"


class UnrankedType(Type, frozen=True):
    container: str  # tensor or memref
    element: Type
    space: Attribute | None = None

    def __str__(self) -> str:
        return f"{self.container}<*x{self.element}{'' if self.space is None else f', {self.space}'}>"


class FunctionType(Type, frozen=True):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def __str__(self) -> str:
        results = ", ".join(map(str, self.results))
        return f"({', '.join(map(str, self.inputs))}) -> {results if len(self.results) == 1 else f'({results})'}"


class DialectType(Type, frozen=True):
    """Any other type. The body is kept as text, so one type may have several spellings."""

    name: str  # `!hal.device`, `!stream.resource`, `tuple`, `none`
    body: str = ""  # with its angle brackets

    def __str__(self) -> str:
        return self.name + self.body


UNKNOWN = UnknownType()
INDEX = IndexType()
I1, I8, I16, I32, I64 = (IntegerType(width) for width in (1, 8, 16, 32, 64))
F16, BF16, F32, F64 = FloatType("f16", 16), FloatType("bf16", 16), FloatType("f32", 32), FloatType("f64", 64)
HAL_DEVICE = DialectType("!hal.device")
HAL_BUFFER_VIEW = DialectType("!hal.buffer_view")
STREAM_BINDING = DialectType("!stream.binding")
LLVM_POINTER = DialectType("!llvm.ptr")
# Bodies that have one spelling.
_ONE_WORD = re.compile(r"<(?:[*?]|[a-z]\w*|!\w+\.[\w.]+)>")
_PLAIN_TYPES = re.compile(r"[\w<>,?]*")


def element_of(type_: Type) -> Type:
    """The element type of a container; any other type is its own element."""
    return type_.element if isinstance(type_, ShapedType | UnrankedType) else type_


def bit_width(type_: Type) -> int | None:
    """The width of a scalar on a 64-bit target."""
    if isinstance(type_, (IntegerType, FloatType)):
        return type_.width
    if isinstance(type_, ComplexType):
        return 2 * part if (part := bit_width(type_.part)) else None
    return 64 if isinstance(type_, IndexType) else None


def surely_differ(left: Type, right: Type) -> bool:
    """Whether MLIR would tell two types apart. Parts that we keep as text never count as a difference."""
    if left == right or isinstance(left, UnknownType) or isinstance(right, UnknownType):
        return False
    if type(left) is not type(right):
        return True
    if isinstance(left, DialectType) and isinstance(right, DialectType):
        return left.name != right.name or _bodies_differ(left, right)
    if isinstance(left, FunctionType) and isinstance(right, FunctionType):
        return lists_surely_differ(left.inputs, right.inputs) or lists_surely_differ(left.results, right.results)
    if isinstance(left, UnrankedType) and isinstance(right, UnrankedType):
        return left.container != right.container or surely_differ(left.element, right.element)
    if isinstance(left, ShapedType) and isinstance(right, ShapedType):
        return left.shape != right.shape or surely_differ(left.element, right.element) or _extras_differ(left, right)
    return True


def _bodies_differ(left: DialectType, right: DialectType) -> bool:
    bodies = {side.body.replace(" ", "") for side in (left, right)}
    is_plain = _PLAIN_TYPES if left.name in ("tuple", "!util.list", "!util.ptr") else _ONE_WORD
    return len(bodies) > 1 and all(map(is_plain.fullmatch, bodies))


def lists_surely_differ(left: tuple[Type, ...], right: tuple[Type, ...]) -> bool:
    return len(left) != len(right) or any(map(surely_differ, left, right))


def _attributes_differ(left: Attribute | None, right: Attribute | None) -> bool:
    return left is not right if left is None or right is None else left.surely_differs(right)


def _extras_differ(left: ShapedType, right: ShapedType) -> bool:
    if isinstance(left, MemRefType) and isinstance(right, MemRefType):
        both_plain = all(layout is None or layout.has_one_spelling for layout in (left.layout, right.layout))
        return (both_plain and left.layout != right.layout) or _attributes_differ(left.space, right.space)
    if isinstance(left, DispatchTensorType) and isinstance(right, DispatchTensorType):
        return left.access != right.access or _attributes_differ(left.encoding, right.encoding)
    if isinstance(left, TensorType) and isinstance(right, TensorType):
        return _attributes_differ(left.encoding, right.encoding)
    return True
