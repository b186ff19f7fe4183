"""An outcome as the client gets it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

from msgspec import Struct

from halflow_compiler.diagnostics import Severity
from halflow_lsp.runs.protocol import Problem, RunAnswer, RunArguments, Status, ValueInfo
from halflow_parser.ir.tree import Span
from halflow_parser.text.lines import LineIndex
from halflow_runner.protocol.outcomes import Outcome, Shown
from halflow_runner.protocol.tensors import TensorBytes


class Listed(Struct, frozen=True):
    """A value that the client may look into."""

    name: str
    span: Span | None
    shown: Shown
    expected: TensorBytes | None = None
    differs: TensorBytes | None = None  # a byte for each element


def list_values(outcome: Outcome, results_at: Span | None) -> list[Listed]:
    """The results first. Without an expectation, a result is held against IREE's, if that was asked for."""
    references = {number: (each.theirs.tensor, each.differs) for number, each in enumerate(outcome.comparisons)}
    for verdict in sorted(outcome.expectations, key=lambda verdict: not verdict.passed):
        if verdict.expected and verdict.result is not None:
            references[verdict.result] = verdict.expected, verdict.differs
    references = {number: pair for number, pair in references.items() if all(pair)}
    results = enumerate(zip(outcome.result_names, outcome.results, strict=True))
    return [
        *(Listed(name, results_at, shown, *references.get(number, ())) for number, (name, shown) in results),
        *(Listed(each.name, each.span, each.value) for each in outcome.values if each.value and not each.in_kernel),
    ]


def answer_for(
    outcome: Outcome, values: list[Listed], lines: LineIndex, arguments: RunArguments, number: int, version: int
) -> RunAnswer:
    def line_of(span: Span | None) -> int:
        span = span or outcome.span
        return lines.line_of(span.start) if span else 0

    def describe(value: Listed) -> ValueInfo:
        shape = tuple(map(int, itertools.takewhile(str.isdigit, value.shown.type.split("x"))))
        differing = value.differs.data.count(1) if value.differs else None
        first = _index_of(value.differs.data.index(1), shape) if value.differs and differing else None
        return ValueInfo(
            value.name, value.shown.type, shape, value.shown.summary, line_of(value.span), differing, first
        )

    return RunAnswer(
        results=[result.text for result in outcome.results],
        status=_status(outcome),
        problems=_problems(outcome, line_of),
        values=[describe(value) for value in values],
        milliseconds=outcome.run_ms,
        request=arguments,
        run=number,
        version=version,
        code=outcome.code or None,
    )


def _status(outcome: Outcome) -> Status:
    if outcome.status == "ok":
        return "pass" if outcome.expectations else "done"
    if outcome.status == "cancelled":
        return "cancelled"
    return "fail" if outcome.finished and not all(each.passed for each in outcome.expectations) else "error"


def _problems(outcome: Outcome, line_of: Callable[[Span | None], int]) -> list[Problem]:
    """The gravest first."""
    problems = [Problem(each.message, line_of(each.location), each.severity) for each in outcome.reports]
    failed = (each for each in outcome.expectations if not each.passed)
    problems += [Problem(each.message, line_of(each.span), Severity.ERROR) for each in failed]
    if outcome.status != "ok" and not any(problem.message in outcome.message for problem in problems):
        problems.insert(0, Problem(outcome.message, line_of(outcome.span), Severity.ERROR))
    distinct = {(problem.message, problem.line): problem for problem in problems}
    return sorted(distinct.values(), key=lambda problem: list(Severity).index(problem.severity))


def _index_of(position: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(position // math.prod(shape[at + 1 :]) % size for at, size in enumerate(shape))
