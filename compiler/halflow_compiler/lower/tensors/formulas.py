"""The bodies that named linalg ops imply."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.lower.core import constants, reports
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import ELEMENTWISE, unsupported
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.tensors.bodies import applied
from halflow_compiler.lower.tensors.loops.expressions import Apply, Expr, Given, Linear
from halflow_compiler.model.structured import Formula
from halflow_parser.ir.attributes import DictAttr
from halflow_parser.ir.tree import Op, Use, Value
from halflow_parser.ir.types import F64, I1, I32, ComplexType, FloatType, IntegerType, Type
from halflow_parser.ops.definitions import find_definition

_FLOAT_KINDS = {
    "max_signed": "maximumf",
    "min_signed": "minimumf",
    "max_unsigned": "maximumf",
    "min_unsigned": "minimumf",
}
_INTEGER_KINDS = {"max_signed": "maxsi", "min_signed": "minsi", "max_unsigned": "maxui", "min_unsigned": "minui"}
_BOOLEAN_KINDS = {"add": "or", "mul": "and"}
_SCALAR_OPS = {
    "abs": "math.absf",
    "negf": "arith.negf",
    "select": "arith.select",
    "div_unsigned": "arith.divui",
}


class Arithmetic:
    """Builds expressions on behalf of an op, which gets the blame for what they do."""

    def __init__(self, op: Op, is_unsigned: bool = False) -> None:
        self._op = op
        self._is_unsigned = is_unsigned

    def number(self, type_: Type, number: float) -> Expr:
        return Given(type_, constants.scalar_constant(type_, number))

    def cast(self, value: Expr, target: Type) -> Expr:
        source, signed = value.type, not self._is_unsigned
        if source == target:
            return value
        is_integer = isinstance(source, IntegerType) and isinstance(target, IntegerType)
        kind = ("extsi" if signed else "extui") if is_integer else ""
        return Apply(target, [value], lambda cx, lanes: scalars.convert(cx.b, lanes, source, target, signed), kind)

    def combine(self, kind: str, left: Expr, right: Expr) -> Expr:
        """`kind` is one of `scalars.combine`, or a minimum or maximum as `linalg.elementwise` names it."""
        type_ = left.type
        kind = (_FLOAT_KINDS if isinstance(type_, FloatType) else _INTEGER_KINDS).get(kind, kind)
        kind = _BOOLEAN_KINDS.get(kind, kind) if type_ == I1 else kind

        def emit(cx: Lowering, *operands: ir.Value) -> ir.Value:
            result = scalars.combine(cx.b, kind, type_, *operands)
            if cx.options.watch_floats:
                reports.watch_floats(cx, self._stand_in("arith.addf", [type_] * 2, type_), operands, result)
            return result

        return Apply(type_, (left, right), emit, kind)

    def call(self, name: str, operands: Sequence[Expr], result: Type | None = None) -> Expr:
        """Any elementwise op, by name."""
        if name not in ELEMENTWISE:
            raise unsupported(self._op, f"with `{name}`")
        types = [operand.type for operand in operands]
        return applied(self._stand_in(name, types, result or types[-1]), operands)[0]

    def _stand_in(self, name: str, operands: Sequence[Type], result: Type) -> Op:
        """An op that is not in the text. It has the place of the one that implies it."""
        op = Op(name, self._op.parent, self._op.offset)
        op.name_start, op.name_end, op.length = self._op.name_start, self._op.name_end, self._op.length
        op.definition, op.understood = find_definition(name), True
        if isinstance(attributes := self._op.attributes.get("payload_attributes"), DictAttr):
            op.attributes = {str(key): value for key, value in attributes.entries}
        op.results = [Value("", result, op)]
        groups = [group.name for group in op.definition.signature.operands] if op.definition else []
        if len(groups) != len(operands):
            raise unsupported(self._op, f"with `{name}` on {len(operands)} operands")
        for group, type_ in zip(groups, operands, strict=True):
            use = Use("an element", op, 0, 0)
            use.type, use.value = type_, Value(use.name, type_, op)
            op.uses.append(use)
            op.groups[group] = [use]
        return op


def evaluate(op: Op, formula: Formula, arguments: Sequence[Expr], indices: Sequence[Linear]) -> Expr:
    """The next value of the output's element, which is the last argument."""
    math = Arithmetic(op, formula.is_unsigned)
    *inputs, output = arguments
    if formula.name == "payload":
        return _payload(op, math, inputs, output)
    if formula.name == "random":
        return math.cast(_random(math, *inputs, *indices), output.type)
    if formula.name.startswith("pool_"):
        kind = formula.name.removeprefix("pool_")
        kind = "add" if kind == "sum" else f"{kind}_{'un' * formula.is_unsigned}signed"
        return math.combine(kind, output, math.cast(inputs[0], output.type))
    if formula.name == "select":
        return math.call("arith.select", inputs)
    if formula.name == "copy" and inputs[0].type == I1 != output.type and not formula.is_unsigned:
        # Unlike the other named ops, a copy gives a true `i1` its sign.
        return Apply(output.type, inputs, lambda cx, lanes: scalars.cast(cx.b, lanes, I1, output.type, signed=True))
    inputs = [math.cast(value, output.type) for value in inputs]
    match formula.name, inputs:
        case "copy", [value]:
            return value
        case "product", [left, right]:
            pass
        case "quantized_product", [left, right, left_zero, right_zero]:
            left, right = math.combine("sub", left, left_zero), math.combine("sub", right, right_zero)
        case "scaled_product", [left, left_scale, right, right_scale]:
            left, right = math.combine("mul", left, left_scale), math.combine("mul", right, right_scale)
        case _:
            return _elementwise(math, formula.name, inputs)
    return math.combine("add", output, math.combine("mul", left, right))


def _payload(op: Op, math: Arithmetic, inputs: Sequence[Expr], output: Expr) -> Expr:
    operands = [output, *inputs] if op.name == "linalg.reduce" else inputs
    return math.call(op.string("payload") or "", operands, output.type)


def _elementwise(math: Arithmetic, kind: str, inputs: Sequence[Expr]) -> Expr:
    first = inputs[0]
    if kind == "square":
        return math.combine("mul", first, first)
    if kind == "reciprocal":
        return math.combine("div", math.number(first.type, 1), first)
    if kind == "div" and not isinstance(first.type, FloatType | ComplexType):
        return math.call("arith.divsi", inputs)
    if kind in ("add", "sub", "mul", "div", *_FLOAT_KINDS):
        return math.combine(kind, *inputs)
    return math.call(_SCALAR_OPS.get(kind, f"math.{kind}"), inputs)


def _random(math: Arithmetic, low: Expr, high: Expr, seed: Expr, *indices: Expr) -> Expr:
    """A linear congruential generator, stepped once with each index."""
    add, multiply = (functools.partial(math.combine, kind) for kind in ("add", "mul"))
    for index in indices:
        seed = add(multiply(add(math.cast(index, I32), seed), math.number(I32, 1103515245)), math.number(I32, 12345))
    scale = multiply(math.combine("sub", high, low), math.number(F64, 2.3283064e-10))
    return add(multiply(add(math.number(F64, 2147483647), math.cast(seed, F64)), scale), low)
