"""What an outcome says about each place in the text that was run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from halflow_compiler.diagnostics import Diagnostic, Severity
from halflow_lsp.presentation import markdown
from halflow_lsp.runs.grids import spell_grid
from halflow_parser.ir.tree import Span
from halflow_parser.text.lines import LineIndex
from halflow_runner.protocol.outcomes import Comparison, Outcome, Shown, TimedDispatch, Traced, Verdict

_LONGEST_LABEL = 80
_LONGEST_LINE = 100
_LONGEST_TOOLTIP = 4000
_ROW_START = re.compile(r"(?<=[\]=])(?=\[)")


class Hint(Struct, frozen=True):
    """An inlay hint, which stands right after its span or at the end of that line."""

    span: Span
    label: str
    tooltip: str  # Markdown
    ends_line: bool = False
    is_result: bool = False
    fused_value: str | None = None  # the name of a value that was not computed


def notes_of(outcome: Outcome, lines: LineIndex, results_at: Span | None) -> Iterator[Hint]:
    """A value stands at the end of its line, unless it would be out of sight there, as after a dispatch's hints."""
    crowded = {lines.line_of(dispatch.span.start) for dispatch in outcome.dispatches if dispatch.name}
    for traced in outcome.values:
        line = lines.line_of(traced.span.start)
        has_room = line not in crowded and lines.line_end(line) - lines.line_start(line) <= _LONGEST_LINE
        yield _value_note(traced, ends_line=has_room)
    yield from map(_dispatch_note, outcome.dispatches)
    for expectation in outcome.expectations:
        if span := expectation.span:
            yield _expectation_note(span, expectation)
    if results_at is None:
        return
    for name, result in zip(outcome.result_names, outcome.results, strict=True):
        label = result.text if len(result.text) <= _LONGEST_LABEL else result.summary
        label = label if name.startswith("result") else f"{name} {label}"
        yield Hint(results_at, f"⇒ {label}", _describe(name, result), is_result=True)
    for name, comparison in zip(outcome.result_names, outcome.comparisons, strict=False):
        yield _comparison_note(results_at, name, comparison)


def run_reports(outcome: Outcome) -> list[Diagnostic[Span]]:
    """The static reports among the outcome's have their squiggles already."""
    return [report for report in outcome.reports if report.code.startswith(("run/", "internal/"))]


def verdict_of(outcome: Outcome) -> str:
    if outcome.status != "ok":
        return f"✗ {shorten(outcome.message)}"
    count = sum(report.severity is Severity.WARNING for report in run_reports(outcome))
    warnings = f", with {count} warning{'s' * (count > 1)}" if count else ""
    results = f": {shorten(', '.join(result.summary for result in outcome.results))}" if outcome.results else ""
    return f"{'✓ passed' if outcome.expectations else 'ran'} in {spell_duration(outcome.run_ms)}{warnings}{results}"


def shorten(text: str, width: int = _LONGEST_LABEL) -> str:
    """One line, cut between words."""
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width else f"{line[:width].rsplit(' ', 1)[0]} …"


def spell_duration(milliseconds: float) -> str:
    if milliseconds < 0.9995:
        return f"{milliseconds * 1000:.{1 if milliseconds < 0.01 else 0}f} µs"
    return f"{milliseconds:.3g} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:.1f} s"


def _value_note(traced: Traced, ends_line: bool) -> Hint:
    prefix = f"{traced.name}: " if ends_line else ": "
    if traced.value is None:
        why = f"Fusion removed {markdown.code(traced.name)}. Its code action, or a Ctrl+click here, computes it."
        return Hint(traced.span, f"{prefix}fused", why, ends_line, fused_value=traced.name)
    label, tooltip = traced.value.summary, _describe(traced.name, traced.value)
    if traced.count > 1:
        history = ", ".join([*traced.history, *(["…"] if traced.count > len(traced.history) else [])])
        tooltip += f"\n\nThat is the last of {traced.count:,} values: {markdown.escape(history)}"
        label = _series(traced.history, label, traced.count) if traced.value.is_scalar else f"{label} (last)"
    return Hint(traced.span, prefix + label, tooltip, ends_line)


def _series(first: tuple[str, ...], last: str, count: int) -> str:
    return ", ".join(first) if count == len(first) <= 4 else f"{', '.join(first[:3])}, …, {last} ({count:,} values)"


def _describe(name: str, value: Shown) -> str:
    text = value.text if len(value.text) <= _LONGEST_TOOLTIP else shorten(value.text, _LONGEST_TOOLTIP)
    return markdown.paragraphs(
        markdown.code(name), _statistics(value), markdown.code_block(_ROW_START.sub("\n", text), "text")
    )


def _statistics(value: Shown) -> str | None:
    if value.is_scalar or (found := value.statistics) is None:
        return None
    numbers = (("minimum", found.minimum), ("maximum", found.maximum), ("mean", found.mean))
    parts = [f"{word} {number:.6g}" for word, number in numbers if number is not None]
    parts += [
        f"{count:,} {word}" for word, count in (("NaN", found.nan_count), ("infinite", found.infinity_count)) if count
    ]
    return ", ".join(parts)


def _dispatch_note(dispatch: TimedDispatch) -> Hint:
    grid, time = spell_grid(dispatch.grid), spell_duration(dispatch.milliseconds)
    tooltip = f"{grid} workgroups ran in {time}. The guards add to this: `halflow bench` measures without them."
    if dispatch.count > 1:
        tooltip += f"\n\nThe time is that of all {dispatch.count:,} dispatches, and the grid that of the last."
        return Hint(dispatch.span, f"{grid}, {dispatch.count:,} times in {time}", tooltip)
    return Hint(dispatch.span, f"{grid} in {time}", tooltip)


def _expectation_note(span: Span, expectation: Verdict) -> Hint:
    label = "✓ pass" if expectation.passed else f"✗ {shorten(expectation.message)}"
    return Hint(span, label, markdown.escape(expectation.message), is_result=True)


def _comparison_note(span: Span, name: str, comparison: Comparison) -> Hint:
    label = "✓ IREE agrees" if comparison.agrees else f"✗ IREE gives {comparison.theirs.summary}"
    if comparison.largest_difference is not None:
        label += f", largest difference {comparison.largest_difference:.3g}"
    tooltip = markdown.paragraphs(markdown.escape(comparison.message), _describe(f"IREE's {name}", comparison.theirs))
    return Hint(span, label, tooltip, is_result=True)
