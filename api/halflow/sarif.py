"""Reports as SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from halflow import __version__
from halflow.reports import Report
from halflow_compiler.diagnostics import RULES

_LEVELS = {"error": "error", "warning": "warning", "information": "note", "hint": "note"}
# In a SARIF message, a brace starts a placeholder and a square bracket a link.
_BRACES = str.maketrans({"{": "{{", "}": "}}"})
_LINKS = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]"})


def as_sarif(reports: Sequence[Report]) -> str:
    codes = sorted({report.code for report in reports})
    driver = {"name": "halflow", "version": __version__, "rules": [_rule(code) for code in codes]}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": [_result(report, codes.index(report.code)) for report in reports],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(code: str) -> dict[str, object]:
    rule = RULES[code]
    return {
        "id": code,
        "fullDescription": dict.fromkeys(("text", "markdown"), rule.explanation.translate(_BRACES)),
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
    }


def _result(report: Report, rule_index: int) -> dict[str, object]:
    region = {"endLine": report.end_line, "endColumn": report.end_column}
    return {
        "ruleId": report.code,
        "ruleIndex": rule_index,
        "level": _LEVELS[report.severity],
        "message": _message("; ".join(filter(None, [report.message, report.help]))),
        "locations": [_location(report.file, report.line, report.column, **region)],
        "relatedLocations": [
            {"id": number, **_location(note.file, note.line, note.column), "message": _message(note.message)}
            for number, note in enumerate(report.related)
        ],
    }


def _message(text: str) -> dict[str, str]:
    return {"text": text.translate(_BRACES | _LINKS)}


def _location(file: str, line: int, column: int, **end: int) -> dict[str, object]:
    path = Path(file)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"startLine": line, "startColumn": column, **end}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
