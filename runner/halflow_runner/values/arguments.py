"""Fits the user's inputs to the parameters of a function."""

from __future__ import annotations

from collections.abc import Sequence

from halflow_compiler.checks.wording import count
from halflow_parser.ir.types import I8, ShapedType, Type, element_of
from halflow_runner.discovery.runnables import Parameter, generated_shape, spell_type
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.requests import Input
from halflow_runner.values.arrays import Array, raw_bytes
from halflow_runner.values.reading import ValueReader, can_stand_for, converted


def read_arguments(
    name: str, parameters: Sequence[Parameter], inputs: Sequence[Input], reader: ValueReader
) -> list[Array]:
    inputs = [value for _, value in reader.spread(inputs)]
    if len(inputs) != len(parameters):
        given = f"{len(inputs) or 'none'} {'are' if inputs[1:] else 'is'} given"
        raise RunRefusal(f"{describe_parameters(name, parameters)}, but {given}")
    arguments = []
    for position, (parameter, value) in enumerate(zip(parameters, inputs, strict=True)):
        try:
            array = reader.read(value, element_of(parameter.type))
            is_storage = parameter.is_storage and not array.is_scalar
            arguments.append(Array(raw_bytes(array).view("i1"), I8) if is_storage else _fit(array, parameter.type))
        except RunRefusal as error:
            wanted = _spell_parameter(parameter.type)
            raise RunRefusal(f"input {position} of @{name} ({parameter.name}: {wanted}): {error}") from None
    return arguments


def _fit(given: Array, type_: Type) -> Array:
    element, shape = element_of(type_), type_.shape if isinstance(type_, ShapedType) else ()
    if given.is_scalar and shape:
        raise RunRefusal(f"a bare number is given; a tensor needs its shape and type, as in {example_input(type_)}")
    sizes = zip(shape, given.data.shape, strict=False)
    if len(shape) != given.data.ndim or any(size not in (None, found) for size, found in sizes):
        raise RunRefusal(f"{given.type} is given, which has another shape")
    if not can_stand_for(given.element, element):
        raise RunRefusal(f"{given.type} is given, which has another element type")
    return Array(converted(given, element).data, element, is_scalar=not isinstance(type_, ShapedType))


def describe_parameters(name: str, parameters: Sequence[Parameter]) -> str:
    listed = ", ".join(f"{parameter.name}: {_spell_parameter(parameter.type)}" for parameter in parameters)
    return f"@{name} takes {count(len(parameters), 'input')}" + (f" ({listed})" if parameters else "")


def example_input(type_: Type) -> str:
    return f"{spell_type(generated_shape(type_), type_.element)}=1" if isinstance(type_, ShapedType) else "1"


def _spell_parameter(type_: Type) -> str:
    return spell_type(type_.shape, type_.element) if isinstance(type_, ShapedType) else str(type_)
