"""`halflow test`."""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from halflow.checking import InputError
from halflow.opening import open_to_run
from halflow.paths import mlir_files
from halflow.run_flags import add_machine_flags, announced, with_flags, with_run_flags
from halflow.running import print_outcome_reports, run_with_progress
from halflow_compiler.analysis.file import Analysis
from halflow_compiler.diagnostics import Severity
from halflow_parser.text.lines import LineIndex
from halflow_runner.discovery.tests import Status, list_tests, status_of
from halflow_runner.process.client import Runner
from halflow_runner.protocol.outcomes import Outcome


class _TestResult(msgspec.Struct):
    file: str
    name: str
    status: Status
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
    opened = announced(open_to_run(path))
    analysis = Analysis(opened.text, opened.path, with_flags(opened.settings, options))
    for verdict, outcome in _verdicts(runner, analysis, str(path), options):
        if options.format == "text":
            message = f": {verdict.message}" if verdict.message else ""
            print(f"{verdict.status.upper():5} {path}{verdict.name and f' @{verdict.name}'}{message}")
            if outcome is not None:
                sys.stdout.write(outcome.output if verdict.status != "pass" else "")
                print_outcome_reports(outcome, opened.label, opened.text)
        yield verdict


def _verdicts(
    runner: Runner, analysis: Analysis, file: str, options: argparse.Namespace
) -> Iterator[tuple[_TestResult, Outcome | None]]:
    for test in list_tests(analysis.file):
        if test.problem or test.runnable is None:
            yield _TestResult(file, test.name, "error", test.problem or ""), None
            continue
        request = test.runnable.request(test.case, analysis.path, analysis.settings)
        outcome = run_with_progress(runner.run, with_run_flags(request, options))
        yield _TestResult(file, test.name, status_of(outcome), _explain(outcome, analysis.file.lines)), outcome


def _explain(outcome: Outcome, lines: LineIndex) -> str:
    error = next((report for report in outcome.reports if report.severity is Severity.ERROR), None)
    return (f"line {lines.line_of(error.location.start) + 1}: " if error else "") + outcome.message
