"""How a kernel breaks its own layout. Checks share this, so that one mistake gives one report."""

from __future__ import annotations

from collections.abc import Container

from halflow_compiler.model.executables import Export
from halflow_compiler.model.folding import fold
from halflow_compiler.model.interface import CONSTANT_LOAD, Subspan, cached_on_export, interface_of, slot_of
from halflow_compiler.model.layouts import PipelineLayout, layout_of
from halflow_parser.ir.tree import Op

_MOST_SLOTS = 256  # a layout may claim any number of constants


def is_past(op: Op, layout: PipelineLayout) -> bool:
    """Whether a constant load or subspan names a slot that the layout does not have."""
    slot = slot_of(op, layout)
    return slot is not None and not 0 <= slot < (layout.constants if op.name == CONSTANT_LOAD else len(layout.bindings))


def idle_slots(size: int, used: Container[int | None]) -> list[int]:
    return [slot for slot in range(min(size, _MOST_SLOTS)) if slot not in used]


def rival_layout(export: Export) -> PipelineLayout | None:
    """The layout of all ops of a kernel, if it suits them no worse than the export's. Then the export is wrong."""
    ops = [op for op in interface_of(export).ops if "layout" in op.attributes]
    own, rival = export.layout, layout_of(ops[0]) if len(ops) > 1 else None
    if own is None or rival in (None, own) or any(layout_of(op) != rival for op in ops):
        return None
    return rival if rival and _misfit(rival, ops) <= _misfit(own, ops) else None


def _misfit(layout: PipelineLayout, ops: list[Op]) -> int:
    """How many slots the ops lack, plus how many they leave idle."""
    past = sum(is_past(op, layout) for op in ops)
    used = {(op.name, slot_of(op, layout)) for op in ops if not is_past(op, layout)}
    return past + layout.constants + len(layout.bindings) - len(used)


def read_only_writes(export: Export) -> list[Subspan]:
    layout = rival_layout(export) or export.layout
    return [
        subspan
        for subspan in interface_of(export).subspans
        if subspan.writes and (subspan.is_marked_read_only or (layout and layout.is_read_only(subspan.slot)))
    ]


def repeated_slots(export: Export) -> list[tuple[Op, Op, int]]:
    """Pairs of ops in one block that take the same thing from one slot, each with a slot that nothing uses."""
    layout, interface = export.layout, interface_of(export)
    if layout is None or not interface.is_complete:
        return []
    constants = [(read.value.op, read.slot, 0) for read in interface.constants]
    bindings = [
        (view.value.op, view.slot, fold(view.byte_offset) if view.byte_offset else 0) for view in interface.subspans
    ]
    repeats = []
    for size, reads in ((layout.constants, constants), (len(layout.bindings), bindings)):
        idle = next(iter(idle_slots(size, {slot for _, slot, _ in reads})), None)
        firsts: dict[object, Op] = {}
        for op, slot, offset in reads:
            first = firsts.setdefault((op.block, slot, offset), op)
            if first is not op and offset is not None and idle is not None:
                repeats.append((op, first, idle) if idle > slot else (first, op, idle))
                break
    return repeats


@cached_on_export
def kernel_is_at_fault(export: Export) -> bool:
    """Whether the kernel breaks its own layout. That is reported there, and what follows from it nowhere."""
    layout, ops = export.layout, interface_of(export).ops
    strays = layout is not None and any(layout_of(op) not in (None, layout) or is_past(op, layout) for op in ops)
    return strays or bool(read_only_writes(export) or repeated_slots(export))
