"""Small pieces of English that messages share."""

from __future__ import annotations

import bisect
from collections.abc import Iterable

_MOST_CANDIDATES = 100


def count(number: int, noun: str) -> str:
    """`no bindings`, `1 binding`, `2 bindings`."""
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 6) -> str:
    """`a`, `a and b`, `a, b and c`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def nearest_name(name: str, names: Iterable[str]) -> str | None:
    """The one that `name` is most likely a slip for."""
    import difflib

    # Comparing is slow, so among very many names only the alphabetical neighbours count.
    ordered = sorted(names)
    start = max(bisect.bisect(ordered, name) - _MOST_CANDIDATES // 2, 0) if len(ordered) > _MOST_CANDIDATES else 0
    return next(iter(difflib.get_close_matches(name, ordered[start : start + _MOST_CANDIDATES], n=1)), None)
