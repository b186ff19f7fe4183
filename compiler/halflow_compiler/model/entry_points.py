"""What a host function takes and returns, as its caller sees it."""

from __future__ import annotations

import contextlib
import re

from msgspec import Struct

from halflow_compiler.model.errors import LoweringError
from halflow_compiler.model.functions import CALLS, RETURNS, body_of, callee_of
from halflow_parser.ir.attributes import DictAttr, TypeAttr, as_string
from halflow_parser.ir.tree import Op, Region, Value
from halflow_parser.ir.types import (
    HAL_BUFFER_VIEW,
    UNKNOWN,
    ComplexType,
    DialectType,
    ShapedType,
    TensorType,
    Type,
    bit_width,
)
from halflow_parser.syntax.attributes.parser import parse_piece
from halflow_parser.syntax.scanner import ParseError

FENCE = DialectType("!hal.fence")
_TENSOR = r"tensor<[\w?]+(?:<\w+>)?>"


class EntrySignature(Struct, frozen=True):
    """A `!hal.buffer_view` appears as the tensor that it is imported as or exported from. Fences are left out."""

    parameters: tuple[Type, ...]
    results: tuple[Type, ...]


def entry_signature(function: Op) -> EntrySignature:
    body = require_body(function)
    arguments = [value for value in body.entry.arguments if value.type != FENCE]
    parameters = [_imported_type(value) if value.type == HAL_BUFFER_VIEW else _plain(value) for value in arguments]
    results = [exported_type(value) if value.type == HAL_BUFFER_VIEW else _plain(value) for value in returned(body)]
    return EntrySignature(tuple(parameters), tuple(results))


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
            if use.op.name == "hal.tensor.import":
                return view_type(use.op)
            if (body := _called_body(use.op)) is not None:
                passed = zip(use.op.operands(), body.entry.arguments, strict=False)
                values += [inner for outer, inner in passed if outer is value and inner not in values]
    return _reflected_type(argument)


def _reflected_type(argument: Value) -> TensorType:
    """Of an argument that is unused or only returned, a dump keeps the type in a string for reflection."""
    reflection = argument.op.attributes.get("iree.reflection")
    declaration = as_string(reflection.get("iree.abi.declaration")) if isinstance(reflection, DictAttr) else None
    found = re.search(rf"%input{argument.index}: (?:\S+ \{{iree.abi.encoding = )?({_TENSOR})", declaration or "")
    with contextlib.suppress(ParseError):
        if found and isinstance(type_ := parse_piece("type", found[1], {}), TensorType):
            return type_
    message = f"the shape of {argument.name} is not known: no `hal.tensor.import` reads it"
    raise LoweringError(argument.location, message)


def exported_type(view: Value) -> TensorType:
    """The type of the tensor behind a `!hal.buffer_view`."""
    value, seen = view, set()
    while (op := value.producer) is not None and op not in seen:
        seen.add(op)
        if op.name == "hal.tensor.export":
            return view_type(op)
        if (body := _called_body(op)) is not None and value.index < len(returned(body)):
            value = returned(body)[value.index]
    if view.producer is None:
        return _imported_type(view)
    raise LoweringError(view.location, f"the shape of {view.name} is not known: no `hal.tensor.export` makes it")


def view_type(op: Op) -> TensorType:
    """How the buffer view of an import or export looks from outside: the `ui8` of `tensor<3xui8> as tensor<3xi8>`."""
    is_import = op.name == "hal.tensor.import"
    encoding = op.attributes.get("target_encoding" if is_import else "source_encoding")
    type_ = encoding.type if isinstance(encoding, TypeAttr) else (op.result if is_import else op.operand("source")).type
    if not isinstance(type_, TensorType):
        raise LoweringError(op.location, f"halflow cannot run `{op.name}` on {type_}")
    return type_


def _called_body(op: Op) -> Region | None:
    callee = callee_of(op) if op.name in CALLS else None
    return body_of(callee) if callee else None
