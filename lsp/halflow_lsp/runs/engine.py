"""Starts, cancels and repeats runs, and hands each outcome to whoever shows it."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from lsprotocol import types
from msgspec import structs

from halflow_compiler.diagnostics import Severity
from halflow_lsp.documents.open_file import AppliedEdit, OpenFile
from halflow_lsp.runs import answers
from halflow_lsp.runs.answers import Listed
from halflow_lsp.runs.freshness import Freshness
from halflow_lsp.runs.grids import full_id, number_of, spell_grid
from halflow_lsp.runs.notes import notes_of, verdict_of
from halflow_lsp.runs.progress import ProgressBar
from halflow_lsp.runs.protocol import (
    DID_OUTDATE,
    DID_RUN,
    Problem,
    RunAnswer,
    RunArguments,
    ValueAnswer,
    ValueArguments,
)
from halflow_lsp.runs.records import ActiveRun, FileRuns, RanKernel, Record, kernels_of, record_of, results_place
from halflow_lsp.runs.targets import find_runnable, forget_runnables, request_for
from halflow_lsp.server.core import RequestError, Server
from halflow_parser.ir.tree import Span
from halflow_parser.text.lines import LineIndex
from halflow_runner.discovery.tests import status_of
from halflow_runner.process.client import ProgressListener, Runner
from halflow_runner.protocol.outcomes import Outcome
from halflow_runner.protocol.requests import FunctionCall, RunRequest

T = TypeVar("T")
Purpose = Literal["asked", "rerun", "test"]


class Engine:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._runner = Runner()
        # Waiting for a kernel must not take one of the threads that parse.
        self._waiters = ThreadPoolExecutor(32, "run")
        self._files: dict[OpenFile, FileRuns] = {}
        self._numbers = itertools.count(1)
        self._newest: tuple[int, list[Listed]] = (0, [])  # elements are kept for one run only
        self._freshness = Freshness(server, self._outdate, self._note_input)

    def runs_of(self, file: OpenFile) -> FileRuns:
        return FileRuns() if file.is_closed else self._files.setdefault(file, FileRuns())

    def warm_up(self, file: OpenFile) -> None:
        if file.settings.is_trusted:
            self._waiters.submit(self._runner.start)

    def note_edits(self, file: OpenFile, edits: Sequence[AppliedEdit]) -> None:
        forget_runnables(file)
        self.runs_of(file).follow(edits)
        self._freshness.note_edit(file.uri)
        if self._server.editor_settings.rerun == "type":
            self._server.spawn(self._rerun(file))

    def note_save(self, file: OpenFile) -> None:
        if self._server.editor_settings.rerun != "off":
            self._server.spawn(self._rerun(file))

    def forget(self, file: OpenFile) -> None:
        if runs := self._files.pop(file, None):
            runs.cancel()

    def close(self) -> None:
        self._runner.close()

    async def run(self, file: OpenFile, arguments: RunArguments, purpose: Purpose = "asked") -> RunAnswer:
        """The file must be current."""
        runnable = find_runnable(file, arguments)
        request, version, began = request_for(file, runnable, arguments), file.version, time.time_ns()
        results_at = results_place(runnable.op) if runnable else None
        title = f"Running @{request.call.name}" if request.call.name else "Running"
        subject = runnable.op.location.span if runnable else None
        outcome, edits = await self.execute(file, title, subject, functools.partial(self._runner.run, request))
        outcome = outcome or Outcome(status="cancelled", message="a newer run took its place")
        values = answers.list_values(outcome, results_at)
        lines = LineIndex(request.text) if edits else file.lines
        answer = answers.answer_for(outcome, values, lines, arguments, next(self._numbers), version)
        if purpose == "test" and outcome.status != "cancelled":
            answer = structs.replace(answer, status=status_of(outcome))
        if outcome.output:
            self._server.log(outcome.output.rstrip("\n"))
        kernels = [] if edits else list(kernels_of(file, outcome))
        if purpose == "asked":
            self._tell(outcome, answer, None if edits else _stray_choice(arguments, outcome, kernels))
        if outcome.code:
            self._server.show_text(outcome.name, ".ll" if arguments.emit == "llvm" else ".s", outcome.code)
        elif outcome.status != "cancelled" and arguments.emit is None and not file.is_closed:
            notes = list(notes_of(outcome, lines, results_at or outcome.span))
            record = record_of(answer, outcome, notes, kernels)
            record.follow(edits)
            self._keep(file, record)
            self._newest = answer.run, values
            self._server.notify(DID_RUN, msgspec.to_builtins(answer))
            self._freshness.watch(answer.run, file.uri, request, outcome.files, began)
        return answer

    def refuse(self, file: OpenFile, problem: Problem) -> RunAnswer:
        """The answer for a test that cannot be run. It is outdated like any other."""
        number = next(self._numbers)
        request = RunRequest(text=file.text, call=FunctionCall(), path=file.path, settings=file.settings)
        self._freshness.watch(number, file.uri, request, (), time.time_ns())
        return RunAnswer([], "error", [problem], [], 0, RunArguments(file.uri), number, file.version)

    async def read_value(self, arguments: ValueArguments) -> ValueAnswer:
        number, values = self._newest
        if arguments.run != number or arguments.value >= len(values):
            raise RequestError("That value is gone: only those of the newest run are kept.")
        return await asyncio.to_thread(_read_value, values[arguments.value], arguments)

    async def execute(
        self, file: OpenFile, title: str, subject: Span | None, work: Callable[[ProgressListener, threading.Event], T]
    ) -> tuple[T | None, list[AppliedEdit]]:
        """The result, unless newer work took its place, and the edits made meanwhile. It leaves the file current."""
        runs, cancel = self.runs_of(file), threading.Event()
        runs.cancel()
        runs.active = active = ActiveRun(subject, cancel, ProgressBar(self._server, title, cancel.set))
        try:
            result = await asyncio.get_running_loop().run_in_executor(self._waiters, work, active.progress.note, cancel)
            await file.current()
            return (result, active.edits) if runs.active is active else (None, [])
        finally:
            cancel.set()  # when the request is cancelled, this is what kills the child
            active.progress.end()
            if runs.active is active:
                runs.active = None
            self._server.refresh_code_lenses()

    async def _rerun(self, file: OpenFile, despite: tuple[str, ...] = ()) -> None:
        runs, version = self.runs_of(file), file.version
        if not runs.records:
            return
        await file.checked()
        errors = (each for each in file.diagnostics or () if each.severity is Severity.ERROR)
        is_sound = all(error.code.startswith(despite) for error in errors)
        if is_sound and file.latest_version == version and not file.is_closed:
            arguments = structs.replace(runs.records[0].again(file), compare_iree=False)
            with contextlib.suppress(RequestError):  # its run comment is half typed, or gone
                await self.run(file, arguments, "rerun")

    def _tell(self, outcome: Outcome, answer: RunAnswer, warning: str | None) -> None:
        """An editor that cannot be asked to redraw its hints, such as Helix, gets every verdict as a message."""
        subject = f"@{outcome.name}: " if outcome.name else ""
        if answer.status == "error":
            self._server.tell(subject + _explain_error(outcome, answer), types.MessageType.Error)
        elif warning:
            self._server.tell(subject + warning)
        elif outcome.finished and not self._server.supports("workspace.inlay_hint.refresh_support"):
            self._server.tell(subject + verdict_of(outcome), types.MessageType.Info)

    def _keep(self, file: OpenFile, record: Record) -> None:
        self.runs_of(file).add(record)
        self._server.republish(file)
        self._server.refresh_inlay_hints()

    def _outdate(self, numbers: set[int], reason: str) -> None:
        for file, runs in self._files.items():
            for record in runs.records:
                if record.number in numbers and not record.why_stale:
                    record.why_stale = reason
                    self._server.republish(file)
        if numbers:
            self._server.refresh_inlay_hints()
            self._server.refresh_code_lenses()
            self._server.notify(DID_OUTDATE, {"runs": sorted(numbers), "reason": reason})

    def _note_input(self, path: Path) -> None:
        for file, runs in self._files.items():
            if runs.records and path in runs.records[0].inputs and self._server.editor_settings.rerun != "off":
                self._server.spawn(self._rerun(file, despite=("abi/",)))  # which may be about the C as it was


def _read_value(value: Listed, arguments: ValueArguments) -> ValueAnswer:
    from halflow_lsp.runs import elements  # numpy would slow the server's start

    return elements.read_value(value, arguments)


def _stray_choice(arguments: RunArguments, outcome: Outcome, kernels: list[RanKernel]) -> str | None:
    """A workgroup or a thread that no dispatch has."""
    choices = (
        ("workgroup", arguments.workgroup, "the grid", [dispatch.grid for dispatch in outcome.dispatches]),
        ("thread", arguments.thread, "a workgroup", [kernel.threads or (1, 1, 1) for kernel in kernels]),
    )
    for unit, chosen, whole, grids in choices:
        if chosen and outcome.finished and all(number_of(full_id(chosen), grid) is None for grid in grids):
            sizes = " or ".join(list(dict.fromkeys(map(spell_grid, grids)))[:4])
            return f"there is no {unit} {full_id(chosen)}" + (f": {whole} is {sizes}" if grids else "")
    return None


def _explain_error(outcome: Outcome, answer: RunAnswer) -> str:
    if outcome.status == "refused" and answer.request.export and " --" in outcome.message:
        return f"{outcome.message}. Write the flags in a comment above the export."
    errors = (problem for problem in answer.problems if outcome.reports and problem.message in outcome.message)
    return next((f"line {problem.line + 1}: {problem.message}" for problem in errors), outcome.message)
