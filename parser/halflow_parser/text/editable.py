"""A file's text, and the places in it that follow its edits."""

from __future__ import annotations

import bisect
import weakref
from collections.abc import Callable, Iterator

_SEARCH_STEP = 1 << 21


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


class Text:
    def __init__(self, text: str = "") -> None:
        self.text = text
        self._excerpts: weakref.WeakSet[Excerpt] = weakref.WeakSet()
        self._offsets: dict[str, list[int]] = {}

    def excerpt(self, start: int, end: int) -> Excerpt:
        """It moves on to each new version, so as not to keep the old one alive, until an edit touches it."""
        excerpt = Excerpt(self.text, start, end)
        self._excerpts.add(excerpt)
        return excerpt

    def offsets_of(self, word: str) -> list[int]:
        """Where a word stands. Only the first call searches the whole text."""
        if word not in self._offsets:
            self._offsets[word] = list(search(self.text, word, 0, len(self.text)))
        return self._offsets[word]

    def replace(self, start: int, end: int, new_text: str) -> None:
        self.text = "".join((self.text[:start], new_text, self.text[end:]))
        growth = len(new_text) - (end - start)
        for excerpt in list(self._excerpts):
            if excerpt.start >= end:
                excerpt.text, excerpt.start, excerpt.end = self.text, excerpt.start + growth, excerpt.end + growth
            elif excerpt.end <= start:
                excerpt.text = self.text
            else:
                self._excerpts.remove(excerpt)
        for word, offsets in self._offsets.items():
            reach = max(start - len(word) + 1, 0)
            later = [offset + growth for offset in offsets[bisect.bisect_left(offsets, end) :]]
            offsets[bisect.bisect_left(offsets, reach) :] = [*search(self.text, word, reach, end + growth), *later]


def search(text: str, word: str, start: int, end: int) -> Iterator[int]:
    """The offsets in `start:end` at which a word starts. In steps, since no other thread can run during one search."""
    for step in range(start, end, _SEARCH_STEP):
        stop = min(step + _SEARCH_STEP, end)
        found = text.find(word[0], step, stop)  # one character is found many times as fast, and weights have few
        while found >= 0 and (found := text.find(word, found, stop + len(word) - 1)) >= 0:
            yield found
            found += 1


def difference(old: str, new: str) -> tuple[int, int, str]:
    """The shortest single edit that turns one text into another."""
    shorter = min(len(old), len(new))
    prefix = _longest_run(shorter, lambda a, b: old[a:b] == new[a:b])
    suffix = _longest_run(
        shorter - prefix, lambda a, b: old[len(old) - b : len(old) - a] == new[len(new) - b : len(new) - a]
    )
    return prefix, len(old) - suffix, new[prefix : len(new) - suffix]


def _longest_run(limit: int, agrees: Callable[[int, int], bool]) -> int:
    length, step = 0, 1 << 16
    while step:
        if length + step <= limit and agrees(length, length + step):
            length += step
        else:
            step //= 2
    return length
