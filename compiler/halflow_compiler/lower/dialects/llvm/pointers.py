"""What lies behind a pointer, so that an access through it is guarded like one through a memref."""

from __future__ import annotations

from collections.abc import Callable

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.backend.native import storage_bits
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.interface import binding_origin
from halflow_compiler.lower.dialects.memref import reserve_stack
from halflow_compiler.lower.llvm.values import (
    BYTE,
    POINTER,
    WORD,
    Buffer,
    Index,
    Lowered,
    Origin,
    known,
    llvm_type,
    widened,
    width_of,
    word,
)
from halflow_compiler.model import pointers
from halflow_compiler.model.interface import interface_of
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import Type

Pointee = Callable[[Lowering, Op], Origin]
_POINTEES: dict[str, Pointee] = {}


def pointee(*names: str) -> Callable[[Pointee], Pointee]:
    """Registers what lies behind the pointer that an op makes. The op has been lowered when it is asked."""

    def register(describe: Pointee) -> Pointee:
        _POINTEES.update(dict.fromkeys(names, describe))
        return describe

    return register


def origin_of(cx: Lowering, pointer: Value) -> Origin | None:
    """Of the memory that a pointer was derived from; None if that is not known."""
    provenance = pointers.provenance_of(pointer)
    if provenance is None:
        return None
    root, kernel = provenance.root, cx.unit.kernel
    if root.producer and root.op.name in _POINTEES:
        return _POINTEES[root.op.name](cx, root.op)
    if kernel is None:
        return None
    interface, slot = interface_of(kernel), pointers.binding_behind(root, kernel)
    if slot is not None and 0 <= slot < interface.binding_count:
        return binding_origin(cx, slot, interface.is_read_only(slot))
    tables = {
        pointers.CONSTANTS_FIELD: 4 * interface.constant_count,
        pointers.BINDINGS_FIELD: 8 * interface.binding_count,
        pointers.LENGTHS_FIELD: 8 * interface.binding_count,
    }
    field = pointers.state_field(root, kernel)
    return Origin(tables[field], is_readonly=1) if field in tables else None


def locate(cx: Lowering, op: Op, pointer: Value, element: Type, skipped: int = 0) -> tuple[Buffer, list[Index]]:
    """The memory around a pointer as an array of elements, and the index of the one `skipped` bytes further on."""
    b, address, size = cx.b, cx[pointer], storage_bits(element) // 8
    provenance, origin = pointers.provenance_of(pointer), origin_of(cx, pointer)
    is_aligned = provenance is not None and provenance.grain % size == 0 and skipped % size == 0
    if width_of(address) is not None and (provenance is None or not is_aligned or width_of(cx[provenance.root])):
        raise unsupported(op, "unless its pointers are whole elements apart from one base")
    if origin is None and cx.options.guards and not pointers.is_from_runtime(pointer, cx.unit.kernel):
        message = f"accesses through {pointer.name} and its like are not checked: what it points into is not known"
        cx.unit.compilation.note(cx.source, message)
    if provenance is None or (origin is None and width_of(address) is None):
        return Buffer(element, b.advance(address, BYTE, skipped), 0, (Origin().capacity,), (1,)), [0]
    base, origin = cx[provenance.root], origin or Origin()
    distance: Index = skipped
    if address is not base:
        distance = b.plus(b.minus(_as_integer(cx, address), _as_integer(cx, base)), skipped)
    if not is_aligned:
        rest = b.remainder(distance, size)
        base, origin = b.advance(base, BYTE, rest), replace(origin, capacity=b.minus(origin.capacity, rest))
    index = distance // size if isinstance(distance, int) else b.ashr(*b.words(distance, size.bit_length() - 1))
    return Buffer(element, base, 0, (b.quotient(origin.capacity, size),), (1,), origin), [index]


def _as_integer(cx: Lowering, pointer: ir.Value) -> ir.Value:
    return cx.b.ptrtoint(pointer, widened(WORD, width_of(pointer)))


@lowers("llvm.inttoptr")
def _to_pointer(cx: Lowering, op: Op) -> Lowered:
    return cx.b.inttoptr(cx[op.operand("arg")], llvm_type(op.result.type))


@lowers("llvm.ptrtoint", "llvm.ptrtoaddr")
def _to_integer(cx: Lowering, op: Op) -> Lowered:
    return cx.b.ptrtoint(cx[op.operand("arg")], llvm_type(op.result.type))


@lowers("llvm.getelementptr")
def _advance(cx: Lowering, op: Op) -> Lowered:
    b, base, steps = cx.b, cx[op.operand("base")], pointers.steps_of(op)
    llvm_type(pointers.element_type(op))  # refuses a type whose size is not known
    if steps is None:
        raise unsupported(op, f"with indices that do not fit {pointers.element_type(op)}")
    distance: Index = 0
    for index, size in steps:
        count = index if isinstance(index, int) else known(b.resize(cx[index], 64, signed=True))
        distance = b.plus(distance, b.times(count, size))
    return b.advance(base, BYTE, b.splat(word(distance), width_of(base)) if width_of(base) else distance)


@lowers("llvm.alloca")
def _allocate(cx: Lowering, op: Op) -> Lowered:
    llvm_type(pointers.element_type(op))
    return reserve_stack(cx, op, _stack_slot(cx, op).capacity)


@pointee("llvm.alloca")
def _stack_slot(cx: Lowering, op: Op) -> Origin:
    count = known(cx.b.resize(cx[op.operand("arraySize")], 64))
    return Origin(cx.b.times(count, pointers.layout_in_memory(pointers.element_type(op)).size))


@lowers("llvm.intr.stacksave")
def _save_stack(cx: Lowering, op: Op) -> Lowered:
    return cx.b.call_symbol("llvm.stacksave.p0", POINTER, [])


@lowers("llvm.intr.stackrestore")
def _restore_stack(cx: Lowering, op: Op) -> None:
    cx.b.call_symbol("llvm.stackrestore.p0", ir.VoidType(), [cx[op.operand("ptr")]])
