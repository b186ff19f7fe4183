"""The "did you mean" of a name that is not defined."""

from collections.abc import Iterable

from halflow_compiler.checks.wording import nearest_name
from halflow_compiler.diagnostics import Edit, Fix
from halflow_parser.ir.tree import Location


def suggestion(location: Location, name: str, names: Iterable[str]) -> tuple[str | None, list[Fix]]:
    """The help and the fix. Names come with their sigil, which alone makes no likeness."""
    nearest = nearest_name(name[1:], (other[1:] for other in names if other[:1] == name[0] and other != name))
    if nearest is None:
        return None, []
    meant = name[0] + nearest
    return f"did you mean {meant}?", [Fix(f"Change to {meant}", (Edit(location, meant),))]
