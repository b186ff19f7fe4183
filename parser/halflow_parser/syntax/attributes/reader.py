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
from halflow_parser.ir.types import I64, INDEX, UNKNOWN, FunctionType, ShapedType, TensorType, Type
from halflow_parser.ops.vocabulary import known_body
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.aliases import OLD_DISPATCH_TENSOR, AliasScope, mentions
from halflow_parser.syntax.attributes.bodies import body_mistake, misspellings
from halflow_parser.syntax.attributes.extent import SPACED_BRACKET, WORD, Skipper
from halflow_parser.syntax.attributes.lexer import scalar_type, without_comments
from halflow_parser.syntax.attributes.literals import dense_mistake, number_mistake
from halflow_parser.syntax.attributes.parser import STRICT_ATTRIBUTE, parse_piece
from halflow_parser.syntax.scanner import ParseError, ascii_pattern
from halflow_parser.text.editable import Excerpt

T = TypeVar("T")

_ELEMENTS = ascii_pattern(r"dense(?:_resource)?(?=\s*+<)")
_LONGEST_COPY = 100_000
_scalars: dict[str, Type] = {}


class AttributeReader(Skipper):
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
            self.skip_type()
            function_type: Type = self._parse("type", start)
            return function_type
        start, word = self.position, self.peek(WORD)
        if word is None:
            raise self.expected("a type")
        if scalar := _scalars.get(word[0]) or scalar_type(word[0]):
            _scalars[word[0]] = scalar
            self.move_past(word.end())
            return scalar
        if word[0][0] != "!" and not self.text.startswith("<", word.end()) and not self.peek(SPACED_BRACKET):
            raise self.expected("a type")
        try:
            self.move_past(self.word_end(word.end()))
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

    def attribute(self, *, typed: bool = True, is_strict: bool = False) -> Attribute:
        """With `typed` false, a `: type` after the value is left for the op. A strict one holds no bare word."""
        start, first = self.position, self.character
        if first == "@":
            return SymbolRef(scanner.symbol_path(self.take(scanner.SYMBOL_PATH, "a symbol")))
        if self.peek(_ELEMENTS):
            untyped = self.elements(UNKNOWN)
            self.expect(":")
            return self.checked_elements(replace(untyped, type=self.type()), start)
        if (whole := self.peek(scanner.INTEGER)) and not self.text.startswith(".", whole.end()):
            value = self.integer()
            if not (typed and self.accept_colon()):
                return IntegerAttr(value, I64)
            type_ = self.type()
            if (type_ is not INDEX) and (mistake := number_mistake(whole[0], type_)):
                self.note(notes.LITERAL, start, self.token_end, mistake)
            return IntegerAttr(value, type_)
        takes_type = self.skip_value()
        if takes_type and typed and self.accept_colon():
            self.skip_type()
        attribute: Attribute = self._parse(STRICT_ATTRIBUTE if is_strict else "attribute", start)
        return attribute

    def stripped_attribute(self, name: str) -> Attribute:
        """An attribute whose `#name` may be left out."""
        start = self.position
        attribute = self.attribute(typed=False)
        if isinstance(attribute, DialectAttr) and not attribute.name:
            if body_mistake(self.text[start : self.token_end], f"#{name}"):
                self.note(notes.MISSPELT, start, self.token_end, f"#{name}")
            return DialectAttr(name, attribute.parameters)
        if (
            isinstance(attribute, DialectAttr)
            and attribute.name != name
            and known_body(f"#{attribute.name}")
            and known_body(f"#{name}")
        ):
            self.note(notes.SYNTAX, start, self.token_end, f"expected a #{name}, but this is a #{attribute.name}")
        return attribute

    def skip_location(self) -> None:
        if self.text.startswith("loc", self.position, self.end) and self.accept("loc"):
            self.skip_brackets("(")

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

    def checked_elements(self, value: Attribute, start: int) -> Attribute:
        """Leaves a note if the contents that were just read do not fit their type."""
        if (
            isinstance(value, DenseAttr)
            and isinstance(value.spelling, str)
            and (mistake := dense_mistake(value.spelling, value.type))
        ):
            self.note(notes.LITERAL, start, self.token_end, mistake)
        return value

    def note_aliases(self, start: int, end: int) -> dict[str, Attribute]:
        """The values of the aliases in a range. Those that are not defined get a note, as do misspelt attributes."""
        values: dict[str, Attribute] = {}
        text = self.text[start:end]
        if "#" not in text and "!" not in text:
            return values
        for first, last in misspellings(text):
            self.note(notes.MISSPELT, start + first, start + last)
        for name, offset in mentions(text):
            if name == OLD_DISPATCH_TENSOR:
                self.note(notes.OLD_SPELLING, start + offset, start + offset + len(name), "dispatch-tensor-type")
            elif alias := self.aliases.find(name):
                values[name] = alias.attributes.get("value") or OpaqueAttr(name)
            else:
                self.note(notes.UNDEFINED_ALIAS, start + offset, start + offset + len(name), name)
                values[name] = OpaqueAttr(name)
        return values

    def _parse(self, rule: str, start: int) -> Any:
        text = self.text[start : self.token_end]
        aliases = self.note_aliases(start, self.token_end)
        if text in aliases and rule != "type" and text[0] == "#":
            return aliases[text]
        try:
            return parse_piece(rule, text, aliases)
        except ParseError as error:
            error.start, error.end = start + error.start, start + error.end
            raise
