"""Offsets to lines and columns, and back."""

from __future__ import annotations

import bisect
import re

# LSP knows these three line ends. `str.splitlines` also splits at form feeds and U+2028.
_LINE_END = re.compile(r"\r\n?|\n")


def _line_starts(text: str, start: int, end: int) -> list[int]:
    if text.find("\r", start, end) >= 0:
        return [match.end() for match in _LINE_END.finditer(text, start, end)]
    starts = []
    while start := text.find("\n", start, end) + 1:
        starts.append(start)
    return starts


class LineIndex:
    """Lines and columns count from 0, columns in characters. Positions out of range are clamped."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = [0, *_line_starts(text, 0, len(text))]
        # Lines from `_pivot` on lack `_shift`, so that typing in one place does not renumber the rest of the file.
        self._pivot = len(self._starts)
        self._shift = 0

    def __len__(self) -> int:
        return len(self._starts)

    def line_start(self, line: int) -> int:
        if line >= len(self._starts):
            return len(self.text)
        line = max(line, 0)
        return self._starts[line] + (self._shift if line >= self._pivot else 0)

    def line_end(self, line: int) -> int:
        """The offset of the line's end, before its line break."""
        start, end = self.line_start(line), self.line_start(max(line, 0) + 1)
        while end > start and self.text[end - 1] in "\r\n":
            end -= 1
        return end

    def line_text(self, line: int) -> str:
        return self.text[self.line_start(line) : self.line_end(line)]

    def line_of(self, offset: int) -> int:
        if self._pivot < len(self._starts) and offset >= self._starts[self._pivot] + self._shift:
            return bisect.bisect_right(self._starts, offset - self._shift, self._pivot) - 1
        return max(bisect.bisect_right(self._starts, offset, 0, self._pivot) - 1, 0)

    def position(self, offset: int) -> tuple[int, int]:
        offset = min(max(offset, 0), len(self.text))
        line = self.line_of(offset)
        return line, offset - self.line_start(line)

    def offset(self, line: int, column: int) -> int:
        return min(self.line_start(line) + max(column, 0), self.line_end(line))

    def update(self, text: str, start: int, old_end: int, new_end: int) -> None:
        """Follows an edit that replaced `start:old_end` by what is now `text[start:new_end]`."""
        # One line more on each side, as the edit may split or join a CR LF.
        first, last = max(self.line_of(start) - 1, 0), self.line_of(old_end) + 1
        growth = new_end - old_end
        is_last_line = last >= len(self._starts)
        window_end = len(text) if is_last_line else self.line_start(last) + growth
        self._move_pivot(min(last + 1, len(self._starts)))
        starts = _line_starts(text, self._starts[first], window_end)
        self._starts[first + 1 : self._pivot] = starts
        self._pivot = first + 1 + len(starts)
        self._shift += growth
        self.text = text

    def _move_pivot(self, pivot: int) -> None:
        low, high = sorted((pivot, self._pivot))
        if shift := self._shift if pivot > self._pivot else -self._shift:
            self._starts[low:high] = [start + shift for start in self._starts[low:high]]
        self._pivot = pivot
