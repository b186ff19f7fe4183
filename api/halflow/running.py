"""What `run`, `bench` and `test` share: progress on a terminal, and an outcome's reports."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from halflow.reports import print_reports, to_report
from halflow_compiler.diagnostics import Severity
from halflow_parser.text.lines import LineIndex
from halflow_runner.process.client import ProgressListener
from halflow_runner.protocol.outcomes import Outcome, Progress
from halflow_runner.protocol.requests import RunRequest

if TYPE_CHECKING:
    from rich.status import Status

_QUIET_SECONDS = 1.0


def run_with_progress(run: Callable[[RunRequest, ProgressListener | None], Outcome], request: RunRequest) -> Outcome:
    with progress_line() as on_progress:
        return run(request, on_progress)


@contextlib.contextmanager
def progress_line() -> Iterator[ProgressListener | None]:
    """On a terminal, work that takes a while says what it is doing."""
    line = _ProgressLine()
    try:
        yield line.update if sys.stderr.isatty() else None
    finally:
        line.hide()


class _ProgressLine:
    def __init__(self) -> None:
        self._message = ""
        self._status: Status | None = None
        self._timer: threading.Timer | None = None

    def update(self, progress: Progress) -> None:
        self._message = progress.message.replace("[", "\\[")  # which would start rich's markup
        if self._timer is None:  # no sooner, as the run starts with a fork
            self._timer = threading.Timer(_QUIET_SECONDS, self._show)
            self._timer.start()
        elif self._status is not None:
            self._status.update(self._message)

    def _show(self) -> None:
        from rich.console import Console

        self._status = Console(stderr=True).status(self._message)
        self._status.start()

    def hide(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer.join()
        if self._status is not None:
            self._status.stop()


def print_outcome_reports(outcome: Outcome, file: str, text: str) -> None:
    if outcome.reports:
        sys.stdout.flush()
        lines = LineIndex(text)
        print_reports((to_report(each, file, lines) for each in outcome.reports), lines, sys.stderr)


def conclude(outcome: Outcome, file: str, text: str) -> int:
    """Prints the reports, and gives the exit status."""
    print_outcome_reports(outcome, file, text)
    if outcome.status == "ok":
        return 0
    if not any(report.severity is Severity.ERROR for report in outcome.reports):
        sys.stdout.flush()
        print(f"halflow: {outcome.message}", file=sys.stderr)
    return 2 if outcome.status == "refused" else 1
