"""The ranges of resources and buffers that an op of host code names."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

from msgspec import Struct

from halflow_compiler.model.footprints import storage_bits
from halflow_parser.ir.tree import Op, Use, Value
from halflow_parser.ir.types import DialectType, Type

RESOURCE = "!stream.resource"
_WRITE_BIT = 2


class Range(Struct, frozen=True, eq=False):
    resource: Use  # in a command buffer, an `index` is a slot of the binding table
    offset: Value | None = None  # in bytes
    length: Value | int | None = None  # None: up to the end
    size: Value | None = None  # of the whole resource, as the op states it
    writes: bool | None = False  # None: the kernel decides


def is_resource(type_: Type) -> bool:
    return isinstance(type_, DialectType) and type_.name == RESOURCE


def as_use(result: Value) -> Use:
    """Lets a range name what its own op gives."""
    return Use(result.name, result.op, result.start, result.end)


def has_value_semantics(op: Op) -> bool:
    """Before allocation, an op that writes a resource gives a new value, and others still see the old one."""
    return op.name.startswith(("stream.async.", "stream.tensor."))


def ranges_of(op: Op) -> list[Range]:
    """What the op reads, views or writes, sources first. For a dispatch, see `bound_ranges`."""
    traits = op.traits
    groups = f"{traits.reads} {traits.views} {traits.measures} {traits.writes}".split()
    return [range_ for group in groups if group in ("source", "target") for range_ in _ranges_in(op, group)]


def _ranges_in(op: Op, group: str) -> Iterator[Range]:
    (use,), size, writes = op.groups[group], op.optional_operand(f"{group}_size"), group in op.traits.writes.split()
    lengths = op.operands(f"{group}_length") or op.operands("length") or op.operands("result_size")
    if not (offsets := op.operands(f"{group}_offset")):
        yield Range(use, None, size, size, writes)
    for offset, length in zip_longest(offsets, lengths[: len(offsets)]):
        yield Range(use, offset, length or _implied_length(op), size, writes)


def _implied_length(op: Op) -> Value | int:
    """That of the value which is loaded or stored, or of the whole resource which is copied."""
    if op.traits.reads and op.traits.writes:
        return op.operand("source_size")
    return max(storage_bits((op.optional_operand("value") or op.result).type) // 8, 1)


def known_size(resource: Value) -> Value | None:
    """The size that a resource or buffer is made with, if the function shows it."""
    seen = set()
    while resource.block is not None and resource not in seen and resource.op.name.startswith("stream."):
        seen.add(resource)
        captured = resource.op.operands("resource_operands")[resource.index : resource.index + 1]
        resource = next(iter(captured), resource)
    op = resource.producer
    if op is None or not op.understood:
        return None
    sizes = op.operands("result_size") or (op.operands("length") if op.name == "hal.buffer.subspan" else [])
    return sizes[0] if len(sizes) == 1 else None


def bound_ranges(op: Op) -> list[Range]:
    """The operands that a dispatch binds, or the rows of a binding table."""
    if "resource_operand_offsets" in op.groups:
        prefix, uses = "resource_operand", [use for use in op.groups["resource_operands"] if is_resource(use.type)]
    else:
        prefix, uses = "resource", op.groups.get("resources", [])
    if not uses:
        return []
    offsets, lengths, sizes = (op.operands(f"{prefix}_{name}") for name in ("offsets", "lengths", "sizes"))
    writes = [bool(bits & _WRITE_BIT) for bits in op.integers("resource_accesses") or ()]
    rows = zip_longest(uses, offsets, lengths, sizes, writes)
    return [Range(use, offset, length, size, is_written) for use, offset, length, size, is_written in rows if use]
