"""One request, from the analysed text to its outcome."""

from __future__ import annotations

import contextlib
import itertools
import operator
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from msgspec import structs

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.suppression import without_suppressed
from halflow_compiler.backend import native
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Severity, span_of
from halflow_compiler.lower.entries.program import emit_program
from halflow_parser.ir.tree import Location, Op
from halflow_runner.discovery import selection
from halflow_runner.discovery.comments import Flag, unheeded_flags
from halflow_runner.discovery.dumps import split_log
from halflow_runner.execution.call import Execution
from halflow_runner.execution.expectations import ResultJudge
from halflow_runner.execution.oracle import Oracle
from halflow_runner.execution.preparing import (
    Invocation,
    ProgramCache,
    compile_options,
    prepare,
    refusal,
    values_to_save,
)
from halflow_runner.execution.recording import LaunchRecorder
from halflow_runner.execution.tracing import fused_values
from halflow_runner.execution.writers import Origin, origin_of, result_origins, with_writers
from halflow_runner.guards.kernels import spell_grid
from halflow_runner.machine.linking import Image
from halflow_runner.machine.objects import files_behind
from halflow_runner.machine.plugins import Plugins
from halflow_runner.machine.runtime import Runtime
from halflow_runner.machine.streams import STDERR, STDOUT, silenced
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure, RunRefusal
from halflow_runner.protocol.outcomes import Outcome, Progress, Status, Traced
from halflow_runner.protocol.requests import RunRequest
from halflow_runner.values.arrays import Array
from halflow_runner.values.reading import ValueReader
from halflow_runner.values.showing import file_content, find_non_finite, show

_MOST_STATIC_ERRORS = 20


