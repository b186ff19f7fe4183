"""Between the editor's positions and offsets in the text."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING

from halflow_parser.ir.tree import Span
from halflow_parser.text.lines import LineIndex

if TYPE_CHECKING:  # the first diagnostics do not wait for this import
    from lsprotocol import types


class Encoding(StrEnum):
    """What a column counts. The editor chooses: VS Code takes UTF-16, Neovim and Helix take UTF-8."""

    UTF8 = "utf-8"
    UTF16 = "utf-16"
    UTF32 = "utf-32"

    def width(self, text: str) -> int:
        if text.isascii() or self is Encoding.UTF32:
            return len(text)
        if self is Encoding.UTF8:
            return len(text.encode("utf-8", "surrogatepass"))
        return len(text.encode("utf-16-le", "surrogatepass")) // 2

    def characters_within(self, text: str, width: int) -> int:
        """How many characters of the text fit in a width. A column inside a character means its start."""
        low, high = 0, min(len(text), width)
        if self.width(text[:high]) <= width:
            return high
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.width(text[:middle]) <= width else (low, middle)
        return low

    def offset(self, lines: LineIndex, position: types.Position) -> int:
        """Positions past the end of a line or of the text are clamped."""
        start = lines.line_start(position.line)
        end = lines.offset(position.line, position.character)
        if lines.text.isascii():
            return end
        return start + self.characters_within(lines.text[start:end], position.character)

    def span(self, lines: LineIndex, range_: types.Range) -> Span:
        return Span(*sorted((self.offset(lines, range_.start), self.offset(lines, range_.end))))

    def line_and_column(self, lines: LineIndex, offset: int) -> tuple[int, int]:
        line, column = lines.position(offset)
        if not lines.text.isascii():
            start = lines.line_start(line)
            column = self.width(lines.text[start : start + column])
        return line, column
