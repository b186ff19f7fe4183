"""Prints the rows behind docs/performance.md. The exit status is 1 if a result is wrong or a goal is missed."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import checking, editing, gpu, kernels, logs, minilm, workloads
from benchmarks.report import HEADING, Row, environment

BENCHMARKS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "open": logs.first_open,
    "keystroke": editing.keystrokes,
    "alias": editing.alias_keystrokes,
    "edit-to-result": editing.edit_to_result,
    "hover": editing.hover_under_load,
    "kernels": partial(kernels.measure, workloads.CORE, has_goals=True),
    "shapes": partial(kernels.measure, workloads.OTHER_SHAPES, has_goals=False),
    "gpu": gpu.matmul,
    "minilm-first": minilm.first_result,
    "minilm-warm": minilm.warm_inference,
    "large-file": checking.large_file,
    "log": logs.check_log,
    "open-log": logs.open_log,
    "bisect": logs.bisect_log,
    "cold-check": checking.cold_check,
    "scaling": checking.scaling,
}


def main() -> int:
    single = {each.name: partial(kernels.measure, [each], has_goals=False) for each in workloads.ALL}
    choices = BENCHMARKS | single
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these, of: {', '.join(choices)}")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in choices]:
        parser.error(f"no benchmark is called {unknown[0]}; choose from {', '.join(choices)}")

    print(f"{environment()} Load average at the start: {os.getloadavg()[0]:.1f}.\n\n{HEADING}", flush=True)
    with tempfile.TemporaryDirectory(prefix="halflow-benchmarks-") as scratch:
        # So that no run finds the machine code of an earlier one.
        os.environ["XDG_CACHE_HOME"] = scratch
        checking.warm_up()
        problems = [problem for name in names for problem in _print_rows(name, choices[name](Path(scratch)))]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


def _print_rows(name: str, rows: Iterator[Row]) -> Iterator[str]:
    """Yields what went wrong, so that one failure does not cost the other rows."""
    try:
        for row in rows:
            print(row, flush=True)
            if not row.meets_goal:
                yield f"Goal missed: {row.work}"
    except RuntimeError as error:
        yield f"{name} failed: {error}"


if __name__ == "__main__":
    sys.exit(main())
