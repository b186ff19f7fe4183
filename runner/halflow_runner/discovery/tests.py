"""The tests of a file and their verdicts, for `halflow test` and the editor alike."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir import notes
from halflow_parser.ir.tree import Op
from halflow_runner.discovery.listing import Case, Runnable, list_runnables
from halflow_runner.discovery.runnables import is_broken
from halflow_runner.protocol.outcomes import Outcome

Status = Literal["pass", "fail", "error"]

_SIGN_OF_A_TEST = re.compile(r"check\.|expected_output|flagfile|CHECK[^\r\n]{0,200}\d\w*=")


class Test(Struct, frozen=True):
    name: str
    offset: int  # of what it runs, or of its comment if that names nothing
    case: Case
    runnable: Runnable | None = None
    problem: str | None = None  # why it cannot be run


def may_hold_tests(text: str) -> bool:
    """False spares parsing the text."""
    return _SIGN_OF_A_TEST.search(text) is not None


def list_tests(file: SourceFile) -> list[Test]:
    """In the order of the text. A test that cannot be read is among them, so that it cannot pass by being left out."""
    listing = list_runnables(file, with_broken=True)
    tests = [Test(case.name, case.span.start, case, None, case.problem) for case in listing.orphans if case.span]
    for runnable in listing.runnables:
        fault = _why_unreadable(runnable.op, file) if is_broken(runnable.op) or not runnable.op.understood else None
        tests += (Test(case.name, runnable.op.start, case, runnable, fault or case.problem) for case in runnable.cases)
    return sorted((test for test in tests if test.case.is_test), key=lambda test: test.offset)


def status_of(outcome: Outcome) -> Status:
    return "pass" if outcome.status == "ok" else "fail" if outcome.started else "error"


def _why_unreadable(op: Op, file: SourceFile) -> str:
    errors = ((inner, note) for inner in op.walk() for note in inner.notes if note.kind == notes.SYNTAX)
    offset, message = next(((inner.start + note.start, note.detail) for inner, note in errors), (op.start, None))
    return f"line {file.lines.line_of(offset) + 1}: {message or 'the function cannot be read'}"
