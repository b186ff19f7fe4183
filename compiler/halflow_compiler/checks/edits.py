"""The text changes that several quick fixes share."""

from __future__ import annotations

import itertools
import re

from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Edit, Fix
from halflow_compiler.model.executables import Export, executable_around
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.layouts import has_descriptor_sets, layout_of
from halflow_compiler.model.spelling import (
    binding_spellings,
    constant_count_spelling,
    find_spelled,
    layout_spelling,
    operand_type_spelling,
)
from halflow_parser.ir.tree import Location, Op, Use


def replace_number(location: Location, number: int) -> Edit:
    """Keeps the `: index` that the generic form writes after a number."""
    digits = re.match(r"-?\w*", location.text)
    return Edit(Location(location.op, location.start, location.start + (digits.end() if digits else 0)), str(number))


def line_break_at(op: Op) -> str:
    """What separates a new op from this one: a line break with its indent, or a blank if it shares its line."""
    return _gap_before(op.document.text, op.start)


def _gap_before(text: str, offset: int) -> str:
    before = text[text.rfind("\n", 0, offset) + 1 : offset]
    return " " if before.strip() else f"\n{before}"


def fresh_name(op: Op, stem: str) -> str:
    """A value name like `stem` that the function around `op` does not use yet."""
    scope = next((holder for holder in op.ancestors() if holder.definition and holder.definition.is_isolated), None)
    text = (scope or op.document).extent.text
    name = "%" + re.sub(r"^(?=\d)", "v", stem.lstrip("%").replace("#", "_"))
    return next(candidate for n in itertools.count() if (candidate := f"{name}_{n}" if n else name) not in text)


def layout_holders(export: Export) -> list[Op]:
    """The export and the ops of its kernel that repeat its layout. Empty if another export has that layout too."""
    executable = executable_around(export.op)
    spelling = layout_spelling(export.op)
    if executable and any(e.name != export.name and layout_spelling(e.op) == spelling for e in executable.exports):
        return []
    return [op for op in (export.op, *interface_of(export).ops) if layout_of(op) == export.layout]


def set_constant_count(export: Export, number: int) -> list[Fix]:
    edits = [_set_constant_count(op, number) for op in layout_holders(export)]
    return _if_all_are_made(f"Change the layout to `constants = {number}`", edits)


def set_binding_count(export: Export, number: int) -> list[Fix]:
    edits = [_set_binding_count(op, number) for op in layout_holders(export)]
    return _if_all_are_made(f"Give the layout {count(number, 'binding')}", edits)


def _if_all_are_made(title: str, edits: list[Edit | None]) -> list[Fix]:
    return [Fix(title, tuple(dict.fromkeys(filter(None, edits))))] if edits and None not in edits else []


def _set_binding_count(op: Op, number: int) -> Edit | None:
    """Bindings are added, or taken away, at the end of the list."""
    written, layout = binding_spellings(op), layout_spelling(op)
    if not written or not number or has_descriptor_sets(op) or any(each.op is not layout.op for each in written):
        return None
    if number < len(written):
        return Edit(Location(layout.op, written[number - 1].end, written[-1].end), "")
    new = f",{_gap_before(layout.op.document.text, written[-1].span.start)}#hal.pipeline.binding<storage_buffer>"
    return Edit(Location(layout.op, written[-1].end, written[-1].end), new * (number - len(written)))


def _set_constant_count(op: Op, number: int) -> Edit | None:
    if written := constant_count_spelling(op):
        return Edit(written, str(number))
    start = find_spelled(layout_spelling(op), r"<\s*()bindings\b")
    return Edit(start, f"constants = {number}, ") if start else None


def exchange_operands(first: Use, second: Use) -> list[Fix]:
    """For the custom form: the generic one lists dimensions and ties by position."""
    types = operand_type_spelling(first), operand_type_spelling(second)
    if first.op.is_generic or first.op.name == "flow.dispatch.workgroups" or not types[0] or not types[1]:
        return []
    pairs = ((first.location, second.location), (types[0], types[1]))
    edits = (Edit(place, other.text) for pair in pairs for place, other in (pair, pair[::-1]))
    return [Fix(f"Exchange {first.name} and {second.name}", tuple(edits))]


def make_public(op: Op) -> list[Fix]:
    pattern = r'sym_visibility = "(private|nested)"' if op.is_generic else r"\A\S+\s+(private|nested)\b"
    word = find_spelled(Location(op, 0, op.regions[0].start if op.regions else op.length), pattern)
    public = "" if op.name == "func.func" and not op.is_generic else "public"
    if word is None or word.op is not op:
        return []
    place = word if public else Location(op, op.name_end, word.end)
    return [Fix(f"Make @{op.symbol} public", (Edit(place, public),))]
