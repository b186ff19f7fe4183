"""The aliases in scope while parsing, and the limits on what they expand to."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from halflow_parser import limits
from halflow_parser.ir import notes
from halflow_parser.ir.attributes import UNIT, Attribute
from halflow_parser.ir.tree import Op
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.lexer import is_alias
from halflow_parser.syntax.scanner import ParseError, ascii_pattern

OLD_DISPATCH_TENSOR = "!flow.dispatch.tensor"

# Locations may name aliases that are defined later, and we never read them.
_MENTION = ascii_pattern(
    rf"{scanner.STRING_TEXT}|//[^\n\r]*+|\bloc\([^\n\r]*|(?P<name>[#!][A-Za-z_][\w$.-]*+)(?P<body><)?"
)
_BRACKET = ascii_pattern(rf"{scanner.STRING_TEXT}|dense<[^>]*+>|->|[<>()\[\]{{}}]")


class Mention(NamedTuple):
    name: str
    offset: int


class Expansion(NamedTuple):
    """The size of an attribute with its aliases written out."""

    characters: int
    depth: int


def mentions(text: str) -> tuple[Mention, ...]:
    """The aliases that a piece of text names, and its old dispatch tensor types."""
    if "#" not in text and "!" not in text:
        return ()
    return _remembered_mentions(text) if len(text) < 16_000 else tuple(_mentions(text))


@functools.lru_cache(maxsize=8192)
def _remembered_mentions(text: str) -> tuple[Mention, ...]:
    return tuple(_mentions(text))


def _mentions(text: str) -> Iterator[Mention]:
    for match in _MENTION.finditer(text):
        name = match["name"]
        if name == OLD_DISPATCH_TENSOR or (name and is_alias(name) and not match["body"]):
            yield Mention(name, match.start())


class AliasScope:
    """The aliases defined before the place being parsed."""

    def __init__(self, earlier: Mapping[str, Op], before: int) -> None:
        """Of `earlier`, only the definitions that start before the offset `before` in their document count."""
        self._earlier = earlier
        self._before = before
        self._added: dict[str, Op] = {}

    def find(self, name: str) -> Op | None:
        definition = self._earlier.get(name)
        return definition if definition is not None and definition.offset < self._before else self._added.get(name)

    def value_of(self, name: str) -> Attribute | None:
        """None if the alias is not defined, and `UNIT` if it is broken."""
        definition = self.find(name)
        return definition.attributes.get("value", UNIT) if definition else None

    def add(self, definition: Op) -> None:
        self._added.setdefault(definition.symbol or "", definition)

    def measure(self, text: str, start: int) -> Expansion:
        """Refuses an attribute that would be too large or deep to compare or print."""
        inner = [expansion_of(alias) for mention in mentions(text) if (alias := self.find(mention.name))]
        steps = ((token in "<([{") - (token in ">)]}") for token in _BRACKET.findall(text))
        depth = max(itertools.accumulate(steps), default=0) + max((alias.depth for alias in inner), default=0)
        characters = min(len(text), 1000) + sum(alias.characters for alias in inner)
        if characters > limits.ATTRIBUTE_CHARACTERS:
            message = f"with its aliases written out, this has more than {limits.ATTRIBUTE_CHARACTERS:,} characters"
        elif depth > limits.ATTRIBUTE_DEPTH:
            message = f"with its aliases written out, this is nested more than {limits.ATTRIBUTE_DEPTH} deep"
        else:
            return Expansion(characters, depth)
        raise ParseError(message, start, start + len(text), notes.LIMIT)


def expansion_of(alias: Op) -> Expansion:
    return Expansion(alias.integer("expanded_characters") or 0, alias.integer("expanded_depth") or 0)
