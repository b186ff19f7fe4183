"""Runs the checks on each unit of a module, and again only when something that the unit reads has changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from halflow_compiler.checks.registry import Context, checks_for, is_plain, run_each
from halflow_compiler.diagnostics import Diagnostic, Severity, Where, rule
from halflow_compiler.settings import Settings
from halflow_parser.ir.attributes import ArrayAttr, SymbolRef, TypeAttr
from halflow_parser.ir.symbols import is_symbol_table, symbols_of
from halflow_parser.ir.tree import ALIAS, Op
from halflow_parser.ir.types import HAL_DEVICE
from halflow_parser.syntax.names import has_loose_values

MOST_REPORTS = 1000

TOO_MANY = rule(
    "internal/too-many-reports",
    Severity.INFORMATION,
    f"A file shows at most {MOST_REPORTS:,} reports, the most severe first. Mend those to see the rest.",
)

# Stand among the names that a unit offers or reads, though no symbol can have them.
_VALUES = "\0values"  # SSA values outside any function
_DEVICES = "\0devices"
_ANYTHING = "\0anything"  # read by a unit that names a missing symbol, to suggest another, or that must come last

FileState = tuple[int, int, int] | None


def too_many(location: Where) -> Diagnostic[Where]:
    return TOO_MANY.at(location, f"this file has more than {MOST_REPORTS:,} reports; the rest are not shown")


class Interrupted(Exception):
    """Checking was stopped on request."""


class CheckedUnit:
    """What the checks found in one op, and what they read."""

    __slots__ = ("files", "is_complete", "reads", "reports")

    def __init__(self) -> None:
        self.is_complete = True
        self.reports: list[Diagnostic] = []
        self.reads: set[str] = set()
        self.files: set[Path] = set()


def file_state(path: Path) -> FileState:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


class UnitChecker:
    def __init__(self, path: Path | None, settings: Settings) -> None:
        self.path = path
        self.settings = settings
        self._file_states: dict[Path, FileState] = {}
        self._should_stop: Callable[[], bool] | None = None
        self._is_silenced: Callable[[Diagnostic], bool] = lambda _report: False
        self._errors = 0
        self._most_errors = MOST_REPORTS

    def start_pass(
        self, should_stop: Callable[[], bool] | None, is_silenced: Callable[[Diagnostic], bool], most_errors: int
    ) -> None:
        self._should_stop, self._is_silenced, self._errors, self._most_errors = should_stop, is_silenced, 0, most_errors

    @property
    def has_enough(self) -> bool:
        """Whether this pass should begin no further unit."""
        return self._errors > self._most_errors

    @property
    def is_full(self) -> bool:
        """Whether this pass has found more errors than a file shows."""
        return self._errors > MOST_REPORTS

    def check(self, ops: Iterable[Op]) -> CheckedUnit:
        if self._should_stop is not None and self._should_stop():
            raise Interrupted
        unit, context = CheckedUnit(), Context(self.path, self.settings)
        for op in ops:
            if op.attributes:
                unit.reads.update(_symbols_named(op))
            if found := run_each(checks_for(op.name, op.understood, is_plain(op)), op, op, context):
                unit.reports += found
                self._errors += sum(it.severity is Severity.ERROR and not self._is_silenced(it) for it in found)
                if self.is_full:
                    unit.reports.append(too_many(op.location))
                    unit.is_complete = False
                    break
        unit.files = context.files
        for path in unit.files - self._file_states.keys():
            self._file_states[path] = file_state(path)
        return unit

    def take_changed_files(self) -> set[Path]:
        changed = {path for path, state in list(self._file_states.items()) if file_state(path) != state}
        for path in changed:
            del self._file_states[path]
        return changed


def _symbols_named(op: Op) -> Iterator[str]:
    for attribute in op.attributes.values():
        for item in attribute.items if isinstance(attribute, ArrayAttr) else (attribute,):
            if isinstance(item, SymbolRef):
                yield item.path[0]


def _names_offered(op: Op) -> Iterator[str]:
    if op.symbol is not None:
        yield op.symbol
    if has_loose_values(op):
        yield _VALUES
    if op.name == "util.global" and (not op.understood or op.attributes.get("type") == TypeAttr(HAL_DEVICE)):
        yield _DEVICES


def _is_module(op: Op) -> bool:
    return op.name == "builtin.module"


class Module:
    """The units of a document or of a module in it."""

    def __init__(self, op: Op) -> None:
        self._op = op
        self._units: dict[Op, CheckedUnit] = {}
        self._inner: dict[Op, Module] = {}
        self._readers: dict[str, set[Op]] = {}  # the units that read each name
        self._with_reports: set[Op] = set()
        self._seen: dict[Op, int] = {}  # the revision of each child when we last looked
        self._pending: set[Op] = set()
        self._header: tuple[object, ...] = ()
        self._symbols: dict[str, Op] | None = None
        self._own = CheckedUnit()
        self._revision = -1

    def forget_files(self, changed: set[Path]) -> None:
        self._pending.update(op for op, unit in self._units.items() if not unit.files.isdisjoint(changed))
        for module in self._inner.values():
            module.forget_files(changed)

    def forget_all(self) -> None:
        self._pending.update(self._units)
        for module in self._inner.values():
            module.forget_all()

    def _forget_errors(self) -> None:
        """An error may suggest the nearest of all aliases, so a new alias can change it."""
        failing = (
            op for op in self._with_reports if any(it.severity is Severity.ERROR for it in self._units[op].reports)
        )
        self._pending.update(failing)
        for module in self._inner.values():
            module._forget_errors()

    def backlog(self) -> int:
        """The length of the text that is to be checked."""
        if self._revision != self._op.revision:
            self._find_changes()
        return sum(op.length for op in self._pending) + sum(module.backlog() for module in self._inner.values())

    def reports(self, checker: UnitChecker, is_wanted: Callable[[Op], bool]) -> Iterator[Diagnostic]:
        if self._revision != self._op.revision:
            self._find_changes()
        if self._symbols is not symbols_of(self._op):
            self._own = checker.check([self._op])
            self._symbols = symbols_of(self._op) if self._own.is_complete else None
        pending = sorted(filter(is_wanted, self._pending), key=lambda op: op.offset)
        self._with_reports.difference_update(pending)
        for op in pending:
            if checker.has_enough:
                break
            self._check(op, checker)
        yield from self._own.reports
        for op in sorted(filter(is_wanted, self._with_reports), key=lambda op: op.offset):
            yield from self._units[op].reports
        for op in filter(is_wanted, self._inner):
            yield from self._inner[op].reports(checker, is_wanted)

    def _find_changes(self) -> None:
        seen, module = self._seen, self._op
        children = module.children
        changed = self._edited_inside() or [op for op in children if seen.get(op) != op.revision]
        seen.update((op, op.revision) for op in changed)
        removed = sorted(seen.keys() - children, key=lambda op: op.offset) if len(seen) > len(children) else []
        if any(op.name == ALIAS for op in (*changed, *removed)):
            self._forget_errors()
        for op in removed:
            del seen[op]
            self._drop(op)
            self._inner.pop(op, None)
        for op in changed:
            if not _is_module(op):
                self._pending.add(op)
            elif op not in self._inner:
                self._inner[op] = Module(op)
        self._follow_names([_ANYTHING, *(name for op in (*changed, *removed) for name in _names_offered(op))])
        # In the generic form a module's attributes come after its body, so an edit inside moves them.
        header = (*module.attribute_spans.values(), *module.notes)
        if header != self._header:
            self._header, self._symbols = header, None
            self.forget_all()
        self._revision = module.revision

    def _edited_inside(self) -> list[Op]:
        """The children that were edited, if the module remembers them all and none was replaced."""
        edits, count = self._op.edited_children, self._op.revision - self._revision
        if self._revision < 0 or count > len(edits) or None in edits[-count:]:
            return []
        return list(dict.fromkeys(filter(None, edits[-count:])))

    def _follow_names(self, names: list[str]) -> None:
        """Marks the units that read a changed name, and those that read these in turn."""
        if _DEVICES in names:
            self.forget_all()
        followed = set(names)
        while names:
            for reader in self._readers.get(names.pop(), ()):
                self._pending.add(reader)
                if reader.symbol is not None and reader.symbol not in followed:
                    followed.add(reader.symbol)
                    names.append(reader.symbol)

    def _drop(self, op: Op) -> None:
        self._pending.discard(op)
        self._with_reports.discard(op)
        if unit := self._units.pop(op, None):
            for name in unit.reads:
                self._readers[name].discard(op)

    def _check(self, op: Op, checker: UnitChecker) -> None:
        unit = checker.check(op.walk())
        if op.traits.is_terminator or (not is_symbol_table(op) and not unit.reads <= symbols_of(self._op).keys()):
            unit.reads.add(_ANYTHING)
        if has_loose_values(op):
            unit.reads.add(_VALUES)
        self._drop(op)
        self._units[op] = unit
        for name in unit.reads:
            self._readers.setdefault(name, set()).add(op)
        if not unit.is_complete:
            self._pending.add(op)
        if unit.reports:
            self._with_reports.add(op)
