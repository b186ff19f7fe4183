"""Measurements, and the Markdown table of docs/performance.md."""

from __future__ import annotations

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from msgspec import Struct

HEADING = "| Work | halflow | IREE | IREE ÷ halflow | Goal |\n|---|--:|--:|--:|---|"


class Row(Struct, frozen=True):
    """Less is better in every unit."""

    work: str
    ours: float
    theirs: float | None = None
    unit: str = "ms"
    least_ratio: float | None = None  # the goal, as a ratio to IREE
    most: float | None = None  # or in `unit`

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours

    @property
    def meets_goal(self) -> bool:
        is_ahead = self.least_ratio is None or (self.ratio or 0) >= self.least_ratio
        return is_ahead and (self.most is None or self.ours <= self.most)

    def __str__(self) -> str:
        theirs, ratio = ("", "") if self.ratio is None else (self._amount(self.theirs or 0), f"{_round(self.ratio)}")
        return f"| {self.work} | {self._amount(self.ours)} | {theirs} | {ratio} | {self._goal()} |"

    def _amount(self, number: float) -> str:
        return f"{_round(number)} {self.unit}"

    def _goal(self) -> str:
        if self.least_ratio is None and self.most is None:
            return ""
        goal = f"≥ {self.least_ratio:g}" if self.most is None else f"≤ {self._amount(self.most)}"
        return goal if self.meets_goal else f"{goal}, **missed**"


def _round(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def environment() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB; "
        f"Python {platform.python_version()}, llvmlite {version('llvmlite')}, IREE {version('iree-base-compiler')}."
    )
