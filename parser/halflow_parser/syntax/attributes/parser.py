"""Parses the text of one type or attribute, remembering the answers: files repeat them endlessly."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from lark import UnexpectedToken

from halflow_parser.ir import notes
from halflow_parser.ir.attributes import ArrayAttr, Attribute, DialectAttr, DictAttr, Keyword, OpaqueAttr
from halflow_parser.syntax.attributes.builder import AttributeBuilder
from halflow_parser.syntax.attributes.lexer import AttributeLexer
from halflow_parser.syntax.grammars import load_grammar, start_of
from halflow_parser.syntax.scanner import ParseError

STRICT_ATTRIBUTE = "strict attribute"
"""What stands in a dictionary, where MLIR takes no bare word."""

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
    if rule == STRICT_ATTRIBUTE:
        attribute = _parse("attribute", text, start, end, aliases)
        for word in _bare_words(attribute):
            if f"#{word}<" not in text and (found := re.search(rf"(?<![\w.]){re.escape(word)}(?![\w.])", text)):
                raise ParseError(f"expected an attribute, found `{word}`", *found.span())
        return attribute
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


def _bare_words(attribute: Attribute) -> Iterator[str]:
    match attribute:
        case Keyword(name):
            yield name.partition("|")[0]
        case DialectAttr(name) if name and "." not in name and name != "sparse":
            yield name
        case ArrayAttr(items):
            yield from (word for item in items for word in _bare_words(item))
        case DictAttr(entries):
            yield from (word for _, value in entries for word in _bare_words(value))


def _dialect_attribute(text: str, aliases: Mapping[str, Attribute], name: str, start: int, end: int) -> DialectAttr:
    try:
        return DialectAttr(name, _parse("parameters", text, start, end, aliases))
    except ParseError as error:
        if error.kind == notes.LIMIT:
            raise
        return DialectAttr(name, ((None, OpaqueAttr(text[start:end])),))
