"""What a child of the worker does with each request, and what it keeps for the next."""

from __future__ import annotations

import resource
import time
from collections.abc import Callable

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.settings import Settings
from halflow_parser.text.editable import difference
from halflow_runner.execution.job import Job
from halflow_runner.execution.preparing import ProgramCache
from halflow_runner.machine.runtime import the_runtime
from halflow_runner.protocol.outcomes import Outcome, Progress
from halflow_runner.protocol.requests import KernelCall, RunRequest

_MOST_GROWTH_BYTES = 1 << 28
_MOST_RUNS = 200  # LLVM keeps some kilobytes of each program that it has linked
_PROGRESS_SECONDS = 0.1
_WARM_UP = """
#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
func.func @kernel() {
  %id = hal.interface.workgroup.id[0] : index
  %out = hal.interface.binding.subspan layout(#layout) binding(0) : memref<2xf32>
  %one = arith.constant 1.0 : f32
  memref.store %one, %out[%id] : memref<2xf32>
  return
}
"""


class Session:
    def __init__(self, on_progress: Callable[[Progress], None] = lambda _progress: None) -> None:
        self.is_reusable = True
        self._on_progress = on_progress
        self._last_progress: tuple[str, float] = "", 0.0
        self._analysis: Analysis | None = None
        self._programs = ProgramCache()
        self._runs = 0
        self._first_peak: int | None = None

    def run(self, request: RunRequest) -> Outcome:
        self.is_reusable = False
        started = time.perf_counter()
        self._last_progress = "", 0.0
        self._report(Progress("parsing", "parsing"))
        runtime = the_runtime()
        job = Job(request, self._analyse(request), self._programs, runtime, self._report, started)
        outcome = job.run()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        self._first_peak = self._first_peak or peak
        has_grown = max(1024 * (peak - self._first_peak), runtime.bytes_in_use) > _MOST_GROWTH_BYTES
        self._runs += 1
        is_worn = has_grown or self._runs >= _MOST_RUNS
        self.is_reusable = not (runtime.was_interrupted or job.may_leave_state or is_worn)
        return outcome

    def _analyse(self, request: RunRequest) -> Analysis:
        """Edits the last analysis where it can: between two runs, a user changes little."""
        analysis = self._analysis
        if analysis is None or (analysis.path, analysis.settings) != (request.path, request.settings):
            self._programs.clear()
            self._analysis = None  # frees a large file before the next is parsed
            analysis = self._analysis = Analysis(request.text, request.path, request.settings)
        elif (old := analysis.file.text) != request.text:
            self._programs.clear()
            analysis.edit(*difference(old, request.text))
        analysis.refresh_files()
        return analysis

    def _report(self, progress: Progress) -> None:
        stage, then = self._last_progress
        if progress.stage != stage or time.monotonic() - then > _PROGRESS_SECONDS:
            self._last_progress = progress.stage, time.monotonic()
            self._on_progress(progress)


def warm_up() -> None:
    """Loads all that a run needs. One thread only: the process will fork."""
    call = KernelCall("kernel", workgroup_count=(2, 1, 1))
    Session().run(RunRequest(text=_WARM_UP, call=call, settings=Settings(threads=1), trace=True))
