"""The two functions that the runner calls: the entry, and the one that sets the globals."""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend import native
from halflow_compiler.lower.core import flattening, words
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.regions import call_region, lower_pending
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.lower.dialects import globals as global_ops
from halflow_compiler.lower.dialects.hal import make_view, open_view
from halflow_compiler.lower.llvm.values import POINTER, VOID, WORD, Buffer, Lowered
from halflow_compiler.model.entry_points import FENCE, EntrySignature, entry_signature, require_body, returned
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import HAL_BUFFER_VIEW, MemRefType, ShapedType, Type, VectorType


def begin_entry(unit: Unit) -> tuple[Lowering, words.WordReader]:
    """The entry's context, and its arguments."""
    cx = Lowering(unit, unit.function(native.ENTRY, VOID, [POINTER, POINTER], public=True), unit.source)
    return cx, words.WordReader(cx.b, cx.b.function.args[0])


def end_entry(cx: Lowering, results: Sequence[Lowered]) -> None:
    b = cx.b
    sent = (
        words.buffer_words(b, value) if isinstance(value, Buffer) else words.scalar_words(b, value) for value in results
    )
    for position, word in enumerate(word for each in sent for word in each):
        b.store(word, b.advance(b.function.args[1], WORD, position))
    b.ret_void()
    _lower_initialize(cx.unit)


def lower_function_entry(unit: Unit, function: Op) -> EntrySignature:
    signature = entry_signature(function)
    cx, given = begin_entry(unit)
    body, parameters = require_body(function), iter(signature.parameters)
    arguments: list[ir.Value] = []
    for argument in body.entry.arguments:
        value = ir.Constant(POINTER, None) if argument.type == FENCE else given.value(next(parameters))
        if argument.type == HAL_BUFFER_VIEW:
            value = make_view(cx.b, function, value)
        elif isinstance(argument.type, MemRefType):
            value = cx.clone(value)  # the function may write it
        arguments += flattening.flatten(cx, argument.type, value)
    flat = iter(call_region(cx, body, arguments))
    results: list[Lowered] = []
    for position, (result, type_) in enumerate(zip(returned(body), signature.results, strict=True)):
        is_shared = result.producer is None or result in returned(body)[:position]
        results.append(_hand_over(cx, flattening.unflatten(cx, result.type, flat), type_, is_shared))
    end_entry(cx, results)
    return signature


def _hand_over(cx: Lowering, value: Lowered, type_: Type, is_shared: bool) -> Lowered:
    """A result as a scalar or a fresh allocation. A tensor is one already."""
    if isinstance(type_, VectorType):
        return words.spill(cx, value, type_)
    if isinstance(type_, MemRefType):
        return cx.clone(value)
    if isinstance(value, Buffer) or not isinstance(type_, ShapedType):
        return value
    viewed = open_view(cx.b, value, type_)
    return cx.clone(viewed) if is_shared else viewed


def _lower_initialize(unit: Unit) -> None:
    cx = Lowering(unit, unit.function(native.INITIALIZE, VOID, [], public=True), unit.source)
    lower_pending(unit)
    # Which globals need a value is known only once the initializers are lowered, yet they get it first.
    values, initializers = cx.b.block, cx.b.append_basic_block()
    cx.b.position_at_end(initializers)
    for op in unit.source.parent.children if unit.globals and unit.source.parent else ():
        if op.name == "util.initializer":
            call_region(cx, op.regions[0], [])
    cx.b.ret_void()
    lower_pending(unit)
    cx.b.position_at_end(values)
    for global_ in unit.globals:
        global_ops.initialize(cx, global_)
    cx.b.branch(initializers)
