"""Reads a known op's custom form by following its format."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

from halflow_parser.ir.attributes import Keyword
from halflow_parser.ir.types import UNKNOWN, Type
from halflow_parser.ops.definitions import OpDefinition
from halflow_parser.ops.signatures import Slot, implied_types
from halflow_parser.syntax import scanner
from halflow_parser.syntax.directives.registry import all_directives
from halflow_parser.syntax.format_syntax import Directive, Element, Group, Literal, Variable, parse_format
from halflow_parser.syntax.op_reader import OpReader

_ENUM_CASE = scanner.ascii_pattern(r'"?(\w++)"?')


class Step(NamedTuple):
    read: Callable[[OpReader], object]
    starts: Callable[[OpReader], bool] | None


def read_custom_form(reader: OpReader, definition: OpDefinition) -> list[Type]:
    """Reads what follows the op's name, and gives the types of its results."""
    for read in compile_format(definition):
        read(reader)
    return _assign_types(reader, definition)


@functools.cache
def compile_format(definition: OpDefinition) -> tuple[Callable[[OpReader], object], ...]:
    """Raises for a format that names an unknown directive, or whose group cannot tell when it starts."""
    return tuple(_step(element, definition).read for element in parse_format(definition.format or ""))


def _step(element: Element, definition: OpDefinition) -> Step:
    match element:
        case Literal(text):
            return Step(lambda reader: reader.expect(text), lambda reader: reader.at(text))
        case Variable(name):
            return _variable(name, definition)
        case Directive(name, arguments):
            read, _, starts, _ = all_directives()[name]
            return Step(lambda reader: read(reader, *arguments), starts and (lambda reader: starts(reader, *arguments)))
        case Group():
            return _group(element, definition)


def _variable(name: str, definition: OpDefinition) -> Step:
    if name in definition.regions.split():
        return Step(lambda reader: reader.region(name), lambda reader: reader.character == "{" and not reader.at("{-#"))
    if name in definition.enums:
        return _enum(name, definition.enums[name].split())
    slot = next((slot for slot in definition.signature.operands if slot.name == name), None)
    if slot is None:
        return Step(lambda reader: reader.set_attribute(name, lambda: reader.attribute(is_strict=True)), None)
    if slot.arity == "*":
        return Step(lambda reader: reader.add_operands(name, reader.uses()), OpReader.at_operand)
    return Step(lambda reader: reader.add_operands(name, [reader.use()]), OpReader.at_operand)


def _enum(name: str, cases: list[str]) -> Step:
    def starts(reader: OpReader) -> bool:
        word = reader.peek(_ENUM_CASE)
        return word is not None and word[1] in cases

    def read(reader: OpReader) -> None:
        if not starts(reader):
            raise reader.expected(f"one of {', '.join(cases)}")
        reader.set_attribute(name, lambda: Keyword(reader.take(_ENUM_CASE, name).strip('"')))

    return Step(read, starts)


def _group(group: Group, definition: OpDefinition) -> Step:
    choices: list[tuple[Callable[[OpReader], bool], list[Step]]] = []
    for choice in group.choices:
        steps = [_step(element, definition) for element in choice]
        if steps[0].starts is None:
            raise ValueError(f"{definition.name}: {choice[0]} cannot start a group")
        choices.append((steps[0].starts, steps))

    def read(reader: OpReader) -> None:
        while True:
            steps = next((steps for starts, steps in choices if starts(reader)), None)
            if steps is None and group.repeat:
                return
            # With no match, the first choice reports what it expected.
            for step in steps or choices[0][1]:
                step.read(reader)
            if group.repeat != "*":
                return

    return Step(read, lambda reader: any(starts(reader) for starts, _ in choices))


def _assign_types(reader: OpReader, definition: OpDefinition) -> list[Type]:
    """Completes the types that the text spells with those that the signature implies."""
    op, known, signature = reader.op, reader.draft.types, definition.signature

    def types_of(slot: Slot) -> list[Type] | None:
        return known[slot.name] if slot.name in known else implied_types(slot, known, op.attributes)

    results = reader.draft.result_types
    if results is None:
        results = []
        for slot in signature.results:
            types = types_of(slot)
            results += known.setdefault(slot.name, ([] if slot.arity else [UNKNOWN]) if types is None else types)
    op.groups = {slot.name: op.groups.get(slot.name, []) for slot in signature.operands}
    for slot in signature.operands:
        if (uses := op.groups[slot.name]) and (types := types_of(slot)):
            for use, type_ in zip(uses, types * len(uses) if len(types) == 1 else types, strict=False):
                use.type = type_
    return results
