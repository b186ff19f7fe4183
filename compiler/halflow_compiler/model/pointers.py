"""Pointers of the llvm dialect: which allocation or binding each points into, and how their types lie in memory."""

from __future__ import annotations

import functools
import math

from msgspec import Struct

from halflow_compiler.model.executables import Export
from halflow_compiler.model.footprints import storage_bits
from halflow_parser.ir.attributes import TypeAttr
from halflow_parser.ir.tree import Block, Op, Value, cached_on_op
from halflow_parser.ir.types import UNKNOWN, Type
from halflow_parser.syntax.llvm_types import aggregate_of

# Fields of `iree_hal_executable_dispatch_state_v0_t`, which the second argument of a CPU kernel points to.
CONSTANTS_FIELD, BINDINGS_FIELD, LENGTHS_FIELD = 9, 10, 11

_GEP = "llvm.getelementptr"
_READING_ON = (_GEP, "llvm.load", "llvm.extractvalue")
_FILLERS = ("llvm.mlir.poison", "llvm.mlir.undef")


class Layout(Struct, frozen=True):
    size: int  # in bytes, with the padding that an array would add
    alignment: int
    offsets: tuple[int, ...] = ()  # of a struct's fields


class Provenance(Struct, frozen=True):
    root: Value  # the pointer that all others were derived from
    grain: int  # the distance from the root is a multiple of this many bytes; 0 if there is none


@functools.lru_cache(maxsize=1024)
def layout_in_memory(type_: Type) -> Layout:
    """On a 64-bit target."""
    aggregate = aggregate_of(type_)
    if aggregate is None:
        size = max(storage_bits(type_) // 8, 1)
        return Layout(size, size)
    fields = [layout_in_memory(field) for field in aggregate.fields]
    if aggregate.count is not None:
        return Layout(fields[0].size * aggregate.count, fields[0].alignment)
    alignments = [1 if aggregate.is_packed else field.alignment for field in fields]
    offsets, end = [], 0
    for field, alignment in zip(fields, alignments, strict=True):
        offsets.append(end + -end % alignment)
        end = offsets[-1] + field.size
    alignment = max(alignments, default=1)
    return Layout(end + -end % alignment, alignment, tuple(offsets))


def element_type(op: Op) -> Type:
    """What an `llvm.getelementptr` or an `llvm.alloca` counts in."""
    written = op.attributes.get("elem_type")
    return written.type if isinstance(written, TypeAttr) else UNKNOWN


def steps_of(gep: Op) -> list[tuple[int | Value, int]] | None:
    """The pointer moves by the sum of these indices times these bytes. None if the indices do not fit the type."""
    type_, indices = element_type(gep), gep.mixed("dynamicIndices")
    steps = [(index, layout_in_memory(type_).size) for index in indices[:1]]
    for index in indices[1:]:
        if (aggregate := aggregate_of(type_)) is None:
            return None
        if aggregate.count is not None:
            type_ = aggregate.fields[0]
            steps.append((index, layout_in_memory(type_).size))
        elif isinstance(index, int) and 0 <= index < len(aggregate.fields):
            steps.append((1, layout_in_memory(type_).offsets[index]))
            type_ = aggregate.fields[index]
        else:
            return None
    return steps


def provenance_of(pointer: Value) -> Provenance | None:
    """For a pointer or a vector of them. None if it may stem from several roots."""
    roots, seen, grain = [], {pointer}, 0
    for value in (queue := [pointer]):
        if (sources := _sources(value)) is None:
            roots.append(value)
            continue
        if value.producer and value.op.name == _GEP:
            steps = steps_of(value.op) or []
            grain = math.gcd(grain, *(size * index if isinstance(index, int) else size for index, size in steps))
        queue += [source for source in sources if source not in seen]
        seen.update(sources)
    return Provenance(roots[0], grain) if len(roots) == 1 else None


def _sources(value: Value) -> list[Value] | None:
    """The pointers that one is derived from; None for a root."""
    op = value.op
    if value.block is not None:
        arriving = _arrivals(op).get(value.block, ())
        return [values[value.index] for values in arriving if value.index < len(values)] or None
    if not op.understood:
        return None
    match op.name:
        case "llvm.getelementptr" | "llvm.addrspacecast" | "llvm.bitcast" | "llvm.freeze" | "llvm.extractelement":
            return op.operands()[:1]
        case "llvm.select":
            return op.operands()[1:]
        case "llvm.insertelement" | "llvm.shufflevector":
            return [operand for operand in op.operands()[:2] if operand.op.name not in _FILLERS]
        case "llvm.extractvalue":
            return _inserted(op.operand("container"), op.integers("position"))
    return None


def _inserted(container: Value, position: list[int] | None) -> list[Value] | None:
    seen = set()
    while (op := container.producer) and op.name == "llvm.insertvalue" and op.understood and op not in seen:
        seen.add(op)
        written = op.integers("position") or []
        if written == (position or [])[: len(written)]:
            return [op.operand("value")] if written == position else None
        container = op.operand("container")
    return None


@cached_on_op
def _arrivals(holder: Op) -> dict[Block, list[list[Value]]]:
    arriving: dict[Block, list[list[Value]]] = {}
    for successor in (successor for op in holder.children for successor in op.successors):
        if successor.block:
            arriving.setdefault(successor.block, []).append([use.value for use in successor.uses])
    return arriving


def has_cpu_abi(export: Export) -> bool:
    """A lowered CPU kernel takes three structs and returns a status. A GPU's takes its bindings and constants."""
    return export.is_lowered and export.function is not None and _returns_a_value(export.function)


@cached_on_op
def _returns_a_value(function: Op) -> bool:
    return any(op.name == "llvm.return" and op.uses for op in function.children)


def binding_behind(root: Value, export: Export) -> int | None:
    """The slot of the binding whose start a pointer of a lowered kernel is."""
    if not has_cpu_abi(export):
        return root.index if export.is_lowered and export.body and root.block is export.body.entry else None
    if root.producer is None or root.op.name != "llvm.load":
        return None
    table, slot = _constant_step(root.op.operand("addr"))
    return slot // 8 if state_field(table, export) == BINDINGS_FIELD else None


def state_field(value: Value, export: Export) -> int | None:
    """Which field of a CPU kernel's dispatch state a value is."""
    op, arguments = value.producer, export.body.entry.arguments if export.body and has_cpu_abi(export) else []
    if op is None or op.name != "llvm.extractvalue" or (load := op.operand("container").producer) is None:
        return None
    is_state = load.name == "llvm.load" and load.operand("addr") in arguments[1:2]
    return next(iter(op.integers("position") or ()), None) if is_state else None


def is_from_runtime(pointer: Value, export: Export | None) -> bool:
    """Whether it is one of the structs that a CPU kernel is called with, or was read from one."""
    if export is None or export.body is None or not has_cpu_abi(export):
        return False
    seen = set()
    while (op := pointer.producer) and op.name in _READING_ON and op.uses and op not in seen:
        seen.add(op)
        pointer = op.operands()[0]
    return pointer in export.body.entry.arguments


def _constant_step(pointer: Value) -> tuple[Value, int]:
    """The pointer as another one plus a known number of bytes."""
    steps = steps_of(pointer.op) if pointer.producer and pointer.op.name == _GEP else None
    known = [index * size for index, size in steps or () if isinstance(index, int)]
    return (pointer.op.operand("base"), sum(known)) if steps and len(known) == len(steps) else (pointer, 0)
