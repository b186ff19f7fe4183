"""Calls a linked program, and listens to what it reports."""

from __future__ import annotations

import contextlib
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence

from halflow_compiler.backend import native, threads
from halflow_compiler.diagnostics import Diagnostic, Related
from halflow_parser.ir.tree import Op, Span
from halflow_runner.execution.entry import Entry
from halflow_runner.execution.expectations import judge_check_op
from halflow_runner.execution.tracing import Tracer
from halflow_runner.execution.undefined import EVERY_SITE, FILLINGS, NO_SITE, UndefinedReads
from halflow_runner.guards import findings
from halflow_runner.guards.buffers import GuardedBuffer
from halflow_runner.guards.commands import CommandWatch
from halflow_runner.guards.crashes import FAULT_RULES, explain_stop
from halflow_runner.guards.dispatching import GuardedDispatch
from halflow_runner.guards.kernels import Kernel
from halflow_runner.guards.threads import ThreadListener
from halflow_runner.machine.linking import Image
from halflow_runner.machine.runtime import Listener, Runtime, StoppedError, words_at
from halflow_runner.machine.streams import STDOUT
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure
from halflow_runner.protocol.limits import LONGEST_TIMEOUT, MOST_THREADS
from halflow_runner.protocol.outcomes import Progress, TimedDispatch, Timing, Verdict
from halflow_runner.protocol.requests import RunRequest
from halflow_runner.values.arrays import Array, Elements
from halflow_runner.values.showing import find_non_finite, spell, spell_element
from halflow_runner.values.words import read_values

_BENCH_SECONDS = 1.0
_LEAST_BENCH_RUNS, _MOST_BENCH_RUNS = 5, 10_000


