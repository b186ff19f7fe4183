"""Which values can be named at a place in the text."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_parser.ir import Op, Region, Value
from halflow_parser.names import is_scope


def region_at(op: Op, offset: int) -> Region | None:
    """The region whose braces hold an offset that is relative to the op."""
    return next((region for region in op.regions if region.start < offset < region.end), None)


def values_in_scope(op: Op, offset: int) -> Iterator[Value]:
    """The named values defined before an offset in the op's own text, nearest first."""
    holder: Op | None = op
    while holder is not None:
        position = offset - holder.start
        region = holder.regions[0] if holder.parent is None and holder.regions else region_at(holder, position)
        if region is not None:
            yield from (value for value in _defined_before(region, position) if value.name)
            if is_scope(holder):
                return
        holder = holder.parent


def _defined_before(region: Region, position: int) -> Iterator[Value]:
    for block in reversed(region.blocks):
        if block is region.entry or block.start < position:
            for op in reversed(block.ops):
                if op.offset + op.length < position:
                    yield from op.results
            yield from block.arguments
