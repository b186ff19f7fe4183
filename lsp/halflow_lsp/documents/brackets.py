"""The brackets around a place in an op's own text. They are read from the text, so a half-typed op has them too."""

from __future__ import annotations

import re
from typing import NamedTuple

from halflow_parser.ir.tree import Op, Span
from halflow_parser.syntax.scanner import CLOSERS, STRING_TEXT

_REACH = 20_000  # characters on each side, so that a model's weights are not searched
_MARK = re.compile(rf"{STRING_TEXT}|//[^\r\n]*|->|[<>]=\s|(?P<bracket>[<(\[{{>)\]}}])")
_WORD_BEFORE = re.compile(r"[#!%@]?[\w$.]*\Z")
_LONGEST_WORD = 100


class Brackets(NamedTuple):
    word: str  # what stands directly before them: `tensor`, `#hal.pipeline.layout`, `binding`, or ""
    opener: str
    start: int  # of the opening bracket
    end: int | None  # after the closing one; None if it is not typed yet

    def with_word(self) -> Span:
        return Span(self.start - len(self.word), self.end or self.start + 1)


def brackets_in(op: Op, offset: int) -> list[Brackets]:
    """The innermost first. There are none in the op's regions."""
    if op.parent is None or op.region_at(offset - op.start):
        return []
    borders = [op.start + border for region in op.regions for border in (region.start, region.end)]
    start = max([op.start, offset - _REACH, *(border for border in borders if border < offset)])
    end = min([op.start + op.length, offset + _REACH, *(border for border in borders if border >= offset)])
    return _brackets_within(op.document.text, Span(start, end), offset)


def _brackets_within(text: str, span: Span, offset: int) -> list[Brackets]:
    opened: list[int] = []
    pairs: list[tuple[int, int | None]] = []
    for mark in _MARK.finditer(text, *span):
        if mark["bracket"] in CLOSERS:
            opened.append(mark.start())
        elif opened and mark["bracket"] == CLOSERS[text[opened[-1]]] and (start := opened.pop()) < offset < mark.end():
            pairs.append((start, mark.end()))
    pairs += [(start, None) for start in reversed(opened) if start < offset]
    return [Brackets(_word_before(text, start), text[start], start, end) for start, end in pairs]


def _word_before(text: str, position: int) -> str:
    word = _WORD_BEFORE.search(text, max(position - _LONGEST_WORD, 0), position)
    return word[0] if word else ""
