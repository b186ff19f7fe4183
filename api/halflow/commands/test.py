"""`halflow test`."""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec

from halflow.checking import InputError, open_file
from halflow.paths import mlir_files
from halflow.reports import to_report
from halflow.run_flags import add_machine_flags, with_flags, with_run_flags
from halflow.running import print_outcome_reports, run_with_progress
from halflow_compiler.analysis.file import Analysis
from halflow_compiler.diagnostics import Severity
from halflow_compiler.model.executables import module_members
from halflow_parser.text.lines import LineIndex
from halflow_runner.discovery.listing import list_runnables
from halflow_runner.process.client import Runner
from halflow_runner.protocol.outcomes import Outcome


class _TestResult(msgspec.Struct):
    file: str
    name: str
    status: Literal["pass", "fail", "error"]
    message: str = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, or a folder to search for .mlir files")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    add_machine_flags(parser)


def main(options: argparse.Namespace) -> int:
    verdicts: list[_TestResult] = []
    is_unreadable = False
    with Runner() as runner:
        runner.start()
        for path in mlir_files(options.paths):
            try:
                verdicts += _test_file(runner, path, options)
            except InputError as error:
                print(f"halflow: {error}", file=sys.stderr)
                is_unreadable = True
    tally: Counter[str] = Counter(verdict.status for verdict in verdicts)
    if options.format == "json":
        print(json.dumps(msgspec.to_builtins(verdicts), indent=2))
    else:
        words = (("pass", "passed"), ("fail", "failed"), ("error", "could not run"))
        print(", ".join(f"{tally[status]} {word}" for status, word in words if tally[status]) or "no tests found")
    return 2 if is_unreadable else int(tally["pass"] < len(verdicts))


def _test_file(runner: Runner, path: Path, options: argparse.Namespace) -> Iterator[_TestResult]:
    source, settings = open_file(path)
    analysis = Analysis(source.text, path.absolute(), with_flags(settings, options))
    for verdict, outcome in _verdicts(runner, analysis, str(path), options):
        if options.format == "text":
            message = f": {verdict.message}" if verdict.message else ""
            print(f"{verdict.status.upper():5} {path}{verdict.name and f' @{verdict.name}'}{message}")
            if outcome is not None:
                sys.stdout.write(outcome.output if verdict.status != "pass" else "")
                print_outcome_reports(outcome, str(path), source.text)
        yield verdict


def _verdicts(
    runner: Runner, analysis: Analysis, file: str, options: argparse.Namespace
) -> Iterator[tuple[_TestResult, Outcome | None]]:
    listing, lines = list_runnables(analysis.file), analysis.file.lines
    tests = [(runnable, case) for runnable in listing.runnables for case in runnable.cases if case.is_test]
    for case in (*listing.orphans, *(case for _, case in tests)):
        if case.is_test and case.problem:
            yield _TestResult(file, case.name, "error", case.problem), None
    for runnable, case in tests:
        if not case.problem:
            request = runnable.request(case, analysis.path, analysis.settings)
            outcome = run_with_progress(runner.run, with_run_flags(request, options))
            yield _judge(outcome, file, case.name, lines), outcome
    if problem := _unreadable_test(analysis, file):
        yield _TestResult(file, "", "error", problem), None


def _judge(outcome: Outcome, file: str, name: str, lines: LineIndex) -> _TestResult:
    if outcome.status == "ok":
        return _TestResult(file, name, "pass")
    error = next((report for report in outcome.reports if report.severity is Severity.ERROR), None)
    place = f"line {lines.line_of(error.location.start) + 1}: " if error else ""
    return _TestResult(file, name, "fail" if outcome.started else "error", place + outcome.message)


def _unreadable_test(analysis: Analysis, file: str) -> str | None:
    """A test whose function cannot be read is in no listing, and must not pass by being left out."""
    broken = [op for document in analysis.file.documents for op in module_members(document) if not op.understood]
    for op in broken:
        if any(inner.name.startswith("check.") for inner in op.walk()) or "CHECK: " in op.extent.text:
            errors = (each for each in analysis.diagnostics_of([op]) if each.severity is Severity.ERROR)
            if error := next(errors, None):
                return f"line {to_report(error, file, analysis.file.lines).line}: {error.message}"
    return None
