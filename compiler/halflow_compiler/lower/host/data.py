"""Constants and parameters, as resources and buffers."""

from __future__ import annotations

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from halflow_compiler.backend.native import FaultKind, LoweringError, storage_bits
from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.host import spans
from halflow_compiler.lower.host.spans import Kind, Span
from halflow_compiler.lower.host.timeline import lowers_queued
from halflow_compiler.lower.llvm.values import BYTE, Index, Lowered, known
from halflow_compiler.model.parameters import ParameterName, parameter_named, parameters_of
from halflow_parser.ir.attributes import Attribute, DialectAttr, StringAttr, as_integer, as_items
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import ShapedType

Bytes = NDArray[np.uint8]


def parameter_bytes(cx: Lowering, op: Op, name: ParameterName) -> Bytes:
    find = cx.options.parameters
    if (data := find(name.scope, name.key) if find else None) is None:
        flag = f"--parameters={f'{name.scope}=' if name.scope else ''}FILE"
        message = f"the parameter {name} is {'in no archive that was given' if find else 'not given'}"
        raise LoweringError(op.location, message, help=f"name its .irpa or .safetensors file with {flag}")
    return np.frombuffer(data, np.uint8)


def serialize(cx: Lowering, op: Op, attribute: Attribute) -> Bytes:
    """The bytes that IREE stores for an attribute."""
    if isinstance(attribute, StringAttr):
        return np.frombuffer(attribute.value.encode(), np.uint8)
    if not isinstance(attribute, DialectAttr):
        return constants.elements(op, attribute).reshape(-1).view(np.uint8)
    if attribute.name == "util.composite":
        parts = [serialize(cx, op, part) for part in as_items(attribute.positional[-1])]
        return np.concatenate([np.zeros(0, np.uint8), *parts])
    type_ = attribute.type
    if not isinstance(type_, ShapedType) or type_.element_count is None:
        raise unsupported(op, f"with the value {str(attribute)[:80]}")
    size = -(-type_.element_count * storage_bits(type_.element) // 8)
    if name := parameter_named(attribute):
        if (data := parameter_bytes(cx, op, name)).size < size:
            raise LoweringError(op.location, f"the parameter {name} has {data.size} bytes, but {type_} takes {size}")
        return data[:size]
    if attribute.name not in ("util.byte_pattern", "util.uninitialized"):
        raise unsupported(op, f"with the value {str(attribute)[:80]}")
    return np.full(size, (as_integer(next(iter(attribute.positional), None)) or 0) % 256, np.uint8)


def constant_handle(cx: Lowering, op: Op, attribute: Attribute) -> ir.Value:
    data = serialize(cx, op, attribute)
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
    b, parts = cx.b, []
    for name, start, length in zip(parameters_of(op), op.operands("parameter_offsets"), lengths, strict=True):
        data, offset = parameter_bytes(cx, op, name), known(cx[start])
        is_outside = b.or_(*(b.icmp_unsigned(">", *b.words(n, data.size)) for n in (offset, b.plus(offset, length))))

        def describe(offset: int, length: int, name: ParameterName = name, size: int = data.size) -> str:
            return f"reads {length} bytes at offset {offset} of the parameter {name}, which has {size} bytes"

        fault_if(cx, op, is_outside, FaultKind.OUT_OF_BOUNDS, describe, offset, length)
        parts.append(Span(None, b.advance(cx.unit.constant(data), BYTE, offset), length))
    return parts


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
