"""Buffer views, and the ops at a program's boundary that turn them into tensors or resources and back."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend.commands import Order
from halflow_compiler.backend.native import FaultKind, Print
from halflow_compiler.lower.core import reports
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.util import pass_on
from halflow_compiler.lower.host import heap, spans, timeline
from halflow_compiler.lower.host.spans import Span
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import INT32, WORD, Buffer, Index, Lowered, word
from halflow_compiler.model import element_types
from halflow_compiler.model.entry_points import encoding_of, exported_type, view_type
from halflow_compiler.model.ranges import Range, ranges_of
from halflow_parser.ir.attributes import TypeAttr
from halflow_parser.ir.tree import Op, Use, Value
from halflow_parser.ir.types import HAL_BUFFER_VIEW, ShapedType, TensorType

_ELEMENT, _ENCODING, _RANK, _SIZES = range(spans.FIELDS, spans.FIELDS + 4)


def make_view(cx: Lowering, span: Span, element: Index, sizes: Sequence[Index], encoding: Index = 1) -> ir.Value:
    view = spans.alias(cx, span, _SIZES + len(sizes))
    heap.put(cx, view, _ELEMENT, element, encoding, len(sizes), *sizes)
    return view


def view_of(cx: Lowering, handle: ir.Value, type_: ShapedType, sizes: Sequence[Index]) -> ir.Value:
    return make_view(cx, spans.whole(cx, handle), element_types.number_of(type_.element), sizes)


def _field(cx: Lowering, view: ir.Value, field: int) -> ir.Value:
    return heap.number(cx, heap.or_nothing(cx, view), field)


def open_view(cx: Lowering, use: Use, view: ir.Value, type_: ShapedType) -> Buffer:
    """The elements of a buffer view, for the host to read."""
    is_other = cx.b.compare("!=", _field(cx, view, _RANK), type_.rank)
    describe = f"halflow takes {use.name} for a {type_}, but it has {{}} dimensions".format
    fault_if(cx, use.op, is_other, FaultKind.UNSUPPORTED, describe, _field(cx, view, _RANK))
    sizes = [_field(cx, view, _SIZES + dim) if size is None else size for dim, size in enumerate(type_.shape)]
    return read_as(cx, use, view, type_, sizes)


def read_as(
    cx: Lowering, use: Use, handle: ir.Value, type_: ShapedType, sizes: Sequence[Index], offset: Index = 0
) -> Buffer:
    span = spans.part(cx, handle, offset, memory.byte_size(cx.b, type_.element, sizes), use.value, "reads")
    spans.touch(cx, [Range(use)], [span])
    return span.as_buffer(cx, type_.element, sizes)


def _await(cx: Lowering, op: Op) -> None:
    for fence in op.operands("wait_fence"):
        timeline.require_reached(cx, op, fence)
        timeline.order(cx, Order.AWAIT, [cx[fence]])


@lowers("hal.tensor.import")
def _import_tensor(cx: Lowering, op: Op) -> Lowered:
    _await(cx, op)
    source, type_ = op.groups["source"][0], op.result.type
    assert isinstance(type_, ShapedType)
    sizes, offset = cx.sizes(type_, op.operands("target_dims")), cx.index(op.optional_operand("byte_offset") or 0)
    return read_as(cx, source, cx[source.value], type_, sizes, offset)


@lowers("hal.tensor.export")
def _export_tensor(cx: Lowering, op: Op) -> Lowered:
    handle, type_ = spans.adopt(cx, cx.tensors.take(op.operand("source"), op)), view_type(op)
    if op.result.type != HAL_BUFFER_VIEW:
        return handle
    return view_of(cx, handle, type_, cx.sizes(type_, op.operands("source_dims")))


@lowers("hal.tensor.alias")
def _alias(cx: Lowering, op: Op) -> None:
    _await(cx, op)
    store_tensor(cx, cx.buffer(op.operand("source")), op.operand("storage"), cx[op.operand("storage")])
    pass_on(cx, op)


def store_tensor(cx: Lowering, tensor: Buffer, storage: Value, handle: ir.Value) -> None:
    span = spans.part(cx, handle, 0, memory.byte_size(cx.b, tensor.element, tensor.sizes), storage, "writes")
    spans.require_writable(cx, span, storage.name)
    memory.copy(cx.b, tensor, span.as_buffer(cx, tensor.element, tensor.sizes))


@lowers("hal.tensor.barrier", "hal.tensor.transients")
def _barrier(cx: Lowering, op: Op) -> None:
    pass_on(cx, op)
    for fence in op.operands("signal_fence"):
        timeline.signal(cx, cx[fence])


def encoded_sizes(cx: Lowering, op: Op, group: str) -> tuple[TensorType, list[Index]]:
    """The tensor that a resource of a `stream.tensor` op holds."""
    type_ = encoding_of(op, group)
    return type_, cx.sizes(type_, op.operands(f"{group}_encoding_dims"))


@lowers("stream.tensor.import")
def _import_resource(cx: Lowering, op: Op) -> Lowered:
    source = op.operand("source")
    if isinstance(source.type, TensorType):
        return spans.adopt(cx, cx.tensors.take(source, op))
    span = spans.part(cx, cx[source], 0, cx.index(op.operand("result_size")), source, "imports")
    _show(cx, op, span, *encoded_sizes(cx, op, "result"))
    return spans.alias(cx, span)


@lowers("stream.tensor.export")
def _export_resource(cx: Lowering, op: Op) -> Lowered | None:
    source, (type_, sizes) = op.groups["source"][0], encoded_sizes(cx, op, "source")
    if isinstance(op.result.type, TensorType):
        cx.tensors.define(op.result, cx.clone(read_as(cx, source, cx[source.value], type_, sizes)), owned=True)
        return None
    span = spans.part(cx, cx[source.value], 0, memory.byte_size(cx.b, type_.element, sizes), source.value, "exports")
    _show(cx, op, span, type_, sizes)
    return make_view(cx, span, element_types.number_of(type_.element), sizes)


def _show(cx: Lowering, op: Op, span: Span, type_: ShapedType, sizes: Sequence[Index]) -> None:
    """Beside the op's result, if values are traced."""
    if reports.is_tracing(cx):
        size = memory.byte_size(cx.b, type_.element, sizes)
        with cx.b.if_then(cx.b.icmp_unsigned("<=", *cx.b.words(size, span.length))):
            reports.trace_as(cx, op.result, type_, span.as_buffer(cx, type_.element, sizes))


