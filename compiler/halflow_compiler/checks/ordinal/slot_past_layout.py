"""A constant load or a subspan that names a slot which its layout does not have."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import replace_number, set_constant_count
from halflow_compiler.checks.kernel_faults import idle_slots, is_past
from halflow_compiler.checks.layout_notes import bindings_note, constants_note
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Fix, Severity, rule
from halflow_compiler.model.executables import Export, exports_running
from halflow_compiler.model.interface import CONSTANT_LOAD, SUBSPAN, interface_of, slot_of
from halflow_compiler.model.layouts import PipelineLayout, layout_of
from halflow_parser.ir.tree import Op

CONSTANT_PAST_LAYOUT = rule(
    "ordinal/constant-past-layout",
    Severity.ERROR,
    "A `hal.interface.constant.load` names a push constant that its layout does not have. Ordinals count from 0, so "
    "`constants = 2` allows 0 and 1. Correct the ordinal, or raise the count and pass the value in each dispatch.",
)
BINDING_PAST_LAYOUT = rule(
    "ordinal/binding-past-layout",
    Severity.ERROR,
    "A `hal.interface.binding.subspan` names a binding that its layout does not have. Bindings count from 0, and a "
    "tied result shares the binding of its operand. Correct the number, or add the binding to the layout.",
)


@check(CONSTANT_LOAD, SUBSPAN)
def slot_past_layout(op: Op, _: Context) -> Iterator[Diagnostic]:
    layout = layout_of(op)
    if layout is not None and not is_past(op, layout):
        return
    export = next(iter(exports_running(op)), None)
    holder = op if "layout" in op.attributes or export is None else export.op  # an older op has no layout of its own
    if (layout := layout_of(holder)) is None or not is_past(op, layout):
        return
    if export and export.layout and export.layout != layout and not is_past(op, export.layout):
        return  # the number is right and the layout wrong
    slot = slot_of(op, layout) or 0
    used = {slot_of(other, layout) for other in interface_of(export).ops if other.name == op.name} if export else set()
    size = layout.constants if op.name == CONSTANT_LOAD else len(layout.bindings)
    if slot > size and slot - 1 in used:
        return  # one layout that is too short, reported at the first slot that it lacks
    unused = idle_slots(size, used) if export else []
    if op.name == CONSTANT_LOAD:
        yield _constant(op, holder, layout, export, unused)
    else:
        yield _binding(op, holder, layout, unused)


def _constant(op: Op, holder: Op, layout: PipelineLayout, export: Export | None, unused: list[int]) -> Diagnostic:
    ordinal = op.integer("ordinal") or 0
    fixes = _renumbering(op, "ordinal", "constant", unused)
    if export and export.layout == layout and ordinal >= 0 and not unused:
        fixes = set_constant_count(export, max(read.slot for read in interface_of(export).constants) + 1)
    return CONSTANT_PAST_LAYOUT.at(
        op.attribute_location("ordinal"),
        f"constant {ordinal} does not exist: the layout has {count(layout.constants, 'push constant')}",
        related=[constants_note(holder, layout)],
        help=_advice("constant", unused, "raise `constants` and pass the value in each dispatch"),
        fixes=fixes,
    )


def _binding(op: Op, holder: Op, layout: PipelineLayout, unused: list[int]) -> Diagnostic:
    numbers = [layout.bindings[slot].number for slot in unused]
    return BINDING_PAST_LAYOUT.at(
        op.attribute_location("binding"),
        f"binding {op.integer('binding')} does not exist: the layout has {count(len(layout.bindings), 'binding')}",
        related=[bindings_note(holder, layout)],
        help=_advice("binding", numbers, "add it to the layout and pass a tensor for it in each dispatch"),
        fixes=_renumbering(op, "binding", "binding", numbers),
    )


def _advice(noun: str, unused: list[int], otherwise: str) -> str:
    return f"{noun}s count from 0, and nothing uses {noun} {unused[-1]}" if unused else otherwise


def _renumbering(op: Op, attribute: str, noun: str, unused: list[int]) -> list[Fix]:
    where = op.attribute_location(attribute)
    return [Fix(f"Use {noun} {number}", (replace_number(where, number),)) for number in unused[-1:]]
