"""Runs many small programs side by side, and reads their outcomes as findings."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from msgspec import structs

from halflow_compiler.diagnostics import Diagnostic, Severity
from halflow_parser.ir.tree import Span
from halflow_runner.bisect.rows import Finding
from halflow_runner.process.client import ProgressListener, Runner, refusal_to_run
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.outcomes import Outcome, Progress
from halflow_runner.protocol.requests import Call, RunRequest

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 8
# These say something about halflow or this machine, or what comparing the results will say too.
_INNOCENT = {
    rule.code for rule in (codes.UNSUPPORTED, codes.LINK, codes.TIMEOUT, codes.MEMORY, codes.NON_FINITE, codes.NOTE)
}


class Workers:
    def __init__(
        self,
        request: RunRequest,
        runner: Runner,
        pool: ThreadPoolExecutor,
        on_progress: ProgressListener | None,
        cancel: threading.Event,
    ) -> None:
        self._request = structs.replace(
            request, from_comments=False, expected=(), max_elements=0, max_result_bytes=None
        )
        self._runner = runner
        self._pool = pool
        self._on_progress = on_progress
        self._cancel = cancel

    def run(self, text: str, call: Call, **fields: Any) -> Outcome:
        outcome = self._runner.run(structs.replace(self._request, text=text, call=call, **fields), None, self._cancel)
        self._stop_if_cancelled()
        return outcome

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self._pool.map(function, items)

    def report(self, progress: Progress) -> None:
        self._stop_if_cancelled()
        if self._on_progress:
            self._on_progress(progress)

    def _stop_if_cancelled(self) -> None:
        if self._cancel.is_set():
            raise RunRefusal("bisecting was cancelled")


@contextlib.contextmanager
def start_workers(
    request: RunRequest, on_progress: ProgressListener | None, cancel: threading.Event | None
) -> Iterator[Workers]:
    if refusal := refusal_to_run(request):
        raise RunRefusal(refusal.message)
    count = min(request.settings.threads or len(os.sched_getaffinity(0)), _MOST_WORKERS)
    cancel = cancel or threading.Event()
    with Runner(most_idle=count) as runner, ThreadPoolExecutor(count) as pool:
        runner.start()
        try:
            yield Workers(request, runner, pool, on_progress, cancel)
        except KeyboardInterrupt:
            cancel.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def guard_reports(outcome: Outcome) -> list[Diagnostic[Span]]:
    severe = (each for each in outcome.reports if each.severity in (Severity.ERROR, Severity.WARNING))
    return [each for each in severe if each.code.startswith("run/") and each.code not in _INNOCENT]


def trouble_in(outcome: Outcome, line_of: Callable[[int], int], excused: Collection[str] = ()) -> Finding | None:
    """None if there are results to compare. An error of the checks convicts nobody: IREE's verifier let it pass."""
    if report := next((each for each in guard_reports(outcome) if each.code not in excused), None):
        return Finding("fault", f"line {line_of(report.location.start)}: {report.code}: {report.message}")
    if outcome.finished:
        return None
    error = next((each for each in outcome.reports if each.severity is Severity.ERROR), None)
    return Finding("skipped", (f"line {line_of(error.location.start)}: " if error else "") + outcome.message)
