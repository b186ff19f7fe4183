"""Applies fixes to text."""

from __future__ import annotations

from collections.abc import Iterable

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.diagnostics import Fix

_MOST_PASSES = 50  # one fix may uncover or overlap another, and a pass sees a limited number of reports


def line_break_of(text: str) -> str:
    first = text.find("\n")
    if first < 0:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text[first - 1 : first] == "\r" else "\n"


def apply_fixes(text: str, fixes: Iterable[Fix]) -> tuple[str, int]:
    """The new text, and how many fixes it holds. A fix that overlaps an earlier one is left out."""
    chosen: dict[tuple[int, int], str] = {}
    applied = 0
    for fix in fixes:
        edits = {(*edit.location.span,): edit.text for edit in fix.edits}
        fresh = {(start, end): new for (start, end), new in edits.items() if chosen.get((start, end)) != new}
        if fresh and not any(start <= other[1] and other[0] <= end for start, end in fresh for other in chosen):
            chosen.update(fresh)
            applied += 1
    pieces, position, line_break = [], 0, line_break_of(text)
    for (start, end), new in sorted(chosen.items()):
        pieces += [text[position:start], new.replace("\r\n", "\n").replace("\n", line_break)]
        position = end
    return "".join([*pieces, text[position:]]), applied


def fix_all(analysis: Analysis) -> tuple[Analysis, int]:
    """Applies every fix that keeps the meaning. Gives the analysis of the new text, and the number of fixes."""
    total = 0
    for _ in range(_MOST_PASSES):
        safe = (next((fix for fix in report.fixes if fix.keeps_meaning), None) for report in analysis.diagnostics())
        text, applied = apply_fixes(analysis.file.text, filter(None, safe))
        if text == analysis.file.text:
            break
        analysis, total = Analysis(text, analysis.path, analysis.settings), total + applied
    return analysis, total
