"""Holds each known op to the signature that `dialects/` declares for it."""

import itertools
from collections.abc import Callable, Iterator

from halflow_compiler.checks.registry import ANY_OP, Context, check
from halflow_compiler.checks.syntax.op_attributes import attribute_mistakes
from halflow_compiler.checks.type.constraints import VERIFIERS, broken_constraints
from halflow_compiler.checks.type.parts import Part, has_type_errors, parts_of
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.dispatches import type_of
from halflow_parser.ir import types
from halflow_parser.ir.attributes import FloatAttr, IntegerAttr
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import Type, element_of, surely_differ
from halflow_parser.ops.signatures import Slot, implied_types

RULE = rule(
    "type/operand",
    Severity.ERROR,
    "An operand or result is not of the kind that the op takes: a float in `arith.addi`, a tensor in `memref.load`, "
    "or two values that must have one type and do not.",
)


def _elementwise(*kinds: type[Type]) -> Callable[[Type], bool]:
    def accepts(type_: Type) -> bool:
        return not isinstance(type_, types.MemRefType) and (
            isinstance(element_of(type_), kinds) or _is_uncertain(element_of(type_))
        )

    return accepts


def _container(kind: type[Type], keyword: str = "") -> Callable[[Type], bool]:
    return lambda type_: isinstance(type_, kind) or getattr(type_, "container", None) == keyword


def _one_of(*choices: Type) -> tuple[str, Callable[[Type], bool]]:
    return f"{', '.join(map(str, choices[:-1]))} or {choices[-1]}", choices.__contains__


def is_resource(type_: Type) -> bool:
    return getattr(type_, "name", "") == "!stream.resource"


_NUMBERS = (types.IntegerType, types.IndexType, types.FloatType, types.ComplexType)
_BUFFER, _STAGING = types.DialectType("!hal.buffer"), types.DialectType("!stream.resource", "<staging>")
_HANDLES = ("!flow.", "!hal.", "!stream.", "!util.", "!vm.")
_CLASSES: dict[str, tuple[str, Callable[[Type], bool]]] = {
    "int-like": ("integers or indices", _elementwise(types.IntegerType, types.IndexType)),
    "fixed-int-like": ("integers of a fixed width", _elementwise(types.IntegerType)),
    "float-like": ("floats", _elementwise(types.FloatType)),
    "bool-like": ("i1", lambda type_: element_of(type_) in (types.I1, types.UNKNOWN)),
    "complex": ("a complex number", _container(types.ComplexType)),
    "memref": ("a memref", _container(types.MemRefType, "memref")),
    "tensor": ("a tensor", _container(types.TensorType, "tensor")),
    "vector": ("a vector", _container(types.VectorType)),
    "shaped": ("a memref or a tensor", lambda type_: isinstance(type_, types.MemRefType | types.TensorType)),
    "scalar": ("a number", lambda type_: isinstance(type_, _NUMBERS)),
    "resource": ("a !stream.resource", is_resource),
    "device-resource": ("a resource that is not `staging`", lambda type_: is_resource(type_) and type_ != _STAGING),
    "staging": (str(_STAGING), lambda type_: not surely_differ(type_, _STAGING)),
    "fill-pattern": _one_of(types.I8, types.I16, types.I32, types.I64),
    "native-pattern": _one_of(types.I8, types.I16, types.I32),
    "buffer-or-view": _one_of(_BUFFER, types.HAL_BUFFER_VIEW),
    "buffer-or-slot": _one_of(_BUFFER, types.INDEX),
    "dispatch-tensor": ("a dispatch tensor", _container(types.DispatchTensorType)),
}
_MOST_REMEMBERED = 20_000
_found_right: set[tuple[object, ...]] = set()
_TWINS = {"addi": "addf", "subi": "subf", "muli": "mulf", "divsi": "divf", "remsi": "remf", "cmpi": "cmpf"}
_TWINS |= {"maxsi": "maximumf", "minsi": "minimumf", "extsi": "extf", "trunci": "truncf"}
_TWINS |= {float_op: integer_op for integer_op, float_op in _TWINS.items()}


@check(ANY_OP)
def operand_types(op: Op, _context: Context) -> Iterator[Diagnostic]:
    """One report for an op at most, since the later ones would follow from the first."""
    if not op.understood or op.definition is None:
        yield from attribute_mistakes(op) if op.is_generic and not op.notes else ()
        return
    if has_type_errors(op) or not (op.definition.types or op.definition.attributes or op.name in VERIFIERS):
        return
    shape = _shape_of(op)
    if shape in _found_right:
        return
    parts = parts_of(op)
    slots = (*op.definition.signature.operands, *op.definition.signature.results)
    found = next(
        itertools.chain(attribute_mistakes(op), _wrong_kinds(op, slots, parts), broken_constraints(op, parts)), None
    )
    if found:
        yield found
    elif _is_small(op):
        if len(_found_right) > _MOST_REMEMBERED:
            _found_right.clear()
        _found_right.add(shape)


def _shape_of(op: Op) -> tuple[object, ...]:
    """All that the verdict depends on. A file has many ops, but few of these."""
    attributes = op.attributes.items() if _is_small(op) else ()
    operands, results = map(type_of, op.uses), [result.type for result in op.results]
    return op.name, op.is_generic, *map(len, op.groups.values()), *operands, None, *results, *attributes


def _is_small(op: Op) -> bool:
    """A constant may hold weights, which are not worth a hash."""
    return "value" not in op.attributes or isinstance(op.attributes["value"], (IntegerAttr, FloatAttr))


def _wrong_kinds(op: Op, slots: tuple[Slot, ...], parts: dict[str, list[Part]]) -> Iterator[Diagnostic]:
    for slot in slots:
        if slot.rule in _CLASSES:
            description, accepts = _CLASSES[slot.rule]
            for part in parts[slot.name]:
                if not _is_uncertain(part.type) and not accepts(part.type):
                    message = f"{op.name} needs {description} here, but {part.name} is {part.type}"
                    yield RULE.at(part.location, message, help=_twin(op, part.type))
    known = {name: [part.type for part in group] for name, group in parts.items()}
    for slot in slots:
        group = parts[slot.name]
        implied = (implied_types(slot, known, op.attributes) if group else None) or []
        for part, wanted in zip(group, implied * len(group) if len(implied) == 1 else implied, strict=False):
            if surely_differ(part.type, wanted):
                yield RULE.at(part.location, f"{op.name} needs {wanted} here, but {part.name} is {part.type}")


def _is_uncertain(type_: Type) -> bool:
    """A dialect's own type may implement any interface, but for IREE's handles."""
    return type_ == types.UNKNOWN or (isinstance(type_, types.DialectType) and not type_.name.startswith(_HANDLES))


def _twin(op: Op, type_: Type) -> str | None:
    twin = _TWINS.get(op.name.removeprefix("arith."))
    is_number = isinstance(element_of(type_), types.IntegerType | types.FloatType)
    return f"did you mean arith.{twin}?" if twin and is_number else None
