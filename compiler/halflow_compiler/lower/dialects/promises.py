"""Checks what ops promise. IREE optimizes as if each promise held, so a broken one gives wrong numbers."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir

from halflow_compiler.abi.offsets import subspan_under
from halflow_compiler.backend.native import ALIGNMENT, FaultKind, storage_bits
from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import AFTER_BINDING, AFTER_ELEMENTWISE, AFTER_OP
from halflow_compiler.lower.dialects.descriptors import pointer_and_offset
from halflow_compiler.lower.dialects.memref import reaches_c
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.floats import widen
from halflow_compiler.lower.llvm.values import INT32, POINTER, WORD, Buffer, Index, constant, lane_type, word
from halflow_compiler.model.distribution import leaves_grid_to_iree, tied_workload
from halflow_compiler.model.executables import Export
from halflow_parser.ir.attributes import (
    Attribute,
    DialectAttr,
    DictAttr,
    StridedLayout,
    as_integer,
    as_integers,
    as_items,
)
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I8, INDEX, FloatType, IndexType, IntegerType, MemRefType, element_of

_EXACT = {"arith.addi": "add", "arith.subi": "sub", "arith.muli": "mul", "arith.shli": "shl"}
_UNDOING = {"arith.divsi": "mul", "arith.divui": "mul", "arith.shrsi": "shl", "arith.shrui": "shl"}


def _require(cx: Lowering, op: Op, is_broken: ir.Value, message: str, *values: Index) -> None:
    """The message has a `{}` for each value."""
    guards.fault_if(cx, op, is_broken, FaultKind.PROMISE, message.format, *values)


def _check_number(cx: Lowering, op: Op, value: Value, promise: str, is_broken: Callable[[ir.Value], ir.Value]) -> None:
    if isinstance(value.type, IntegerType | IndexType):
        number = cx.b.resize(cx[value], 64)
        _require(cx, op, is_broken(number), f"{value.name} is {{}}, which breaks the promise `{promise}`", number)


def _check_bound(cx: Lowering, op: Op, value: Value, name: str, comparison: str, bound: int) -> None:
    """`comparison` holds for a number that breaks the promise."""
    _check_number(cx, op, value, f"{name} = {bound}", lambda n: cx.b.icmp_unsigned(comparison, n, word(bound)))


def _check_multiple(cx: Lowering, op: Op, value: Value, name: str, factor: int | None) -> None:
    if factor and factor > 1:
        _check_number(cx, op, value, f"{name} = {factor}", lambda n: cx.b.compare("!=", cx.b.remainder(n, factor), 0))


def _check_choice(cx: Lowering, op: Op, value: Value, name: str, listed: Attribute | None) -> None:
    def is_none_of_them(number: ir.Value) -> ir.Value:
        number = cx.b.resize(number, cx[value].type.width)
        differences = (cx.b.icmp_signed("!=", number, constant(number.type, n)) for n in choices or ())
        return functools.reduce(cx.b.and_, differences)

    if choices := as_integers(listed):
        _check_number(cx, op, value, f"{name} = {choices}", is_none_of_them)


def _check_assumptions(cx: Lowering, op: Op) -> None:
    """A value may have one assumption for each caller. IREE relies on what they have in common."""
    for value, listed in zip(op.operands(), as_items(op.attributes.get("assumptions")), strict=False):
        rows = [row for row in as_items(listed) if isinstance(row, DialectAttr)]
        columns = {name: [as_integer(row.get(name)) for row in rows] for name in ("umin", "umax", "udiv")}
        stated = {
            name: [n % 2**64 for n in each if n is not None] for name, each in columns.items() if None not in each
        }
        if least := min(stated.get("umin") or [0]):
            _check_bound(cx, op, value, "umin", "<", least)
        if stated.get("umax"):
            _check_bound(cx, op, value, "umax", ">", max(stated["umax"]))
        _check_multiple(cx, op, value, "udiv", math.gcd(*stated.get("udiv", ())))


def _check_constant(cx: Lowering, op: Op) -> None:
    _check_multiple(cx, op, op.result, "alignment", op.integer("alignment"))
    _check_choice(cx, op, op.result, "values", op.attributes.get("values"))


def _check_arguments(cx: Lowering, values: Sequence[Value]) -> None:
    """Those of a stream kernel, whose promises IREE moves to the loads of its constants."""
    function = cx.source
    if not (cx.options.guards and cx.unit.kernel and values and values[0].block):
        return
    if function.regions and values[0].block is function.regions[0].entry:
        for value, promises in zip(values, as_items(function.attributes.get("arg_attrs")), strict=False):
            stated = dict(promises.entries) if isinstance(promises, DictAttr) else {}
            _check_multiple(cx, function, value, "stream.alignment", as_integer(stated.get("stream.alignment")))
            _check_choice(cx, function, value, "stream.values", stated.get("stream.values"))


def _check_alignment(cx: Lowering, op: Op) -> None:
    b, promised = cx.b, op.integer("alignment") or 1
    value = next((value for value in op.operands() if isinstance(value.type, MemRefType)), None)
    if value is None or promised == 1 or "map" in op.attributes:
        return
    buffer, indices = cx.buffer(value), cx.indices(op.operands("offsets") or op.operands("indices"))
    indices = indices or [0] * buffer.rank
    if len(indices) != buffer.rank or "gather" in op.name or "scatter" in op.name:
        return
    # The guards may move a binding, and `memref.view` moves the base: each spoils one of the two.
    offset = b.quotient(b.times(memory.position(b, buffer, indices), storage_bits(buffer.element)), 8)
    address = b.ptrtoint(memory.address(b, buffer, indices), WORD)
    rests = (b.compare("!=", b.remainder(at, min(promised, ALIGNMENT)), 0) for at in (offset, address))
    message = f"the address is at byte offset {{}} of its buffer, which breaks the promised alignment of {promised}"
    _require(cx, op, b.and_(*rests), message, offset)


def _check_cast(cx: Lowering, op: Op) -> None:
    b, source, type_ = cx.b, op.operands()[0], op.result.type
    if not isinstance(type_, MemRefType):
        return
    buffer = cx.buffer(source)

    def compare(what: str, actual: Index, promised: Index | None, matters: ir.Value | None = None) -> None:
        if promised is not None and actual is not promised:
            differs = b.compare("!=", actual, promised)
            message = f"{what} of {source.name} is {{}}, but the cast promises {{}}"
            _require(cx, op, differs if matters is None else b.and_(differs, matters), message, actual, promised)

    for dim, size in enumerate(type_.shape):
        compare(f"size {dim}", buffer.sizes[dim], size)
    if type_.layout is None and type_.dynamic_dims and not reaches_c(op.result):
        return  # IREE's bufferization makes such casts of any view, and folds them away later
    for dim, stride in enumerate(memory.static_strides(b, type_, buffer.sizes)):
        has_steps = b.and_(b.compare(">", buffer.sizes[dim], 1), b.compare(">", b.product(buffer.sizes), 0))
        compare(f"stride {dim}", buffer.strides[dim], stride, has_steps)
    if subspan_under(source) is not None:
        offset = pointer_and_offset(cx, buffer, source)[1]
        layout = type_.layout or StridedLayout((), 0)
        compare("the offset", offset, layout.offset if isinstance(layout, StridedLayout) else None)


def _check_distinct(cx: Lowering, op: Op) -> None:
    b = cx.b

    def ends(buffer: Buffer) -> list[ir.Value]:
        corners = [0] * buffer.rank, [b.minus(size, 1) for size in buffer.sizes]
        return [b.ptrtoint(memory.address(b, buffer, corner), WORD) for corner in corners]

    for pair in itertools.combinations([value for value in op.operands() if memory.is_plain(cx.buffer(value))], 2):
        (first, last), (other_first, other_last) = (ends(cx.buffer(value)) for value in pair)
        overlap = b.compare("<=", b.greatest(first, other_first), b.least(last, other_last))
        _require(cx, op, overlap, f"{pair[0].name} and {pair[1].name} overlap, though they are promised to be distinct")


_BY_OP = {
    "hal.interface.constant.load": _check_constant,
    "memref.assume_alignment": _check_alignment,
    "memref.cast": _check_cast,
    "memref.distinct_objects": _check_distinct,
    "util.assume.int": _check_assumptions,
}


def _check_op(cx: Lowering, op: Op) -> None:
    if not cx.options.guards:
        return
    if op.name in _BY_OP:
        _BY_OP[op.name](cx, op)
    elif "alignment" in op.attributes and (op.traits.reads or op.traits.writes):
        _check_alignment(cx, op)
    elif len(op.results) == 1 and (bound := op.integer("upper_bound")) is not None:
        _check_bound(cx, op, op.result, "upper_bound", ">=" if op.name.endswith("id") else ">", bound)


def _check_flags(cx: Lowering, op: Op, operands: Sequence[ir.Value], result: ir.Value) -> None:
    """These only make the result undefined, which does no harm unless it is used."""
    if cx.options.guards and op.attributes and op.name.startswith(("arith.", "math.")):
        for flag, is_broken, what in (
            *_integer_flags(cx, op, operands, result),
            *_float_flags(cx, op, operands, result),
        ):
            values = operands if "{}" in what else ()
            message = f"`{op.name}` {what}, which breaks its promise `{flag}`"
            guards.warn_if(cx, op, is_broken, FaultKind.POISON, message.format, *values)


def _integer_flags(
    cx: Lowering, op: Op, operands: Sequence[ir.Value], result: ir.Value
) -> Iterator[tuple[str, ir.Value, str]]:
    b, spelled = cx.b, " and ".join(["{}"] * len(operands))
    is_index = element_of(op.result.type) == INDEX  # whose 64 bits do not run out
    for flag, signed in (("nsw", True), ("nuw", False)):
        if flag in str(op.attributes.get("overflowFlags")) and not (is_index and op.name != "arith.subi"):
            *wide, actual = (b.resize(n, 2 * lane_type(operands[0].type).width, signed) for n in (*operands, result))
            exact = getattr(b, _EXACT[op.name])(*wide) if op.name in _EXACT else wide[0]
            yield flag, b.icmp_signed("!=", exact, actual), f"overflows on {spelled}"
    if "isExact" in op.attributes and op.name in _UNDOING:
        undone = getattr(b, _UNDOING[op.name])(result, operands[1])
        yield "exact", b.icmp_signed("!=", undone, operands[0]), f"leaves a remainder on {spelled}"
    if "nonNeg" in op.attributes:
        yield "nneg", b.icmp_signed("<", operands[0], constant(operands[0].type, 0)), "gets {}"


def _float_flags(
    cx: Lowering, op: Op, operands: Sequence[ir.Value], result: ir.Value
) -> Iterator[tuple[str, ir.Value, str]]:
    b, flags = cx.b, str(op.attributes.get("fastmath")).replace("fastmath", "").replace("fast", "nnan ninf")
    for value, number in (*zip(op.operands(), operands, strict=False), (op.result, result)):
        verb = "makes" if value is op.result else "gets"
        if isinstance(type_ := element_of(value.type), FloatType):
            if "nnan" in flags:
                yield "nnan", b.fcmp_unordered("uno", *[widen(b, number, type_)] * 2), f"{verb} a NaN"
            if "ninf" in flags:
                size = b.intrinsic("fabs", widen(b, number, type_))
                yield "ninf", b.fcmp_ordered("==", size, constant(size.type, math.inf)), f"{verb} an infinity"


@contextmanager
def unique_indices(cx: Lowering, op: Op, target: Buffer) -> Iterator[Callable[[Sequence[Index]], None]]:
    """Gives a function to call with each element that a scatter updates, once that is known to be in bounds."""
    if not (cx.options.guards and op.integer("unique_indices")):
        yield lambda _: None
        return
    b, seen = cx.b, cx.allocate(I8, target.sizes)
    b.call_symbol("memset", POINTER, [seen.base, INT32(0), word(seen.origin.capacity)])
    element = ", ".join(["{}"] * target.rank)

    def visit(at: Sequence[Index]) -> None:
        message = f"updates element [{element}] twice, which breaks the promise `unique_indices(true)`"
        _require(cx, op, b.resize(memory.load(b, seen, at), 1), message, *at)
        memory.store(b, seen, at, ir.IntType(8)(1))

    yield visit
    cx.release(seen)


def check_workload(
    cx: Lowering, op: Op, kernel: Export, workload: Sequence[Index], constants: Sequence[ir.Value]
) -> None:
    """IREE sizes the grid by the workload, so one that is less than the kernel says leaves elements uncomputed."""
    if not (cx.options.guards and leaves_grid_to_iree(kernel)):
        return
    for ordinal, read in tied_workload(kernel).items():
        if ordinal < len(workload) and read.slot < len(constants):
            given, size = workload[ordinal], cx.b.resize(constants[read.slot], 64)
            message = (
                f"workload {ordinal} is {{}}, but {kernel.label} promises that it is {read.value.name}, which is {{}}"
            )
            _require(cx, op, cx.b.compare("<", given, size), message, given, size)


AFTER_OP.append(_check_op)
AFTER_BINDING.append(_check_arguments)
AFTER_ELEMENTWISE.append(_check_flags)
