"""Finds the functions and exports of a document that can be run."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from halflow_parser.ir import Op, Value, cached_on_op
from halflow_parser.types import (
    HAL_BUFFER_VIEW,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    ShapedType,
    TensorType,
    Type,
    bit_width,
)

Kind = Literal["function", "export", "bare"]
"""A host function; an export of an executable; or a function with `hal.interface` ops and no executable."""

_FUNCTIONS = ("func.func", "util.func")
_EXPORTS = ("hal.executable.export", "stream.executable.export", "flow.executable.export")
_EXECUTABLES = ("hal.executable", "hal.executable.source", "stream.executable", "flow.executable")
_VARIANT = "hal.executable.variant"
_GENERATED_SIZE = 8
_LONGEST_GENERATED_LIST = 64


class Parameter(Struct, frozen=True):
    name: str
    type: Type  # for a `!hal.buffer_view`, the tensor type that the function imports it as


def find_runnables(module: Op) -> Iterator[tuple[Kind, Op]]:
    """In the order of the text, private functions included."""
    pending = module.children[::-1]
    while pending:
        op = pending.pop()
        if not op.understood:
            continue
        if op.name in _EXPORTS and op.symbol:
            yield "export", op
        elif op.name in _FUNCTIONS and op.symbol and op.children:
            yield ("bare" if "hal.interface" in _op_families(op) else "function"), op
        elif op.name in (*_EXECUTABLES, _VARIANT) or (op.name == "builtin.module" and not op.enclosing(*_EXECUTABLES)):
            pending += op.children[::-1]


def qualified_name(op: Op) -> str:
    """`f` for a function, `executable::variant::export` for an export."""
    owners = [owner.symbol or "" for owner in op.ancestors() if owner.name in (*_EXECUTABLES, _VARIANT)]
    return "::".join([*reversed(owners), op.symbol or ""])


def answers_to(op: Op, name: str) -> bool:
    """Whether `name` is the op's qualified name, perhaps without some of its owners."""
    *owners, last = (part.removeprefix("@") for part in name.split("::"))
    path = iter(qualified_name(op).split("::")[:-1])
    return last == op.symbol and all(owner in path for owner in owners)


def is_public(op: Op) -> bool:
    return op.string("sym_visibility") in (None, "public")


def has_check_ops(function: Op) -> bool:
    return "check" in _op_families(function)


@cached_on_op
def _op_families(function: Op) -> frozenset[str]:
    names = {op.name for op in _walk_host_code(function)}
    return frozenset(family for family in ("check", "hal.interface") for name in names if name.startswith(f"{family}."))


def _walk_host_code(function: Op) -> Iterator[Op]:
    pending = [function]
    while pending:
        op = pending.pop()
        yield op
        if op.regions and not op.name.startswith(("flow.dispatch", "hal.dispatch")):
            pending += op.children


def parameters_of(function: Op) -> tuple[Parameter, ...]:
    return tuple(Parameter(value.name, _imported_type(value)) for value in function.regions[0].entry.arguments)


def _imported_type(argument: Value) -> Type:
    if argument.type == HAL_BUFFER_VIEW:
        for use in argument.uses:
            if use.op.name == "hal.tensor.import" and use.op.results:
                return use.op.result.type
    return argument.type


def generate_inputs(parameters: tuple[Parameter, ...]) -> tuple[str, ...] | None:
    """Small counting values, different for each argument. None when a type has no spelling as an input."""
    inputs = []
    for index, parameter in enumerate(parameters):
        type_ = parameter.type
        if isinstance(type_, IntegerType | IndexType | FloatType):
            inputs.append("1" if bit_width(type_) == 1 else str(_GENERATED_SIZE))
        elif isinstance(type_, TensorType | MemRefType) and bit_width(type_.element):
            inputs.append(generate_tensor(type_, index))
        else:
            return None
    return tuple(inputs)


def generate_tensor(type_: ShapedType, index: int) -> str:
    shape = [_GENERATED_SIZE if size is None else size for size in type_.shape]
    count = math.prod(shape) * (2 if isinstance(type_.element, ComplexType) else 1)
    if count > _LONGEST_GENERATED_LIST:
        numbers = [index + 1 if isinstance(type_.element, FloatType) else 1]
    elif isinstance(type_.element, FloatType | ComplexType):
        numbers = [n + index + 1 for n in range(count)]
    else:  # integers are often indices, so they stay small
        limit = 2 if bit_width(type_.element) in (1, 2) else _GENERATED_SIZE
        numbers = [(n + index) % limit for n in range(count)]
    return f"{spell_type(shape, type_.element)}={' '.join(map(str, numbers))}"


def spell_type(shape: tuple[int | None, ...] | list[int], element: Type) -> str:
    """As `iree-run-module` spells it: `2x4xf32`."""
    name = "i64" if isinstance(element, IndexType) else str(element)
    if isinstance(element, ComplexType):
        name = f"cf{bit_width(element)}"
    return "x".join([*("?" if size is None else str(size) for size in shape), name])
