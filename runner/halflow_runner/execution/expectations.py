"""Judges results by `--expected_output` flags and `CHECK:` lines, and values by `check.*` ops."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from halflow_compiler.checks.wording import count
from halflow_parser.ir.attributes import FloatAttr
from halflow_parser.ir.tree import Op
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.outcomes import Verdict
from halflow_runner.protocol.requests import Expected, RunRequest
from halflow_runner.values.arrays import Array
from halflow_runner.values.comparing import Tolerance, are_alike, difference_mask, first_difference, tolerance_for
from halflow_runner.values.reading import ValueReader, converted, read_numbers, split_words
from halflow_runner.values.showing import spell

_IGNORED = ("(ignored)", "(null)")
_CHECK_ATOL = 1e-4
_SAME_BYTES = Tolerance(is_bitwise=True)
_MOST_EXPECTED_BYTES = 1 << 24


def judge_check_op(op: Op, values: Sequence[Array]) -> Verdict:
    actual = values[0]
    if len(values) == 1:
        wanted = op.name != "check.expect_false"
        expected = Array(np.full(actual.data.shape, wanted), actual.element)
        actual = Array(np.asarray(actual.data != 0), actual.element)
        difference = first_difference(actual, expected, Tolerance())
    else:
        tolerance = Tolerance(_float(op, "atol", _CHECK_ATOL), _float(op, "rtol", 0.0))
        difference = first_difference(actual, values[1], tolerance if "almost" in op.name else _SAME_BYTES)
    name = next((value.name for value in op.operands("lhs") or op.operands()), "the value")
    return Verdict(difference is None, f"{name}: {difference or 'as expected'}", op.location.span)


def _float(op: Op, name: str, default: float) -> float:
    attribute = op.attributes.get(name)
    return attribute.value if isinstance(attribute, FloatAttr) else default


class ResultJudge:
    def __init__(
        self, request: RunRequest, results: Sequence[Array], names: Sequence[str], reader: ValueReader
    ) -> None:
        self._request = request
        self._results = results
        self._names = names
        self._reader = reader

    def verdicts(self) -> list[Verdict]:
        """Raises RunRefusal for a flag of the command line that cannot be read."""
        given = [each for each in self._request.expected if not each.is_check_line]
        spread = self._reader.spread([each.value for each in given])
        flags = [Expected(value, given[position].span) for position, value in spread]
        verdicts, total = [], len(self._results)
        if given and len(flags) != total:
            message = f"there {'is' if total == 1 else 'are'} {count(total, 'result')}, but "
            verdicts.append(Verdict(False, message + count(len(flags), "expected output"), given[-1].span))
        verdicts += [self._judge(flag, n) for n, flag in enumerate(flags[:total]) if flag.value.strip() not in _IGNORED]
        position = 0
        for line in (each for each in self._request.expected if each.is_check_line):
            verdicts.append(verdict := self._judge_check_line(line, position))
            position = position + 1 if verdict.result is None else verdict.result + 1
        return verdicts

    def _judge_check_line(self, line: Expected, first: int) -> Verdict:
        """As in FileCheck, it may match any later result. One past the last starts again, for a second prefix."""
        results = self._results
        if not results:
            return Verdict(False, "there is no result to compare with", line.span)
        positions = range(first if first < len(results) else 0, len(results))
        # Of those that fail, the first with the line's type is the one meant.
        typed = [n for n in positions if line.value.startswith(spell(results[n], 0).partition("=")[0] + "=")]
        verdicts = [self._judge(line, n) for n in typed or positions[:1]]
        return next((verdict for verdict in verdicts if verdict.passed), verdicts[0])

    def _judge(self, expected: Expected, position: int) -> Verdict:
        actual = self._results[position]
        tolerance = tolerance_for(actual.element, self._request.tolerances)
        try:
            compared, wanted = _read_expected(expected, actual, self._reader)
        except RunRefusal as error:
            if expected.span is None:
                raise RunRefusal(f"expected output {position}: {error}") from None
            return Verdict(False, f"the expected value cannot be read: {error}", expected.span, position)
        if expected.is_check_line:  # which holds printed digits, and so is never exact
            tolerance = Tolerance(tolerance.absolute, tolerance.relative)
        difference = first_difference(compared, wanted, tolerance, actual.data.shape)
        verdict = difference is None, f"{self._names[position]}: {difference or 'as expected'}", expected.span, position
        if compared is not actual or wanted.data.nbytes > _MOST_EXPECTED_BYTES or not are_alike(actual, wanted):
            return Verdict(*verdict)
        return Verdict(
            *verdict, converted(wanted, actual.element).to_tensor(), difference_mask(actual, wanted, tolerance)
        )


def _read_expected(expected: Expected, actual: Array, reader: ValueReader) -> tuple[Array, Array]:
    """The part of the result to compare, and what it should be."""
    head, _, content = expected.value.partition("=")
    if actual.is_scalar and head.strip() == spell(actual, 1).partition("=")[0]:
        return actual, reader.read(content, actual.element)
    if expected.is_check_line and head == actual.type:
        start = read_numbers(split_words(re.split(r"\.\.\.", content)[0]), actual.element)
        if start.size < math.prod(actual.data.shape):
            return Array(actual.data.flat[: start.size], actual.element), Array(start, actual.element)
    return actual, reader.read(expected.value, actual.element)
