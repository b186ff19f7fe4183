"""Directives that read attributes."""

from __future__ import annotations

import functools

from halflow_parser.ir import notes
from halflow_parser.ir.attributes import (
    UNIT,
    ArrayAttr,
    Attribute,
    DictAttr,
    IntegerAttr,
    StringAttr,
    SymbolRef,
    TypeAttr,
)
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import INDEX, UNKNOWN
from halflow_parser.ops.definitions import PROPERTY_STYLES, own_attributes
from halflow_parser.ops.vocabulary import known_op
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.parser import parse_piece
from halflow_parser.syntax.directives.registry import directive
from halflow_parser.syntax.op_reader import OpReader
from halflow_parser.syntax.scanner import ParseError, ascii_pattern

_VISIBILITY = ascii_pattern(r'"?(public|private|nested)\b"?')
_DOUBLE_OPENER = ascii_pattern(r"<\s*+\{")
_ALIAS_USE = ascii_pattern(rf"#{scanner.SUFFIX_TEXT}")
_NEXT_KEY = ascii_pattern(r",\s*+(\w++)\s*+=")


@functools.cache
def _spellings(attributes: str) -> dict[str, str]:
    """The attribute that each keyword of an op stands for."""
    pairs = (entry.partition("=") for entry in attributes.split())
    return {spelling or name: name for name, _, spelling in pairs}


@directive("attr-dict")
def attribute_dictionary(reader: OpReader, *, takes_braces: bool = True) -> None:
    """Attributes in any of the ways that MLIR releases write them: `{a = 1}`, `<a = 1>`, `a = 1`, `a(1)`, `a<b>`."""
    while (first := reader.character) not in ":%":
        if first == "<":
            properties(reader)
        elif (first == "{" and takes_braces and reader.at_dictionary()) or reader.accept("attributes"):
            _braces(reader)
        elif first == "#" and takes_braces:
            if not _aliased_dictionary(reader):
                return
        elif not _clause(reader):
            return


@directive("attr-dict-with-keyword", words="attributes")
def keyword_dictionary(reader: OpReader) -> None:
    attribute_dictionary(reader, takes_braces=False)


def properties(reader: OpReader) -> None:
    if reader.peek(_DOUBLE_OPENER):
        reader.expect("<")
        reader.entries()
        reader.expect(">")
        return
    op = reader.op
    for key in reader.entries("<"):
        start, end = (reader.origin + offset for offset in op.attribute_spans[key])
        if key not in own_attributes(op.name) and _knows_attributes(op):
            at = reader.text.rindex(key, reader.origin, start + len(key) if op.attributes[key] is UNIT else start)
            reader.note(notes.UNKNOWN_PROPERTY, at, at + len(key))
        elif _is_typed_number(op, key, reader.text[start:end]):
            reader.note(
                notes.PROPERTY, reader.text.index(":", start), end, f"in `<...>`, {key} is a number without a type"
            )


def _knows_attributes(op: Op) -> bool:
    known = known_op(op.name)
    return known is not None and known.types is not None


def _is_typed_number(op: Op, key: str, text: str) -> bool:
    is_listed = (
        op.definition is not None and op.definition.property_style == "<>" and key in op.definition.attributes.split()
    )
    return is_listed and isinstance(op.attributes[key], IntegerAttr) and ":" in text


def _braces(reader: OpReader) -> None:
    start, definition = reader.position, reader.op.definition
    keys = reader.entries()
    if definition and definition.property_style and not set(own_attributes(definition.name)).isdisjoint(keys):
        reader.note(notes.OLD_SPELLING, start, reader.token_end, "properties")


def _aliased_dictionary(reader: OpReader) -> bool:
    """The `#trait` of `linalg.generic #trait ins(...)`."""
    name = reader.peek(_ALIAS_USE)
    alias = reader.aliases.find(name[0]) if name else None
    entries = alias.attributes.get("value") if alias else None
    if name is None or not isinstance(entries, DictAttr) or reader.peek(scanner.ALIAS_DEFINITION):
        return False
    reader.move_past(name.end())
    for key, value in entries.entries:
        reader.op.attributes[str(key)] = value
        reader.op.attribute_spans[str(key)] = (name.start() - reader.origin, name.end() - reader.origin)
    return True


def _clause(reader: OpReader) -> bool:
    spellings = _spellings(reader.op.definition.attributes if reader.op.definition else "")
    word = reader.peek(scanner.NAME)
    if word is None or word[0] not in spellings:
        return False
    name = spellings[word[0]]
    reader.move_past(word.end())
    style = reader.op.definition.property_style if reader.op.definition else ""
    if style and reader.character in ("=", "(") and reader.character != style[0]:
        message = f"{reader.op.name} writes this as {PROPERTY_STYLES[style].format(word[0])}"
        reader.note(notes.PROPERTY, *word.span(), message)
    if reader.accept("="):
        reader.set_attribute(name, lambda: reader.attribute(typed=False, is_strict=reader.character == "["))
        if (following := reader.peek(_NEXT_KEY)) and following[1] in spellings:
            reader.expect(",")
    elif reader.accept("("):
        reader.set_attribute(name, reader.attribute)
        reader.expect(")")
    elif reader.character == "<" or reader.character.isdigit():
        reader.set_attribute(name, lambda: reader.stripped_attribute(f"arith.{word[0]}"))
    else:
        reader.op.attributes[name] = UNIT
    return True


@directive("bare", "${{}}")
def bare(reader: OpReader, name: str) -> None:
    """An attribute with no `: type` of its own."""
    reader.set_attribute(name, lambda: reader.attribute(typed=False))


