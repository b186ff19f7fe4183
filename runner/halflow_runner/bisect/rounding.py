"""Tells a wrong result from one that is only rounded differently."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from halflow_parser.ir.tree import Op
from halflow_runner.bisect.rows import Finding
from halflow_runner.bisect.sums import Sum, weakest_sum
from halflow_runner.values.arrays import Array
from halflow_runner.values.comparing import (
    Tolerance,
    are_alike,
    differing,
    exact,
    first_difference,
    gaps,
    largest_difference,
    tolerance_for,
)

Results = Mapping[str, Array]


class _Precision(Struct, frozen=True):
    allowed: float  # the relative error that other orders of sums and other approximations of `exp` may cause
    nudge: float  # the relative error of an input. Six printed digits leave 5e-6
    least: float  # smaller numbers may be flushed to zero


# By the narrowest float type in the program, which IREE may keep intermediate values in.
_PRECISIONS = {"bf16": _Precision(4e-2, 2**-8, 1e-37), "f16": _Precision(1e-2, 2**-11, 7e-5)}
_USUAL = _Precision(1e-4, 5e-6, 1e-37)
_NARROW_TYPE = re.compile(r"(?:(?<=[x< ])|^)(bf16|f16)\b")
_NUDGES = (0, 1), (0, -1), (1, 1), (1, -1)  # a seed, and a direction
_MARGIN = 4


class Reference:
    """The results that count as right."""

    def __init__(
        self,
        program: Op,
        values: Sequence[Array],
        results: Results,
        run: Callable[[list[Array]], Results | None],
        flags: Mapping[str, str],
    ) -> None:
        """`run` gives the program's results for other values. `flags` are the user's tolerances, which replace ours."""
        self.results = results
        self._precision = _PRECISIONS.get(min(_NARROW_TYPE.findall(program.extent.text), default=""), _USUAL)
        self._program = program
        self._values = values
        self._run = run
        self._flags = flags

    def judge(self, results: Results, *, has_exact_inputs: bool) -> Finding:
        if lost := sorted(self.results.keys() - results.keys()):
            return Finding("differs", f"{lost[0]} is missing")
        pairs = {name: (results[name], right) for name, right in self.results.items()}
        if unlike := next((name for name, pair in pairs.items() if not are_alike(*pair)), None):
            return Finding("differs", f"{unlike}: {first_difference(*pairs[unlike], Tolerance())}")
        error = max((largest_difference(*pair) for pair in pairs.values()), default=0.0)
        finding = Finding("same", "", error)
        for name, (got, right) in pairs.items() if error else ():
            if not (difference := first_difference(got, right, self.tolerance(right))):
                continue
            if not self._flags and self._is_within_spread(name, got):
                if has_exact_inputs and not right.is_float:
                    finding = Finding("skipped", f"{name}: {difference}, but rounding alone could decide that", error)
            elif not self._flags and (sum_ := self._sum_that_explains(got, right)):
                why = f"a sum of {sum_.terms:,} {sum_.type_name} terms may be that far off in another order"
                finding = Finding("skipped", f"{name}: {difference}, but {why}", error)
            else:
                return Finding("differs", f"{name}: {difference}", error)
        return finding

    def are_close(self, results: Results, others: Results) -> bool:
        return not any(first_difference(results[name], it, self.tolerance(it)) for name, it in others.items())

    def tolerance(self, right: Array) -> Tolerance:
        """A small element is often a sum of larger terms, so it may be as far off as a typical one."""
        if self._flags:
            return tolerance_for(right.element, self._flags)
        sizes = np.abs(exact(right))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        typical = float(np.quantile(sizes, 0.25)) if sizes.size else 0.0
        return Tolerance(self._precision.allowed * typical + self._precision.least, self._precision.allowed)

    def _is_within_spread(self, name: str, got: Array) -> bool:
        """Whether errors in the last digits of the inputs move the result as far, as where a sum cancels."""
        right = self.results[name]
        with np.errstate(all="ignore"):
            spread = np.max([gaps(results[name], right) for results in self._nudged_results], axis=0, initial=0.0)
            allowed = _MARGIN * np.maximum(spread, np.median(spread))
            if right.is_float:
                usual = self.tolerance(right)
                allowed = allowed + usual.absolute + usual.relative * np.nan_to_num(np.abs(exact(right)), posinf=0)
            return bool((gaps(got, right) <= allowed).all())

    def _sum_that_explains(self, got: Array, right: Array) -> Sum | None:
        """Nudged inputs do not show this error, since their sums drift the same way."""
        if not right.is_float or (sum_ := self._weakest_sum) is None:
            return None
        is_off = differing(got, right, self.tolerance(right))
        with np.errstate(all="ignore"):
            factors = np.abs(np.log(exact(got)[is_off] / exact(right)[is_off]))
        return sum_ if (factors <= np.log1p(sum_.drift)).all() else None

    @functools.cached_property
    def _weakest_sum(self) -> Sum | None:
        return weakest_sum(self._program, [value.data.shape for value in self._values])

    @functools.cached_property
    def _nudged_results(self) -> list[Results]:
        if not any(value.is_float for value in self._values):
            return []
        runs = (self._run([self._nudged(*each, *nudge) for each in enumerate(self._values)]) for nudge in _NUDGES)
        return [it for it in runs if it and all(are_alike(it[name], right) for name, right in self.results.items())]

    def _nudged(self, position: int, value: Array, seed: int, direction: int) -> Array:
        if not value.is_float:
            return value
        steps = np.random.default_rng([seed, position]).choice([-2, -1, 1, 2], value.data.shape)
        with np.errstate(all="ignore"):
            data = exact(value) * (1 + direction * self._precision.nudge * steps)
            return Array(np.asarray(data).astype(value.data.dtype), value.element)
