"""Which object files an executable links, as its text says. `locating` finds them on disk."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from halflow_compiler.model.executables import INLINE_DISPATCHES, MODULE, VARIANT, Kind, targets_around
from halflow_compiler.model.spelling import find_spelled
from halflow_compiler.model.targets import Target, read_target
from halflow_parser.ir.attributes import (
    ArrayAttr,
    Attribute,
    DenseAttr,
    DialectAttr,
    DictAttr,
    ResourceAttr,
    as_items,
    as_string,
)
from halflow_parser.ir.tree import Location, Op, cached_on_op
from halflow_parser.ir.types import bit_width, element_of

LINK_UNITS = (VARIANT, Kind.SOURCE.value, Kind.STREAM.value, Kind.FLOW.value, *INLINE_DISPATCHES)
"""The ops whose code and objects are linked together."""

OBJECTS_ATTRIBUTE = "hal.executable.objects"


class ObjectReference(Struct, frozen=True):
    """One `#hal.executable.object`."""

    op: Op
    attribute: str  # the attribute of `op` that lists it
    path: str  # as written; "" when there is only data, or the text cannot be read
    data: DenseAttr | ResourceAttr | None
    key: Target | None  # the target that it is listed under; None when it always applies

    @property
    def location(self) -> Location:
        """The path inside its quotes, which may be in an alias; else the attribute."""
        written = self.op.attribute_location(self.attribute)
        return find_spelled(written, f'"({re.escape(self.path)})"') or written

    @property
    def is_ignored(self) -> bool:
        """As `hal.executable.objects`, IREE reads a keyed table on an executable, and a plain list on any other op."""
        if self.attribute != OBJECTS_ATTRIBUTE or not self.path or self.op.name in (Kind.SOURCE, *INLINE_DISPATCHES):
            return False
        return (self.op.name in (Kind.STREAM, Kind.FLOW)) == (self.key is None)

    def embedded_bytes(self) -> bytes | None:
        """None when there is no `data`, or it is elided or malformed."""
        try:
            if isinstance(self.data, ResourceAttr):
                return bytes.fromhex(str(self.op.document.resources[self.data.name])[2:])[_ALIGNMENT_BYTES:]
            return _dense_bytes(self.data) if self.data else None
        except (KeyError, ValueError):
            return None


_ALIGNMENT_BYTES = 4


def _dense_bytes(data: DenseAttr) -> bytes:
    literal = data.literal.strip()
    if literal.startswith('"0x'):
        return bytes.fromhex(literal[3:-1])
    size = (bit_width(element_of(data.type)) or 8) // 8
    return b"".join((int(word, 0) % 256**size).to_bytes(size, "little") for word in re.findall(r"-?\w+", literal))


def link_unit_of(op: Op) -> Op | None:
    """The variant, executable or inline dispatch that holds the op, or the op itself if it is one."""
    return op if op.name in LINK_UNITS else op.enclosing(*LINK_UNITS)


def is_prebuilt(unit: Op) -> bool:
    """Whether the objects are the whole executable, so that nothing is linked."""
    return unit.name not in (Kind.WORKGROUPS, Kind.REGION) and all(child.name != MODULE for child in unit.children)


@cached_on_op
def declared_objects(unit: Op) -> tuple[ObjectReference, ...]:
    """Every object named on a link unit or inside it, for whatever target."""
    holders = (op for op in unit.walk() if op.name in LINK_UNITS or OBJECTS_ATTRIBUTE in op.attributes)
    return tuple(reference for op in holders for reference in objects_on(op))


def objects_on(op: Op) -> Iterator[ObjectReference]:
    """The objects in one op's own attributes."""
    if op.name == Kind.EXTERN:
        lists = as_items(op.attributes.get("target_objects"))
        for key, listed in zip(as_items(op.attributes.get("targets")), lists, strict=False):
            yield from _references(op, "target_objects", listed, key)
    for name in ("objects", OBJECTS_ATTRIBUTE) if op.name in LINK_UNITS else (OBJECTS_ATTRIBUTE,):
        attribute = op.attributes.get(name)
        table = attribute.positional[0] if isinstance(attribute, DialectAttr) and attribute.positional else None
        if isinstance(table, DictAttr):
            for target, listed in table.entries:
                yield from _references(op, name, listed, target)
        elif attribute is not None:
            yield from _references(op, name, attribute, None)


def _references(op: Op, name: str, listed: Attribute, key: Attribute | str | None) -> Iterator[ObjectReference]:
    target = read_target(key) if isinstance(key, Attribute) else None
    if not isinstance(listed, ArrayAttr) or (key is not None and target is None):
        yield ObjectReference(op, name, "", None, None)
        return
    for item in listed.items:
        written = item.positional[0] if isinstance(item, DialectAttr) and item.positional else None
        fields = written if isinstance(written, DictAttr) else DictAttr(())
        data = fields.get("data")
        embedded = data if isinstance(data, DenseAttr | ResourceAttr) else None
        yield ObjectReference(op, name, as_string(fields.get("path")) or "", embedded, target)


def objects_for(unit: Op, target: Target | None) -> list[ObjectReference]:
    """The objects that IREE links when it compiles the unit for one target."""
    declared = (found for found in declared_objects(unit) if not found.is_ignored)
    return [found for found in declared if found.key is None or (target is not None and found.key.covers(target))]


def targets_of(unit: Op) -> list[Target]:
    """What the unit is compiled for. Where the text leaves that to flags, whatever its objects are listed under."""
    keys = dict.fromkeys(reference.key for reference in declared_objects(unit))
    return targets_around(unit) or [key for key in keys if key is not None]


def host_target(unit: Op) -> Target | None:
    """The target that counts when the unit runs on this machine."""
    keys = (reference.key for reference in declared_objects(unit))
    candidates = (target for target in (*targets_of(unit), *keys) if target is not None)
    return next((target for target in candidates if target.is_cpu and target.loads_on_x86_64), None)


def host_objects(unit: Op) -> list[ObjectReference]:
    return objects_for(unit, host_target(unit))
