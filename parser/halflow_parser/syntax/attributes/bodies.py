"""Holds the text of a dialect's attribute or type to the vocabulary: its name, and the pattern of what follows it."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from halflow_parser.ops.bodies import body_of
from halflow_parser.ops.removed import STILL_READ
from halflow_parser.ops.vocabulary import Body, enum_cases, find_dialect, meant_dialect
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.extent import WORD, Skipper
from halflow_parser.syntax.attributes.lexer import without_comments
from halflow_parser.syntax.attributes.parser import STRICT_ATTRIBUTE, parse_piece
from halflow_parser.syntax.format_syntax import Directive, Element, Group, Literal, parse_format
from halflow_parser.syntax.scanner import ParseError, ascii_pattern

_NAME = ascii_pattern(r"([#!]\w++)(?:\.|(<)\s*+)([\w.]*+)")
_CASE = ascii_pattern(r'\w[\w.]*+|"[^"\n]*+"')
_BOOLEAN = ascii_pattern(r"(?:true|false|[01])\b")
_STRING = ascii_pattern(rf"{scanner.STRING_TEXT}(?:\s*+:\s*+none\b)?")
_SIZE = ascii_pattern(rf"\?|{scanner.INTEGER.pattern}")
_TILE = ascii_pattern(r"-?\d++|\[\s*+\d++\s*+\]")
_NEXT_FIELD = ascii_pattern(r",\s*+\w++\s*+=|,\s*+\"|>")
_COMMENT = ascii_pattern(rf"{scanner.STRING_TEXT}|(//[^\n\r]*+)")
_MENTION = ascii_pattern(
    rf"{scanner.STRING_TEXT}|//[^\n\r]*+|\bloc\([^\n\r]*|(?P<name>[#!][A-Za-z_]\w*+(?:\.[\w$.]*+|(?=<)))"
)
_PIPELINE = ascii_pattern(r"(?:CPU|LLVMGPU|SPIRV|VMVX|Mmt4d|None\b|Custom\b|TransformDialect)")
_LONGEST_CHECKED = 16_000  # a longer one holds data that a program wrote


class Mistake(NamedTuple):
    """With offsets into the text that was checked."""

    start: int
    end: int
    message: str
    choices: tuple[str, ...] = ()  # the words that may stand there
    is_unknown_word: bool = False
    is_old: bool = False  # an earlier release of IREE took it


class _Refusal(Exception):
    def __init__(self, mistake: Mistake) -> None:
        self.mistake = mistake


class _OlderLayout(Exception):
    """The rest has a form that the checks of older spellings look after."""


def name_of(text: str) -> tuple[str, int, int]:
    """The whole name of `#hal.device.target<...>` or `#hal<device.target<...>>`, and where it is written."""
    match = _NAME.match(text)
    if match is None:
        return text, 0, len(text)
    return f"{match[1]}.{match[3]}", match.start(3) if match[2] else 0, match.end()


def misspellings(text: str) -> tuple[tuple[int, int], ...]:
    """Where a text has attributes and types whose name or body IREE refuses."""
    return _remembered_misspellings(text) if len(text) <= _LONGEST_CHECKED else ()


@functools.lru_cache(maxsize=8192)
def _remembered_misspellings(text: str) -> tuple[tuple[int, int], ...]:
    found = []
    for match in _MENTION.finditer(text):
        if match["name"]:
            try:
                end = Skipper(text, match.start(), len(text)).word_end(match.end())
            except ParseError:
                break  # which the caller reports
            if _is_misspelt(text[match.start() : end]):
                found.append((match.start(), end))
    return tuple(found)


def _is_misspelt(text: str) -> bool:
    name = name_of(text)[0]
    if body_of(name):
        return body_mistake(text) is not None
    return name not in STILL_READ and bool(find_dialect(name[1:].partition(".")[0]) or meant_dialect(name))


@functools.lru_cache(maxsize=8192)
def body_mistake(text: str, name: str = "") -> Mistake | None:
    """The first mistake in an attribute or type. With `name`, the text is only what follows the name."""
    start = 0
    if not name:
        name, _, start = name_of(text)
    body = body_of(name)
    if body is None or len(text) > _LONGEST_CHECKED:
        return None
    if start and (mistake := _bracket_in_comment(text)):
        return mistake
    try:
        _BodyReader(text, start, len(text)).body(body)
    except _Refusal as refusal:
        return refusal.mistake
    except ParseError as error:
        return Mistake(error.start, error.end, f"in {name}: {error.message}", tuple(words_of(body)))
    except _OlderLayout:
        pass
    return None


def _bracket_in_comment(text: str) -> Mistake | None:
    """MLIR finds the end of a dialect's attribute by its brackets, and knows no comments while it does."""
    for match in _COMMENT.finditer(text) if "//" in text else ():
        comment = (match[1] or "").replace("->", "")
        if comment.count('"') % 2 or any(comment.count(a) != comment.count(b) for a, b in scanner.CLOSERS.items()):
            return Mistake(*match.span(), "MLIR counts the brackets and quotes of a comment inside `<...>`")
    return None


