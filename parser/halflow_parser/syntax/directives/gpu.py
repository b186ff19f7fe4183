"""Directives of the instructions of GPUs."""

from __future__ import annotations

from halflow_parser.ir.attributes import IntegerAttr
from halflow_parser.ir.types import I32, DialectType
from halflow_parser.syntax.directives.registry import directive
from halflow_parser.syntax.op_reader import OpReader
from halflow_parser.syntax.scanner import ascii_pattern

_SHAPE = ascii_pattern(r"\d{1,4}x\d{1,4}x\d{1,4}\b")
_ADDRESS_SPACE = ascii_pattern(r"<\d++>")


@directive("mnk", "${16x16x16}")
def matrix_shape(reader: OpReader) -> None:
    sizes = reader.take(_SHAPE, "a shape such as `16x16x16`").split("x")
    reader.op.attributes |= {name: IntegerAttr(int(size), I32) for name, size in zip("mnk", sizes, strict=True)}


@directive("pointer-type", "<${1}>")
def pointer_type(reader: OpReader, group: str) -> None:
    """`<1>` is short for `!llvm.ptr<1>`."""
    if reader.character == "<":
        reader.draft.types[group] = [DialectType("!llvm.ptr", reader.take(_ADDRESS_SPACE, "an address space"))]
    else:
        reader.add_types(group, [reader.type()])


@directive("index-types", starts="[")
def index_types(reader: OpReader, group: str) -> None:
    """`[index, vector<4xindex>]`."""
    reader.expect("[")
    reader.add_types(group, reader.types_for(reader.op.groups[group]))
    reader.expect("]")
