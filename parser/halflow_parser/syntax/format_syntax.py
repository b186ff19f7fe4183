"""Parses an op's format string into a small tree."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from lark import Token, v_args
from msgspec import Struct

from halflow_parser.syntax.grammars import Builder, load_grammar, make_token

_TOKEN = re.compile(
    r"(?P<LITERAL>`[^`]+`)|(?P<VARIABLE>\$\w+)|(?P<CALL>[a-z-]+\()|(?P<WORD>[\w.-]+)|(?P<REPEAT>[?*])"
    r"|(?P<_LPAR>\()|(?P<_RPAR>\))|(?P<_COMMA>,)|(?P<_BAR>\|)|\S"
)


class Literal(Struct, frozen=True):
    text: str


class Variable(Struct, frozen=True):
    """An operand group, a region or an attribute."""

    name: str


class Directive(Struct, frozen=True):
    name: str
    arguments: tuple[str, ...]


class Group(Struct, frozen=True):
    """Alternatives, each chosen by its first element."""

    choices: tuple[tuple[Element, ...], ...]
    repeat: str  # "" for exactly one, "?" or "*"


Element = Literal | Variable | Directive | Group


@v_args(inline=True)
class _Builder(Builder):
    def sequence(self, *elements: Element) -> tuple[Element, ...]:
        return elements

    def literal(self, token: Token) -> Element:
        return Literal(token[1:-1])

    def variable(self, token: Token) -> Element:
        return Variable(token[1:])

    def directive(self, name: Token, *arguments: Token) -> Element:
        return Directive(name.rstrip("("), tuple(argument.strip("$`") for argument in arguments))

    def group(self, *parts: Any) -> Element:
        return Group(parts[:-1], str(parts[-1] or ""))


@functools.cache
def _grammar() -> Callable[..., Any]:
    return load_grammar("formats", ["sequence"], _Builder())


@functools.cache
def parse_format(text: str) -> tuple[Element, ...]:
    tokens = (make_token(match.lastgroup or "", match[0], match.start()) for match in _TOKEN.finditer(text))
    elements: tuple[Element, ...] = _grammar()(tokens, "sequence")
    return elements
