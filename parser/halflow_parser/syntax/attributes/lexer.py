"""Cuts the text of one type or attribute into the tokens of grammar/attributes.lark."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from lark import Token

from halflow_parser.ir.attributes import UNIT, Attribute, DialectAttr, IntegerAttr, OpaqueAttr, TypeAttr
from halflow_parser.ir.types import I1, INDEX, UNKNOWN, DialectType, FloatType, IntegerType, Type
from halflow_parser.syntax import scanner
from halflow_parser.syntax.grammars import make_token
from halflow_parser.syntax.scanner import ParseError, ascii_pattern

_TOKEN = ascii_pattern(
    rf"(?P<name>{scanner.NAME_TEXT})|(?P<number>{scanner.NUMBER_TEXT})|(?P<prefixed>[#!]{scanner.SUFFIX_TEXT})"
    rf"|(?P<symbol>{scanner.SYMBOL_PATH.pattern})|(?P<mark>->|[<>=]=|[^\s])"
)
_SHAPE = ascii_pattern(r"(?:\s*+(?:\d++|[?*]|\[\s*+\d++\s*+\])\s*+x)*+")
_COMMENT = re.compile(r"//[^\n\r]*")
_SCALAR = ascii_pattern(
    r"(?P<prefix>[su]?i)(?P<bits>\d{1,8})|(?:b?f|tf)(?P<width>16|32|64|80|128|[468](?=E\d))(?:E\w+)?"
)
_MARKS = {
    "(": "_LPAR",
    ")": "_RPAR",
    "[": "_LSQB",
    "]": "_RSQB",
    "{": "_LBRACE",
    "}": "_RBRACE",
    ">": "_GT",
    ",": "_COMMA",
    ":": "_COLON",
    "=": "_EQUAL",
    "->": "_ARROW",
    "|": "_BAR",
    "+": "_PLUS",
    "-": "_MINUS",
    "?": "_QUESTION",
    "*": "PRODUCT",
    ">=": "COMPARISON",
    "<=": "COMPARISON",
    "==": "COMPARISON",
}
_SHAPED = {"tensor": "_TENSOR", "memref": "_MEMREF", "vector": "_VECTOR"}
_BRACKETED = {
    **_SHAPED,
    "complex": "_COMPLEX",
    "array": "_ARRAY",
    "strided": "_STRIDED",
    "affine_map": "_AFFINE_MAP",
    "affine_set": "_AFFINE_SET",
    "!iree_tensor_ext.dispatch.tensor": "_DISPATCH_TENSOR",
    "!flow.dispatch.tensor": "_DISPATCH_TENSOR",
}
_CONSTANTS: dict[str, Attribute] = {"true": IntegerAttr(1, I1), "false": IntegerAttr(0, I1), "unit": UNIT}


def scalar_type(name: str) -> Type | None:
    if name in ("index", "none"):
        return INDEX if name == "index" else DialectType(name)
    match = _SCALAR.fullmatch(name)
    if match is None:
        return None
    return IntegerType(int(match["bits"]), match["prefix"]) if match["bits"] else FloatType(name, int(match["width"]))


def is_alias(name: str) -> bool:
    """Whether `#name` or `!name`, with no `<` after it, is an alias and not a dialect's own."""
    return "." not in name


