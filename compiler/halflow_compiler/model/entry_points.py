"""What a host function takes and returns, as its caller sees it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from msgspec import Struct

from halflow_compiler.model.benchmarks import benchmark_outputs
from halflow_compiler.model.element_types import element_in
from halflow_compiler.model.errors import LoweringError
from halflow_compiler.model.folding import fold
from halflow_compiler.model.functions import CALLS, FUNCTIONS, RETURNS, body_of, callee_of
from halflow_parser.ir.attributes import Attribute, DictAttr, TypeAttr, as_integer, as_items, as_string
from halflow_parser.ir.tree import Op, Region, Use, Value
from halflow_parser.ir.types import (
    HAL_BUFFER_VIEW,
    I8,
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

FENCE, HAL_BUFFER = DialectType("!hal.fence"), DialectType("!hal.buffer")
BYTES = TensorType((None,), I8)
_TENSOR = r"tensor<[\w?]+(?:<\w+>)?>"


class EntrySignature(Struct, frozen=True):
    """A `!hal.buffer_view` appears as the tensor behind it, and a `!hal.buffer` as bytes. Fences are left out."""

    parameters: tuple[Type, ...]
    results: tuple[Type, ...]


def entry_signature(function: Op) -> EntrySignature:
    """A benchmark returns nothing, so its results are what its dispatch writes."""
    body = require_body(function)
    parameters = [_parameter_type(value) for value in body.entry.arguments if value.type != FENCE]
    results = [_result_type(function, position, value) for position, value in enumerate(returned(body))]
    return EntrySignature(tuple(parameters), (*results, *(output.type for output in benchmark_outputs(function))))


def _parameter_type(argument: Value) -> Type:
    if argument.type == HAL_BUFFER_VIEW:
        return _imported_type(argument)
    return BYTES if argument.type == HAL_BUFFER else _encoded(argument, argument.op, "arg_attrs", argument.index)


def _result_type(function: Op, position: int, value: Value) -> Type:
    if value.type == HAL_BUFFER_VIEW:
        return _made_type(value) or _reflected_type(function, f"output{position}") or exported_type(value)
    return BYTES if value.type == HAL_BUFFER else _encoded(value, function, "res_attrs", position)


def _encoded(value: Value, function: Op, side: str, position: int) -> Type:
    encoding = _abi_attribute(function, side, position, "encoding")
    if not isinstance(encoding, TypeAttr) or not isinstance(value.type, TensorType):
        return _plain(value)
    if not isinstance(encoding.type, TensorType) or encoding.type.dynamic_dims != value.type.dynamic_dims:
        raise LoweringError(value.location, f"halflow cannot pass a {value.type} as a {encoding.type}")
    return encoding.type


def _abi_attribute(function: Op, side: str, position: int, name: str) -> Attribute | None:
    entries = next(iter(as_items(function.attributes.get(side))[position:]), None)
    return entries.get(f"iree.abi.{name}") if isinstance(entries, DictAttr) else None


def stored_result(argument: Value) -> int | None:
    """The position of the result that a buffer is the storage of."""
    position = as_integer(_abi_attribute(argument.op, "arg_attrs", argument.index, "output"))
    found = re.search(rf"%input{argument.index}: \S+ \{{[^}}]*iree.abi.output = (\d+)", _declaration(argument.op))
    position = int(found[1]) if found and position is None else position
    return position if position in range(len(returned(require_body(argument.op)))) else None


def storage_type(argument: Value) -> Type:
    """What a `!hal.buffer` argument is meant to hold, as far as the function says."""
    return next(_types_taken(argument), BYTES)


def require_body(function: Op) -> Region:
    body = body_of(function)
    if body is None:
        raise LoweringError(function.location, f"@{function.symbol} has no body to run")
    return body


def returned_uses(body: Region) -> list[Use]:
    """The operands of a function's first return."""
    return next((op.uses for op in body.ops if op.name in RETURNS), [])


def returned(body: Region) -> list[Value]:
    return [use.value for use in returned_uses(body)]


