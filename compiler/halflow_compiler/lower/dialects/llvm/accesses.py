"""Loads, stores and atomics through pointers."""

from __future__ import annotations

from collections.abc import Iterator

from llvmlite import ir

from halflow_compiler.backend.native import FaultKind, storage_bits
from halflow_compiler.lower.core import access, guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.llvm.pointers import locate
from halflow_compiler.lower.dialects.memref import update_atomically
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.floats import as_bits
from halflow_compiler.lower.llvm.values import BIT, BYTE, Buffer, Lowered, known, llvm_type, number_in, width_of
from halflow_compiler.model.pointers import layout_in_memory
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I8, Type, VectorType, bit_width, element_of
from halflow_parser.syntax.llvm_types import aggregate_of

_MOST_MEMBERS = 4096
_ATOMIC_KINDS = {
    **{name: name.lstrip("_f") for name in ("add", "sub", "_and", "_or", "_xor", "fadd", "fsub")},
    "max": "maxsi",
    "min": "minsi",
    "umax": "maxui",
    "umin": "minui",
    "fmax": "maxnumf",
    "fmin": "minnumf",
    "fmaximum": "maximumf",
    "fminimum": "minimumf",
}


def _members(op: Op, type_: Type, start: int) -> Iterator[tuple[int, Type, int]] | None:
    """The position, type and byte offset of each member of an array or a struct."""
    aggregate, layout = aggregate_of(type_), layout_in_memory(type_)
    if aggregate is None:
        return None
    if aggregate.count is None:
        return ((n, field, start + layout.offsets[n]) for n, field in enumerate(aggregate.fields))
    if layout.size > _MOST_MEMBERS * layout.alignment:
        raise unsupported(op, f"on an array of more than {_MOST_MEMBERS} elements")
    return ((n, aggregate.fields[0], start + n * layout.size // aggregate.count) for n in range(aggregate.count))


def _odd_bits(type_: Type) -> int | None:
    """The width of a value whose lanes are not whole machine words. LLVM packs those."""
    width = bit_width(element_of(type_)) or 64
    count = (type_.element_count or 1) if isinstance(type_, VectorType) else 1
    return None if width >= 8 and width == storage_bits(element_of(type_)) <= 64 else width * count


def _read(cx: Lowering, op: Op, pointer: Value, type_: Type, skipped: int = 0) -> ir.Value:
    b, lowered = cx.b, llvm_type(type_)
    if (members := _members(op, type_, skipped)) is not None:
        whole = ir.Constant(lowered, ir.Undefined)
        for position, member, offset in members:
            whole = b.insert_value(whole, _read(cx, op, pointer, member, offset), position)
        return whole
    if bits := _odd_bits(type_):
        stored = access.load(cx, op, *locate(cx, op, pointer, I8, skipped), -(-bits // 8))
        return b.bitcast(b.resize(b.bitcast(stored, ir.IntType(bits + -bits % 8)), bits), lowered)
    width = lowered.count if isinstance(type_, VectorType) else None
    return access.load(cx, op, *locate(cx, op, pointer, element_of(type_), skipped), width)


def _write(cx: Lowering, op: Op, pointer: Value, type_: Type, value: ir.Value, skipped: int = 0) -> None:
    b = cx.b
    if (members := _members(op, type_, skipped)) is not None:
        for position, member, offset in members:
            _write(cx, op, pointer, member, b.extract_value(value, position), offset)
        return
    if bits := _odd_bits(type_):
        padded = b.resize(b.bitcast(value, ir.IntType(bits)), bits + -bits % 8)
        type_, value = I8, b.bitcast(padded, ir.VectorType(BYTE, -(-bits // 8)))
    access.store(cx, op, *locate(cx, op, pointer, element_of(type_), skipped), value)


@lowers("llvm.load")
def _load(cx: Lowering, op: Op) -> Lowered:
    return _read(cx, op, op.operand("addr"), op.result.type)


@lowers("llvm.store")
def _store(cx: Lowering, op: Op) -> None:
    value = op.operand("value")
    _write(cx, op, op.operand("addr"), value.type, cx[value])


def _lane_type(op: Op, value: Value) -> Type:
    if _odd_bits(value.type):
        raise unsupported(op, f"on {value.type}")
    return element_of(value.type)


@lowers("llvm.intr.masked.load", "llvm.intr.masked.gather")
def _masked_load(cx: Lowering, op: Op) -> Lowered:
    pointer, mask, *other = op.operands()
    width = None if width_of(cx[pointer]) else width_of(cx[mask])
    loaded = access.load(cx, op, *locate(cx, op, pointer, _lane_type(op, op.result)), width, cx[mask])
    return cx.b.select(cx[mask], loaded, cx[other[0]]) if other else loaded


@lowers("llvm.intr.masked.store", "llvm.intr.masked.scatter")
def _masked_store(cx: Lowering, op: Op) -> None:
    value, pointer, mask = op.operands()
    access.store(cx, op, *locate(cx, op, pointer, _lane_type(op, value)), cx[value], cx[mask])


def _bytes_at(cx: Lowering, op: Op, group: str, writes: bool) -> Buffer:
    buffer, start = locate(cx, op, op.operand(group), I8)
    count = known(cx.b.resize(cx[op.operand("len")], 64))
    guards.check_slice(cx, op, buffer, start, [count], [1], writes)
    return memory.subview(cx.b, buffer, start, [count])


@lowers("llvm.intr.memcpy", "llvm.intr.memmove")
def _copy(cx: Lowering, op: Op) -> None:
    access.copy(cx, op, _bytes_at(cx, op, "src", writes=False), _bytes_at(cx, op, "dst", writes=True))


@lowers("llvm.intr.memset")
def _set(cx: Lowering, op: Op) -> None:
    target = _bytes_at(cx, op, "dst", writes=True)
    with cx.b.loop(0, target.sizes[0]) as byte:
        access.store(cx, op, target, [byte.index], cx[op.operand("val")], fits=True)


@lowers("llvm.atomicrmw")
def _update(cx: Lowering, op: Op) -> Lowered:
    name, value = op.string("bin_op") or "", op.operand("val")
    if isinstance(value.type, VectorType) or name not in (*_ATOMIC_KINDS, "xchg"):
        raise unsupported(op, f"with `{name}` on {value.type}")

    def updated(old: ir.Value) -> ir.Value:
        return cx[value] if name == "xchg" else scalars.combine(cx.b, _ATOMIC_KINDS[name], value.type, old, cx[value])

    return update_atomically(cx, op, *locate(cx, op, op.operand("ptr"), _lane_type(op, value)), updated)


@lowers("llvm.cmpxchg")
def _exchange(cx: Lowering, op: Op) -> Lowered:
    b, (pointer, expected, value) = cx.b, op.operands()

    def matches(old: ir.Value) -> ir.Value:
        return b.icmp_unsigned("==", as_bits(b, old), as_bits(b, cx[expected]))

    place = locate(cx, op, pointer, _lane_type(op, value))
    old = update_atomically(cx, op, *place, lambda old: b.select(matches(old), cx[value], old))
    return scalars.pair(b, old, matches(old))


@lowers("llvm.fence")
def _fence(cx: Lowering, op: Op) -> None:
    cx.b.fence("seq_cst")


@lowers("llvm.intr.lifetime.start", "llvm.intr.lifetime.end", "llvm.intr.prefetch")
def _hint(cx: Lowering, op: Op) -> None:
    """It changes no result."""


@lowers("llvm.intr.assume")
def _assume(cx: Lowering, op: Op) -> None:
    condition = op.operand("cond")
    if cx.options.guards and not number_in(cx[condition]):
        message = f"{condition.name} is false, though the compiler may assume that it is true"
        guards.fault_if(cx, op, cx.b.not_(cx[condition]), FaultKind.PROMISE, lambda: message)


@lowers("llvm.intr.trap")
def _trap(cx: Lowering, op: Op) -> None:
    guards.fault_if(cx, op, BIT(1), FaultKind.CRASH, "reaches `llvm.intr.trap`".format)