class AttributeLexer:
    """A token's text is what was written, and its `value` is what that stands for."""

    def __init__(
        self,
        text: str,
        aliases: Mapping[str, Attribute],
        read_body: Callable[[str, int, int], DialectAttr],
    ) -> None:
        self._text = text
        self._aliases = aliases
        self._read_body = read_body
        self._start = self._position = 0
        self._end = len(text)

    def tokens(self, start: int, end: int) -> Iterator[Token]:
        self._position, self._end = start, end
        while match := _TOKEN.match(self._text, self._skip_gap(), end):
            self._start, self._position = match.span()
            word = match[0]
            if word in _BRACKETED and self._opens("<"):
                yield from self._bracketed(word)
            elif match.lastgroup == "name":
                yield self._name(word)
            elif match.lastgroup == "prefixed":
                yield self._prefixed(word)
            elif match.lastgroup == "mark":
                yield self._mark(word)
            else:
                yield self._token("SYMBOL" if match.lastgroup == "symbol" else "FLOAT" if "." in word else "INTEGER")
        if self._skip_gap() < end:
            raise ParseError("MLIR has no use for this character", self._skip_gap())

    def _skip_gap(self) -> int:
        match = scanner.GAP.match(self._text, self._position, self._end)
        return match.end() if match else self._position

    def _opens(self, bracket: str) -> bool:
        return self._text.startswith(bracket, self._skip_gap(), self._end)

    def _token(self, kind: str, value: Any = None) -> Token:
        is_huge = self._position - self._start > 200 and value is not None
        return make_token(
            kind, self._text[self._start : self._start + 20 if is_huge else self._position], self._start, value
        )

    def _take_brackets(self, find_end: Callable[[str, int, int], int] = scanner.brackets_end) -> int:
        """Moves past the brackets that come next, and gives their start."""
        opener = self._skip_gap()
        self._position = find_end(self._text, opener, self._end)
        return opener

    def _bracketed(self, word: str) -> Iterator[Token]:
        yield self._token(_BRACKETED[word])
        self._start = self._skip_gap()
        self._position = self._start + 1
        yield self._token("_LT")
        if word in _SHAPED and (shape := _SHAPE.match(self._text, self._position, self._end)):
            self._start, self._position = shape.span()
            yield self._token("SHAPE")

    def _name(self, word: str) -> Token:
        if scalar := scalar_type(word):
            return self._token("SCALAR_TYPE", scalar)
        if word in _CONSTANTS:
            return self._token("WHOLE_ATTRIBUTE", _CONSTANTS[word])
        if word in ("floordiv", "ceildiv", "mod"):
            return self._token("PRODUCT")
        if word in ("dense", "dense_resource") and self._opens("<"):
            body = self._text[self._take_brackets(scanner.dense_end) + 1 : self._position - 1]
            return self._token("DENSE" if word == "dense" else "RESOURCE", without_comments(body))
        if (word == "loc" and self._opens("(")) or (word == "distinct" and self._opens("[")):
            self._take_brackets()
            if word == "distinct" and self._opens("<"):
                self._take_brackets()
            return self._token("WHOLE_ATTRIBUTE", OpaqueAttr(self._text[self._start : self._position]))
        if self._text.startswith("<", self._position, self._end) and not self._opens("<="):
            return self._dialect_type(word) if word == "tuple" else self._dialect_attribute(word)
        return self._token("NAME")

    def _prefixed(self, word: str) -> Token:
        has_body = self._text.startswith("<", self._position, self._end)
        if has_body or not is_alias(word):
            return self._dialect_type(word) if word[0] == "!" else self._dialect_attribute(word[1:])
        value = self._aliases.get(word, OpaqueAttr(word))
        if word[0] == "#":
            return self._token("WHOLE_ATTRIBUTE", value)
        return self._token("WHOLE_TYPE", value.type if isinstance(value, TypeAttr) else UNKNOWN)

    def _dialect_type(self, name: str) -> Token:
        has_body = self._text.startswith("<", self._position, self._end)
        body = self._text[self._take_brackets() : self._position] if has_body else ""
        return self._token("WHOLE_TYPE", DialectType(name, " ".join(body.split())))

    def _dialect_attribute(self, name: str) -> Token:
        if not self._text.startswith("<", self._position, self._end):
            return self._token("DIALECT_ATTRIBUTE", DialectAttr(name))
        opener = self._take_brackets()
        return self._token("DIALECT_ATTRIBUTE", self._read_body(name, opener + 1, self._position - 1))

    def _mark(self, mark: str) -> Token:
        if mark == '"':
            self._position = scanner.string_end(self._text, self._start, self._end)
            return self._token("STRING", scanner.unquote(self._text[self._start : self._position]))
        if mark == "<":
            self._position = self._start
            return self._dialect_attribute("")
        if mark not in _MARKS:
            raise ParseError(f"unexpected `{mark}`", self._start)
        return self._token(_MARKS[mark])


def without_comments(literal: str) -> str:
    return (_COMMENT.sub("", literal) if "/" in literal and '"' not in literal else literal).strip()
