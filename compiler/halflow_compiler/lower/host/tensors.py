"""The `stream.tensor` ops that address elements."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from llvmlite import ir

from halflow_compiler.lower.core import access
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.host import spans
from halflow_compiler.lower.host.spans import Span
from halflow_compiler.lower.host.transfers import fill
from halflow_compiler.lower.host.views import encoded_sizes, print_tensors, read_as
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Buffer, Index, Lowered, word
from halflow_compiler.model.entry_points import encoding_of
from halflow_parser.ir.attributes import TypeAttr, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType


@lowers("stream.tensor.sizeof")
def _size_of(cx: Lowering, op: Op) -> Lowered:
    """Kernels lay every tensor out densely here, whatever its encoding."""
    type_ = encoding_of(op, "")
    return word(memory.byte_size(cx.b, type_.element, cx.sizes(type_, op.operands("encoding_dims"))))


def _elements(cx: Lowering, op: Op, group: str, handle: ir.Value) -> Buffer:
    type_, sizes = encoded_sizes(cx, op, group)
    size = memory.byte_size(cx.b, type_.element, sizes)
    return spans.part(cx, handle, 0, size, op.operand(group), "names").as_buffer(cx, type_.element, sizes)


def _run_of(cx: Lowering, op: Op, group: str, handle: ir.Value, sizes: Sequence[Index]) -> Span:
    """The bytes of a part with these sizes. IREE takes them to follow each other from the start indices."""
    b, whole = cx.b, _elements(cx, op, group, handle)
    starts = cx.indices(op.operands("start_indices"))
    if len(starts) not in (0, whole.rank) or whole.is_packed:
        raise unsupported(op, f"on part of a {encoding_of(op, group)}")
    offset = memory.byte_size(b, whole.element, [memory.position(b, whole, starts) if starts else 0])
    verb = "reads" if group == "source" else "writes"
    return spans.part(cx, handle, offset, memory.byte_size(b, whole.element, sizes), op.operand(group), verb)


@lowers("stream.tensor.slice")
def _slice(cx: Lowering, op: Op) -> Lowered:
    return spans.clone(cx, _run_of(cx, op, "source", cx[op.operand("source")], encoded_sizes(cx, op, "result")[1]))


@lowers("stream.tensor.encode")
def _encode(cx: Lowering, op: Op) -> Lowered:
    source, result = (encoding_of(op, group) for group in ("source", "result"))
    if (source.shape, source.element) != (result.shape, result.element):
        raise unsupported(op, "to another shape")
    handle, size = cx[op.operand("source")], cx.index(op.operand("result_size"))
    copy, elements = spans.allocate(cx, size), _elements(cx, op, "source", handle)
    memory.copy(cx.b, elements, _elements(cx, op, "source", copy))
    return copy


@lowers("stream.tensor.fill")
def _fill(cx: Lowering, op: Op) -> Lowered:
    target = spans.private(cx, op, op.operand("target"))
    fill(cx, _run_of(cx, op, "target", target, cx.indices(op.operands("lengths"))), op.operand("value"))
    return target


@lowers("stream.tensor.update")
def _update(cx: Lowering, op: Op) -> Lowered:
    target, update = spans.private(cx, op, op.operand("target")), _elements(cx, op, "update", cx[op.operand("update")])
    part = _run_of(cx, op, "target", target, update.sizes)
    spans.move(cx, update.base, part.address, part.length)
    return target


@lowers("stream.tensor.load")
def _load(cx: Lowering, op: Op) -> Lowered:
    source = _elements(cx, op, "source", cx[op.operand("source")])
    if op.result.type != source.element:
        raise unsupported(op, f"of a {op.result.type}")
    return access.load(cx, op, source, cx.indices(op.operands("start_indices")))


@lowers("stream.tensor.store")
def _store(cx: Lowering, op: Op) -> Lowered:
    target, value = spans.private(cx, op, op.operand("target")), op.operand("value")
    elements = _elements(cx, op, "target", target)
    if value.type != elements.element:
        raise unsupported(op, f"of a {value.type}")
    access.store(cx, op, elements, cx.indices(op.operands("start_indices")), cx[value])
    return target


@lowers("stream.tensor.trace")
def _trace(cx: Lowering, op: Op) -> None:
    written = (each.type for each in as_items(op.attributes.get("resource_encodings")) if isinstance(each, TypeAttr))
    types, dims = (
        [each for each in written if isinstance(each, ShapedType)],
        iter(op.operands("resource_encoding_dims")),
    )
    if len(types) != len(op.groups["resources"]):
        raise unsupported(op, "on what is not a tensor")
    buffers = [
        read_as(cx, use, cx[use.value], type_, cx.sizes(type_, list(islice(dims, type_.dynamic_dims))))
        for use, type_ in zip(op.groups["resources"], types, strict=True)
    ]
    print_tensors(cx, op, types, buffers)