def words_of(body: Body) -> Iterator[str]:
    """The keys and keywords that may stand in a body."""
    yield from body.fields
    yield from re.findall(r"(?<!old\()`(\w+)`", body.pattern)


def cases_of(pattern: str) -> list[str]:
    """The cases of the enums in a pattern."""
    return [case for enum in re.findall(r"(?:enum|flags)\((.*?)\)", pattern) for case in enum_cases(enum)]


class _BodyReader(Skipper):
    """Each public method is a directive of the patterns."""

    _body = Body()
    _rank: int | None = None

    def body(self, body: Body) -> None:
        outer, self._body = self._body, body
        self._read(parse_format(body.pattern))
        self._body = outer

    def _read(self, elements: Sequence[Element]) -> None:
        for element in elements:
            match element:
                case Literal(text):
                    self.expect(text)
                case Directive(name, arguments):
                    getattr(self, name.replace("-", "_"))(*arguments)
                case Group(choices, repeat):
                    while self._choose(choices, is_optional=bool(repeat)) and repeat == "*":
                        pass

    def _choose(self, choices: Sequence[Sequence[Element]], *, is_optional: bool) -> bool:
        """Takes the first choice that gets past its first token."""
        start, token_end = self.position, self.token_end
        errors: list[ParseError] = []
        for choice in choices:
            try:
                self._read(choice[:1])
            except ParseError as error:
                if error.start > start:
                    raise
                errors.append(error)
                self.position, self.token_end = start, token_end
            else:
                self._read(choice[1:])
                return True
        if not is_optional:
            raise next((error for error in errors if "old" not in error.kind), errors[0])
        return False

    def _refuse(self, start: int, message: str, choices: Sequence[str] = (), *, is_old: bool = False) -> _Refusal:
        return _Refusal(Mistake(start, self.token_end, message, tuple(choices), bool(choices), is_old))

    def _parse(self, rule: str, skip: Callable[[], object]) -> None:
        start = self.position
        skip()
        try:
            parse_piece(rule, self.text[start : self.token_end], {})
        except ParseError as error:
            raise ParseError(error.message, start + error.start, start + error.end) from None

    def _at_whole(self) -> bool:
        """Moves past an alias, or an attribute with its name, which is checked on its own."""
        if self.character == "#":
            self.value()
            return True
        return False

    def word(self) -> None:
        self.take(scanner.NAME, "a name")

    def boolean(self) -> None:
        self.take(_BOOLEAN, "`true` or `false`")

    def string(self) -> None:
        if not self._at_whole():
            self.take(_STRING, "a string")

    def size(self) -> None:
        self.take(_SIZE, "an integer or `?`")

    def tile(self) -> None:
        self.take(_TILE, "a tile's size")

    def symbol(self) -> None:
        self.take(scanner.SYMBOL_PATH, "a symbol such as `@name`")

    def type(self) -> None:
        self._parse("type", self.skip_type)

    def value(self) -> None:
        if self.character == "@":
            self.symbol()
        else:
            self._parse(STRICT_ATTRIBUTE, self._skip_typed_value)

    def _skip_typed_value(self) -> None:
        if self.skip_value() and self.accept_colon():
            self.skip_type()

    def dictionary(self) -> None:
        if self.character not in ("{", "#"):
            raise self.expected("`{`")
        self.value()

    def anything(self) -> None:
        """Up to the next field."""
        while self.character and not self.peek(_NEXT_FIELD):
            if self.character in scanner.CLOSERS:
                self.skip_brackets(self.character)
            else:
                token = self.peek(scanner.STRING) or self.peek(WORD)
                self.move_past(token.end() if token else self.position + 1 + self.at("->"))

    def stripped(self, name: str) -> None:
        body = body_of(f"#{name}")
        if not self._at_whole():
            self.body(body) if body and body.pattern else self.anything()

    def items(self, directive: str, *arguments: str) -> None:
        """One or more, with commas."""
        getattr(self, directive)(*arguments)
        while self.accept(","):
            getattr(self, directive)(*arguments)

    def list(self, *item: str) -> None:
        self.expect("[")
        if not self.at("]"):
            self.items(*item)
        if not self.accept("]"):
            raise self.expected("`,` or `]`")

    def one_per_dimension(self) -> None:
        """A list of integers that is as long as the first such list."""
        start = self.position
        self.list("integer")
        length = len(scanner.INTEGER.findall(without_comments(self.text[start : self.token_end])))
        self._rank = length if self._rank is None else self._rank
        if length != self._rank:
            raise self._refuse(start, f"this needs one number for each dimension: {self._rank}, as in the first list")

    def enum(self, name: str) -> None:
        if self._at_whole():
            return
        cases, start = enum_cases(name), self.position
        for case in self.take(_CASE, f"a case such as `{cases[0]}`").strip('"').split("|"):
            if case.strip() not in cases:
                at = self.text.index(case.strip(), start)
                raise _Refusal(
                    Mistake(at, at + len(case.strip()), f"`{case.strip()}` is not a case of {name}", tuple(cases), True)
                )

    def flags(self, name: str, mark: str = "|") -> None:
        self.enum(name)
        while not self.peek(_NEXT_FIELD) and self.accept(mark):
            self.enum(name)

    def comma_flags(self, name: str) -> None:
        self.flags(name, ",")

    def fields(self) -> None:
        fields, seen, opener = self._body.fields, set[str](), self.token_end - 1
        while not self.at(">") and (not seen or self.accept(",")):
            start = self.position
            key = self.take(scanner.NAME, "a field's name")
            if key not in fields:
                raise self._refuse(start, f"there is no field `{key}` here", list(fields))
            if key in seen:
                raise self._refuse(start, f"the field `{key}` is given twice")
            seen.add(key)
            self.expect("=")
            self._read(parse_format(fields[key]))
        if not self.at(">"):
            raise self.expected("`,` or `>`")
        if missing := [key for key in self._body.required.split() if key not in seen]:
            raise _Refusal(Mistake(opener, opener + 1, f"the field `{missing[0]}` is missing"))

    def old(self, word: str) -> None:
        if not self.at(word):
            raise ParseError("", self.position, kind="old")
        raise _OlderLayout

    def old_word(self) -> None:
        """A pipeline as a bare word."""
        start = self.position
        if not self.peek(_PIPELINE):
            raise ParseError("", start, kind="old")
        word = self.take(scanner.NAME, "a pipeline")
        raise self._refuse(start, f"IREE no longer takes the pipeline {word} as a bare word", is_old=True)
