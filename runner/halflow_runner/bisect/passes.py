"""Names the pass that broke a program, from the log of `--mlir-print-ir-after-all`."""

from __future__ import annotations

import difflib
import itertools
import threading
from collections.abc import Sequence

from msgspec import structs

from halflow_compiler.checks.wording import count, listed, nearest_name
from halflow_compiler.model.executables import VARIANT
from halflow_runner.bisect.inputs import Clues
from halflow_runner.bisect.judging import Baseline, Judge, Judged
from halflow_runner.bisect.reproducers import reproduce_pass
from halflow_runner.bisect.rows import Bisection, BisectRow, Finding, is_named
from halflow_runner.bisect.stages import Replay, Stage, Subject
from halflow_runner.bisect.workers import Workers, start_workers
from halflow_runner.discovery.dumps import Dump, split_log
from halflow_runner.process.client import ProgressListener
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.outcomes import Launch, Progress
from halflow_runner.protocol.requests import FunctionCall, KernelCall, RunRequest
from halflow_runner.values.arrays import Array

_MOST_RECORDED_BYTES = 1 << 28


def bisect_log(
    request: RunRequest,
    *,
    dispatch: str | None = None,
    only_line: int | None = None,
    samples: Sequence[Array] = (),
    on_progress: ProgressListener | None = None,
    cancel: threading.Event | None = None,
) -> Bisection:
    """The request's text is the log. `only_line` is that of one header; `samples` are what `dispatch` should read.

    Raises RunRefusal.
    """
    log = request.text.replace("\r\n", "\n")
    if not (dumps := split_log(log)):
        raise RunRefusal(
            "no line starts with `// -----// IR Dump`. Give what `iree-compile --mlir-print-ir-after-all` prints as "
            "errors, or a model with `-- COMPILER_FLAGS` or --against=TRACE"
        )
    with start_workers(request, on_progress, cancel) as workers:
        search = _Search(log, request, workers, only_line)
        search.read([dump for dump in dumps if dump.line <= (only_line or dump.line)])
        search.judge(dispatch or (request.call.name if isinstance(request.call, KernelCall) else None), samples)
        return search.conclude()


