"""Runs the stages of one subject, and holds each against the earliest."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from halflow_compiler.model.errors import LoweringError
from halflow_compiler.model.lone_exports import require_export
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.tree import Op
from halflow_parser.text.lines import LineIndex
from halflow_runner.bisect.inputs import Clues, Inputs, function_inputs, kernel_inputs
from halflow_runner.bisect.rounding import Reference, Results
from halflow_runner.bisect.rows import Finding
from halflow_runner.bisect.stages import Stage
from halflow_runner.bisect.workers import Workers, guard_reports, trouble_in
from halflow_runner.discovery.selection import find_target
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.outcomes import Outcome
from halflow_runner.protocol.requests import FunctionCall, KernelCall, RunRequest
from halflow_runner.values.arrays import Array
from halflow_runner.values.showing import find_non_finite


class Baseline(Struct, frozen=True, eq=False):
    """The earliest stage that runs, of those that take the same inputs."""

    stage: Stage
    inputs: Inputs
    outcome: Outcome
    reference: Reference

    @property
    def excused(self) -> set[str]:
        """What its own guards report convicts no later stage."""
        return {each.code for each in guard_reports(self.outcome)}


class Judged(Struct, frozen=True):
    finding: Finding
    baseline: Baseline | None = None  # that it was held against
    is_baseline: bool = False


class Judge:
    def __init__(self, log: str, request: RunRequest, workers: Workers) -> None:
        self._log = log
        self._lines = LineIndex(log)
        self._request = request
        self._workers = workers
        self._directory = request.directory or (request.path.parent if request.path else Path())

    def judge_all(
        self, stages: Sequence[Stage], clues: Clues | None, is_wanted: Callable[[Stage], bool]
    ) -> Iterator[tuple[Stage, Judged]]:
        """For distinct stages of one subject, in their order. Those not wanted may be left out."""
        earlier: Baseline | None = None
        for group in _by_interface(stages):
            pending = iter(group)
            for stage in pending if any(map(is_wanted, group)) else ():
                found = self.start(stage, clues)
                if isinstance(found, Finding):
                    yield stage, Judged(found)
                    continue
                yield stage, Judged(self._carried_over(earlier, found), is_baseline=True)
                rest, earlier = list(filter(is_wanted, pending)), found
                findings = self._follow(found, rest, stages)
                yield from ((each, Judged(finding, found)) for each, finding in zip(rest, findings, strict=True))

    def start(self, stage: Stage, clues: Clues | None, **fields: Any) -> Baseline | Finding:
        """Runs a stage on the first inputs that suit it, or says why it cannot be a baseline."""
        text, tried = stage.text(self._log), list[tuple[Inputs, Outcome]]()
        expected = self._request.expected if (clues is not None) == isinstance(self._request.call, KernelCall) else ()
        try:
            call = KernelCall(stage.call_name) if clues else FunctionCall(stage.call_name)
            target = find_target(SourceFile(text), RunRequest(text=text, call=call))
            for inputs in self._inputs_for(target, clues):
                outcome = self._workers.run(text, inputs.call_to(stage.call_name), expected=expected, **fields)
                tried.append((inputs, outcome))
                if not guard_reports(outcome) and not any(map(_has_non_finite, inputs.results_of(outcome).values())):
                    break
            else:
                inputs, outcome = next((each for each in tried if each[1].finished), tried[0])
        except RunRefusal as error:
            return Finding("skipped", str(error))
        except LoweringError as error:
            return Finding("skipped", error.message + (f"; {error.help}" if error.help else ""))
        if not outcome.finished and (trouble := trouble_in(outcome, functools.partial(self._line_of, stage))):
            if trouble.is_bad and inputs.is_generated:
                return Finding("skipped", f"no generated inputs suit it, so give your own: {trouble.message}")
            return trouble

        def rerun(values: list[Array]) -> Results | None:
            again = self._workers.run(text, structs.replace(inputs, values=values).call_to(stage.call_name))
            return inputs.results_of(again) if again.finished else None

        reference = Reference(
            target.document, inputs.values, inputs.results_of(outcome), rerun, self._request.tolerances
        )
        return Baseline(stage, inputs, outcome, reference)

    def _inputs_for(self, target: Op, clues: Clues | None) -> Iterator[Inputs]:
        if clues:
            return kernel_inputs(require_export(target), clues, self._directory)
        return function_inputs(target, self._request.call, self._directory)

    def _carried_over(self, earlier: Baseline | None, new: Baseline) -> Finding:
        """The verdict on a baseline itself."""
        if unmet := next((each for each in new.outcome.expectations if not each.passed), None):
            return Finding("differs", unmet.message)
        if earlier is None:
            reports = "".join(f", in spite of {each.code}: {each.message}" for each in guard_reports(new.outcome)[:1])
            return Finding("same", f"later dumps are compared with this one{reports}")
        if earlier.inputs.call_to("") == new.inputs.call_to(""):
            finding = earlier.reference.judge(new.reference.results, has_exact_inputs=True)
            if finding.status == "same":
                return finding
        return Finding("skipped", "it lays out its inputs in another way, so later dumps are compared with this one")

    def _follow(self, baseline: Baseline, wanted: list[Stage], stages: Sequence[Stage]) -> Iterator[Finding]:
        """The verdicts on the stages after a baseline. They run side by side, and are judged in their order."""
        finding, reordered = Finding("same"), None
        for stage, results in zip(
            wanted, self._workers.map(functools.partial(self._run, baseline), wanted), strict=True
        ):
            was_bad, finding = finding.is_bad, _compare(baseline, results)
            if finding.is_bad and not was_bad and (revised := stage.with_next_export(stages)):
                again = self._run(baseline, revised)
                if not isinstance(again, Finding) and not (retried := _compare(baseline, again)).is_bad:
                    results, finding = again, retried
            if finding.status == "skipped" and not isinstance(results, Finding):
                # Only the pass that moved the results is in doubt, and not those that keep them there.
                if reordered and baseline.reference.are_close(results, reordered):
                    finding = Finding("same", "", finding.error)
                reordered = results
            yield finding

    def _run(self, baseline: Baseline, stage: Stage) -> Results | Finding:
        outcome = self._workers.run(stage.text(self._log), baseline.inputs.call_to(stage.call_name))
        trouble = trouble_in(outcome, functools.partial(self._line_of, stage), baseline.excused)
        return trouble or baseline.inputs.results_of(outcome)

    def _line_of(self, stage: Stage, offset: int) -> int:
        """In the log, for an offset in the stage's text."""
        for start, text in stage.chunks(self._log):
            if offset < len(text):
                return self._lines.line_of(start) + text.count("\n", 0, offset) + 1
            offset -= len(text)
        return stage.dump.line


def _compare(baseline: Baseline, results: Results | Finding) -> Finding:
    if isinstance(results, Finding):
        return results
    finding = baseline.reference.judge(results, has_exact_inputs=True)
    if finding.is_bad and baseline.excused:
        why = f"the earliest dump's results are not defined ({min(baseline.excused)}), so this may be right"
        return Finding("skipped", f"{why}: {finding.message}", finding.error)
    return finding


def _by_interface(stages: Sequence[Stage]) -> list[list[Stage]]:
    """A stage whose interface is not known has that of the one before."""
    interfaces: list[Any] = [stage.interface for stage in stages]
    known: Iterator[Any] = itertools.accumulate(interfaces, lambda old, new: old if new is None else new)
    pairs = zip(known, stages, strict=True)
    return [[stage for _, stage in group] for _, group in itertools.groupby(pairs, key=lambda pair: pair[0])]


def _has_non_finite(array: Array) -> bool:
    return find_non_finite(array) is not None