class Execution:
    """What it has gathered stays readable after a call has raised RunFailure."""

    def __init__(
        self,
        runtime: Runtime,
        image: Image,
        target: Op,
        request: RunRequest,
        progress: Callable[[Progress], None],
        *,
        seeks_non_finite: bool = False,
    ) -> None:
        self.tracer = Tracer(request.max_elements)
        self.findings: dict[object, Diagnostic] = {}  # one for each mistake, however often it is made
        self.checks: dict[Op, Verdict] = {}
        self.writers: dict[tuple[Op, int], tuple[Elements, native.Grid]] = {}  # by dispatch and binding
        self.thread_listener = ThreadListener(keeps_writers=request.trace)
        self.first_non_finite: Diagnostic | None = None
        self.on_launch: Callable[[native.DispatchSite, int], None] | None = None  # gets the address of the launch
        self.seconds = 0.0  # of the call, without what guards and traces add
        self._runtime = runtime
        self._image = image
        self._target = target
        self._request = request
        self._progress = progress
        self._seeks_non_finite = seeks_non_finite
        self._timeout = min(request.settings.timeout, LONGEST_TIMEOUT)
        self._spare_seconds = self._timeout
        self._threads = min(request.settings.threads or len(os.sched_getaffinity(0)), MOST_THREADS)
        self._reads: UndefinedReads | None = None  # during a call
        self._commands = CommandWatch(self.findings, self.tracer.note if request.trace else None)
        self._table = image.dispatch_table()
        self._gaps: dict[tuple[str, str], list[Kernel]] = {}
        self._kernels: dict[int, Kernel] = {}
        self._is_repeating = False  # what is reported has been heard before

    def call(self, arguments: Sequence[Array]) -> list[Array]:
        entry, sites = Entry(self._runtime, self._image, arguments), self._image.program.sites.items()
        kernels = (self._kernel(number) for number, site in sites if isinstance(site, native.DispatchSite))
        is_repeatable = self._request.guards and all(kernel.is_repeatable for kernel in kernels)
        reads = self._reads = UndefinedReads(entry, self._target, self._threads)
        # In a program that runs only once, junk at least keeps the intended numbers from showing.
        littering = self._runtime.littering(NO_SITE if is_repeatable else EVERY_SITE, FILLINGS[0])
        try:
            with self._listening(), littering, self._runtime.time_limit(self._timeout):
                entry.initialize()
                self.seconds = 0.0
                elapsed = entry.call()
                self.seconds += elapsed
        except RunFailure:
            self.findings.update(enumerate(reads.unconfirmed()))
            raise
        results = entry.take_results()
        is_sought = is_repeatable and not self._seeks_non_finite
        self.findings.update(enumerate(reads.find(results) if is_sought else reads.unconfirmed()))
        self._reads = None  # it holds the arguments
        return results

    def bench(self, arguments: Sequence[Array]) -> Timing:
        """After `call`. Each sample covers a whole call, with allocating and releasing its results."""
        entry = Entry(self._runtime, self._image, arguments)
        samples: list[float] = []
        self._is_repeating, spent = True, 0.0
        with self._listening():
            while len(samples) < _LEAST_BENCH_RUNS or (spent < _BENCH_SECONDS and len(samples) < _MOST_BENCH_RUNS):
                self._progress(Progress("running", f"run {len(samples) + 1}", min(spent / _BENCH_SECONDS, 1.0)))
                with self._runtime.time_limit(self._timeout):
                    samples.append(entry.call(keeps_results=False))
                spent += samples[-1]
        return Timing(1e3 * statistics.median(samples), 1e3 * min(samples), len(samples))

    def dispatches(self) -> list[TimedDispatch]:
        return [
            TimedDispatch(site.name, site.op.location.span, _grid(row.grid), row.nanoseconds / 1e6, row.count)
            for row in self._table
            if row.count and (site := self._kernel(row.site).site)
        ]

    @contextlib.contextmanager
    def _listening(self) -> Iterator[None]:
        on_dispatch = self._untimed(self._on_dispatch) if self._request.guards else None
        self._progress(Progress("running", "running"))
        with self._runtime.listening(self._table, self._threads, self._untimed(self._on_report), on_dispatch):
            try:
                yield
            except StoppedError as error:
                row = self._runtime.running
                kernel, grid = (self._kernel(row.site), _grid(row.grid)) if row else (None, ())
                raise RunFailure(explain_stop(error.stop, self._target, kernel, grid, self._timeout)) from None
            finally:
                self._progress(Progress("reading", "reading the results"))

    def _untimed(self, listener: Listener) -> Listener:
        """Keeps a listener's time out of `seconds`, but for that of the kernel that it runs."""

        def listen(number: int, words: int, workgroup: int) -> None:
            row, before = self._runtime.running, self.seconds + time.perf_counter()
            spent = row.nanoseconds if row else 0
            listener(number, words, workgroup)
            self.seconds = before - time.perf_counter() + ((row.nanoseconds if row else 0) - spent) / 1e9

        return listen

    def _kernel(self, number: int) -> Kernel:
        if number not in self._kernels:
            site = self._image.program.sites[number]
            assert isinstance(site, native.DispatchSite)
            self._kernels[number] = Kernel(self._image, site)
        return self._kernels[number]

    def _on_dispatch(self, number: int, launch: int, _workgroup: int) -> None:
        if self.on_launch:
            self.on_launch(self._kernel(number).site, launch)
        dispatch = GuardedDispatch(self._runtime, self._kernel(number), launch)
        self._progress(Progress("running", f"running {dispatch.kernel.label}"))
        inputs = (buffer for buffer in dispatch.buffers if not buffer.facts.is_fresh)
        may_be_first = self._seeks_non_finite and all(find_non_finite(buffer.array) is None for buffer in inputs)
        dispatch.run(self._before_repeating)
        for position, finding in enumerate(dispatch.findings):
            self.findings.setdefault((number, finding.code, position), finding)
        for gap in dispatch.gaps():
            if dispatch.kernel not in (kernels := self._gaps.setdefault(gap, [])):
                kernels.append(dispatch.kernel)
                self.findings[gap] = findings.unguarded(kernels, *gap)
        if dispatch.unwritten is not None and self._reads and not self._reads.unwritten.get(number):
            self._reads.unwritten[number] = dispatch.unwritten
        self._is_repeating = False
        for buffer in dispatch.outputs:
            self._note_output(dispatch, buffer, may_be_first)
        self._stop_if_found()

    def _stop_if_found(self) -> None:
        """Watched code is slow, and the rest of it has nothing to add."""
        if self.first_non_finite:
            raise RunFailure(self.first_non_finite)

    def _note_output(self, dispatch: GuardedDispatch, buffer: GuardedBuffer, may_be_first: bool) -> None:
        writers, key = dispatch.writers(buffer), (dispatch.kernel.site.op, buffer.slot)
        self.writers.pop(key, None)
        if writers is not None and self._request.trace:
            self.writers[key] = writers, _grid(dispatch.grid)
        if may_be_first and not self.first_non_finite and (position := find_non_finite(buffer.array)) is not None:
            self.first_non_finite = findings.non_finite(dispatch.kernel, dispatch.grid, buffer, position, writers)

    def _before_repeating(self, seconds_spent: float) -> None:
        self._is_repeating = True
        granted = min(seconds_spent, self._spare_seconds)
        self._spare_seconds -= granted
        self._runtime.grant_time(granted)

    def _on_report(self, number: int, words: int, workgroup: int) -> None:
        site = self._image.program.sites[number]
        if isinstance(site, native.Observed):
            self._commands.hear(site, words_at(words, len(site.types)))
        elif isinstance(site, native.Fault):
            self._on_fault(site, words, None if site.names_workgroup else workgroup)
        elif isinstance(site, threads.Device) and (row := self._runtime.running):
            if finding := self.thread_listener.hear(site, words, self._kernel(row.site)):
                self._keep(finding)
        elif not self._is_repeating:
            self._on_values(number, site, words, workgroup)

    def _on_fault(self, site: native.Fault, words: int, workgroup: int | None) -> None:
        message, related = self._in_workgroup(site.describe(*words_at(words, len(site.types))), workgroup)
        fault = FAULT_RULES[site.kind].at(site.op.location, message, related=related)
        if site.is_fatal:
            raise RunFailure(fault)
        self._keep(fault)

    def _keep(self, finding: Diagnostic) -> None:
        self.findings.setdefault((finding.location.span, finding.code), finding)

    def _on_values(self, number: int, site: native.Site, words: int, workgroup: int) -> None:
        if self._reads:
            self._reads.hear(number, words)
        values = read_values(words, site.types)
        if isinstance(site, native.Trace) and self._is_picked(site):
            self.tracer.note(site, values[0])
        elif isinstance(site, native.Expectation) and (site.op not in self.checks or self.checks[site.op].passed):
            self.checks[site.op] = judge_check_op(site.op, values)
        elif isinstance(site, native.Print):
            lines = [site.label, *(_spell_printed(value, self._request.max_elements) for value in values)]
            os.write(STDOUT, "".join(f"{line}\n" for line in lines if line).encode())
        elif isinstance(site, native.NonFinite) and not self.first_non_finite:
            *operands, result = (spell_element(value, 0) for value in values)
            message, related = self._in_workgroup(f"makes {result} from {' and '.join(operands)}", workgroup)
            self.first_non_finite = codes.NON_FINITE.at(
                site.op.location, f"`{site.op.name}` {message}", related=related
            )
            self._stop_if_found()

    def _is_picked(self, site: native.Trace) -> bool:
        picked, row = self._request.workgroup, self._runtime.running
        if not site.in_kernel or picked is None or picked.dispatch is None or row is None:
            return True
        span: Span = self._kernel(row.site).site.op.location.span
        return span.start == picked.dispatch

    def _in_workgroup(self, message: str, workgroup: int | None) -> tuple[str, list[Related]]:
        if (row := self._runtime.running) is None:
            return message, []
        kernel, grid = self._kernel(row.site), _grid(row.grid)
        where = f" of {kernel.label}" if workgroup is None else f", in {kernel.spell_workgroup(workgroup, grid)}"
        return message + where, [kernel.dispatched_here(grid)]


def _grid(counts: Sequence[int]) -> native.Grid:
    return counts[0], counts[1], counts[2]


def _spell_printed(value: Array, max_elements: int) -> str:
    return spell_element(value, 0) if value.is_scalar else spell(value, max_elements)
