"""Finds the functions and exports of a document that can be run."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from halflow_compiler.model.entry_points import FENCE, HAL_BUFFER, entry_signature, require_body, storage_type
from halflow_compiler.model.executables import EXECUTABLES, executable_of, export_of, module_members
from halflow_compiler.model.functions import FUNCTIONS, body_of, is_private, reachable_functions
from halflow_parser.ir.tree import Op, cached_on_op
from halflow_parser.ir.types import ComplexType, FloatType, IndexType, Shape, ShapedType, Type, bit_width

Kind = Literal["function", "export", "bare"]
"""A host function; an export of an executable; or a function with `hal.interface` ops and no executable."""

_GENERATED_SIZE = 8
_LONGEST_GENERATED_LIST = 64


class Parameter(Struct, frozen=True):
    name: str
    type: Type  # for a `!hal.buffer_view`, the tensor type that the function imports it as
    is_storage: bool = False  # a `!hal.buffer`, which takes the bytes of any tensor; `type` is what it should hold


def find_runnables(document: Op, *, with_broken: bool = False) -> Iterator[tuple[Kind, Op]]:
    """In the order of the text, private functions included. Those that cannot be read may still have tests."""
    for op in module_members(document):
        if op.name in EXECUTABLES:
            exports = (export.op for export in executable_of(op).exports)
            yield from (("export", each) for each in exports if with_broken or (op.understood and each.understood))
        elif with_broken and is_broken(op):
            yield "function", op
        elif op.understood and op.name in FUNCTIONS and body_of(op):
            yield ("bare" if export_of(op) else "function"), op


def is_broken(op: Op) -> bool:
    """Whether an op is what a slip has left of a function: its header alone, say, or a part of its body."""
    if op.name in FUNCTIONS:
        return not op.understood or not (body_of(op) or is_private(op))
    return op.name.startswith("check.") or (not op.understood and has_check_ops(op))


def qualified_name(op: Op) -> str:
    """`f` for a function, `executable::variant::export` for an export."""
    export = export_of(op)
    return "::".join(export.path) if export and export.path else op.symbol or ""


def answers_to(op: Op, name: str) -> bool:
    """Whether `name` is the op's qualified name, perhaps without some of its owners."""
    *owners, last = (part.removeprefix("@") for part in name.split("::"))
    path = iter(qualified_name(op).split("::")[:-1])
    return last == op.symbol and all(owner in path for owner in owners)


def has_check_ops(function: Op) -> bool:
    """Itself, or in what it calls."""
    return any(map(_holds_check_ops, reachable_functions(function)))


@cached_on_op
def _holds_check_ops(function: Op) -> bool:
    return any(op.name.startswith("check.") for op in function.walk())


def parameters_of(function: Op) -> tuple[Parameter, ...]:
    """Raises LoweringError for a function that cannot be called from outside."""
    arguments = (value for value in require_body(function).entry.arguments if value.type != FENCE)
    return tuple(
        Parameter(value.name, storage_type(value), True) if value.type == HAL_BUFFER else Parameter(value.name, type_)
        for value, type_ in zip(arguments, entry_signature(function).parameters, strict=True)
    )


def generate_inputs(parameters: tuple[Parameter, ...]) -> tuple[str, ...]:
    """Small counting values, different for each argument."""
    types = enumerate(parameter.type for parameter in parameters)
    return tuple(generate_tensor(type_, n) if isinstance(type_, ShapedType) else _scalar(type_) for n, type_ in types)


def _scalar(type_: Type) -> str:
    return "1" if (bit_width(type_) or 0) < 8 else str(_GENERATED_SIZE)


def generated_shape(type_: ShapedType) -> tuple[int, ...]:
    return tuple(_GENERATED_SIZE if size is None else size for size in type_.shape)


def generate_tensor(type_: ShapedType, index: int) -> str:
    shape = generated_shape(type_)
    count = math.prod(shape) * (2 if isinstance(type_.element, ComplexType) else 1)
    if count > _LONGEST_GENERATED_LIST:
        numbers = [index + 1 if isinstance(type_.element, FloatType) else 1]
    elif isinstance(type_.element, FloatType | ComplexType):
        numbers = [n + index + 1 for n in range(count)]
    else:  # integers are often indices, so they stay small
        limit = 2 if bit_width(type_.element) in (1, 2) else _GENERATED_SIZE
        numbers = [(n + index) % limit for n in range(count)]
    return f"{spell_type(shape, type_.element)}={' '.join(map(str, numbers))}"


def spell_type(shape: Shape, element: Type) -> str:
    """As `iree-run-module` spells it: `2x4xf32`."""
    name = "i64" if isinstance(element, IndexType) else str(element)
    if isinstance(element, ComplexType):
        name = f"cf{bit_width(element)}"
    return "x".join([*("?" if size is None else str(size) for size in shape), name])