class _Search:
    def __init__(self, log: str, request: RunRequest, workers: Workers, only_line: int | None) -> None:
        self._log = log
        self._request = request
        self._workers = workers
        self._only_line = only_line
        self._judge = Judge(log, request, workers)
        self._dumps: list[Dump] = []
        self._stages: list[Stage] = []
        self._judged: dict[tuple[Subject, str], tuple[Stage, Judged]] = {}  # identical stages run once

    def read(self, dumps: list[Dump]) -> None:
        replay, self._dumps = Replay(self._log), dumps
        for number, dump in enumerate(dumps):
            self._workers.report(Progress("parsing", f"reading dump {number + 1} of {len(dumps)}", number / len(dumps)))
            self._stages += replay.stages_after(dump)
        if not self._stages:
            raise RunRefusal("no dump holds a kernel or a public function")

    def judge(self, dispatch: str | None, samples: Sequence[Array]) -> None:
        subjects, call = self._choose(dispatch), self._request.call
        launches = self._record_launches() if any(subject.is_kernel for subject in subjects) else {}
        self._stages = [stage for stage in self._stages if stage.subject in subjects]
        distinct: dict[Subject, dict[str, Stage]] = {subject: {} for subject in subjects}
        for stage in self._stages:
            distinct[stage.subject].setdefault(stage.key, stage)
        wanted = {stage.key for stage in self._stages if self._only_line in (None, stage.dump.line)}
        total, given = sum(map(len, distinct.values())), call if isinstance(call, KernelCall) else KernelCall(None)
        for subject, stages in distinct.items():
            clues = Clues(given, launches.get(subject.name), samples) if subject.is_kernel else None
            for stage, judged in self._judge.judge_all(list(stages.values()), clues, lambda it: it.key in wanted):
                # Only the baseline of a guilty stage is needed again, and a large model has many.
                self._judged[subject, stage.key] = (
                    stage,
                    judged if judged.finding.is_bad else structs.replace(judged, baseline=None),
                )
                message = f"{len(self._judged)} of {total}: @{subject.name} after {stage.dump.pass_name}"
                self._workers.report(Progress("running", message, len(self._judged) / total))

    def _choose(self, dispatch: str | None) -> list[Subject]:
        subjects, call = list(dict.fromkeys(stage.subject for stage in self._stages)), self._request.call
        kernels = [each for each in subjects if each.is_kernel]
        if dispatch:
            name = dispatch.rpartition("::")[2].removeprefix("@")
            exact = [each for each in kernels if each.name == name]
            kernels = exact or [each for each in kernels if is_named(each.name, name)]
            if not kernels:
                raise RunRefusal(_describe_missing("dispatch", name, [it.name for it in subjects if it.is_kernel]))
        if isinstance(call, KernelCall) and len(kernels) > 1 and call != KernelCall(call.name):
            raise RunRefusal(f"say with --dispatch which kernel the flags are for: {listed(it.name for it in kernels)}")
        if dispatch or isinstance(call, KernelCall):
            return kernels
        return [*self._functions(), *kernels]

    def _functions(self) -> list[Subject]:
        functions = list(dict.fromkeys(stage.subject for stage in self._stages if not stage.subject.is_kernel))
        call = self._request.call
        name = call.name.removeprefix("@") if isinstance(call, FunctionCall) and call.name else None
        if name and Subject(name, False) not in functions:
            raise RunRefusal(_describe_missing("function", name, [each.name for each in functions]))
        if not name and isinstance(call, FunctionCall) and call.inputs:
            if not functions:
                raise RunRefusal("the log holds no host function to take --input; a kernel takes --binding")
            name = "main" if Subject("main", False) in functions else None
        return [each for each in functions if name in (None, each.name)]

    def _record_launches(self) -> dict[str, Launch]:
        """From the first program whose kernels have their layouts. Its data is kept if it comes from the user's."""
        call, launches = self._request.call, dict[str, Launch]()
        most = _MOST_RECORDED_BYTES if isinstance(call, FunctionCall) and call.inputs else 0
        for function in self._functions():
            stages = (stage for stage in self._stages if stage.subject == function)
            stage = next((it for it in stages if any(path[-1].kind == VARIANT for path in it.file.paths())), None)
            if stage and (most or "hal.interface.constant.load" in stage.text(self._log)):
                found = self._judge.start(stage, None, recorded_bytes=most)
                launches = (found.outcome.launches if isinstance(found, Baseline) else {}) | launches
        return launches

    def _finding(self, stage: Stage) -> Finding:
        judged = self._judged.get((stage.subject, stage.key))
        return judged[1].finding if judged else Finding("skipped")

    def conclude(self) -> Bisection:
        stages = [stage for stage in self._stages if self._only_line in (None, stage.dump.line)]
        rows = [self._row(list(group)) for _, group in itertools.groupby(stages, key=lambda stage: stage.dump)]
        guilty: dict[Subject, Stage] = {}
        for stage in stages:
            # A broken kernel breaks the functions that dispatch it, and a function may break before its kernels exist.
            if self._finding(stage).is_bad and (stage.subject.is_kernel or not guilty):
                guilty.setdefault(stage.subject, stage)
        if not guilty:
            return _acquittal(rows)
        first = next(iter(guilty.values()))
        result = Bisection(rows, [self._accuse(stage) for stage in guilty.values()])
        before, baseline = self._last_good(first), self._judged[first.subject, first.key][1].baseline
        if before is None or baseline is None:
            return result
        texts = before.text(self._log), first.text(self._log)
        old, new = (f"line {stage.dump.line}: {stage.dump.pass_name}" for stage in (before, first))
        diff = "".join(difflib.unified_diff(texts[0].splitlines(True), texts[1].splitlines(True), old, new))
        return structs.replace(
            result, diff=diff, reproducer=reproduce_pass(*texts, first, baseline, result.conclusions)
        )

    def _row(self, stages: list[Stage]) -> BisectRow:
        """A function that gives the same has also run the kernels that could not run alone."""
        changed = [stage for stage in stages if self._judged[stage.subject, stage.key][0] is stage] or stages
        bad = [stage for stage in stages if self._finding(stage).is_bad]
        functions = [stage for stage in changed if not stage.subject.is_kernel]
        skipped = [stage for stage in functions or changed if self._finding(stage).status == "skipped"]
        errors = [error for stage in bad[:1] or changed if (error := self._finding(stage).error) is not None]
        stage = (bad or skipped or changed)[0]
        dump, finding, error = stage.dump, self._finding(stage), max(errors, default=None)
        return BisectRow(
            dump.title, dump.line, finding.status, finding.message, error, stage.subject.name, dump.pass_name
        )

    def _last_good(self, bad: Stage) -> Stage | None:
        earlier = (it for it in reversed(self._stages) if it.subject == bad.subject and it.dump.line < bad.dump.line)
        return next((it for it in earlier if self._is_trusted(it)), None)

    def _is_trusted(self, stage: Stage) -> bool:
        judged = self._judged.get((stage.subject, stage.key))
        return bool(
            judged and not judged[1].finding.is_bad and (judged[1].finding.status == "same" or judged[1].is_baseline)
        )

    def _accuse(self, bad: Stage) -> str:
        name, finding, good = f"@{bad.subject.name}", self._finding(bad), self._last_good(bad)
        if good is None:
            return f"{name} is wrong in the earliest dump that runs, at line {bad.dump.line}: {finding.message}"
        between = (it for it in self._stages if good.dump.line < it.dump.line < bad.dump.line and it.key != good.key)
        own = [it for it in between if it.subject == bad.subject or not bad.subject.is_kernel]
        unsure = {it.key: it for it in reversed(own) if self._finding(it).status != "same"}
        suspects = [self._maker_of(it.dump) for it in sorted([*unsure.values(), bad], key=lambda it: it.dump.line)]
        suspects = list(dict.fromkeys(suspects))
        later = [self._finding(it) for it in self._stages if it.subject == bad.subject and it.dump.line > bad.dump.line]
        judged = [each for each in later if each.status != "skipped"]
        ending = " A later pass hides it again." if judged and not judged[-1].is_bad else ""
        if len(suspects) == 1:
            return f"{suspects[0].pass_name} (line {suspects[0].line}) breaks {name}: {finding.message}.{ending}"
        first, last = (f"{it.pass_name} (line {it.line})" for it in (suspects[0], suspects[-1]))
        why = "The dumps between them were skipped."
        return f"One of the passes from {first} to {last} breaks {name}: {finding.message}. {why}{ending}"

    def _maker_of(self, dump: Dump) -> Dump:
        """What a dump shows before its pass was made by the pass before."""
        position = self._dumps.index(dump)
        return self._dumps[position - 1] if dump.is_before and position else dump


def _acquittal(rows: list[BisectRow]) -> Bisection:
    skipped = [row for row in rows if row.status == "skipped"]
    if not any(row.status == "same" and row.error is not None for row in rows):
        reason = f": {skipped[0].message}" if skipped else ""
        return Bisection(rows, [f"No two dumps could be compared{reason}."], is_complete=len(rows) > len(skipped) == 0)
    conclusions = [f"No pass changes the results in the {count(len(rows) - len(skipped), 'dump')} that were judged."]
    if skipped:
        names = listed(dict.fromkeys(row.pass_name for row in skipped))
        conclusions.append(f"Nothing is known about the {count(len(skipped), 'skipped dump')}: {names}.")
    return Bisection(rows, conclusions)


def _describe_missing(noun: str, name: str, names: list[str]) -> str:
    close = nearest_name(name, names)
    return f"the log has no {noun} @{name}; " + (
        f"did you mean @{close}?" if close else f"it has {listed(names) or 'none'}"
    )
