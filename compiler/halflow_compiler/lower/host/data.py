"""Constants and parameters, as resources and buffers."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.dialects.memref import shaped_type
from halflow_compiler.lower.host import spans
from halflow_compiler.lower.host.spans import Kind, Span
from halflow_compiler.lower.host.timeline import lowers_queued
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import BYTE, Index, Lowered, known
from halflow_compiler.model.parameters import ParameterName, parameter_at, parameters_of
from halflow_parser.ir.attributes import Attribute, as_items
from halflow_parser.ir.tree import Op, Value


def constant_handle(cx: Lowering, op: Op, attribute: Attribute) -> ir.Value:
    data = constants.serialize(cx, op, attribute)
    return spans.wrap(cx, cx.unit.constant(data), data.size, Kind.CONSTANT)


def _for_lifetime(cx: Lowering, handle: ir.Value, result: Value) -> ir.Value:
    """A copy, unless the result is sure to stay as it is."""
    return handle if "constant" in str(result.type) else spans.clone(cx, spans.whole(cx, handle))


@lowers("util.buffer.constant", "stream.tensor.constant", "stream.async.constant")
def _constant(cx: Lowering, op: Op) -> Lowered:
    return constant_handle(cx, op, op.attributes["value"])


@lowers_queued("stream.resource.constants")
def _constants(cx: Lowering, op: Op) -> list[Lowered]:
    pairs = zip(as_items(op.attributes.get("values")), op.results, strict=False)
    return [_for_lifetime(cx, constant_handle(cx, op, value), result) for value, result in pairs]


def _parameter_parts(cx: Lowering, op: Op, lengths: list[Index]) -> list[Span]:
    rows = zip(parameters_of(op), op.operands("parameter_offsets"), lengths, strict=True)
    return [_parameter_part(cx, op, *row) for row in rows]


def _parameter_part(cx: Lowering, op: Op, name: ParameterName, start: Value, length: Index) -> Span:
    b, data, offset = cx.b, constants.parameter_bytes(cx, op, name), known(cx[start])
    is_outside = b.or_(*(b.icmp_unsigned(">", *b.words(n, data.size)) for n in (offset, b.plus(offset, length))))

    def describe(offset: int, length: int) -> str:
        return f"reads {length} bytes at offset {offset} of the parameter {name}, which has {data.size} bytes"

    fault_if(cx, op, is_outside, FaultKind.OUT_OF_BOUNDS, describe, offset, length)
    return Span(None, b.advance(cx.unit.constant(data), BYTE, offset), length)


@lowers("flow.parameter.load")
def _load_tensor(cx: Lowering, op: Op) -> None:
    type_, name = (
        shaped_type(op, op.result),
        parameter_at(op, op.optional_operand("source_scope"), op.operand("source_key")),
    )
    sizes = cx.sizes(type_, op.operands("result_dims"))
    part = _parameter_part(cx, op, name, op.operand("source_offset"), memory.byte_size(cx.b, type_.element, sizes))
    cx.tensors.define(op.result, cx.clone(part.as_buffer(cx, type_.element, sizes)), owned=True)


@lowers_queued(
    "stream.tensor.parameter.load", "stream.async.parameter.load", "stream.cmd.parameter.load", "io_parameters.load"
)
def _load_parameters(cx: Lowering, op: Op) -> list[Lowered]:
    parts = _parameter_parts(cx, op, cx.indices(op.operands("result_size")))
    handles = (spans.wrap(cx, part.address, part.length, Kind.CONSTANT) for part in parts)
    return [_for_lifetime(cx, handle, result) for handle, result in zip(handles, op.results, strict=False)]


@lowers_queued(
    *(f"stream.{level}.parameter.{name}" for level in ("async", "cmd") for name in ("read", "gather")),
    "io_parameters.gather",
)
def _read_parameters(cx: Lowering, op: Op) -> list[Lowered]:
    targets, tied = spans.use_ranges(cx, op)
    for source, target in zip(_parameter_parts(cx, op, [target.length for target in targets]), targets, strict=True):
        spans.move(cx, source.address, target.address, target.length)
    return tied
