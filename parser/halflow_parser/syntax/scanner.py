"""Regular expressions for MLIR's tokens, and where a bracketed piece of text ends."""

from __future__ import annotations

import re
from typing import cast

from halflow_parser import limits
from halflow_parser.ir import notes


class ParseError(Exception):
    def __init__(self, message: str, start: int, end: int | None = None, kind: str = notes.SYNTAX) -> None:
        super().__init__(message)
        self.message = message
        self.start = start
        self.end = start + 1 if end is None else end
        self.kind = kind
        # Set when no release of IREE could accept the text, whatever the op's format.
        self.is_certain = kind != notes.SYNTAX


def certain(error: ParseError) -> ParseError:
    error.is_certain = True
    return error


class _LazyPattern:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def __getattr__(self, name: str) -> object:
        method = vars(self)[name] = getattr(re.compile(self.pattern, re.ASCII), name)
        return method


def ascii_pattern(pattern: str) -> re.Pattern[str]:
    """Compiled on first use: compiling them all would double the time that a small file takes."""
    return cast("re.Pattern[str]", _LazyPattern(pattern))


# Possessive repeats throughout: backtracking over a long literal takes gigabytes.
_GAP = r"(?:[ \t\r\n\f\v]++|//[^\n\r]*+)*+"
STRING_TEXT = r'"(?:[^"\\\n\r]++|\\.)*+"'
NAME_TEXT = r"[A-Za-z_][\w$.]*+"
SUFFIX_TEXT = r"[\w$.-]++"
SYMBOL_TEXT = rf"@(?:[\w$.]++(?:-[\w$.]++)*+|{STRING_TEXT})"
NUMBER_TEXT = r"0x[0-9a-fA-F]++|\d++(?:\.\d*+(?:[eE][-+]?\d++)?)?"
_DOTTED = r"[A-Za-z_][\w$]*+\.[\w$.]++"
_RESULT = rf"%{SUFFIX_TEXT}(?:\s*+:\s*+\d++)?"
_RESULTS = rf"{_RESULT}(?:{_GAP},{_GAP}{_RESULT})*+{_GAP}={_GAP}"
_GENERIC_NAME = rf'"[\w$.]++"{_GAP}\('
_BARE_NAME = r"(?:return|call|module|unrealized_conversion_cast)(?![\w$.])"
_OP_NAME = rf"(?:{_DOTTED}|{_BARE_NAME})"

GAP = ascii_pattern(_GAP)
STRING = ascii_pattern(STRING_TEXT)
NAME = ascii_pattern(NAME_TEXT)
INTEGER = ascii_pattern(r"-?(?:0x[0-9a-fA-F]++|\d++)")
VALUE_NAME = ascii_pattern(rf"%{SUFFIX_TEXT}")
VALUE_USE = ascii_pattern(rf"%{SUFFIX_TEXT}(?:#\d++)?")
BLOCK_NAME = ascii_pattern(rf"\^{SUFFIX_TEXT}")
SYMBOL = ascii_pattern(SYMBOL_TEXT)
SYMBOL_PATH = ascii_pattern(rf"{SYMBOL_TEXT}(?:\s*+::\s*+{SYMBOL_TEXT})*+")
RESULT_LIST = ascii_pattern(_RESULTS)
ALIAS_DEFINITION = ascii_pattern(rf"([#!]{SUFFIX_TEXT}){_GAP}=(?!>)")

OP_START = ascii_pattern(rf"{_RESULTS}(?:{_OP_NAME}|{_GENERIC_NAME})|{_OP_NAME}(?![ \t]*+[=,])|{_GENERIC_NAME}")
"""Where an op starts, if we are at the depth of a region."""

_SURE_OP = rf"{_RESULTS}(?:{_DOTTED}|{_GENERIC_NAME})|{_DOTTED}[ \t]++[%@a-z]|{_BARE_NAME}(?![ \t]*+[=,])"
SURE_OP_START = ascii_pattern(_SURE_OP)
"""What can only be an op, so that a bracket still open before it was left open by mistake."""

ITEM_START = ascii_pattern(rf"{OP_START.pattern}|[}}^]|\{{-#|{ALIAS_DEFINITION.pattern}|\Z")
"""What cannot continue the op before it."""

BLOCK_LABEL = ascii_pattern(rf"\^{SUFFIX_TEXT}{_GAP}(?::|\({_GAP}(?:\)|%{SUFFIX_TEXT}{_GAP}:))")
_REGION_START = ascii_pattern(
    rf"\{{{_GAP}(?:\^|{_RESULTS}[\w\"]|{_GENERIC_NAME}|{_BARE_NAME}(?!{_GAP}[=,])|{_DOTTED}(?!{_GAP}[=,}}])"
    rf"|[\w.]+(?:\.yield|\.[rR]eturn|[._]end){_GAP}\}})"
)

CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_FLAT_BRACKETS = ascii_pattern(r'<[^<>()\[\]{}"%/\n\r=-]{0,400}+>')
_BRACKET_TOKEN = ascii_pattern(r'["%()\[\]{}]|->|[<>]=?|//[^\n\r]*+|[\n\r][ \t]*+')
_OBJECTS_ENTRY = ascii_pattern(rf"#{SUFFIX_TEXT}\s*+=\s*+\[")
_PLAIN_DENSE = ascii_pattern(r'<[^<>"%/:{}=@#]*+>')


def is_region_start(text: str, position: int, end: int) -> bool:
    """Whether a `{` surely opens a region and not a dictionary."""
    return _REGION_START.match(text, position, end) is not None


def indentation(text: str, position: int) -> int:
    """The column of a token that is the first of its line, else -1."""
    start = position
    while start and text[start - 1] in " \t":
        start -= 1
    return position - start if start == 0 or text[start - 1] in "\n\r" else -1


def string_end(text: str, start: int, end: int) -> int:
    if text.startswith('"0x', start):
        # `find` is twenty times as fast as a pattern, and these strings hold a model's weights.
        closing = text.find('"', start + 1, end)
        if closing > 0 and text[closing - 1] != "\\" and all(text.find(stop, start, closing) < 0 for stop in "\n\r"):
            return closing + 1
    if match := STRING.match(text, start, end):
        return match.end()
    raise certain(ParseError("this string does not end on its line", start))


def dense_end(text: str, start: int, end: int) -> int:
    """The end of the `<...>` after `dense`, whose lists may be long and deep."""
    match = _PLAIN_DENSE.match(text, start, end)
    return match.end() if match else brackets_end(text, start, end)


def brackets_end(text: str, start: int, end: int) -> int:
    """The end of the brackets that open at `start`, in a type or attribute."""
    if flat := _FLAT_BRACKETS.match(text, start, end):
        return flat.end()
    opened: list[int] = []
    position = start
    while match := _BRACKET_TOKEN.search(text, position, end):
        at, position, first = match.start(), match.end(), text[match.start()]
        if first in "<>" and position - at == 2 and opened and text[opened[-1]] == "(":
            continue  # `>=` or `<=` in an affine set
        if first in "<>":
            position = at + 1
        if first in CLOSERS:
            opened.append(at)
            if len(opened) > limits.ATTRIBUTE_DEPTH:
                raise too_deep(at)
        elif first in ")]}>":
            if first != CLOSERS[text[opened[-1]]]:
                break
            opened.pop()
            if not opened:
                return position
        elif first == '"':
            position = string_end(text, at, end)
        elif first == "%" or (first in "\n\r" and _ends_attribute(text, position, end, text[opened[-1]])):
            break
    raise unclosed(text, opened[-1])


def _ends_attribute(text: str, line_start: int, end: int, opener: str) -> bool:
    return SURE_OP_START.match(text, line_start, end) is not None or is_alias_start(text, line_start, end, opener)


def is_alias_start(text: str, position: int, end: int, opener: str) -> bool:
    """In braces, an indented `#name =` is a key of `#hal.executable.objects`."""
    is_key = opener == "{" and (indentation(text, position) != 0 or _OBJECTS_ENTRY.match(text, position, end))
    return not is_key and ALIAS_DEFINITION.match(text, position, end) is not None


def too_deep(opener: int) -> ParseError:
    return ParseError(f"brackets are nested more than {limits.ATTRIBUTE_DEPTH} deep", opener, kind=notes.LIMIT)


def unclosed(text: str, opener: int) -> ParseError:
    return ParseError(f"this `{text[opener]}` has no closing `{CLOSERS[text[opener]]}`", opener)


_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}


def unquote(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    raw = _ESCAPE.sub(
        lambda escape: bytes.fromhex(escape[1].decode()) if len(escape[1]) == 2 else _ESCAPED.get(escape[1], escape[1]),
        literal[1:-1].encode(errors="replace"),
    )
    return raw.decode(errors="replace")


def symbol_name(token: str) -> str:
    return unquote(token[1:]) if token.startswith('@"') else token[1:]


def symbol_path(token: str) -> tuple[str, ...]:
    return tuple(symbol_name(step) for step in SYMBOL.findall(token))


def to_integer(token: str, position: int) -> int:
    if len(token) > limits.DIGITS:
        raise ParseError(f"a number may have at most {limits.DIGITS} digits", position, kind=notes.LIMIT)
    return int(token, 16 if "x" in token else 10)
