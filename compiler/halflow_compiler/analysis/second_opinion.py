"""Puts what IREE's verifier says of a file together with what our own checks say."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from msgspec.structs import replace

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.suppression import without_suppressed
from halflow_compiler.analysis.verifier import Finding, Verifier, find_verifier, run_verifier
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.tree import Location, Op

IREE_ERROR = rule(
    "syntax/iree",
    Severity.ERROR,
    "IREE's parser or verifier refuses the file, for a reason that halflow does not report itself. The message is "
    "IREE's. It appears when halflow finds an IREE, unless the setting `iree-verifier` is off.",
)
NO_VERIFIER = rule(
    "internal/no-verifier",
    Severity.INFORMATION,
    "IREE's verifier did not judge the whole file: the setting `iree-verifier` is on but there is no `iree-opt`, or it "
    "took too long, or it stopped at an op of a dialect that it does not know. halflow's own checks have still run.",
)

# They rest on the vocabulary of one release, which the user's own IREE may overrule.
_FROM_OUR_TABLE = {
    *(f"syntax/unknown-{what}" for what in ("op", "attribute", "type", "word")),
    *("syntax/attribute", "type/missing-attribute", "legacy/removed"),
}
_UNKNOWN_DIALECT = re.compile(r"Dialect `([^']*)' not found for custom op")
# A dump may be one function, cut from the module that defines these.
_OUTSIDE_A_DUMP = re.compile(r"undefined symbol alias|does not reference a|undefined (?:global|\w+ op)|not found")


class SecondOpinion:
    """Follows one file. Only `ask` is slow, and it reads nothing that an edit changes."""

    def __init__(self) -> None:
        self.verifier: Verifier | None = None
        self._obstacle: str | None = None
        self._answer: tuple[str, list[Finding]] | None = None
        self._accepted: set[tuple[str, str]] = set()  # kept across edits, so that typing does not bring a report back
        self._splits = False
        self._is_missed = False

    @property
    def status(self) -> str:
        """For the user: which IREE was asked, or why none was."""
        if self._obstacle or self.verifier is None:
            return f"IREE was not asked: {self._obstacle}"
        failures = [each.message for each in (self._answer[1] if self._answer else ()) if each.kind == "failure"]
        return failures[0] if failures else f"asked {self.verifier.name}"

    def prepare(self, analysis: Analysis, most_characters: int | None = None) -> bool:
        """Whether there is anything to ask about the present text."""
        settings, file = analysis.settings, analysis.file
        verifier = None if settings.iree_verifier is False else find_verifier(settings)
        if verifier != self.verifier:
            self.verifier, self._answer, self._accepted = verifier, None, set()
        is_wanted = bool(settings.iree_path) if settings.iree_verifier is None else settings.iree_verifier
        self._is_missed = is_wanted and verifier is None
        self._splits = len(file.documents) > 1
        obstacles = {
            "`iree-verifier` is off": settings.iree_verifier is False,
            "none was found": verifier is None,
            "the file is a template": analysis.is_template,
            "the file is a log": analysis.is_log,
            "the file is not text": analysis.is_bytecode,
            "the file is too large": most_characters is not None and len(file.text) > most_characters,
        }
        self._obstacle = next((reason for reason, holds in obstacles.items() if holds), None)
        return self._obstacle is None and self._findings(analysis) is None

    @property
    def has_a_say(self) -> bool:
        """Whether `merge` may add reports or take some away."""
        return bool(self._is_missed or self._accepted or (self._answer and self._answer[1]))

    def ask(self, text: str) -> None:
        self._answer = text, run_verifier(text, self.verifier, splits=self._splits)

    def merge(self, analysis: Analysis, ours: list[Diagnostic]) -> list[Diagnostic]:
        """`ours` is what `analysis.diagnostics()` has just given."""
        findings = self._findings(analysis)
        if findings is None and self._is_missed:
            findings = [Finding(0, 0, "failure", "IREE's verifier was not found; install halflow's extra `iree`")]
        elif findings is not None:
            self._accepted.update(_accepted_names(analysis, ours, findings))
        if self._accepted:
            ours = [report for report in ours if not is_about_a_name(report) or _name(report) not in self._accepted]
        if not findings:
            return ours
        return sorted(_with_findings(analysis, ours, findings), key=lambda report: report.location.span)

    def _findings(self, analysis: Analysis) -> list[Finding] | None:
        return self._answer[1] if self._answer and self._answer[0] is analysis.file.text else None


def is_about_a_name(report: Diagnostic) -> bool:
    return report.code in _FROM_OUR_TABLE


def _name(report: Diagnostic) -> tuple[str, str]:
    return report.code, f"{report.location.op.name} {report.location.text}"


def _accepted_names(analysis: Analysis, ours: list[Diagnostic], findings: list[Finding]) -> Iterator[tuple[str, str]]:
    """Those in a document that IREE has read to its end without an error."""
    if all(finding.kind in ("error", "note") for finding in findings):
        refused = {_locate(analysis, finding).op.document for finding in findings}
        yield from (_name(it) for it in ours if is_about_a_name(it) and it.location.op.document not in refused)


def _with_findings(analysis: Analysis, ours: list[Diagnostic], findings: list[Finding]) -> list[Diagnostic]:
    """Leaves out what we report or were told to be silent about: on the same op, inside it, or as the other end."""
    known = [*ours, *analysis.silenced]
    explained = {op for report in known if report.severity is Severity.ERROR for op in _ops_of(report)}
    outdated = [report for report in known if report.code.startswith("legacy/")]
    added: list[Diagnostic] = []
    for position, finding in enumerate(findings):
        location = _locate(analysis, finding)
        if finding.kind == "failure":
            added.append(NO_VERIFIER.at(location, finding.message))
        elif finding.kind in ("crash", "elsewhere"):
            added += [] if explained or outdated else [IREE_ERROR.at(location, finding.message)]
        elif finding.kind == "note" or location.op in explained:
            continue
        elif dialect := _UNKNOWN_DIALECT.match(finding.message):
            message = f"IREE does not know the dialect `{dialect[1]}`, so its verifier stopped here"
            added.append(NO_VERIFIER.at(location, message))
        elif cause := next((report for report in outdated if _is_behind(report, location)), None):
            ours = [_refused(report, finding) if report is cause else report for report in ours]
        elif not (location.op.document.is_dump and _OUTSIDE_A_DUMP.search(finding.message)):
            notes = itertools.takewhile(lambda later: later.kind == "note", findings[position + 1 :])
            related = [Related(_locate(analysis, note), note.message) for note in notes]
            added.append(IREE_ERROR.at(location, finding.message, related=related))
    return ours + without_suppressed(added, analysis.file, analysis.settings)


def _ops_of(report: Diagnostic) -> Iterator[Op]:
    yield report.location.op
    yield from (op for op in report.location.op.ancestors() if op.parent is not None)
    yield from (note.location.op for note in report.related if isinstance(note.location, Location))


def _is_behind(legacy: Diagnostic, refusal: Location) -> bool:
    """Whether an older spelling is what IREE refuses there. Its fix may mend other ops than the one that it marks."""
    return refusal.op in {*_ops_of(legacy), *(edit.location.op for fix in legacy.fixes for edit in fix.edits)}


def _refused(legacy: Diagnostic, finding: Finding) -> Diagnostic:
    said = Related(legacy.location, f"your IREE refuses this spelling: {finding.message}")
    return replace(legacy, severity=Severity.WARNING, related=(*legacy.related, said))


def _locate(analysis: Analysis, finding: Finding) -> Location:
    lines = analysis.file.lines
    before = lines.line_text(finding.line).encode(errors="replace")[: finding.column].decode(errors="ignore")
    offset = lines.offset(finding.line, len(before))
    op = analysis.file.op_at(offset) or analysis.file.document_at(offset)
    word = re.compile(r"\S{0,80}").match(lines.text, offset)
    return Location(op, offset - op.start, (word.end() if word else offset) - op.start)
