"""MLIR attributes as immutable values. `str()` gives an MLIR spelling."""

from __future__ import annotations

import json
from typing import ClassVar

from halflow_parser.ir.types import F64, I1, I64, Type
from halflow_parser.ir.types import Attribute as Attribute
from halflow_parser.text.editable import Excerpt

DYNAMIC = -(2**63)
"""What MLIR stores in a `static_offsets`-like list where an operand gives the value."""


class OpaqueAttr(Attribute, frozen=True):
    """What we could not read, or an alias that is not defined. Checks stay quiet about it."""

    text: str

    def __str__(self) -> str:
        return self.text


class UnitAttr(Attribute, frozen=True):
    def __str__(self) -> str:
        return "unit"


class IntegerAttr(Attribute, frozen=True):
    """Also `true` and `false` (type i1), and a float written as its bits: `0x7FC00000 : f32`."""

    value: int
    type: Type = I64

    def surely_differs(self, other: Attribute) -> bool:
        return isinstance(other, DialectAttr) or (isinstance(other, IntegerAttr) and self.value != other.value)

    def __str__(self) -> str:
        if self.type == I1:
            return "true" if self.value else "false"
        return str(self.value) if self.type == I64 else f"{self.value} : {self.type}"


class FloatAttr(Attribute, frozen=True):
    value: float
    type: Type = F64

    def __str__(self) -> str:
        return f"{self.value!r} : {self.type}"


class StringAttr(Attribute, frozen=True):
    value: str

    def __str__(self) -> str:
        return json.dumps(self.value, ensure_ascii=False)


class Keyword(Attribute, frozen=True):
    """A bare word or enum case: `slt`, `storage_buffer`, `ReadOnly|Indirect`."""

    name: str

    def surely_differs(self, other: Attribute) -> bool:
        return isinstance(other, Keyword) and set(self.name.split("|")) != set(other.name.split("|"))

    def __str__(self) -> str:
        return self.name


class SymbolRef(Attribute, frozen=True):
    path: tuple[str, ...]  # `@a::@b` is ("a", "b")

    def __str__(self) -> str:
        return "::".join(f"@{name}" for name in self.path)


class TypeAttr(Attribute, frozen=True):
    type: Type

    def __str__(self) -> str:
        return str(self.type)


class ArrayAttr(Attribute, frozen=True):
    """Both `[1, 2]` and `array<i32: 1, 2>`."""

    items: tuple[Attribute, ...]

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.items))}]"


class DictAttr(Attribute, frozen=True):
    """Keys are names, except in `#hal.executable.objects`, where they are target attributes."""

    entries: tuple[tuple[str | Attribute, Attribute], ...]

    def get(self, key: str) -> Attribute | None:
        return next((value for name, value in self.entries if name == key), None)

    def __str__(self) -> str:
        entries = (str(key) if isinstance(value, UnitAttr) else f"{key} = {value}" for key, value in self.entries)
        return f"{{{', '.join(entries)}}}"


class DialectAttr(Attribute, frozen=True):
    """`#name<a, key = b> : type`. A stripped `<...>` has the name "", unless the op's format implies one."""

    name: str  # without the `#`
    parameters: tuple[tuple[str | None, Attribute], ...] = ()
    type: Type | None = None

    def get(self, key: str) -> Attribute | None:
        return next((value for name, value in self.parameters if name == key), None)

    @property
    def positional(self) -> list[Attribute]:
        return [value for name, value in self.parameters if name is None]

    def surely_differs(self, other: Attribute) -> bool:
        """A field that only one of them gives may have its default."""
        if not isinstance(other, DialectAttr) or "." not in self.name or "." not in other.name:
            return isinstance(other, IntegerAttr)
        theirs = dict(other.parameters)
        is_one_case = len(self.parameters) == len(other.parameters) == 1
        pairs = ((value, theirs[key]) for key, value in self.parameters if key in theirs and (key or is_one_case))
        return self.name != other.name or any(left.surely_differs(right) for left, right in pairs)

    def __str__(self) -> str:
        body = ", ".join(f"{name} = {value}" if name else str(value) for name, value in self.parameters)
        suffix = "" if self.type is None else f" : {self.type}"
        return f"{'#' if self.name else ''}{self.name}{f'<{body}>' if body else ''}{suffix}"


class DenseAttr(Attribute, frozen=True):
    """The literal stays text, as it may be hundreds of megabytes: `1.0`, `[[1, 2], [3, 4]]` or `"0x..."`."""

    spelling: str | Excerpt
    type: Type

    @property
    def literal(self) -> str:
        return str(self.spelling)

    def __str__(self) -> str:
        return f"dense<{self.literal}> : {self.type}"


class BlobAttr(Attribute, frozen=True):
    """A string in the resource section, which may be hundreds of megabytes."""

    contents: Excerpt

    def __str__(self) -> str:
        return f'"{self.contents}"'


class ResourceAttr(Attribute, frozen=True):
    """`dense_resource<name>`; `Document.resources` has the bytes."""

    name: str
    type: Type

    def __str__(self) -> str:
        return f"dense_resource<{self.name}> : {self.type}"


class StridedLayout(Attribute, frozen=True):
    has_one_spelling: ClassVar[bool] = True

    strides: tuple[int | None, ...]
    offset: int | None = 0

    def __str__(self) -> str:
        strides = ", ".join("?" if stride is None else str(stride) for stride in self.strides)
        offset = "" if self.offset == 0 else f", offset: {'?' if self.offset is None else self.offset}"
        return f"strided<[{strides}]{offset}>"


UNIT = UnitAttr()


def as_integer(attribute: Attribute | None) -> int | None:
    return attribute.value if isinstance(attribute, IntegerAttr) else None


def as_string(attribute: Attribute | None) -> str | None:
    """The text of a string, a keyword, or an enum attribute such as `#linalg.iterator_type<parallel>`."""
    if isinstance(attribute, DialectAttr) and len(attribute.parameters) == 1:
        attribute = attribute.parameters[0][1]
    if isinstance(attribute, Keyword):
        return attribute.name
    return attribute.value if isinstance(attribute, StringAttr) else None


def as_items(attribute: Attribute | None) -> tuple[Attribute, ...]:
    return attribute.items if isinstance(attribute, ArrayAttr) else ()


def as_integers(attribute: Attribute | None) -> list[int] | None:
    """The numbers of an array, or of a small dense vector such as `dense<2> : tensor<2xi64>`."""
    if isinstance(attribute, DenseAttr):
        return _dense_integers(attribute)
    if not isinstance(attribute, ArrayAttr):
        return None
    numbers = [item.value for item in attribute.items if isinstance(item, IntegerAttr)]
    return numbers if len(numbers) == len(attribute.items) else None


_LONGEST_SPLAT = 1024


def _dense_integers(attribute: DenseAttr) -> list[int] | None:
    literal = attribute.literal.strip()
    try:
        numbers = [int(word, 0) for word in literal.replace("[", " ").replace("]", " ").replace(",", " ").split()]
    except ValueError:
        return None
    if literal.startswith("["):
        return numbers
    count: int | None = getattr(attribute.type, "element_count", None)
    return numbers * count if count is not None and count <= _LONGEST_SPLAT else None
