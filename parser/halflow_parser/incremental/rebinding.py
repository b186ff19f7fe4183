"""Gives the uses of an edited alias its new value, where that cannot change how their ops are read."""

from __future__ import annotations

from halflow_parser.incremental.splicing import mark_edited
from halflow_parser.ir.attributes import DialectAttr
from halflow_parser.ir.tree import ALIAS, Document, Op


def rebind(document: Document, old: Op | None, positions: list[int]) -> list[int]:
    """`old` was the definition of the alias that stands at these positions. Gives those that must be read again."""
    new = document.aliases.get(old.symbol or "") if old else None
    before, after = (alias and alias.attributes.get("value") for alias in (old, new))
    if not (new and isinstance(before, DialectAttr) and isinstance(after, DialectAttr)):
        return positions
    # Formats look at the name and the type of a dialect's attribute, but never at its parameters.
    if (before.name, before.type) != (after.name, after.type):
        return positions
    left: list[int] = []
    edited: set[Op] = set()
    for position in positions:
        op = document.descendant_at(position + 1) if position > new.start else None
        key = _attribute_at(op, position - op.start, len(new.symbol or "")) if op else None
        if op is None or key is None or op.attributes.get(key) is not before:
            left.append(position)
            continue
        op.attributes[key] = after
        holder: Op | None = op
        while holder is not None and holder not in edited:
            edited.add(holder)
            mark_edited(holder, None)
            holder = holder.parent
    return left


def _attribute_at(op: Op, start: int, length: int) -> str | None:
    """What aliases and modules hold reaches beyond them, so they are read again."""
    if not op.understood or op.name in (ALIAS, "builtin.module"):
        return None
    return next((key for key, span in op.attribute_spans.items() if span == (start, start + length)), None)