@directive("stripped", "${{}}", starts="<")
def stripped(reader: OpReader, name: str, attribute_name: str) -> None:
    reader.set_attribute(name, lambda: reader.stripped_attribute(attribute_name))


@directive("string", '"${{}}"', starts='"')
def string(reader: OpReader, name: str) -> None:
    reader.set_attribute(name, lambda: StringAttr(scanner.unquote(reader.take(scanner.STRING, "a string"))))


@directive("index", "${0}")
def index(reader: OpReader, name: str) -> None:
    reader.set_attribute(name, lambda: IntegerAttr(reader.integer(), INDEX))


@directive("type-attribute", "${type}")
def type_attribute(reader: OpReader, name: str) -> None:
    reader.set_attribute(name, lambda: TypeAttr(reader.type()))


def read_symbol(reader: OpReader) -> SymbolRef:
    return SymbolRef(scanner.symbol_path(reader.take(scanner.SYMBOL_PATH, "a symbol such as `@name`")))


@directive("symbol", "@${{}}")
def symbol(reader: OpReader, name: str) -> None:
    reader.set_attribute(name, lambda: read_symbol(reader))


@directive("symbol-name", "@${name}", starts="@")
def symbol_name(reader: OpReader) -> None:
    def read() -> Attribute:
        reader.op.symbol = scanner.symbol_name(reader.take(scanner.SYMBOL, "a name such as `@main`"))
        return StringAttr(reader.op.symbol)

    reader.set_attribute("sym_name", read)


@directive("visibility", starts=lambda reader: reader.peek(_VISIBILITY) is not None, words="public private nested")
def visibility(reader: OpReader) -> None:
    reader.set_attribute("sym_visibility", lambda: StringAttr(reader.take(_VISIBILITY, "a visibility").strip('"')))


@directive("flag", starts=lambda reader, *names: reader.at(names[-1]))
def flag(reader: OpReader, name: str, keyword: str = "") -> None:
    def read() -> Attribute:
        reader.expect(keyword or name)
        return UNIT

    reader.set_attribute(name, read)


@directive("old", starts=lambda reader, _kind, literal: reader.at(literal))
def old_spelling(reader: OpReader, kind: str, literal: str) -> None:
    """A literal that only an older release of IREE has."""
    reader.note(notes.OLD_SPELLING, reader.position, reader.position + len(literal), kind)
    reader.expect(literal)


@directive("tolerance", words="atol rtol")
def tolerance(reader: OpReader) -> None:
    """`atol 0.1`, `rtol 0.1`, or the older `tolerance 0.1`."""
    name = "rtol" if reader.at("rtol") else "atol"
    if not (reader.accept(name) or reader.accept("tolerance")):
        raise reader.expected("`atol` or `rtol`")
    reader.set_attribute(name, reader.attribute)


@directive("payload", starts="{")
def payload(reader: OpReader) -> None:
    """The `{ arith.addf }` of a short `linalg.map` or `linalg.reduce`."""
    reader.expect("{")
    reader.set_attribute("payload", lambda: StringAttr(reader.take(scanner.NAME, "an op's name")))
    if reader.character == "{":
        bare(reader, "payload_attributes")
    reader.expect("}")


@directive("bare-map", "(${i}, ${j}) -> (${j}, ${i})")
def bare_map(reader: OpReader, name: str) -> None:
    """An affine map without `affine_map<>` around it."""

    def read() -> Attribute:
        start = reader.position
        reader.skip_brackets("(")
        reader.expect("->")
        reader.skip_brackets("(")
        return affine_map_from(reader, reader.text[start : reader.token_end], start)

    reader.set_attribute(name, read)


def affine_map_from(reader: OpReader, body: str, start: int) -> Attribute:
    """Parses text made from what lies between `start` and the last token, which is what an error marks."""
    try:
        attribute: Attribute = parse_piece("attribute", f"affine_map<{body}>", {})
    except ParseError as error:
        raise ParseError(error.message, start, reader.token_end, error.kind) from None
    return attribute


@directive("global-type-and-value", ": ${type}")
def global_type_and_value(reader: OpReader) -> None:
    """`: type`, `= value` or both."""
    if not reader.at("="):
        reader.expect(":")
        type_attribute(reader, "type")
    if reader.accept("="):
        value = reader.set_attribute("initial_value", lambda: reader.attribute(is_strict=True))
        reader.op.attributes.setdefault("type", TypeAttr(getattr(value, "type", None) or UNKNOWN))


@directive("global-contents", words="uninitialized")
def global_contents(reader: OpReader) -> None:
    """The value of a `memref.global`, which takes its type from the op."""
    declared = reader.op.attributes["type"]
    assert isinstance(declared, TypeAttr)
    if not reader.accept("uninitialized"):
        start = reader.position
        reader.set_attribute("initial_value", lambda: reader.checked_elements(reader.elements(declared.type), start))


@directive("assumptions", "%${value}<umin = ${0}>")
def assumptions(reader: OpReader) -> None:
    """`%a<udiv = 4>, %b[<umin = 1>, <umin = 2>]`."""

    def one() -> Attribute:
        reader.add_operands("operands", [reader.use()])
        if reader.character == "[":
            return ArrayAttr(tuple(reader.bracketed("[", assumption)))
        return ArrayAttr((assumption(),))

    def assumption() -> Attribute:
        return reader.stripped_attribute("util.int.assumption")

    reader.set_attribute("assumptions", lambda: ArrayAttr(tuple(reader.comma_list(one))))
