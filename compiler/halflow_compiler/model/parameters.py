"""The names of parameters: weights that stand in an archive beside the program."""

from __future__ import annotations

import re

from msgspec import Struct

from halflow_compiler.model.errors import LoweringError
from halflow_parser.ir.attributes import Attribute, DialectAttr, StringAttr, SymbolRef
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op, Value
from halflow_parser.syntax.scanner import STRING, unquote

_NAME = re.compile(rf"\s*(?:({STRING.pattern})\s*::\s*)?({STRING.pattern})")


class ParameterName(Struct, frozen=True):
    scope: str
    key: str

    def __str__(self) -> str:
        return f'"{self.scope}"::"{self.key}"' if self.scope else f'"{self.key}"'


def parameter_named(attribute: Attribute | None) -> ParameterName | None:
    """Of a `#flow.parameter.named<"scope"::"key">`, or its like in stream."""
    if not isinstance(attribute, DialectAttr) or not attribute.name.endswith(".parameter.named"):
        return None
    first = next(iter(attribute.positional), None)
    if isinstance(first, StringAttr):
        return ParameterName("", first.value)
    found = _NAME.match(str(first))
    return found and ParameterName(unquote(found[1] or '""'), unquote(found[2]))


def parameters_of(op: Op) -> list[ParameterName]:
    """One for each row of an op that moves parameters."""
    return [parameter_at(op, op.optional_operand("scope"), key) for key in op.operands("keys")]


def parameter_at(op: Op, scope: Value | None, key: Value) -> ParameterName:
    return ParameterName(_text_of(op, scope) if scope else "", _text_of(op, key))


def _text_of(user: Op, value: Value) -> str:
    op = value.producer
    if op and op.name == "util.null":
        return ""
    text = op.attributes.get("value") if op and op.name == "util.buffer.constant" else None
    reference = op.attributes.get("global") if op else None
    if op and isinstance(reference, SymbolRef) and (global_ := resolve(op, reference.path)):
        text = None if "is_mutable" in global_.attributes else global_.attributes.get("initial_value")
    if not isinstance(text, StringAttr):
        message = f"halflow cannot run `{user.name}` with a name that is computed, as {value.name} is"
        raise LoweringError(user.location, message)
    return text.value
