"""Where a part of an attribute or signature is written. The IR keeps spans only for whole attributes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_parser.ir.attributes import Attribute, SymbolRef
from halflow_parser.ir.tree import Location, Op, Use
from halflow_parser.syntax import scanner

COMMENT_OR_STRING = re.compile(rf"{scanner.STRING_TEXT}|(//[^\n\r]*)")
_ALIAS_NAME = re.compile(r"#[\w$.-]+")
_LIST_PUNCTUATION = re.compile(r"->|[<(\[{>)\]},]")


def find_spelled(location: Location, pattern: str, inside: Attribute | None = None) -> Location | None:
    """The first match, or its first group, in the text or in an alias that it leads to.

    If `inside` is the value of one of those aliases, the search starts there.
    """
    places = list(_with_aliases(location))
    if inside is not None:
        alias = next((place for place in places[1:] if place.op.attributes.get("value") == inside), None)
        places = list(_with_aliases(alias)) if alias else places
    for place in places:
        if match := re.search(pattern, code_of(place)):
            return part_of(place, *match.span(1 if match.groups() else 0))
    return None


def layout_spelling(op: Op) -> Location:
    """Where the layout of an op is written out: on the op, or in an alias."""
    return _written_out(op.attribute_location("layout"))


def constant_count_spelling(op: Op) -> Location | None:
    """The N of `constants = N` in the layout of an op."""
    return find_spelled(layout_spelling(op), r"constants\s*=\s*(\w+)")


def binding_spellings(op: Op) -> list[Location]:
    """Each binding in the layout of an op, by slot."""
    layout = layout_spelling(op)
    lists = re.finditer(r"\bbindings\s*=\s*\[", code_of(layout))
    return [_written_out(item) for opener in lists for item in list_items(layout, opener.end())]


def reference_spelling(op: Op, reference: SymbolRef) -> Location | None:
    """One of the exports that a dispatch names."""
    steps = r"\s*::\s*".join(f'@"?{re.escape(name)}"?' for name in reference.path)
    return find_spelled(op.attribute_location("entry_points"), rf"(?<!:){steps}(?![\w$.]|\s*::)")


def operand_type_spelling(use: Use) -> Location | None:
    """The type, with its dimensions, that a `flow.dispatch` or `hal.dispatch.extern` writes for an operand."""
    op = use.op
    operands = op.uses if op.is_generic else op.groups.get("arguments", [])
    if use not in operands:
        return None
    rest = Location(op, operands[-1].end, op.length)
    openers = list(re.finditer(r":\s*\(", code_of(rest)))
    types = list_items(rest, openers[-1 if op.is_generic else 0].end()) if openers else []
    return types[operands.index(use)] if len(types) == len(operands) else None


def code_of(location: Location) -> str:
    """The text, with blanks for its comments."""
    return COMMENT_OR_STRING.sub(lambda match: " " * len(match[0]) if match[1] else match[0], location.text)


def part_of(location: Location, start: int, end: int) -> Location:
    return Location(location.op, location.start + start, location.start + end)


def _with_aliases(location: Location) -> Iterator[Location]:
    aliases, seen = location.op.document.aliases, set()
    queue = [location]
    for place in queue:
        yield place
        for name in _ALIAS_NAME.findall(code_of(place)):
            if name in aliases and name not in seen:
                seen.add(name)
                queue.append(aliases[name].attribute_location("value"))


def _written_out(location: Location) -> Location:
    aliases, seen = location.op.document.aliases, set()
    while (alias := aliases.get(location.text.strip())) and alias not in seen:
        seen.add(alias)
        location = alias.attribute_location("value")
    return location


def list_items(location: Location, start: int) -> list[Location]:
    """The entries of the list whose opening bracket ends at `start`."""
    code, depth, items = code_of(location), 0, []
    for mark in _LIST_PUNCTUATION.finditer(code, start):
        if depth == 0 and mark[0] in ",>)]}":
            if text := code[start : mark.start()].strip():
                first = code.index(text, start)
                items.append(part_of(location, first, first + len(text)))
            if mark[0] != ",":
                break
            start = mark.end()
        elif mark[0] not in (",", "->"):
            depth += 1 if mark[0] in "<([{" else -1
    return items
