"""One file being checked: its IR, kept in step with edits, and its diagnostics."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from halflow_compiler.analysis import templates
from halflow_compiler.analysis.cached_checks import MOST_REPORTS, TOO_MANY, Interrupted, Module, UnitChecker, too_many
from halflow_compiler.analysis.suppression import Silencer
from halflow_compiler.checks.registry import CHECK_FAILED
from halflow_compiler.checks.syntax.bytecode import BYTECODE
from halflow_compiler.diagnostics import Diagnostic, Severity, Where, span_of
from halflow_compiler.settings import Settings
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.tree import ALIAS, INVALID, Document, Location, Op
from halflow_parser.text.reading import BYTECODE_MESSAGE, looks_like_bytecode

__all__ = ["Analysis", "Interrupted", "within_limit"]

_LONG_BACKLOG = 200_000  # characters, which take tenths of a second to check


class Analysis:
    def __init__(
        self, text: str, path: Path | None = None, settings: Settings | None = None, *, is_lazy: bool = False
    ) -> None:
        self.file = SourceFile(text, is_lazy=is_lazy)
        self.silenced: list[Diagnostic] = []  # what the last check found, and was told not to report
        self._checker = UnitChecker(path, settings or Settings())
        self._modules: dict[Document, Module] = {}

    @property
    def path(self) -> Path | None:
        return self._checker.path

    @property
    def settings(self) -> Settings:
        return self._checker.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if settings != self.settings:
            self._checker, self._modules = UnitChecker(self.path, settings), {}

    @property
    def is_bytecode(self) -> bool:
        return looks_like_bytecode(self.file.text)

    @property
    def is_log(self) -> bool:
        """Whether it has several dumps of the compiler."""
        return len(self.file.documents) > 2 and self.file.ends_in_dump

    @property
    def is_template(self) -> bool:
        return not self.file.ends_in_dump and bool(templates.placeholders_in(self.file))

    def edit(self, start: int, end: int, text: str) -> None:
        self.file.edit(start, end, text)

    def refresh_files(self) -> bool:
        """Forgets what was found out from files that have changed since, and says whether any has."""
        changed = self._checker.take_changed_files()
        for module in self._modules.values() if changed else ():
            module.forget_files(changed)
        return bool(changed)

    def diagnostics(
        self, should_stop: Callable[[], bool] | None = None, documents: Iterable[Document] | None = None
    ) -> list[Diagnostic]:
        """In the order of the text. Raises `Interrupted` if `should_stop` says so; finished work is kept."""
        return self._check(self.file.documents if documents is None else documents, bool, should_stop)

    def first_errors(self, should_stop: Callable[[], bool] | None = None) -> list[Diagnostic]:
        """After an edit that leaves much to check: what is known once an error is found. Else nothing."""
        if self.is_log or self.is_template or self._backlog() < _LONG_BACKLOG:
            return []
        found = self._check(self.file.documents, bool, should_stop, most_errors=0)
        return found if self._backlog() else []

    def _backlog(self) -> int:
        return sum(
            self._modules[each].backlog() if each in self._modules else each.length for each in self.file.documents
        )

    def diagnostics_of(self, units: Iterable[Op]) -> list[Diagnostic]:
        """Those of some ops that stand directly in a module, of the modules' own text, and of the aliases."""
        if self.is_template:
            message = "this file is a template: fill it in to run it"
            return [templates.TEMPLATE.at(unit.location, message, severity=Severity.ERROR) for unit in units][:1]
        chosen = {op for unit in units for op in (unit, *unit.ancestors())}
        documents = {op for op in chosen if isinstance(op, Document)}
        return self._check(documents, lambda op: op in chosen or op.name in (ALIAS, INVALID), None)

    def _check(
        self,
        documents: Iterable[Document],
        is_wanted: Callable[[Op], bool],
        should_stop: Callable[[], bool] | None,
        most_errors: int = MOST_REPORTS,
    ) -> list[Diagnostic]:
        if self.is_bytecode:
            return [BYTECODE.at(Location(self.file.documents[0], 0, 4), BYTECODE_MESSAGE)]
        silencer = Silencer(self.file, self.settings)
        self._checker.start_pass(should_stop, silencer.silences, most_errors)
        if self.is_template:
            found = self._check_template()
        else:
            alive = list(self.file.documents.parsed.values())
            self._modules = {document: self._modules[document] for document in alive if document in self._modules}
            modules = (self._modules.setdefault(document, Module(document)) for document in documents)
            found = [report for module in modules for report in module.reports(self._checker, is_wanted)]
        shown, self.silenced = silencer.split(_without_repeats(found))
        return within_limit(shown)

    def _check_template(self) -> list[Diagnostic]:
        placeholders = templates.placeholders_in(self.file)
        filled = SourceFile(templates.filled_in(self.file.text, placeholders))
        found = [report for each in filled.documents for report in Module(each).reports(self._checker, bool)]
        # A fix would write the stand-ins into the file.
        return [replace(report, fixes=()) for report in templates.certain_reports(found, filled, placeholders)]


def _without_repeats(found: list[Diagnostic]) -> list[Diagnostic]:
    """Several units may find one mistake in what they share, and a faulty check fails on many ops."""
    unique: dict[object, Diagnostic] = {}
    for report in found:
        place = None if report.code in (CHECK_FAILED.code, TOO_MANY.code) else report.location.span
        unique.setdefault((report.code, place, report.message), report)
    return list(unique.values())


def within_limit(found: list[Diagnostic[Where]]) -> list[Diagnostic[Where]]:
    if len(found) > MOST_REPORTS:
        ranks = {severity: rank for rank, severity in enumerate(Severity)}
        found.sort(key=lambda report: (ranks[report.severity], span_of(report.location)))
        found[MOST_REPORTS:] = [too_many(found[MOST_REPORTS].location)]
    return sorted(found, key=lambda report: (span_of(report.location), report.code, report.message))
