"""Takes types and attributes from the text: finds where each ends, and has the grammar parse it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec.structs import replace

from halflow_parser.ir import notes
from halflow_parser.ir.attributes import (
    Attribute,
    DenseAttr,
    DialectAttr,
    IntegerAttr,
    OpaqueAttr,
    ResourceAttr,
    SymbolRef,
)
from halflow_parser.ir.tree import INVALID, Note, Op
from halflow_parser.ir.types import I64, UNKNOWN, FunctionType, ShapedType, TensorType, Type
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.aliases import OLD_DISPATCH_TENSOR, AliasScope, mentions
from halflow_parser.syntax.attributes.lexer import scalar_type, without_comments
from halflow_parser.syntax.attributes.parser import parse_piece
from halflow_parser.syntax.cursor import Cursor
from halflow_parser.syntax.scanner import ParseError, ascii_pattern
from halflow_parser.text.editable import Excerpt

T = TypeVar("T")

_WORD = ascii_pattern(rf"[#!]{scanner.SUFFIX_TEXT}|{scanner.NAME_TEXT}")
_NUMBER = ascii_pattern(rf"-?\s*+(?:{scanner.NUMBER_TEXT})")
_MORE_FLAGS = ascii_pattern(rf"(?:\s*+\|\s*+{scanner.NAME_TEXT})++")
_SPACED_BRACKET = ascii_pattern(r"(?:tensor|memref|vector|complex|affine_map|affine_set|array)\s++<")
_ELEMENTS = ascii_pattern(r"dense(?:_resource)?(?=\s*+<)")
_LONGEST_COPY = 100_000
_scalars: dict[str, Type] = {}


class AttributeReader(Cursor):
    def __init__(self, text: str, start: int, end: int, aliases: AliasScope) -> None:
        super().__init__(text, start, end)
        self.aliases = aliases
        self.op = Op(INVALID)  # the op being read, which gets the notes
        self.origin = start  # where that op starts

    def note(self, kind: str, start: int, end: int, detail: str = "") -> None:
        self.op.notes.append(Note(kind, start - self.origin, end - self.origin, detail))

    def excerpt(self, start: int, end: int) -> Excerpt:
        return self.op.document.source.excerpt(start, end)

    def comma_list(self, read: Callable[[], T]) -> list[T]:
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def bracketed(self, opener: str, read: Callable[[], T]) -> list[T]:
        closer = scanner.CLOSERS[opener]
        self.expect(opener)
        items = [] if self.at(closer) else self.comma_list(read)
        if not self.accept(closer):
            raise self.expected(f"`,` or `{closer}`")
        return items

    def type(self) -> Type:
        if self.character == "(":
            start = self.position
            self._skip_type()
            function_type: Type = self._parse("type", start)
            return function_type
        start, word = self.position, self.peek(_WORD)
        if word is None:
            raise self.expected("a type")
        if scalar := _scalars.get(word[0]) or scalar_type(word[0]):
            _scalars[word[0]] = scalar
            self.move_past(word.end())
            return scalar
        if word[0][0] != "!" and not self.text.startswith("<", word.end()) and not self.peek(_SPACED_BRACKET):
            raise self.expected("a type")
        try:
            self.move_past(self._word_end(word.end()))
            type_: Type = self._parse("type", start)
        except ParseError as error:
            error.is_certain |= word[0] in ("tensor", "memref", "vector")
            raise
        return type_

    def function_type(self) -> FunctionType:
        error = self.expected("a function type such as `(i32) -> f32`")
        type_ = self.type()
        if not isinstance(type_, FunctionType):
            raise error
        return type_

    def result_types(self) -> list[Type]:
        """`f32`, `(f32, i32)` or `()`."""
        return self.bracketed("(", self.type) if self.character == "(" else [self.type()]

    def attribute(self, *, typed: bool = True) -> Attribute:
        """With `typed` false, a `: type` after the value is left for the op."""
        start, first = self.position, self.character
        if first == "@":
            return SymbolRef(scanner.symbol_path(self.take(scanner.SYMBOL_PATH, "a symbol")))
        if self.peek(_ELEMENTS):
            untyped = self.elements(UNKNOWN)
            self.expect(":")
            return replace(untyped, type=self.type())
        if (whole := self.peek(scanner.INTEGER)) and not self.text.startswith(".", whole.end()):
            value = self.integer()
            return IntegerAttr(value, self.type() if typed and self._accept_colon() else I64)
        takes_type = self._skip_value()
        if takes_type and typed and self._accept_colon():
            self._skip_type()
        attribute: Attribute = self._parse("attribute", start)
        return attribute

    def stripped_attribute(self, name: str) -> Attribute:
        """An attribute whose `#name` may be left out."""
        attribute = self.attribute(typed=False)
        if isinstance(attribute, DialectAttr) and not attribute.name:
            return DialectAttr(name, attribute.parameters)
        return attribute

    def skip_location(self) -> None:
        if self.text.startswith("loc", self.position, self.end) and self.accept("loc"):
            self.skip_brackets("(")

    def skip_brackets(self, opener: str) -> None:
        if self.character != opener:
            raise self.expected(f"`{opener}`")
        self.move_past(scanner.brackets_end(self.text, self.position, self.end))

    def elements(self, buffer: Type) -> Attribute:
        """A `dense<...>` or `dense_resource<...>` without a type, which holds the contents of a buffer."""
        word = self.take(_ELEMENTS, "`dense<...>`")
        opener = self.position
        if self.character != "<":
            raise self.expected("`<`")
        self.move_past(scanner.dense_end(self.text, opener, self.end))
        start, end = opener + 1, self.token_end - 1
        type_ = TensorType(buffer.shape, buffer.element) if isinstance(buffer, ShapedType) else buffer
        if word != "dense":
            return ResourceAttr(self.text[start:end].strip(' "'), type_)
        is_weights = end - start > _LONGEST_COPY and self.text[start] == self.text[end - 1] == '"'
        return DenseAttr(self.excerpt(start, end) if is_weights else without_comments(self.text[start:end]), type_)

    def note_aliases(self, start: int, end: int) -> dict[str, Attribute]:
        """The values of the aliases in a range. Those that are not defined get a note."""
        values: dict[str, Attribute] = {}
        for name, offset in mentions(self.text[start:end]):
            if name == OLD_DISPATCH_TENSOR:
                self.note(notes.OLD_SPELLING, start + offset, start + offset + len(name), "dispatch-tensor-type")
            elif alias := self.aliases.find(name):
                values[name] = alias.attributes.get("value") or OpaqueAttr(name)
            else:
                self.note(notes.UNDEFINED_ALIAS, start + offset, start + offset + len(name), name)
                values[name] = OpaqueAttr(name)
        return values

    def _accept_colon(self) -> bool:
        return not self.at("::") and self.accept(":")

    def _word_end(self, name_end: int) -> int:
        """The end of a word, with its `<...>` if it has one."""
        if spaced := self.peek(_SPACED_BRACKET):
            name_end = spaced.end() - 1
        if self.text.startswith("<", name_end, self.end):
            return scanner.brackets_end(self.text, name_end, self.end)
        return name_end

    def _skip_type(self) -> None:
        if self.character == "(":
            self.skip_brackets("(")
            self.expect("->")
            if self.character == "(":
                self.skip_brackets("(")
                return
        word = self.peek(_WORD)
        if word is None or self.peek(scanner.SURE_OP_START):
            raise self.expected("a type")
        self.move_past(self._word_end(word.end()))

    def _skip_value(self) -> bool:
        """Moves past an attribute's value, and says whether a type may follow it."""
        first = self.character
        if first == "(":
            self._skip_type()
        elif first in scanner.CLOSERS:
            self.skip_brackets(first)
        elif first == '"':
            self.move_past(scanner.string_end(self.text, self.position, self.end))
            return True
        elif number := self.peek(_NUMBER):
            self.move_past(number.end())
            return True
        elif (word := self.peek(_WORD)) and not self.peek(scanner.SURE_OP_START):
            return self._skip_word(word[0], word.end())
        else:
            raise self.expected("an attribute")
        return False

    def _skip_word(self, word: str, name_end: int) -> bool:
        if word in ("loc", "distinct") and self.text.startswith(("(", "["), name_end, self.end):
            name_end = scanner.brackets_end(self.text, name_end, self.end)
        elif flags := _MORE_FLAGS.match(self.text, name_end, self.end):
            name_end = flags.end()
        self.move_past(self._word_end(name_end))
        if word[0] == "#":
            return "." in word or self.token_end > name_end
        return word == "sparse"

    def _parse(self, rule: str, start: int) -> Any:
        text = self.text[start : self.token_end]
        aliases = self.note_aliases(start, self.token_end)
        if text in aliases and rule == "attribute" and text[0] == "#":
            return aliases[text]
        try:
            return parse_piece(rule, text, aliases)
        except ParseError as error:
            error.start, error.end = start + error.start, start + error.end
            raise
