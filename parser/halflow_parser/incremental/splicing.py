"""Moves a tree's positions past an edit, and finds the ops that the edit leaves as they were."""

from __future__ import annotations

import bisect
from typing import NamedTuple

from halflow_parser.ir.tree import Block, Document, Note, Op, Region, Successor, Use, Value
from halflow_parser.syntax.structure import Place

_REMEMBERED_EDITS = 16


class Change(NamedTuple):
    """The text from `start` to `old_end` was replaced by that from `start` to `new_end`."""

    start: int
    old_end: int
    new_end: int

    @property
    def growth(self) -> int:
        return self.new_end - self.old_end

    def moved(self, old_position: int) -> int:
        return old_position + self.growth if old_position >= self.old_end else old_position

    def leaves_line_start(self, text: str, position: int) -> bool:
        """Whether a token lies after the change, with the indentation that it had before."""
        while position > self.new_end and text[position - 1] in " \t":
            position -= 1
        return position > self.new_end


def reusable_ops(document: Document, block: Block, first: int, change: Change) -> dict[Place, Op]:
    """What lies inside the ops that are read again, and is out of the change's reach."""
    found: dict[Place, Op] = {}
    if document.unclosed:
        return found
    owner = block.region.op
    origin, depth = owner.start, sum(1 for _ in owner.ancestors())
    for index in range(first, len(block.ops)):
        op = block.ops[index]
        _collect(op, origin + op.offset, depth + 1, document.text, change, found)
        if origin + op.offset > change.old_end:
            break
    return found


def _collect(parent: Op, origin: int, depth: int, text: str, change: Change, found: dict[Place, Op]) -> None:
    for region in parent.regions:
        ops = region.ops
        for index, op in enumerate(ops):
            start = origin + op.offset
            # How an op is read depends on no more than the two ops after it.
            reach = ops[index + 3].offset if index + 3 < len(ops) else region.end
            is_after = start >= change.old_end and change.leaves_line_start(text, start + change.growth)
            if is_after or origin + reach < change.start:
                found[Place(start + change.growth * is_after, depth, not parent.is_opaque)] = op
            else:
                _collect(op, start, depth + 1, text, change, found)


def splice(block: Block, first: int, stop: int, ops: list[Op], growth: int) -> None:
    """Replaces `block.ops[first:stop]`, and moves all that comes after them in the document."""
    later = block.ops[stop:]
    block.ops[first:stop] = ops
    child: Op | None = None
    while True:
        op = block.region.op
        mark_edited(op, child)
        if growth:
            _move_rest(block, later, growth)
        if op.block is None:
            return
        block, child = op.block, op
        later = block.ops[_index(op) + 1 :] if growth else []


def mark_edited(op: Op, child: Op | None) -> None:
    """`child` is the one that the edit lay in, if it lay in just one."""
    op.revision += 1
    op.edited_children = (*op.edited_children[1 - _REMEMBERED_EDITS :], child)
    op.facts = None


def _index(op: Op) -> int:
    assert op.block is not None
    return bisect.bisect_left(op.block.ops, op.offset, key=lambda sibling: sibling.offset)


def _move_rest(block: Block, later_ops: list[Op], growth: int) -> None:
    """Moves what follows the edited part of a block, in the op that holds the block."""
    region = block.region
    op, edge = region.op, body_end(block)
    blocks = [each for part in op.regions for each in part.blocks]
    for ops in (later_ops, *(later.ops for later in blocks[blocks.index(block) + 1 :])):
        for child in ops:
            child.offset += growth

    def moved(start: int, end: int) -> tuple[int, int]:
        return start + growth * (start >= edge), end + growth * (end > edge)

    values = {argument for each in blocks for argument in each.arguments}
    values.update(use.value for use in op.uses if use.value.op is op and use.value.block)  # an unknown op implies these
    spans: list[Use | Value | Successor | Block | Region] = [*op.uses, *op.successors, *op.regions, *blocks, *values]
    for item in spans:
        item.start, item.end = moved(item.start, item.end)
    op.attribute_spans = {name: moved(*span) for name, span in op.attribute_spans.items()}
    op.notes = [Note(note.kind, *moved(note.start, note.end), note.detail) for note in op.notes]
    op.length += growth
    if op.parent is None:
        region.start, region.end = 0, op.length
        block.start = block.end = 0


def body_end(block: Block) -> int:
    """Where the next label or the closing brace stands."""
    region = block.region
    if block is not region.blocks[-1]:
        return region.blocks[region.blocks.index(block) + 1].start
    return region.end if region.op.parent is None else region.end - 1
