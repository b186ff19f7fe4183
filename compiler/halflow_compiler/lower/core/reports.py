"""Tells the runner of values: traces, expectations, and floats that stop being finite."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from llvmlite import ir

from halflow_compiler.backend import native
from halflow_compiler.lower.core import words, workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import AFTER_BINDING, AFTER_ELEMENTWISE
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.floats import is_finite, widen
from halflow_compiler.lower.llvm.values import BIT, VOID, WORD, Buffer, Lowered, width_of, word
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import FloatType, TensorType, Type, VectorType, bit_width, element_of


def report(cx: Lowering, site: native.Site, values: Sequence[Lowered]) -> None:
    sent: list[ir.Value] = []
    copies: list[Buffer] = []
    for value, type_ in zip(values, site.types, strict=True):
        if isinstance(type_, VectorType):
            copies.append(value := words.spill(cx, value, type_))
        elif isinstance(value, Buffer) and not memory.is_plain(value):
            copies.append(value := cx.clone(value))
        sent += words.buffer_words(cx.b, value) if isinstance(value, Buffer) else words.scalar_words(cx.b, value)
    cx.b.call_symbol(native.REPORT, VOID, [word(cx.unit.site(site)), cx.b.write_words(sent)])
    for copy in copies:
        cx.release(copy)


def _trace(cx: Lowering, values: Sequence[Value]) -> None:
    for value in values if is_tracing(cx) else ():
        if (lowered := _traceable(cx, value)) is not None:
            trace_as(cx, value, value.type, lowered)


def is_tracing(cx: Lowering) -> bool:
    return bool(cx.unit.picked if cx.unit.kernel else cx.options.trace and cx.is_host)


def trace_as(cx: Lowering, value: Value, type_: Type, lowered: Lowered) -> None:
    in_kernel = cx.unit.kernel is not None
    if is_tracing(cx):
        may_repeat = cx.b.loop_depth or cx.source is not cx.unit.source
        with (
            cx.b.if_then(_is_picked(cx)) if in_kernel else nullcontext(),
            at_most(cx, native.MOST_TRACES) if may_repeat else nullcontext(),
        ):
            report(cx, native.Trace(value.op, (type_,), value=value, in_kernel=in_kernel), [lowered])


def _traceable(cx: Lowering, value: Value) -> Lowered | None:
    if not value.name or (value.producer and value.op.name.endswith(".constant")):
        return None
    if isinstance(value.type, TensorType):
        return cx.tensors.peek(value) if cx.is_host else None
    return cx.values.get(value) if isinstance(value.type, VectorType) or bit_width(value.type) else None


def _is_picked(cx: Lowering) -> ir.Value:
    ids = list(enumerate(cx.unit.picked or (), workgroup.ID))
    if cx.unit.device and cx.options.picked:
        ids += enumerate(cx.options.picked.thread or (0, 0, 0), workgroup.THREAD)
    return functools.reduce(cx.b.and_, (cx.b.compare("==", cx.b.read_word(cx.workgroup, at), n) for at, n in ids))


@contextmanager
def at_most(cx: Lowering, times: int) -> Iterator[None]:
    counter = cx.unit.variable(WORD)
    count = cx.b.load(counter, typ=WORD)
    with cx.b.if_then(cx.b.compare("<", count, times), likely=False):
        cx.b.store(cx.b.plus(count, 1), counter)
        yield


def watch_floats(cx: Lowering, op: Op, operands: Sequence[ir.Value], result: ir.Value) -> None:
    """Reports the first time that an op makes a NaN or an infinity from finite floats."""
    if not cx.options.watch_floats:
        return
    b, element = cx.b, element_of(op.result.type if op.results else op.operands()[-1].type)
    types: list[Type] = [element_of(value.type) for value in op.operands()]
    if len(types) != len(operands):
        types = [element] * len(operands)
    *operands, result = b.broadcast([*operands, result])
    floats = [(value, type_) for value, type_ in zip(operands, types, strict=True) if isinstance(type_, FloatType)]
    if not isinstance(element, FloatType) or not floats:
        return
    were_finite = (is_finite(b, widen(b, value, type_)) for value, type_ in floats)
    is_new = functools.reduce(b.and_, were_finite, b.not_(is_finite(b, widen(b, result, element))))
    with b.if_then(b.any_lane(is_new), likely=False), at_most(cx, 1):
        report(cx, native.NonFinite(op, (*types, element)), first_lane(cx, is_new, [*operands, result]))


def first_lane(cx: Lowering, condition: ir.Value, values: Sequence[ir.Value]) -> list[ir.Value]:
    """Of each vector, the first lane in which the condition holds. Scalars stay as they are."""
    if (width := width_of(condition)) is None:
        return list(values)
    lanes = cx.b.bitcast(condition, ir.IntType(width))
    lane = cx.b.resize(cx.b.intrinsic("cttz", lanes, ir.Constant(BIT, 0)), 32)
    return [cx.b.extract_element(value, lane) if width_of(value) else value for value in values]


AFTER_BINDING.append(_trace)
AFTER_ELEMENTWISE.append(watch_floats)
