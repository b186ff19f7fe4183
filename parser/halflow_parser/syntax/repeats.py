"""Remembers how one-line ops were read. A compiler's output repeats few lines, with other names for the values."""

from __future__ import annotations

import bisect
from itertools import accumulate
from typing import NamedTuple

from halflow_parser.ir.attributes import Attribute
from halflow_parser.ir.tree import Op, Use, Value
from halflow_parser.ir.types import Type
from halflow_parser.ops.definitions import OpDefinition
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.aliases import AliasScope, mentions

LONE_LINE = scanner.ascii_pattern(
    rf"[^\n\r]{{1,2000}}+(?<!\{{)(?=[\n\r]{scanner.GAP.pattern}(?:{scanner.ITEM_START.pattern}))"
)
"""The rest of a line that the next one cannot continue."""

_NAME = scanner.ascii_pattern(rf"(%{scanner.SUFFIX_TEXT})")
_MOST_REMEMBERED = 20_000

_Position = tuple[int, int]  # how many names come before it, and how many other characters


class _Named(NamedTuple):
    """A result or an operand."""

    number: int  # among the names of the line
    others: int  # the characters before it that are in no name
    suffix: str  # `#1`
    type: Type


class _Reading(NamedTuple):
    aliases: list[tuple[str, Attribute | None]]
    name: str
    definition: OpDefinition | None
    is_generic: bool
    symbol: str | None
    name_span: tuple[_Position, _Position]
    results: list[_Named]
    uses: list[_Named]
    groups: dict[str, list[int]]
    attributes: dict[str, Attribute]
    attribute_spans: dict[str, tuple[_Position, _Position]]


_readings: dict[tuple[object, ...], _Reading] = {}


class Line:
    """The text of a `LONE_LINE` from an op's start."""

    __slots__ = ("_key", "_names", "_text", "_widths")

    def __init__(self, text: str, has_known_parent: bool) -> None:
        pieces = _NAME.split(text)
        self._text = text
        self._names = names = pieces[1::2]
        self._widths = list(accumulate(map(len, names), initial=0))
        # Which names are the same matters: a tied result names its operand.
        self._key = (has_known_parent, *pieces[::2], *map(names.index, names))

    def recall(self, op: Op, aliases: AliasScope) -> bool:
        """Fills in a new op, if such a line has been read before."""
        known = _readings.get(self._key)
        if known is None:
            return False
        for name, value in known.aliases:
            if value is not aliases.value_of(name):
                return False
        names, widths = self._names, self._widths
        op.name, op.definition, op.is_generic, op.symbol = known.name, known.definition, known.is_generic, known.symbol
        op.understood, op.length = True, len(self._text)
        (number, start), (_, end) = known.name_span
        op.name_start, op.name_end = start + widths[number], end + widths[number]
        for number, others, suffix, type_ in known.results:
            result = Value(names[number] + suffix, type_, op, others + widths[number], others + widths[number + 1])
            result.index = len(op.results)
            op.results.append(result)
        uses = op.uses
        for number, others, suffix, type_ in known.uses:
            use = Use(names[number] + suffix, op, others + widths[number], others + widths[number + 1] + len(suffix))
            use.type = type_
            uses.append(use)
        for name, members in known.groups.items():
            op.groups[name] = [*map(uses.__getitem__, members)]
        op.attributes = known.attributes.copy()
        for name, ((first, start), (last, end)) in known.attribute_spans.items():
            op.attribute_spans[name] = start + widths[first], end + widths[last]
        return True

    def remember(self, op: Op, aliases: AliasScope) -> None:
        """Keeps the reading of a sound op that fills the line, if each name there is a result or an operand."""
        if op.length != len(self._text) or not op.understood or op.notes or op.regions or op.successors:
            return
        starts = [match.start() for match in _NAME.finditer(self._text)]
        if {item.start for item in op.results} | {use.start for use in op.uses} != set(starts) or not all(
            result.name for result in op.results
        ):
            return

        def position(offset: int) -> _Position:
            number = bisect.bisect_left(starts, offset)
            return number, offset - self._widths[number]

        def named(item: Value | Use) -> _Named:
            number, others = position(item.start)
            return _Named(number, others, item.name.removeprefix(self._names[number]), item.type)

        if len(_readings) >= _MOST_REMEMBERED:
            _readings.clear()
        _readings[self._key] = _Reading(
            [(name, aliases.value_of(name)) for name in dict(mentions(self._text))],
            op.name,
            op.definition,
            op.is_generic,
            op.symbol,
            (position(op.name_start), position(op.name_end)),
            [*map(named, op.results)],
            [*map(named, op.uses)],
            {name: [*map(op.uses.index, uses)] for name, uses in op.groups.items()},
            op.attributes.copy(),
            {name: (position(start), position(end)) for name, (start, end) in op.attribute_spans.items()},
        )
