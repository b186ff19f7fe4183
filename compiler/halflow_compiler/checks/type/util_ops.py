"""What the ops of util ask of lists, strings and assumptions."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.checks.type.constraints import ELEMENT, RANK, Types, verifies
from halflow_compiler.checks.type.operands import RULE as OPERAND
from halflow_compiler.checks.type.parts import held_type
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.attributes import as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import TensorType, UnrankedType, surely_differ

_TENSORS = (TensorType, UnrankedType)
_HOLD_ANYTHING = ("!util.object", "!util.variant")


@verifies("util.list.construct", "util.list.get", "util.list.set")
def list_items(op: Op, types: Types) -> Iterator[Diagnostic]:
    list_ = types.get("list") or types["result"]
    items = [use.type for use in op.groups.get("values") or op.groups.get("value") or ()]
    held = held_type(list_)
    for item in [types["result"]] if op.name.endswith("get") else items:
        pair = (item, held)
        is_loose = any(str(it) in _HOLD_ANYTHING for it in pair) or all(isinstance(it, _TENSORS) for it in pair)
        if not is_loose and surely_differ(item, held):
            yield ELEMENT.at(op.location, f"{list_} does not hold {item}")


@verifies("util.assume.int")
def assumption_rows(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if len(lengths := {len(as_items(row)) for row in as_items(op.attributes.get("assumptions"))} - {1}) > 1:
        message = f"the lists of assumptions have one length, or one item, but here {min(lengths)} and {max(lengths)}"
        yield RANK.at(op.attribute_location("assumptions"), message)


@verifies("util.string.format", "iree_codegen.smt.assert")
def placeholders(op: Op, _types: Types) -> Iterator[Diagnostic]:
    name, group = ("format", "args") if "args" in op.groups else ("msg", "printArgs")
    fields, given = re.findall(r"\{\{|\}\}|\{(\d*)(\})", op.string(name) or ""), len(op.groups[group])
    positions = [position for position, closer in fields if closer]
    if op.string(name) is not None and not any(positions) and len(positions) != given:
        message = f"this text has {count(len(positions), 'placeholder')}, but {op.name} gives {count(given, 'value')}"
        yield OPERAND.at(op.attribute_location(name), message)
