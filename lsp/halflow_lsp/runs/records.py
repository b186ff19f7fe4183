"""What the runs of a file left to show. Each place follows its text through edits."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lsprotocol import types
from msgspec import Struct, field, structs

from halflow_compiler.diagnostics import Diagnostic, Severity
from halflow_compiler.model.dispatches import dispatch_of
from halflow_compiler.model.executables import export_of
from halflow_compiler.model.threads import threading_of
from halflow_lsp.documents.open_file import AppliedEdit, OpenFile
from halflow_lsp.presentation import markdown
from halflow_lsp.presentation.diagnostics import to_lsp
from halflow_lsp.runs.grids import Xyz
from halflow_lsp.runs.notes import Hint, run_reports, verdict_of
from halflow_lsp.runs.progress import ProgressBar
from halflow_lsp.runs.protocol import RunAnswer, RunArguments
from halflow_parser.ir.tree import Op, Span
from halflow_runner.protocol.outcomes import Outcome

_MOST_RECORDS = 256
_RETURNS = ("func.return", "util.return")


class RanKernel(Struct, frozen=True):
    """A function or inline dispatch that ran as workgroups."""

    span: Span  # of the op's name
    grid: Xyz
    threads: Xyz | None  # of a workgroup, in a GPU kernel


class Record(Struct):
    """Spans are those of the text that was run."""

    number: int
    arguments: RunArguments
    subject: Span | None  # the name of the op that was run
    verdict: str
    notes: list[Hint]
    reports: list[Diagnostic[Span]]
    kernels: list[RanKernel]
    inputs: tuple[Path, ...]  # the other files that it read
    places: dict[Span, Span] = field(default_factory=dict)  # where each is now; absent once its text is gone
    why_stale: str | None = None

    def __post_init__(self) -> None:
        marked = [self.subject, *(each.span for each in self.notes), *(each.span for each in self.kernels)]
        ends = (each for report in self.reports for each in (report.location, *(it.location for it in report.related)))
        self.places = {span: span for span in (*marked, *ends) if isinstance(span, Span)}

    def place(self, span: Span | None) -> Span | None:
        return self.places.get(span) if span else None

    def follow(self, edits: Iterable[AppliedEdit]) -> None:
        for edit in edits:
            self.places = {key: moved for key, span in self.places.items() if (moved := _moved(span, edit))}

    def again(self, file: OpenFile) -> RunArguments:
        """The arguments that repeat it in the present text."""
        subject = self.place(self.subject)
        return structs.replace(self.arguments, line=file.lines.line_of(subject.start)) if subject else self.arguments


def _moved(span: Span, edit: AppliedEdit) -> Span | None:
    growth = edit.new_end - edit.old_end
    if edit.start >= span.end:
        return span
    if edit.old_end <= span.start:
        return Span(span.start + growth, span.end + growth)
    if span.start <= edit.start and edit.old_end <= span.end and span.end + growth > span.start:
        return Span(span.start, span.end + growth)
    return None


def results_place(op: Op) -> Span:
    """The last `return` of a host function, else the name that the op defines."""
    returns = [child for child in op.children if child.name in _RETURNS]
    if returns and export_of(op) is None:
        return returns[-1].extent.span
    return op.attribute_location("sym_name").span


def record_of(answer: RunAnswer, outcome: Outcome, notes: list[Hint], kernels: list[RanKernel]) -> Record:
    verdict, reports = verdict_of(outcome), run_reports(outcome)
    return Record(answer.run, answer.request, outcome.span, verdict, notes, reports, kernels, outcome.files)


def kernels_of(file: OpenFile, outcome: Outcome) -> Iterator[RanKernel]:
    """The file must still hold the text that was run."""
    for ran in outcome.dispatches:
        op = file.analysis.file.op_at(ran.span.start)
        dispatch = op and dispatch_of(op)
        for export in dispatch.exports if dispatch else [op and export_of(op)]:
            if export and export.body:
                threads = found.counts if (found := threading_of(export)) else None
                yield RanKernel(export.body.op.location.span, ran.grid, threads)


class ActiveRun(Struct):
    subject: Span | None
    cancel: threading.Event
    progress: ProgressBar
    edits: list[AppliedEdit] = field(default_factory=list)  # since it started


class FileRuns:
    """The run in progress in a file, and the last one of each function."""

    def __init__(self) -> None:
        self.active: ActiveRun | None = None
        self.records: list[Record] = []  # the newest first

    def cancel(self) -> None:
        if self.active:
            self.active.cancel.set()

    def add(self, record: Record) -> None:
        subject = record.place(record.subject)
        others = (old for old in self.records if old.place(old.subject) not in (None, subject))
        self.records = [record, *others][:_MOST_RECORDS]

    def follow(self, edits: Sequence[AppliedEdit]) -> None:
        if self.active:
            self.active.edits += edits
        for record in self.records:
            record.follow(edits)

    def hints(self, file: OpenFile, within: Span, detail: str) -> Iterator[types.InlayHint]:
        owners: dict[int, Record] = {}  # two runs may have passed through one kernel
        for record in self.records if detail != "off" else ():
            for note in record.notes:
                span = record.place(note.span)
                is_wanted = span and within.start <= span.end <= within.end and (note.is_result or detail == "all")
                if span and is_wanted and owners.setdefault(span.end, record) is record:
                    yield _hint(file, record, note, span)

    def diagnostics(self, file: OpenFile) -> Iterator[types.Diagnostic]:
        seen = set()
        for record in self.records:
            for report in record.reports:
                if (span := record.place(report.location)) and (span, report.code) not in seen:
                    seen.add((span, report.code))
                    yield to_lsp(file, _as_it_is_now(record, report))


def _hint(file: OpenFile, record: Record, note: Hint, span: Span) -> types.InlayHint:
    text, tooltip = note.label, note.tooltip
    if record.why_stale:
        # The mark comes first, since editors cut a long hint, and the window a long line.
        why = f"Stale: {markdown.escape(record.why_stale)} since this run."
        text, tooltip = f"(stale){'' if text.startswith(':') else ' '}{text}", markdown.paragraphs(why, tooltip)
    label: str | list[types.InlayHintLabelPart] = text
    if note.fused_value:
        label = [types.InlayHintLabelPart(text, command=compute_command(file, record, note.fused_value))]
    offset = file.lines.line_end(file.lines.line_of(span.end)) if note.ends_line else span.end
    return types.InlayHint(
        file.position(offset), label, tooltip=markdown.content(tooltip), padding_left=not text.startswith(":")
    )


def compute_command(file: OpenFile, record: Record, name: str) -> types.Command:
    return record.again(file).command(f"Compute {name}", values=(*record.arguments.values, name))


def _as_it_is_now(record: Record, report: Diagnostic[Span]) -> Diagnostic[Span]:
    """A stale report is only information: the edit may have been the cure."""
    kept = (note for note in report.related if not isinstance(note.location, Span) or note.location in record.places)
    moved = structs.replace(report, related=tuple(kept)).with_spans(record.places.__getitem__)
    if record.why_stale:
        return structs.replace(moved, message=f"(stale) {report.message}", severity=Severity.INFORMATION)
    return moved
