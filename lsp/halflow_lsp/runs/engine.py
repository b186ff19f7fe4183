"""Starts, cancels and repeats runs, and hands each outcome to whoever shows it."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import re
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from lsprotocol import types
from msgspec import structs

from halflow_compiler.diagnostics import Severity
from halflow_lsp.documents.open_file import AppliedEdit, OpenFile
from halflow_lsp.runs import answers
from halflow_lsp.runs.answers import Listed
from halflow_lsp.runs.notes import notes_of, verdict_of
from halflow_lsp.runs.progress import ProgressBar
from halflow_lsp.runs.protocol import DID_RUN, RunAnswer, RunArguments, ValueAnswer, ValueArguments
from halflow_lsp.runs.records import ActiveRun, FileRuns, Record, kernels_of, record_of, results_place
from halflow_lsp.runs.targets import find_runnable, forget_runnables, request_for
from halflow_lsp.server.core import RequestError, Server
from halflow_parser.ir.tree import Span
from halflow_parser.text.lines import LineIndex
from halflow_runner.process.client import Runner
from halflow_runner.protocol.outcomes import Outcome
from halflow_runner.protocol.requests import RunRequest


class Engine:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._runner = Runner()
        # Waiting for a kernel must not take one of the threads that parse.
        self._waiters = ThreadPoolExecutor(32, "run")
        self._files: dict[OpenFile, FileRuns] = {}
        self._numbers = itertools.count(1)
        self._newest: tuple[int, list[Listed]] = (0, [])  # elements are kept for one run only
        self._code_folder: tempfile.TemporaryDirectory[str] | None = None

    def runs_of(self, file: OpenFile) -> FileRuns:
        return FileRuns() if file.is_closed else self._files.setdefault(file, FileRuns())

    def warm_up(self, file: OpenFile) -> None:
        if file.settings.is_trusted:
            self._waiters.submit(self._runner.start)

    def note_edits(self, file: OpenFile, edits: Sequence[AppliedEdit]) -> None:
        forget_runnables(file)
        self.runs_of(file).follow(edits)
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
        if self._code_folder:
            self._code_folder.cleanup()

    async def run(self, file: OpenFile, arguments: RunArguments, is_automatic: bool = False) -> RunAnswer:
        """The file must be current."""
        runnable = find_runnable(file, arguments)
        request, version = request_for(file, runnable, arguments), file.version
        results_at = results_place(runnable.op) if runnable else None
        outcome, edits = await self._execute(file, request, runnable.op.location.span if runnable else None)
        values = answers.list_values(outcome, results_at)
        lines = LineIndex(request.text) if edits else file.lines
        answer = answers.answer_for(outcome, values, lines, arguments, next(self._numbers), version)
        if outcome.output:
            self._server.log(outcome.output.rstrip("\n"))
        if not is_automatic:
            self._tell(outcome, answer)
        if outcome.code:
            self._show_code(outcome, ".ll" if arguments.emit == "llvm" else ".s")
        elif outcome.status != "cancelled" and arguments.emit is None and not file.is_closed:
            notes = list(notes_of(outcome, lines, results_at or outcome.span))
            record = record_of(arguments, outcome, notes, [] if edits else list(kernels_of(file, outcome)))
            record.follow(edits)
            self._keep(file, record)
            self._announce(answer, values)
        return answer

    async def read_value(self, arguments: ValueArguments) -> ValueAnswer:
        number, values = self._newest
        if arguments.run != number or arguments.value >= len(values):
            raise RequestError("That value is gone: only those of the newest run are kept.")
        return await asyncio.to_thread(answers.read_value, values[arguments.value], arguments)

    async def _execute(
        self, file: OpenFile, request: RunRequest, subject: Span | None
    ) -> tuple[Outcome, list[AppliedEdit]]:
        """The outcome, and the edits made meanwhile. It leaves the file current."""
        runs, cancel = self.runs_of(file), threading.Event()
        runs.cancel()
        title = f"Running @{request.call.name}" if request.call.name else "Running"
        runs.active = active = ActiveRun(subject, cancel, ProgressBar(self._server, title, cancel.set))
        try:
            outcome = await asyncio.get_running_loop().run_in_executor(
                self._waiters, self._runner.run, request, active.progress.note, cancel
            )
            await file.current()
            if runs.active is not active:
                return Outcome(status="cancelled", message="a newer run took its place"), []
            return outcome, active.edits
        finally:
            cancel.set()  # when the request is cancelled, this is what kills the child
            active.progress.end()
            if runs.active is active:
                runs.active = None
            self._server.refresh_code_lenses()

    async def _rerun(self, file: OpenFile) -> None:
        runs, version = self.runs_of(file), file.version
        if not runs.records:
            return
        await file.checked()
        is_sound = all(diagnostic.severity is not Severity.ERROR for diagnostic in file.diagnostics or ())
        if is_sound and file.latest_version == version and not file.is_closed:
            arguments = structs.replace(runs.records[0].again(file), compare_iree=False)
            with contextlib.suppress(RequestError):  # its run comment is half typed, or gone
                await self.run(file, arguments, is_automatic=True)

    def _tell(self, outcome: Outcome, answer: RunAnswer) -> None:
        """An editor that cannot be asked to redraw its hints, such as Helix, gets every verdict as a message."""
        subject = f"@{outcome.name}: " if outcome.name else ""
        if answer.status == "error":
            self._server.tell(subject + _explain_error(outcome, answer), types.MessageType.Error)
        elif outcome.finished and not self._server.supports("workspace.inlay_hint.refresh_support"):
            self._server.tell(subject + verdict_of(outcome), types.MessageType.Info)

    def _keep(self, file: OpenFile, record: Record) -> None:
        self.runs_of(file).add(record)
        self._server.republish(file)
        self._server.refresh_inlay_hints()

    def _announce(self, answer: RunAnswer, values: list[Listed]) -> None:
        self._newest = answer.run, values
        experimental = self._server.client_capabilities.experimental
        if isinstance(experimental, dict) and experimental.get("halflowDidRun"):
            self._server.protocol.notify(DID_RUN, msgspec.to_builtins(answer))

    def _show_code(self, outcome: Outcome, suffix: str) -> None:
        self._code_folder = self._code_folder or tempfile.TemporaryDirectory(prefix="halflow-")
        path = Path(self._code_folder.name, re.sub(r"\W+", "_", outcome.name)[-100:] + suffix)
        path.write_text(outcome.code, encoding="utf-8")
        if self._server.supports("window.show_document.support"):
            self._server.window_show_document(types.ShowDocumentParams(path.as_uri(), take_focus=True))
        else:
            self._server.tell(f"The code is in {path}", types.MessageType.Info)


def _explain_error(outcome: Outcome, answer: RunAnswer) -> str:
    if outcome.status == "refused" and answer.request.export and " --" in outcome.message:
        return f"{outcome.message}. Write the flags in a comment above the export."
    errors = (problem for problem in answer.problems if outcome.reports and problem.message in outcome.message)
    return next((f"line {problem.line + 1}: {problem.message}" for problem in errors), outcome.message)
