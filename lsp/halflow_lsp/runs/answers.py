"""An outcome as the client gets it, and the elements of its values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from halflow_lsp.runs.grids import workgroup_at
from halflow_lsp.runs.protocol import (
    Problem,
    RunAnswer,
    RunArguments,
    Slice,
    Status,
    ValueAnswer,
    ValueArguments,
    ValueInfo,
)
from halflow_lsp.server.core import RequestError
from halflow_parser.files import write_atomically
from halflow_parser.ir.tree import Span
from halflow_parser.text.lines import LineIndex
from halflow_runner.protocol.outcomes import Outcome, Shown
from halflow_runner.protocol.tensors import TensorBytes, is_close

_MOST_ELEMENTS = 1 << 17


class Listed(Struct, frozen=True):
    """A value that the client may look into."""

    name: str
    span: Span | None
    shown: Shown
    expected: TensorBytes | None = None


def list_values(outcome: Outcome, results_at: Span | None) -> list[Listed]:
    """The results first. Without an expectation, a result is held against IREE's, if that was asked for."""
    expected = {number: comparison.theirs.tensor for number, comparison in enumerate(outcome.comparisons)}
    expected |= {
        each.result: each.expected for each in outcome.expectations if each.expected and each.result is not None
    }
    results = enumerate(zip(outcome.result_names, outcome.results, strict=True))
    return [
        *(Listed(name, results_at, shown, expected.get(number)) for number, (name, shown) in results),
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
        return ValueInfo(value.name, value.shown.type, shape, value.shown.summary, line_of(value.span))

    return RunAnswer(
        results=[result.text for result in outcome.results],
        status=_status(outcome),
        problems=[Problem(message, line_of(span)) for message, span in _problems(outcome)],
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


def _problems(outcome: Outcome) -> list[tuple[str, Span | None]]:
    problems: list[tuple[str, Span | None]] = [(report.message, report.location) for report in outcome.reports]
    problems += [(each.message, each.span) for each in outcome.expectations if not each.passed]
    if outcome.status != "ok" and not any(message in outcome.message for message, _ in problems):
        problems.insert(0, (outcome.message, outcome.span))
    return list(dict.fromkeys(problems))


def read_value(value: Listed, arguments: ValueArguments) -> ValueAnswer:
    tensor = value.shown.tensor
    if tensor is None:
        raise RequestError(
            f"{value.name} is too large to keep. `halflow run --output=@x.npy` saves a result of any size."
        )
    if arguments.save_to is not None:
        _save(tensor, Path(arguments.save_to))
        return ValueAnswer([])
    rows = _rows(tensor.shape, arguments.slices)
    numbers = _pick(tensor, rows)
    expected = _pick(value.expected, rows) if value.expected and value.expected.shape == tensor.shape else None
    differs = [not is_close(a, b, tensor.element) for a, b in zip(numbers, expected or (), strict=False)]
    writers, grid = value.shown.writers, value.shown.grid
    return ValueAnswer(
        elements=[_spell(number) for number in numbers],
        expected=list(map(_spell, expected)) if expected else None,
        differs=differs or None,
        writers=[_workgroup(int(number), grid) for number in _pick(writers, rows)] if writers and grid else None,
    )


def _save(tensor: TensorBytes, path: Path) -> None:
    if not path.is_absolute():
        raise RequestError(f"saveTo takes an absolute path, not {path}.")
    try:
        write_atomically(path, tensor.to_npy())
    except (OSError, ValueError) as error:
        raise RequestError(f"Could not save {path}: {error}") from None


def _rows(shape: tuple[int, ...], slices: Sequence[Slice] | None) -> list[range]:
    """The flat indices that the slices choose, as one range for each run along the last dimension."""
    if slices is not None and len(slices) != len(shape):
        raise RequestError(f"The value has {len(shape)} dimensions, but there are {len(slices)} slices.")
    ranges = [range(size)[slice(*slices[at]) if slices else slice(None)] for at, size in enumerate(shape)]
    count = math.prod(map(len, ranges))
    if count > _MOST_ELEMENTS:
        raise RequestError(f"At most {_MOST_ELEMENTS:,} elements can be read at once: give narrower slices.")
    if not ranges or not count:
        return [range(count)]
    *outer, last = ranges
    strides = [math.prod(shape[at + 1 :]) for at in range(len(outer))]
    starts = (sum(i * stride for i, stride in zip(index, strides, strict=True)) for index in itertools.product(*outer))
    return [range(start + last.start, start + last.stop, last.step) for start in starts]


def _pick(tensor: TensorBytes, rows: list[range]) -> list[float]:
    return [number for row in rows for number in tensor.numbers(row.start, row.stop)[:: row.step]]


def _spell(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.6G}"


def _workgroup(number: int, grid: tuple[int, int, int]) -> tuple[int, int, int] | None:
    return None if number < 0 else workgroup_at(number, grid)
