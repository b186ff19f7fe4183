"""The "did you mean" of a name that is not defined."""

import itertools
from collections.abc import Iterable

from halflow_compiler.checks.wording import nearest_name
from halflow_compiler.diagnostics import Edit, Fix
from halflow_parser.ir import Location

_MOST_CANDIDATES = 100  # comparing is slow, and a generated file may have a thousand such mistakes


def suggestion(location: Location, name: str, names: Iterable[str]) -> tuple[str | None, list[Fix]]:
    """The help and the fix. Names come with their sigil, which alone makes no likeness."""
    alike = (other[1:] for other in names if other[:1] == name[0] and other != name and abs(len(other) - len(name)) < 8)
    nearest = nearest_name(name[1:], itertools.islice(alike, _MOST_CANDIDATES))
    if nearest is None:
        return None, []
    meant = name[0] + nearest
    return f"did you mean {meant}?", [Fix(f"Change to {meant}", (Edit(location, meant),))]
