"""Pipeline layouts, in today's spelling and in the older one with descriptor sets."""

from __future__ import annotations

import functools

from msgspec import Struct

from halflow_parser.ir.attributes import ArrayAttr, Attribute, DialectAttr, as_integer, as_items, as_string
from halflow_parser.ir.tree import Op

_FLAG_BITS = {"ReadOnly": 1, "Indirect": 2}


class BindingLayout(Struct, frozen=True):
    number: int  # what a subspan writes in `binding(N)`; only an older layout can make it differ from the slot
    descriptor_type: str  # storage_buffer or uniform_buffer
    flags: tuple[str, ...] = ()
    descriptor_set: int = 0

    @property
    def is_read_only(self) -> bool:
        return "ReadOnly" in self.flags


class PipelineLayout(Struct, frozen=True):
    """Two layouts that mean the same are equal, however they are spelled."""

    constants: int  # 32-bit words
    bindings: tuple[BindingLayout, ...]  # by slot
    flags: tuple[str, ...] = ()

    def slot_of(self, number: int, descriptor_set: int = 0) -> int | None:
        """The slot that `binding(number)` names; None if the layout has no such binding."""
        for slot, binding in enumerate(self.bindings):
            if (binding.number, binding.descriptor_set) == (number, descriptor_set):
                return slot
        return None

    def is_read_only(self, slot: int) -> bool:
        return 0 <= slot < len(self.bindings) and self.bindings[slot].is_read_only


def layout_of(op: Op) -> PipelineLayout | None:
    """The layout written on an export, an extern dispatch, a subspan or a constant load."""
    return read_layout(op.attributes.get("layout"))


def has_descriptor_sets(op: Op) -> bool:
    """Whether the layout of an op has the older spelling."""
    attribute = op.attributes.get("layout")
    return isinstance(attribute, DialectAttr) and attribute.get("sets") is not None


def read_layout(attribute: Attribute | None) -> PipelineLayout | None:
    """None for any other attribute, and for a layout of which some part cannot be read."""
    if isinstance(attribute, DialectAttr) and attribute.name in ("hal.pipeline.layout", "hal.executable.layout"):
        return _read_layout(attribute)
    return None


def read_flags(attribute: Attribute | None) -> tuple[str, ...]:
    """The names in `ReadOnly|Indirect`, which the generic form writes as a number."""
    if (bits := as_integer(attribute)) is not None:
        return tuple(name for name, bit in _FLAG_BITS.items() if bits & bit)
    names = {name.strip() for name in (as_string(attribute) or "").split("|")}
    return tuple(sorted(names - {"", "None"}, reverse=True))


@functools.lru_cache(maxsize=1024)
def _read_layout(attribute: DialectAttr) -> PipelineLayout | None:
    count = attribute.get("constants") or attribute.get("push_constants")
    constants = 0 if count is None else as_integer(count)
    if isinstance(entries := attribute.get("bindings"), ArrayAttr):
        found = [_read_binding(entry, slot) for slot, entry in enumerate(entries.items)]
    elif isinstance(sets := attribute.get("sets"), ArrayAttr):
        found = [binding for entry in sets.items for binding in _read_set(entry)]
    else:
        return None
    bindings = tuple(binding for binding in found if binding is not None)
    if constants is None or constants < 0 or len(bindings) < len(found):
        return None
    return PipelineLayout(constants, bindings, read_flags(attribute.get("flags")))


def _read_set(entry: Attribute) -> list[BindingLayout | None]:
    if not isinstance(entry, DialectAttr) or not entry.positional:
        return [None]
    number = as_integer(entry.positional[0]) or 0
    return [_read_binding(binding, slot, number) for slot, binding in enumerate(as_items(entry.get("bindings")))]


def _read_binding(entry: Attribute, slot: int, descriptor_set: int = 0) -> BindingLayout | None:
    words = entry.positional if isinstance(entry, DialectAttr) else []
    number = as_integer(words[0]) if words else None
    if number is not None:
        words = words[1:]
    if not words or (descriptor_type := as_string(words[0])) is None:
        return None
    flags = read_flags(words[1]) if len(words) > 1 else ()
    return BindingLayout(slot if number is None else number, descriptor_type, flags, descriptor_set)
