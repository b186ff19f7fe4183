"""Reads what only the top of a file holds: alias definitions and resource sections."""

from __future__ import annotations

from halflow_parser.ir.attributes import Attribute, BlobAttr, DenseAttr, IntegerAttr, TypeAttr
from halflow_parser.syntax import scanner
from halflow_parser.syntax.op_reader import OpReader

COMPILER_MESSAGE = scanner.ascii_pattern(r"[^\n\r{]{0,1000}?[\d)]: (?:error|warning|remark|note): ")
_ALIAS_NAME = scanner.ascii_pattern(rf"[#!]{scanner.SUFFIX_TEXT}")
_DEEPEST_RESOURCE = 2  # section, dialect, name


def read_alias(reader: OpReader) -> None:
    op = reader.op
    name = op.symbol = reader.take(_ALIAS_NAME, "an alias's name")
    op.name_end = len(name)
    try:
        reader.expect("=")
        start = reader.position
        if reader.starts_line() and (reader.peek(scanner.ALIAS_DEFINITION) or reader.peek(scanner.SURE_OP_START)):
            raise reader.expected("an attribute" if name[0] == "#" else "a type")
        value = reader.set_attribute(
            "value", lambda: reader.attribute(is_strict=True) if name[0] == "#" else TypeAttr(reader.type())
        )
        size = reader.aliases.measure(
            "" if isinstance(value, DenseAttr) else reader.text[start : reader.token_end], start
        )
        op.attributes.update(expanded_characters=IntegerAttr(size.characters), expanded_depth=IntegerAttr(size.depth))
    except scanner.ParseError:
        op.attributes.clear()
        op.attribute_spans.clear()
        reader.move_past(reader.origin + len(name))
        raise
    finally:
        # Only now, since an alias cannot name itself. A broken one still counts as defined.
        reader.aliases.add(op)


def read_resources(reader: OpReader) -> None:
    """Each blob becomes an attribute of the section's op."""
    reader.expect("{-#")
    reader.op.name_end = len("{-#")
    if not reader.at("#-}"):
        reader.comma_list(lambda: _read_entry(reader, 0))
    reader.expect("#-}")


def _read_entry(reader: OpReader, depth: int) -> None:
    key = reader.take(scanner.STRING if reader.character == '"' else scanner.NAME, "a resource's name").strip('"')
    reader.expect(":")
    if reader.character == "{" and depth < _DEEPEST_RESOURCE:
        reader.bracketed("{", lambda: _read_entry(reader, depth + 1))
    else:
        reader.set_attribute(key, lambda: _read_blob(reader))


def _read_blob(reader: OpReader) -> Attribute:
    if reader.character != '"':
        return reader.attribute(typed=False)
    start = reader.position
    reader.move_past(scanner.string_end(reader.text, start, reader.end))
    return BlobAttr(reader.excerpt(start + 1, reader.token_end - 1))
