"""What arithmetic, and the ops that name a kind of it, ask of their elements."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.syntax.unknown_names import UNKNOWN_OP, wrong_word
from halflow_compiler.checks.type.constraints import ELEMENT, SHAPE, Types, verifies
from halflow_compiler.checks.type.operands import RULE as OPERAND
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import UNKNOWN, FloatType, IndexType, IntegerType, ShapedType, Type, element_of
from halflow_parser.ops.definitions import find_definition
from halflow_parser.ops.vocabulary import find_dialect, known_names, known_op

_ON_ANY_NUMBER = ("add", "mul", "assign")
_ONE_KIND = ({"float-like"}, {"int-like"})


def _wrong_number(op: Op, name: str, takes_floats: bool, type_: Type) -> Iterator[Diagnostic]:
    if isinstance(element_of(type_), IntegerType | IndexType if takes_floats else FloatType):
        kind = "floats" if takes_floats else "integers"
        yield ELEMENT.at(op.attribute_location(name), f"{op.string(name)} is for {kind}, not for {type_}")


@verifies("vector.reduction", "vector.scan", "vector.outerproduct", "memref.atomic_rmw")
@verifies("gpu.subgroup_reduce", "gpu.all_reduce")
def combining_kind(op: Op, _types: Types) -> Iterator[Diagnostic]:
    name = "op" if op.name.startswith("gpu.") else "kind"
    if (kind := op.string(name)) and kind not in _ON_ANY_NUMBER:
        yield from _wrong_number(op, name, kind.endswith("f"), op.uses[0].type)


@verifies("arith.*")
def signless(op: Op, types: Types) -> Iterator[Diagnostic]:
    for type_ in types.values() if op.name != "arith.select" else ():
        if isinstance(element := element_of(type_), IntegerType) and element.prefix != "i":
            advice = f"use i{element.width}: the op says whether it is signed"
            yield OPERAND.at(op.location, f"{op.name} takes integers without a sign, not {type_}", help=advice)


@verifies("arith.select")
def condition_shape(op: Op, types: Types) -> Iterator[Diagnostic]:
    condition, result = types["condition"], types["result"]
    fits = result == UNKNOWN or getattr(condition, "shape", None) == getattr(result, "shape", None)
    if isinstance(condition, ShapedType) and not fits:
        yield SHAPE.at(op.location, f"the condition is i1 or has the shape of {result}, but it is {condition}")


@check("linalg.map", "linalg.reduce")
def payload(op: Op, _context: Context) -> Iterator[Diagnostic]:
    name, location = op.string("payload") or "", op.attribute_location("payload")
    dialect = name.partition(".")[0]
    if find_dialect(dialect) and not known_op(name):
        yield wrong_word(UNKNOWN_OP, location, f"there is no op {name}", known_names("", dialect), lists_choices=False)
    if (definition := find_definition(name)) is None or not (inputs := op.operands("inputs")):
        return
    slots = definition.signature.operands
    given = len(inputs) if op.name == "linalg.map" else len(op.uses)
    if not any(slot.arity for slot in slots) and slots and len(slots) != given:
        yield OPERAND.at(location, f"{name} takes {count(len(slots), 'operand')}, but gets {given} here")
    elif (rules := {slot.rule for slot in (*slots, *definition.signature.results)} - {"same"}) in _ONE_KIND:
        yield from _wrong_number(op, "payload", "float-like" in rules, inputs[0].type)
