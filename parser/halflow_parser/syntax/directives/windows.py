"""Directives for the ops of iree_linalg_ext that slide a window."""

from __future__ import annotations

from halflow_parser.ir.attributes import ArrayAttr, Attribute
from halflow_parser.syntax.directives.operands import mixed
from halflow_parser.syntax.directives.registry import directive
from halflow_parser.syntax.op_reader import OpReader


@directive("nested-mixed", "[[${{}}]]")
def nested_mixed(reader: OpReader, group: str) -> None:
    """`[[2], [%n, 3]]`: a list of what `mixed` reads."""

    def inner() -> Attribute:
        mixed(reader, group)
        return reader.op.attributes[f"static_{group}"]

    reader.set_attribute(f"static_{group}", lambda: ArrayAttr(tuple(reader.bracketed("[", inner))))
