"""Small pieces of English that messages share."""

from __future__ import annotations

from collections.abc import Iterable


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

    return next(iter(difflib.get_close_matches(name, list(names), n=1)), None)
