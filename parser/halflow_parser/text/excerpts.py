"""Parts of a file that stay where they are."""

from __future__ import annotations


class Excerpt:
    """A part of a text that is too long to copy."""

    __slots__ = ("__weakref__", "end", "start", "text")

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text, self.start, self.end = text, start, end

    def __getitem__(self, part: slice) -> str:
        start, end, _ = part.indices(len(self))
        return self.text[self.start + start : self.start + end]

    def __str__(self) -> str:
        return self[:]

    def __repr__(self) -> str:
        return f"Excerpt({str(self)!r})"

    def __len__(self) -> int:
        return self.end - self.start
