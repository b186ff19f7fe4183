"""A second opinion from IREE's own verifier, for those who have `halflow[iree]`."""

from __future__ import annotations

import itertools
import re
import subprocess
from typing import NamedTuple

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.suppression import without_suppressed
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.iree_tools import iree_tool
from halflow_parser.ir.tree import Location, Op

IREE_ERROR = rule(
    "syntax/iree",
    Severity.ERROR,
    "IREE's parser or verifier refuses the file, for a reason that halflow does not report itself. The message is "
    "IREE's. It appears only with the setting `iree-verifier`.",
)
NO_VERIFIER = rule(
    "internal/no-verifier",
    Severity.INFORMATION,
    "The setting `iree-verifier` is on, but `iree-opt` is not installed, crashed or took too long. Install halflow "
    "with its extra `iree`.",
)

_SECONDS = 60
_MESSAGE = re.compile(
    r"^(?:<stdin>|within split at <stdin>:(\d+) offset ):(\d+):(\d+): (error|note): (.*)$", re.MULTILINE
)


class Finding(NamedTuple):
    line: int  # from 0
    column: int  # from 0, in UTF-8 bytes
    kind: str  # error, note, or failure when IREE gave no answer
    message: str


def run_verifier(text: str) -> list[Finding]:
    """Waits for `iree-opt`, which only parses and verifies."""
    tool = iree_tool("iree-opt")
    if tool is None:
        return [Finding(0, 0, "failure", "IREE's verifier is not installed; install halflow with its extra `iree`")]
    command = [str(tool), "--split-input-file", "--mlir-print-op-on-diagnostic=false", "--emit-bytecode", "-"]
    if not re.search(r"^// -----\s*$", text, re.MULTILINE):
        command.remove("--split-input-file")  # it would also split at a longer row of dashes
    try:
        done = subprocess.run(
            command,
            input=text.encode(errors="replace"),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return [Finding(0, 0, "failure", f"IREE's verifier gave no answer in {_SECONDS} s")]
    found = [
        Finding(int(split or 1) + int(line) - 2, int(column) - 1, kind, message.rstrip())
        for split, line, column, kind, message in _MESSAGE.findall(done.stderr.decode(errors="replace"))
    ]
    return (
        found
        if found or not done.returncode
        else [Finding(0, 0, "failure", "IREE's verifier failed without a message")]
    )


def to_diagnostics(analysis: Analysis, findings: list[Finding]) -> list[Diagnostic]:
    """Leaves out what we already report: on the same op, inside it, or with it as the other end."""
    ours = [
        report
        for report in analysis.diagnostics()
        if report.severity is Severity.ERROR or report.code.startswith("legacy/")
    ]
    covered: set[Op] = set()
    for report in ours:
        covered.update([report.location.op, *report.location.op.ancestors()])
        covered.update(note.location.op for note in report.related if isinstance(note.location, Location))
    found: list[Diagnostic] = []
    for position, finding in enumerate(findings):
        location = _locate(analysis, finding)
        if finding.kind == "failure":
            found.append(NO_VERIFIER.at(location, finding.message))
        elif finding.kind == "error" and location.op not in covered:
            notes = itertools.takewhile(lambda later: later.kind == "note", findings[position + 1 :])
            related = [Related(_locate(analysis, note), note.message) for note in notes]
            found.append(IREE_ERROR.at(location, finding.message, related=related))
    return without_suppressed(found, analysis.file, analysis.settings)


def verify(analysis: Analysis) -> list[Diagnostic]:
    return to_diagnostics(analysis, run_verifier(analysis.file.text))


def _locate(analysis: Analysis, finding: Finding) -> Location:
    lines = analysis.file.lines
    before = lines.line_text(finding.line).encode(errors="replace")[: finding.column].decode(errors="ignore")
    offset = lines.offset(finding.line, len(before))
    op = analysis.file.op_at(offset) or analysis.file.document_at(offset)
    word = re.compile(r"\S{0,80}").match(lines.text, offset)
    return Location(op, offset - op.start, (word.end() if word else offset) - op.start)
