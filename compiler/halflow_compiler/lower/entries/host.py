"""The two functions that the runner calls: the entry, and the one that sets the globals."""

from __future__ import annotations

import math
from collections.abc import Sequence

from halflow_compiler.backend import native
from halflow_compiler.backend.commands import Order
from halflow_compiler.lower.core import flattening, words
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.regions import call_region, lower_pending
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.lower.host import globals as global_ops
from halflow_compiler.lower.host import heap, spans, timeline, views
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import POINTER, VOID, WORD, Buffer, Lowered
from halflow_compiler.model.benchmarks import Output, benchmark_outputs
from halflow_compiler.model.entry_points import (
    FENCE,
    HAL_BUFFER,
    EntrySignature,
    entry_signature,
    require_body,
    returned_uses,
    stored_result,
)
from halflow_compiler.model.errors import LoweringError
from halflow_parser.ir.tree import Op, Use, Value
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
    # Of the asynchronous ABI's two fences, the first is reached, and the function signals the second.
    signal = [value for value in body.entry.arguments if value.type == FENCE][1:][-1:]
    for value in body.entry.arguments:
        if value.type == FENCE:
            cx.values[value] = timeline.new_fence(cx) if value in signal else heap.NULL
        else:
            type_ = next(parameters)
            cx.values[value] = _argument(cx, value, type_, given.value(type_))
    arguments = [flat for each in body.entry.arguments for flat in flattening.flatten(cx, each.type, cx.values[each])]
    flat, uses = iter(call_region(cx, body, arguments)), returned_uses(body)
    values = [flattening.unflatten(cx, use.value.type, flat) for use in uses]
    lower_pending(unit)  # which tells whether there are handles, and which globals may hold one
    if signal:
        timeline.order(cx, Order.AWAIT, [cx[signal[0]]])
    for argument in body.entry.arguments:
        position = stored_result(argument) if argument.type in (HAL_BUFFER, HAL_BUFFER_VIEW) else None
        if position is not None and isinstance(values[position], Buffer):
            views.store_tensor(cx, values[position], argument, cx[argument])
    may_sweep = global_ops.keep_handles(cx)
    results = [_result(cx, *each) for each in zip(uses, values, signature.results, strict=False)]
    results += [_benchmark_result(cx, output) for output in benchmark_outputs(function)]
    if heap.is_used(cx):
        timeline.order(cx, Order.FORGET)
        if may_sweep:
            heap.sweep(cx)
    end_entry(cx, results)
    return signature


def _argument(cx: Lowering, argument: Value, type_: Type, given: Lowered) -> Lowered:
    if argument.type in (HAL_BUFFER_VIEW, HAL_BUFFER):
        assert isinstance(type_, ShapedType)
        handle = spans.wrap(cx, given.base, memory.byte_size(cx.b, given.element, given.sizes))
        return handle if argument.type == HAL_BUFFER else views.view_of(cx, handle, type_, given.sizes)
    if isinstance(argument.type, MemRefType):
        return cx.clone(given)  # the function may write it
    return _recast(cx, argument, given, type_, argument.type)


def _recast(cx: Lowering, value: Value, tensor: Lowered, own: Type, wanted: Type) -> Lowered:
    """The same bytes as another tensor, whose `?` have the same sizes."""
    if own == wanted or not isinstance(own, ShapedType) or not isinstance(wanted, ShapedType):
        return tensor
    if len({_static_bits(type_) for type_ in (own, wanted)}) > 1:
        raise LoweringError(value.location, f"{own} and {wanted}, the encodings of {value.name}, differ in size")
    dynamic = (size for size, static in zip(tensor.sizes, own.shape, strict=True) if static is None)
    sizes = [next(dynamic) if size is None else size for size in wanted.shape]
    return memory.dense(cx.b, wanted.element, tensor.base, sizes, tensor.origin)


def _static_bits(type_: ShapedType) -> int:
    return math.prod(size for size in type_.shape if size is not None) * native.storage_bits(type_.element)


def _result(cx: Lowering, use: Use, value: Lowered, type_: Type) -> Lowered:
    """A scalar or a fresh allocation. A tensor is one already."""
    if isinstance(type_, VectorType):
        return words.spill(cx, value, type_)
    if isinstance(type_, MemRefType):
        return cx.clone(value)
    if isinstance(value, Buffer) or not isinstance(type_, ShapedType):
        return _recast(cx, use.value, value, use.value.type, type_)
    cx.op = use.op
    if use.value.type == HAL_BUFFER:
        return spans.detach(cx, value, views.read_as(cx, use, value, type_, [spans.whole(cx, value).length]))
    return spans.detach(cx, value, views.open_view(cx, use, value, type_))


def _benchmark_result(cx: Lowering, output: Output) -> Lowered:
    cx.op, sizes = output.buffer.op, cx.sizes(output.type, ())
    handle = global_ops.read(cx, output.holder)
    return cx.clone(views.read_as(cx, output.buffer, handle, output.type, sizes, output.offset))


def _lower_initialize(unit: Unit) -> None:
    cx = Lowering(unit, unit.function(native.INITIALIZE, VOID, [], public=True), unit.source)
    lower_pending(unit)
    # Which globals need a value is known only once the initializers are lowered, yet they get it first.
    values, initializers = cx.b.block, cx.b.append_basic_block()
    cx.b.position_at_end(initializers)
    for op in unit.source.parent.children if unit.globals and unit.source.parent else ():
        if op.name == "util.initializer":
            call_region(cx, op.regions[0], [])
    lower_pending(unit)
    last = cx.b.block
    cx.b.position_at_end(values)
    for global_ in unit.globals:
        global_ops.initialize(cx, global_)
    cx.b.branch(initializers)
    cx.b.position_at_end(last)
    if heap.is_used(cx):
        heap.keep_for_good(cx)
    cx.b.ret_void()
