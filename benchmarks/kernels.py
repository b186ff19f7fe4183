"""Warm calls, output buffers included, against the best of IREE's flag sets."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from benchmarks import rival
from benchmarks.report import Row
from benchmarks.workloads import Workload
from halflow_compiler.settings import Settings
from halflow_runner.process.client import Runner
from halflow_runner.protocol.requests import FunctionCall, RunRequest
from halflow_runner.protocol.tensors import TensorBytes
from halflow_runner.values.arrays import from_tensor

THREADS = {1: "one thread", 2: "two threads"}
_ROUNDS = 3
_SECONDS = 1.0  # as long as `halflow bench` takes: a shorter turn would more often find the machine undisturbed
_SECONDS_TO_CHOOSE = 0.1
_TOLERANCE = 1e-4  # of the largest element


class Race(Struct, frozen=True):
    """One call, and what it must give."""

    text: str
    function: str
    inputs: Sequence[np.ndarray]
    modules: list[bytes]  # IREE's build under each set of flags
    expected: np.ndarray

    def run(self, runner: Runner, threads: int) -> tuple[float, float]:
        """Milliseconds here and in IREE. The two take turns, and each keeps its best median."""
        theirs = [rival.Loaded(module, self.function, self.inputs, threads) for module in self.modules]
        for loaded in theirs:
            assert_close("IREE", loaded.result(), self.expected)
        fastest = min(theirs * _ROUNDS, key=lambda loaded: loaded.median_ms(_SECONDS_TO_CHOOSE))
        rounds = [(self._median_ms(runner, threads), fastest.median_ms(_SECONDS)) for _ in range(_ROUNDS)]
        return min(ours for ours, _ in rounds), min(iree for _, iree in rounds)

    def _median_ms(self, runner: Runner, threads: int) -> float:
        tensors = (TensorBytes(a.shape, f"{a.dtype.kind}{8 * a.itemsize}", a.tobytes()) for a in self.inputs)
        request = RunRequest(
            text=self.text,
            call=FunctionCall(self.function, tuple(tensors)),
            settings=Settings(threads=threads, timeout=60),
            guards=False,
            bench=True,
            max_result_bytes=None,
        )
        outcome = runner.run(request)
        if outcome.timing is None or not outcome.results or (result := outcome.results[0].tensor) is None:
            raise RuntimeError(f"halflow did not run @{self.function}: {outcome.message}")
        assert_close("halflow", from_tensor(result).data, self.expected)
        return outcome.timing.median_ms


def assert_close(who: str, actual: np.ndarray, expected: np.ndarray, tolerance: float | None = None) -> None:
    allowed = tolerance or _TOLERANCE * float(np.abs(expected).max())
    if actual.shape != expected.shape or not (difference := float(np.abs(actual - expected).max())) <= allowed:
        detail = f"by {difference:g}" if actual.shape == expected.shape else f"in shape, {actual.shape}"
        raise RuntimeError(f"the result of {who} differs from the reference {detail}")


def builds_of(source: Path, scratch: Path) -> list[bytes]:
    return [rival.compile_file(source, scratch / "module.vmfb", flags) for flags in rival.FLAG_SETS]


def measure(workloads: list[Workload], scratch: Path, *, has_goals: bool) -> Iterator[Row]:
    rows: dict[int, list[Row]] = {threads: [] for threads in THREADS}
    with Runner() as runner:
        for workload in workloads:
            source, inputs = scratch / "kernel.mlir", workload.inputs()
            source.write_text(workload.text)
            race = Race(
                workload.text, workload.function, inputs, builds_of(source, scratch), workload.reference(*inputs)
            )
            for threads, words in THREADS.items():
                goal = 0.9 if has_goals and threads == 1 else None
                rows[threads].append(Row(f"{workload.title}, {words}", *race.run(runner, threads), least_ratio=goal))
    for threads, group in rows.items():
        yield from group
        if has_goals:
            ours = statistics.geometric_mean(row.ours for row in group)
            theirs = statistics.geometric_mean(row.theirs or 0 for row in group)
            goal = {1: 1.2, 2: 1.0}[threads]
            yield Row(f"**Geometric mean of these {len(group)}**", ours, theirs, least_ratio=goal)