def _plain(value: Value) -> Type:
    type_ = value.type
    if type_ == UNKNOWN and value.producer is not None:
        raise LoweringError(value.op.location, f"halflow cannot run `{value.op.name}`")
    element = type_.element if isinstance(type_, ShapedType) else type_
    if not 0 < (bit_width(element.part if isinstance(element, ComplexType) else element) or 0) <= 64:
        raise LoweringError(value.location, f"halflow cannot pass a {type_} to or from a function that it runs")
    return type_


def _imported_type(argument: Value) -> TensorType:
    if found := next(_types_taken(argument), None):
        return found
    raise LoweringError(argument.location, f"the shape of {argument.name} is not known: no op imports it as a tensor")


def _types_taken(argument: Value) -> Iterator[TensorType]:
    """The tensors that an argument is taken for, the surest first."""
    values = [argument]
    for value in values:
        for use in value.uses:
            if (body := _called_body(use.op)) is not None:
                passed = zip(use.op.operands(), body.entry.arguments, strict=False)
                values += [inner for outer, inner in passed if outer is value and inner not in values]
    users = [use.op for value in values for use in value.uses if use.op.understood]
    yield from (view_type(op) for op in users if op.name == "hal.tensor.import")
    yield from filter(None, (_spelled_type(op) for op in users if op.name == "hal.buffer_view.assert"))
    yield from (encoding_of(op, "result") for op in users if op.name == "stream.tensor.import")
    yield from filter(None, [_reflected_type(argument.op, f"input{argument.index}")])
    stored = [op.operand("source") for op in users if op.name == "hal.tensor.alias"]
    if argument.op.name in FUNCTIONS and (position := stored_result(argument)) is not None:
        stored.append(returned(require_body(argument.op))[position])
    types = (value.type if value.type != HAL_BUFFER_VIEW else _made_type(value) for value in stored)
    yield from (type_ for type_ in types if isinstance(type_, TensorType))


def _spelled_type(op: Op) -> TensorType | None:
    """From the `shape` and `element_type` of a hal op."""
    element, sizes = element_in(op.operand("element_type")), tuple(map(fold, op.operands("shape")))
    return TensorType(sizes, element) if element and all(size is None or size >= 0 for size in sizes) else None


def _declaration(function: Op) -> str:
    reflection = function.attributes.get("iree.reflection")
    return (as_string(reflection.get("iree.abi.declaration")) if isinstance(reflection, DictAttr) else None) or ""


def _reflected_type(function: Op, name: str) -> TensorType | None:
    """A dump keeps the types of its first form in a string for reflection."""
    found = re.search(rf"%{name}: (?:\S+ \{{iree.abi.encoding = )?({_TENSOR})", _declaration(function))
    with contextlib.suppress(ParseError):
        if found and isinstance(type_ := parse_piece("type", found[1], {}), TensorType):
            return type_
    return None


def exported_type(view: Value) -> TensorType:
    """The type of the tensor behind a `!hal.buffer_view`."""
    if found := _made_type(view):
        return found
    if view.producer is None:
        return _imported_type(view)
    raise LoweringError(view.location, f"the shape of {view.name} is not known: no op exports a tensor as it")


def _made_type(view: Value) -> TensorType | None:
    value, seen = view, set()
    while (op := value.producer) is not None and op not in seen and op.understood:
        seen.add(op)
        if op.name in ("hal.tensor.export", "stream.tensor.export"):
            return view_type(op) if op.name.startswith("hal.") else encoding_of(op, "source")
        if op.name == "hal.buffer_view.create":
            return _spelled_type(op)
        if (body := _called_body(op)) is not None and value.index < len(returned(body)):
            value = returned(body)[value.index]
    return None


def encoding_of(op: Op, group: str) -> TensorType:
    """The tensor that a `stream.tensor` op says a resource holds."""
    encoding = op.attributes.get(f"{group}_encoding" if group else "encoding")
    if not isinstance(encoding, TypeAttr) or not isinstance(encoding.type, TensorType):
        raise LoweringError(op.location, f"halflow cannot run `{op.name}` on {encoding}")
    return encoding.type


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
