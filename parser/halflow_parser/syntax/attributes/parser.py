"""Parses the text of one type or attribute, remembering the answers: files repeat them endlessly."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from lark import UnexpectedToken

from halflow_parser.ir import notes
from halflow_parser.ir.attributes import Attribute, DialectAttr, OpaqueAttr
from halflow_parser.syntax.attributes.builder import AttributeBuilder
from halflow_parser.syntax.attributes.lexer import AttributeLexer
from halflow_parser.syntax.grammars import load_grammar, start_of
from halflow_parser.syntax.scanner import ParseError

# We know these well enough to call a body that we cannot read a mistake.
_WELL_KNOWN = frozenset(
    f"hal.{name}"
    for name in ("pipeline.layout", "pipeline.binding", "executable.target", "executable.object", "executable.objects")
)
_LONGEST_REMEMBERED = 16_000
_MOST_REMEMBERED = 50_000
_memory: dict[tuple[object, ...], tuple[Any, object]] = {}


@functools.cache
def _grammar() -> Callable[..., Any]:
    return load_grammar("attributes", ["type", "attribute", "parameters"], AttributeBuilder())


def parse_piece(rule: str, text: str, aliases: Mapping[str, Attribute]) -> Any:
    """Parses `text` as a "type" or an "attribute". Errors have offsets into `text`."""
    # Identity stands for an alias's value, since hashing a deep value takes as long as parsing it.
    key = (rule, text, *map(id, aliases.values()))
    if len(text) > _LONGEST_REMEMBERED:
        return _parse(rule, text, 0, len(text), aliases)
    if (remembered := _memory.get(key)) is None:
        if len(_memory) >= _MOST_REMEMBERED:
            _memory.clear()
        remembered = _memory[key] = _parse(rule, text, 0, len(text), aliases), aliases
    return remembered[0]


def _parse(rule: str, text: str, start: int, end: int, aliases: Mapping[str, Attribute]) -> Any:
    lexer = AttributeLexer(text, aliases, functools.partial(_dialect_attribute, text, aliases))
    try:
        return _grammar()(lexer.tokens(start, end), rule)
    except UnexpectedToken as error:
        noun = "type" if rule == "type" else "attribute"
        if error.token.type == "$END":
            raise ParseError(f"this {noun} is not complete", max(end - 1, start)) from None
        at = start_of(error.token)
        wants_type = "SCALAR_TYPE" in error.expected and "NAME" not in error.expected
        message = (
            f"expected a type, found `{error.token}`" if wants_type else f"unexpected `{error.token}` in this {noun}"
        )
        raise ParseError(message, at, at + max(len(error.token), 1)) from None


def _dialect_attribute(text: str, aliases: Mapping[str, Attribute], name: str, start: int, end: int) -> DialectAttr:
    try:
        return DialectAttr(name, _parse("parameters", text, start, end, aliases))
    except ParseError as error:
        if name in _WELL_KNOWN or error.kind == notes.LIMIT:
            raise
        return DialectAttr(name, ((None, OpaqueAttr(text[start:end])),))
