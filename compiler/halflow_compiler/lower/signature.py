"""What a host function takes and returns, as its caller sees it."""

from __future__ import annotations

from halflow_compiler.model.functions import CALLS, RETURNS, body_of, callee_of
from halflow_compiler.native import LoweringError, Signature
from halflow_parser.ir import Op, Region, Value
from halflow_parser.types import (
    HAL_BUFFER_VIEW,
    UNKNOWN,
    ComplexType,
    DialectType,
    ShapedType,
    TensorType,
    Type,
    bit_width,
)

FENCE = DialectType("!hal.fence")


def signature_of(function: Op) -> Signature:
    body = require_body(function)
    arguments = [value for value in body.entry.arguments if value.type != FENCE]
    parameters = [_imported_type(value) if value.type == HAL_BUFFER_VIEW else _plain(value) for value in arguments]
    results = [exported_type(value) if value.type == HAL_BUFFER_VIEW else _plain(value) for value in returned(body)]
    return Signature(tuple(parameters), tuple(results))


def require_body(function: Op) -> Region:
    body = body_of(function)
    if body is None:
        raise LoweringError(function.location, f"@{function.symbol} has no body to run")
    return body


def returned(body: Region) -> list[Value]:
    """The operands of a function's first return."""
    return next((op.operands() for op in body.ops if op.name in RETURNS), [])


def _plain(value: Value) -> Type:
    type_ = value.type
    if type_ == UNKNOWN and value.producer is not None:
        raise LoweringError(value.op.location, f"halflow cannot run `{value.op.name}`")
    element = type_.element if isinstance(type_, ShapedType) else type_
    if not 0 < (bit_width(element.part if isinstance(element, ComplexType) else element) or 0) <= 64:
        raise LoweringError(value.location, f"halflow cannot pass a {type_} to or from a function that it runs")
    return type_


def _imported_type(argument: Value) -> TensorType:
    values = [argument]
    for value in values:
        for use in value.uses:
            if use.op.name == "hal.tensor.import" and isinstance(use.op.result.type, TensorType):
                return use.op.result.type
            if (body := _called_body(use.op)) is not None:
                passed = zip(use.op.operands(), body.entry.arguments, strict=False)
                values += [inner for outer, inner in passed if outer is value and inner not in values]
    raise LoweringError(
        argument.location, f"the shape of {argument.name} is not known: no `hal.tensor.import` reads it"
    )


def exported_type(view: Value) -> TensorType:
    """The type of the tensor behind a `!hal.buffer_view`."""
    value, seen = view, set()
    while (op := value.producer) is not None and op not in seen:
        seen.add(op)
        if op.name == "hal.tensor.export" and isinstance(source := op.operand("source").type, TensorType):
            return source
        if (body := _called_body(op)) is not None and value.index < len(returned(body)):
            value = returned(body)[value.index]
    raise LoweringError(view.location, f"the shape of {view.name} is not known: no `hal.tensor.export` makes it")


def _called_body(op: Op) -> Region | None:
    callee = callee_of(op) if op.name in CALLS else None
    return body_of(callee) if callee else None
