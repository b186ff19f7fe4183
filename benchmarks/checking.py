"""Whole files: the smallest, the largest, and how cost grows between them."""

from __future__ import annotations

import compileall
import os
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from statistics import mean, median

from benchmarks import minilm
from benchmarks.client import Buffer
from benchmarks.editing import both_servers, time_to_open, time_to_type
from benchmarks.processes import Cost, run_tool
from benchmarks.report import Row
from benchmarks.texts import long_function, many_dispatches
from benchmarks.workloads import PROGRAMS

_SMALL = PROGRAMS / "hal-saxpy-tail.mlir"
_MOST_GROWTH = 12
_SHORT_RUNS, _LONG_RUNS = 3, 4


def warm_up() -> None:
    """Does what an installation does once: Python's bytecode, which a checkout may lack, and the parser's tables."""
    for package in ("halflow", "halflow_compiler", "halflow_lsp", "halflow_parser", "halflow_runner"):
        compileall.compile_dir(str(resources.files(package)), quiet=1)
    run_tool("halflow", "check", _SMALL)


def _check_with_both(path: Path) -> tuple[Cost, Cost]:
    # Bytecode, since printing the text again is no part of checking it.
    return run_tool("halflow", "check", path), run_tool("iree-opt", path, "--emit-bytecode", "-o", os.devnull)


def cold_check(_scratch: Path) -> Iterator[Row]:
    ours, theirs = zip(*(_check_with_both(_SMALL) for _ in range(9)), strict=True)
    times = [1000 * median(cost.seconds for cost in costs) for costs in (ours, theirs)]
    yield Row("`halflow check` of a small file, against `iree-opt`", times[0], times[1], most=300)


def large_file(_scratch: Path) -> Iterator[Row]:
    path = minilm.flow_file()
    allowed = 4 * path.stat().st_size / 1e6
    ours, theirs = _check_with_both(path)
    yield Row("`halflow check` of the 180 MB file", ours.seconds, theirs.seconds, "s", most=5)
    yield Row("Its peak memory", ours.megabytes, theirs.megabytes, "MB", most=allowed)
    with both_servers() as clients:
        buffers = [Buffer(client, path, path.read_text()) for client in clients]
        seconds = [time_to_open(buffer) / 1000 for buffer in buffers]
        yield Row("First diagnostics of the 180 MB file in the server", seconds[0], seconds[1], "s", most=5)
        yield Row("Its peak memory", clients[0].peak_megabytes, clients[1].peak_megabytes, "MB", most=allowed)
        at = buffers[0].text.index("1.000000e+00")
        seconds = [median(time_to_type(buffer, at, digit) for digit in "231") / 1000 for buffer in buffers]
        yield Row("Keystroke to diagnostics in it", seconds[0], seconds[1], "s")
        yield Row("Peak memory by then", clients[0].peak_megabytes, clients[1].peak_megabytes, "MB", most=allowed)


def scaling(scratch: Path) -> Iterator[Row]:
    """Growth of what an input costs beyond a tiny one, since start-up would hide it."""
    lines = 10_000
    for title, make, command in (
        ("Check of many dispatches", many_dispatches, ["check"]),
        ("Check of one long function", long_function, ["check"]),
        ("Run of one long function", long_function, ["run", "--input=0.5"]),
    ):
        tiny, small, large = _mean_costs(scratch, [make(count) for count in (50, lines, 10 * lines)], command)
        if small.seconds <= tiny.seconds:
            raise RuntimeError(f"the machine is too unsteady to time this: {title}")
        sizes = f"{lines:,} to {10 * lines:,} lines"
        time_growth = (large.seconds - tiny.seconds) / (small.seconds - tiny.seconds)
        yield Row(f"{title}, growth in time from {sizes}", time_growth, unit="times", most=_MOST_GROWTH)
        # A run has several processes, and the one that compiles a small input is not the largest.
        base, note = (tiny.megabytes, "") if command == ["check"] else (0, ", start-up included")
        memory_growth = (large.megabytes - base) / (small.megabytes - base)
        yield Row(f"Its growth in memory{note}", memory_growth, unit="times", most=_MOST_GROWTH)


def _mean_costs(scratch: Path, texts: list[str], command: list[str]) -> list[Cost]:
    """Of a tiny, a small and a large text. Short runs surround each long one, so that all meet the same machine."""
    path, short = scratch / "scaled.mlir", [0, 1] * _SHORT_RUNS
    costs: list[list[Cost]] = [[], [], []]
    for attempt, which in enumerate([*short, 2] * _LONG_RUNS + short):
        path.write_text(texts[which].replace("@main", f"@main{attempt}"))  # so that no cache has its code
        costs[which].append(run_tool("halflow", command[0], path, *command[1:]))
    return [Cost(mean(it.seconds for it in runs), mean(it.megabytes for it in runs)) for runs in costs]