@lowers("hal.buffer_view.create")
def _create(cx: Lowering, op: Op) -> Lowered:
    span, sizes = spans.locate(cx, ranges_of(op)[0]), cx.indices(op.operands("shape"))
    if element := element_types.element_in(op.operand("element_type")):
        _show(cx, op, span, TensorType((None,) * len(sizes), element), sizes)
    number, encoding = (cx.b.resize(cx[op.operand(group)], 64) for group in ("element_type", "encoding_type"))
    return make_view(cx, span, number, sizes, encoding)


@lowers("hal.buffer_view.buffer")
def _buffer(cx: Lowering, op: Op) -> Lowered:
    return cx[op.operand("buffer_view")]


_QUERIES = {"hal.buffer_view.element_type": _ELEMENT, "hal.buffer_view.encoding_type": _ENCODING}


@lowers(*_QUERIES)
def _query(cx: Lowering, op: Op) -> Lowered:
    return cx.b.resize(_field(cx, cx[op.operand("buffer_view")], _QUERIES[op.name]), 32)


@lowers("hal.buffer_view.rank")
def _rank(cx: Lowering, op: Op) -> Lowered:
    return _field(cx, cx[op.operand("buffer_view")], _RANK)


@lowers("hal.buffer_view.dim")
def _dim(cx: Lowering, op: Op) -> Lowered:
    view, dim, rank = op.operand("buffer_view"), op.integer("index") or 0, _rank(cx, op)
    describe = f"{view.name} has no dimension {dim}: its rank is {{}}".format
    fault_if(cx, op, cx.b.icmp_unsigned(">=", word(dim), rank), FaultKind.OUT_OF_BOUNDS, describe, rank)
    return heap.number(cx, cx[view], _SIZES + dim)


@lowers("hal.element_type")
def _element_type(cx: Lowering, op: Op) -> Lowered:
    written = op.attributes.get("type")
    if not isinstance(written, TypeAttr) or not (number := element_types.number_of(written.type)):
        raise unsupported(op, f"of {written}")
    return INT32(number)


@lowers("hal.encoding_type")
def _encoding_type(cx: Lowering, op: Op) -> Lowered:
    return INT32(element_types.DENSE_ROW_MAJOR)


@lowers("hal.buffer_view.assert")
def _assert(cx: Lowering, op: Op) -> None:
    b, value, wanted = cx.b, op.operand("buffer_view"), cx.indices(op.operands("shape"))
    view, label = cx[value], f"{op.string('message')}: {value.name}"
    rank = _field(cx, view, _RANK)
    is_other = b.compare("!=", rank, len(wanted))
    fault_if(cx, op, is_other, FaultKind.ASSERT, lambda n: f"{label} has rank {n}, but needs {len(wanted)}", rank)
    sizes = [heap.number(cx, view, _SIZES + dim) for dim in range(len(wanted))]
    element, needed = _field(cx, view, _ELEMENT), b.resize(cx[op.operand("element_type")], 64)

    def describe(*numbers: int) -> str:
        found, expected = (
            "x".join(map(str, (*shape, element_types.element_numbered(number) or hex(number))))
            for number, *shape in (numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :])
        )
        return f"{label} is {found}, but must be {expected}"

    differences = [b.compare("!=", *pair) for pair in zip(sizes, wanted, strict=True)]
    is_typed = b.compare("!=", element, 0)
    differences.append(b.and_(is_typed, b.compare("!=", _signless(cx, element), _signless(cx, needed))))
    is_wrong = functools.reduce(b.or_, differences)
    fault_if(cx, op, is_wrong, FaultKind.ASSERT, describe, element, *sizes, needed, *wanted)


def _signless(cx: Lowering, number: ir.Value) -> ir.Value:
    """Integers of one width stand for each other."""
    b, kinds, shift = cx.b, element_types.INTEGER_KINDS, element_types.KIND_SHIFT
    sign = b.sub(b.lshr(number, word(shift)), word(kinds.start))
    is_integer = b.icmp_unsigned("<", sign, word(len(kinds)))
    return b.select(is_integer, b.sub(number, b.shl(sign, ir.Constant(WORD, shift))), number)


@lowers("hal.buffer_view.trace")
def _trace(cx: Lowering, op: Op) -> None:
    uses = op.groups["operands"]
    types = tuple(exported_type(use.value) for use in uses)
    buffers = [open_view(cx, use, cx[use.value], type_) for use, type_ in zip(uses, types, strict=True)]
    print_tensors(cx, op, types, buffers)


def print_tensors(cx: Lowering, op: Op, types: Sequence[ShapedType], buffers: Sequence[Buffer]) -> None:
    reports.report(cx, Print(op, tuple(types), label=op.string("key") or ""), buffers)
