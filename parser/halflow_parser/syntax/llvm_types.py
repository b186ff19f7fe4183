"""The parts of `!llvm.array` and `!llvm.struct`, whose bodies a `DialectType` keeps as text."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from halflow_parser.ir.types import UNKNOWN, DialectType, Type
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.parser import parse_piece

_ARRAY = re.compile(r"<\s*(\d{1,18})\s*x(.+)>")
_STRUCT = re.compile(rf"<\s*(?:({scanner.STRING_TEXT})\s*,\s*)?(packed\s*)?\((.*)\)\s*>")
_WITHOUT_PREFIX = re.compile(r"(?:ptr|array|struct|func|void|token|metadata)\b")


class Aggregate(Struct, frozen=True):
    fields: tuple[Type, ...]  # of an array, its one element type
    count: int | None = None  # None for a struct
    is_packed: bool = False
    name: str = ""

    def field(self, position: int) -> Type:
        if not 0 <= position < (len(self.fields) if self.count is None else self.count):
            return UNKNOWN
        return self.fields[position if self.count is None else 0]


@functools.lru_cache(maxsize=1024)
def aggregate_of(type_: Type) -> Aggregate | None:
    """None for any other type, and for a struct whose fields are not written."""
    if not isinstance(type_, DialectType):
        return None
    if type_.name == "!llvm.array" and (array := _ARRAY.fullmatch(type_.body)):
        return Aggregate((_inner_type(array[2]),), int(array[1]))
    if type_.name == "!llvm.struct" and (struct := _STRUCT.fullmatch(type_.body)):
        fields = tuple(map(_inner_type, _split(struct[3])))
        return Aggregate(fields, None, bool(struct[2]), scanner.unquote(struct[1] or '""'))
    return None


def member_type(type_: Type, path: Iterable[int]) -> Type:
    """What `llvm.extractvalue` gives; unknown if there is no such member."""
    for position in path:
        aggregate = aggregate_of(type_)
        type_ = aggregate.field(position) if aggregate else UNKNOWN
    return type_


def _inner_type(text: str) -> Type:
    text = text.strip()
    try:
        type_: Type = parse_piece("type", f"!llvm.{text}" if _WITHOUT_PREFIX.match(text) else text, {})
    except scanner.ParseError:
        return UNKNOWN
    return type_


def _split(fields: str) -> Iterator[str]:
    start = depth = 0
    for position, character in enumerate(fields):
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            yield fields[start:position]
            start = position + 1
    if fields.strip():
        yield fields[start:]
