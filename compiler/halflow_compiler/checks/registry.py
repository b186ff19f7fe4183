"""How a check is registered and what it may read.

Results are cached for each *unit*: an op directly in a module, such as an executable, a host function or a global.
A check may read its own unit, the units that it names by symbol, the attributes and globals of the modules around it,
and the files that it passes to `Context.depend_on`. So a mistake between a dispatch and its export is reported from
the dispatch. Every location in a diagnostic must lie in what the check may read, or in an alias.
A module around units is checked as a unit of its own, which reads only its header and the names of its symbols.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterable
from pathlib import Path

from halflow_compiler import checks
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.settings import Settings
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import UNKNOWN
from halflow_parser.ops.vocabulary import known_op

CHECK_FAILED = rule(
    "internal/check-failed",
    Severity.WARNING,
    "One of halflow's own checks has a bug that this op brings out. The other checks have still run. "
    "Please report it, with the op.",
)


class Context:
    def __init__(self, path: Path | None, settings: Settings) -> None:
        self.path = path  # of the MLIR file; None for an untitled buffer
        self.settings = settings
        self.files: set[Path] = set()

    def depend_on(self, *paths: Path) -> None:
        """Checks the unit again when one of these files appears, changes or vanishes."""
        self.files.update(paths)


Check = Callable[[Op, Context], Iterable[Diagnostic]]

ANY_OP = "*"
"""Every op, understood or not. A name or a dialect matches understood ops only."""

UNUSUAL_OP = "?"
"""Every op, understood or not, but those that `is_plain`."""

_CHECKS: dict[str, list[Check]] = {}


def check(*patterns: str) -> Callable[[Check], Check]:
    """Runs the function on each op of the given names. `linalg.*` is a whole dialect."""

    def register(function: Check) -> Check:
        for pattern in patterns:
            _CHECKS.setdefault(pattern, []).append(function)
        return function

    return register


@functools.cache
def load_checks() -> None:
    root = Path(checks.__file__).parent
    for file in sorted(root.glob("*/**/[!_]*.py")):
        importlib.import_module(".".join((checks.__name__, *file.with_suffix("").parts[len(root.parts) :])))


def is_plain(op: Op) -> bool:
    """Whether it is well spelled, stands alone, and has nothing odd about its values. Most ops are."""
    traits = op.definition
    if not op.understood or op.notes or op.regions or op.successors or traits is None:
        return False
    if traits.is_terminator or traits.parents or traits.refers_to:
        return False
    for use in op.uses:
        value = use.value
        home = value.block or value.op.block
        if home is None or use.is_early or len(home.region.blocks) > 1:
            return False
        if use.type is not value.type and use.type is not UNKNOWN and use.type != value.type:
            return False
    return not [value for value in op.results if value.shadows]


@functools.lru_cache(maxsize=4096)
def checks_for(name: str, understood: bool, plain: bool) -> tuple[Check, ...]:
    load_checks()
    patterns = [ANY_OP] if plain and known_op(name) else [ANY_OP, UNUSUAL_OP]
    patterns += (name, f"{name.partition('.')[0]}.*") if understood else ()
    return tuple(dict.fromkeys(function for pattern in patterns for function in _CHECKS.get(pattern, ())))


def run_each(functions: Iterable[Callable[..., Iterable[Diagnostic]]], op: Op, *arguments: object) -> list[Diagnostic]:
    """What the checks find. One that raises gives a report at `op`, and the others still run."""
    found: list[Diagnostic] = []
    for function in functions:
        try:
            found += function(*arguments)
        except Exception as error:
            name = function.__module__.removeprefix(f"{checks.__name__}.")
            found.append(CHECK_FAILED.at(op.location, f"the check {name} failed with {type(error).__name__}"))
    return found