class Job:
    def __init__(
        self,
        request: RunRequest,
        analysis: Analysis,
        programs: ProgramCache,
        runtime: Runtime,
        progress: Callable[[Progress], None],
        started: float,
    ) -> None:
        self.may_leave_state = False  # in a library, which a later run in this process would see
        self._cleanup = contextlib.ExitStack()
        self._request = request
        self._analysis = analysis
        self._programs = programs
        self._runtime = runtime
        self._progress = progress
        self._started = started
        self._diagnostics: list[Diagnostic] = []
        self._files: set[Path] = set()
        self._outcome = Outcome(status="ok")

    def run(self) -> Outcome:
        try:
            with self._cleanup:
                self._run(self._choose_target())
        except RunRefusal as error:
            return self._end("refused", str(error))
        except native.LoweringError as error:
            return self._fail(
                codes.UNSUPPORTED.at(error.location, error.message, related=error.related, help=error.help)
            )
        except RunFailure as failure:
            return self._fail(*failure.diagnostics)
        problems = [each.message for each in self._outcome.expectations if not each.passed]
        problems += [each.message for each in self._outcome.comparisons if not each.agrees]
        return self._end("failed", problems[0]) if problems else self._end("ok", "")

    def _fail(self, *errors: Diagnostic) -> Outcome:
        # A static error that did not stop the run says nothing new once the run has met it.
        met = {error.location.op for error in errors}
        self._diagnostics = [
            *(each for each in self._diagnostics if each.location.op not in met or each.code.startswith("run/")),
            *errors,
        ]
        return self._end("failed", errors[0].message)

    def _end(self, status: Status, message: str) -> Outcome:
        errors = [each for each in self._diagnostics if each.severity is Severity.ERROR]
        others = [each for each in self._diagnostics if each.severity is not Severity.ERROR]
        shown = [*without_suppressed(others, self._analysis.file, self._request.settings), *errors]
        reports = [each.with_spans(span_of) for each in shown]
        unmet = (each for each in self._outcome.expectations if not each.passed)
        reports += [codes.EXPECTATION.at(each.span, each.message) for each in unmet if each.span]
        return structs.replace(
            self._outcome,
            status=status,
            message=message,
            reports=tuple(reports),
            files=tuple(sorted({file.absolute() for file in self._files})),
        )

    def _note(self, **fields: Any) -> None:
        self._outcome = structs.replace(self._outcome, **fields)

    def _choose_target(self) -> Op:
        if self._request.from_comments:
            self._request = selection.with_defaults(self._analysis.file, self._request)
        try:
            target = selection.find_target(self._analysis.file, self._request)
        except selection.NotFoundError:
            # What is looked for may be what cannot be read.
            if errors := [each for each in self._analysis.diagnostics() if each.code.startswith("syntax/")]:
                raise RunFailure(*errors[:_MOST_STATIC_ERRORS]) from None
            raise
        self._note(name=target.symbol or "", span=target.location.span)
        if target.document.is_dump and len(self._analysis.file.documents) > 2:
            message = f"this ran the dump `{split_log(target.document.extent.text.lstrip())[0].title}`, and no other"
            self._diagnostics.append(codes.NOTE.at(target.location, message, help="`halflow bisect` runs them all"))
        self._progress(Progress("checking", "checking"))
        stopping, harmless = selection.static_errors(self._analysis, target, guards=self._request.guards)
        if stopping:
            raise RunFailure(*stopping[:_MOST_STATIC_ERRORS])
        self._diagnostics += [structs.replace(error, severity=Severity.WARNING) for error in harmless]
        return target

    @property
    def _directory(self) -> Path:
        request = self._request
        return request.directory or (request.path.parent if request.path else Path())

    def _run(self, target: Op) -> None:
        request = self._request
        self._files |= {self._directory / each.removeprefix("embedded:").partition("?")[0] for each in request.plugins}
        self._files |= {self._directory / each.split("=", 1)[-1] for each in request.parameters}
        to_save = values_to_save(target, [name for name in request.save if name.startswith("%")])
        self._diagnostics += map(_unheeded, unheeded_flags(self._analysis.file.lines), itertools.repeat(target))
        reader = ValueReader(self._directory)
        self._cleanup.callback(self._note_reading, reader, target)
        invocation = prepare(target, request, reader)
        oracle = Oracle(request, invocation, self._directory) if request.compare_iree else None
        options = compile_options(request, invocation, self._directory)
        if request.emit:
            self._note(code=emit_program(invocation.subject, options, request.emit))
            return
        execution, program = self._link(invocation, options)
        self._note(started=True, compile_ms=1e3 * (time.perf_counter() - self._started))
        execution.tracer.whole = dict.fromkeys(to_save)
        if request.recorded_bytes is not None:
            recorder = LaunchRecorder(request.recorded_bytes)
            execution.on_launch = recorder.note
            self._note(launches=recorder.launches)
        try:
            results = execution.call(invocation.arguments)
        finally:
            self._gather(execution, invocation, program)
        self._show_results(execution, result_origins(invocation, program), results)
        self._note(result_names=invocation.result_names(program))
        verdicts = ResultJudge(request, results, self._outcome.result_names, reader.anew()).verdicts()
        self._note(expectations=(*self._outcome.expectations, *verdicts))
        is_as_expected = bool(verdicts) and all(verdict.passed for verdict in verdicts)
        if request.guards and not is_as_expected and any(find_non_finite(each) is not None for each in results):
            self._seek_non_finite(invocation, options)
        if oracle:
            self._compare(oracle, results, invocation.result_slots(program) if invocation.is_export else [])
        if request.bench:
            del results
            self._note(timing=execution.bench(invocation.arguments))

    def _note_reading(self, reader: ValueReader, target: Op) -> None:
        self._files |= reader.files
        advice = "as in IREE, the numbers are taken in their order and the brackets are ignored"
        doubts = dict.fromkeys(reader.doubts)
        self._diagnostics += [
            codes.NOTE.at(target.location, it, help=advice, severity=Severity.WARNING) for it in doubts
        ]

    def _compare(self, oracle: Oracle, results: list[Array], slots: list[int]) -> None:
        self._progress(Progress("comparing", "running IREE"))
        self._note(comparisons=oracle.compare(results, slots))
        if not slots and not all(each.agrees for each in self._outcome.comparisons):
            self._progress(Progress("comparing", "tracing IREE's dispatches"))
            self._note(iree_trace=oracle.trace(len(results)))

    def _link(self, invocation: Invocation, options: native.Options) -> tuple[Execution, native.Program]:
        request = self._request
        self._progress(Progress("compiling", "compiling"))

        def on_piece(done: int, total: int) -> None:
            self._progress(Progress("compiling", f"compiling {done} of {total}", done / max(total, 1)))

        try:
            program = invocation.adapt(self._programs.compile(invocation.subject, options, on_piece))
        except native.LoweringError as error:
            is_about_flags = invocation.is_export and error.location.op is invocation.target
            raise (refusal(error) if is_about_flags else error) from None
        self._files.update(files_behind(program, request.path, request.settings))
        self.may_leave_state = True  # for all we know, if linking fails
        plugins = Plugins(request.plugins, self._directory, self._runtime)
        self._cleanup.callback(plugins.close)
        image = Image(program, self._runtime, plugins, request.path, request.settings)
        self.may_leave_state = image.may_keep_state
        self._diagnostics += [note for note in image.notes if note not in self._diagnostics]
        execution = Execution(
            self._runtime, image, invocation.target, request, self._progress, seeks_non_finite=options.watch_floats
        )
        return execution, program

    def _gather(self, execution: Execution, invocation: Invocation, program: native.Program) -> None:
        """What is known whether or not the call returned."""
        notes = ((note.location, note.message) for note in program.notes)
        self._diagnostics += [codes.NOTE.at(where, message) for where, message in notes if isinstance(where, Location)]
        self._diagnostics += execution.findings.values()
        self._note_missing_workgroup(execution, invocation.target)
        self._save((value.name, array) for value, array in execution.tracer.whole.items() if array)
        values: list[Traced] = [
            structs.replace(traced, value=with_writers(traced.value, execution, origin_of(value)))
            for value, traced in execution.tracer.traced()
            if traced.value
        ]
        if self._request.trace and not invocation.is_export:
            values += fused_values(invocation.target, program)
        self._note(
            values=tuple(sorted(values, key=lambda traced: traced.span)),
            dispatches=tuple(execution.dispatches()),
            expectations=tuple(execution.checks.values()),
        )

    def _note_missing_workgroup(self, execution: Execution, target: Op) -> None:
        picked, grids = self._request.workgroup, dict.fromkeys(each.grid for each in execution.dispatches())
        was_met = any(traced.in_kernel for _, traced in execution.tracer.traced())  # a loop may deal out more of them
        if picked and grids and not was_met and not any(all(map(operator.lt, picked.id, grid)) for grid in grids):
            message = f"there is no workgroup {picked.id} in a grid of {listed(map(spell_grid, grids))}"
            self._diagnostics.append(codes.NOTE.at(target.location, message))

    def _show_results(self, execution: Execution, origins: dict[int, Origin | None], results: list[Array]) -> None:
        request = self._request
        shown = [show(result, request.max_elements, request.max_result_bytes) for result in results]
        self._save((str(number), result) for number, result in enumerate(results))
        self._note(
            finished=True,
            run_ms=1e3 * execution.seconds,
            results=tuple(with_writers(each, execution, origins.get(n)) for n, each in enumerate(shown)),
        )

    def _save(self, values: Iterable[tuple[str, Array]]) -> None:
        forms, most = self._request.save, self._request.max_elements
        contents = {name: file_content(array, forms[name], most) for name, array in values if name in forms}
        self._note(saved=self._outcome.saved | contents)

    def _seek_non_finite(self, invocation: Invocation, options: native.Options) -> None:
        """Runs again, with every float op watched."""
        watching = structs.replace(options, watch_floats=True, trace=False, picked=None)
        execution, _ = self._link(invocation, watching)
        # What kernels print has been shown once, and watching may make them too slow for the time limit.
        with silenced(STDOUT, STDERR), contextlib.suppress(RunFailure):
            execution.call(invocation.arguments)
        if execution.first_non_finite:
            self._diagnostics.append(execution.first_non_finite)


def _unheeded(flag: Flag, target: Op) -> Diagnostic:
    place = Location(target, flag.span.start - target.start, flag.span.end - target.start)
    message = f"--{flag.name} may change IREE's result, and this run is without it"
    advice = "run what `iree-compile --compile-to=flow` makes with that flag"
    return codes.NOTE.at(place, message, help=advice, severity=Severity.WARNING)
