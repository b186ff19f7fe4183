"""Builds Markdown in which the user's text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from lsprotocol import types

# Terminal editors show the backslashes, so an underscore inside a word, which is harmless, gets none.
_MARKUP = re.compile(r"[\\`*\[\]<>&~#$|]|(?<![^\W_])_|_(?![^\W_])")
_BACKTICKS = re.compile(r"`+")
_MADE_MARKUP = re.compile(
    r"(?P<fence>`{3,})\w*\n(?P<block>.*?)\n(?P=fence)|(?P<ticks>`+)(?P<code>.+?)(?P=ticks)|\\(?P<escaped>.)|\*+",
    re.DOTALL,
)
_LONGEST_CODE = 200


def escape(text: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", _one_line(text))


def code(text: object) -> str:
    """Inline code, cut if it is long."""
    line = _one_line(text)
    if len(line) > _LONGEST_CODE:
        line = line[:_LONGEST_CODE] + "…"
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line or not line else f"{fence}{line}{fence}"


def code_block(text: str, language: str = "mlir") -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown, from `escape` and `code`. Columns line up, for editors that draw no tables."""
    # A bar ends the cell even inside code, unless an odd number of backslashes stands before it.
    lines = [[re.sub(r"(?<!\\)((?:\\\\)*)\|", r"\1\\|", cell) for cell in line] for line in (header, *rows)]
    widths = [max(3, *map(_shown_width, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, [":".ljust(width, "-") for width in widths])
    padded = (
        [cell + " " * (width - _shown_width(cell)) for cell, width in zip(line, widths, strict=True)] for line in lines
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part)


def content(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)


def plain(text: str) -> str:
    """What is made here, for an editor that cannot draw Markdown."""
    return _MADE_MARKUP.sub(lambda found: found["block"] or found["code"] or found["escaped"] or "", text)


def _shown_width(cell: str) -> int:
    return len(cell) - cell.count("`") - cell.count("*")


def _one_line(text: object) -> str:
    return " ".join(str(text).split())


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in _BACKTICKS.findall(text))])
