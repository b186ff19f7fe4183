"""Fixtures that mark the range of each expected report on the line below it: `// ^^^ family/name`."""

import re
import textwrap

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.verifier import run_verifier
from halflow_compiler.diagnostics import Severity

_MARK = re.compile(r"^\s*//\s*?(\^+) ([a-z]+/[a-z0-9-]+)\s*$")


def expected_marks(text):
    """(line, column, width, code) of each mark. Several marks in a row belong to the same line."""
    marks, target = [], 0
    for number, line in enumerate(text.split("\n")):
        if mark := _MARK.match(line):
            marks.append((target, mark.start(1), len(mark[1]), mark[2]))
        else:
            target = number
    return sorted(marks)


def assert_reports(text, path=None, settings=None):
    """Every error and warning is marked, and every mark is reported. Returns all diagnostics.

    A report that runs over several lines is marked to the end of its first.
    """
    text = textwrap.dedent(text)
    analysis = Analysis(text, path, settings)
    lines, found = analysis.file.lines, analysis.diagnostics()
    expected = expected_marks(text)
    marked_codes = {code for *_, code in expected}
    actual = []
    for report in found:
        if report.severity in (Severity.ERROR, Severity.WARNING) or report.code in marked_codes:
            start, end = report.location.span
            line, column = lines.position(start)
            actual.append((line, column, min(end, lines.line_end(line)) - start, report.code))
    assert sorted(actual) == expected, "\n".join(f"{it.code} at {it.location.text!r}: {it.message}" for it in found)
    return found


def codes(text, path=None, settings=None):
    """The codes of the errors and warnings, in the order of the text."""
    found = Analysis(textwrap.dedent(text), path, settings).diagnostics()
    return [report.code for report in found if report.severity in (Severity.ERROR, Severity.WARNING)]


def judged_otherwise_by_iree(frame, cases):
    """The (body, code) cases that IREE refuses though they have no code, or accepts though they have one."""
    documents = [frame.replace("BODY", body.replace("\n", " ")) for body, _ in cases]
    lines_each = documents[0].count("\n") + 1
    findings = run_verifier("// -----\n".join(documents))
    errors = {finding.line // lines_each: finding.message for finding in findings if finding.kind == "error"}
    return [(body, errors.get(n)) for n, (body, code) in enumerate(cases) if (n in errors) != bool(code)]
