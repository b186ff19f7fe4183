"""What bisecting reports."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Status = Literal["same", "differs", "fault", "skipped"]


class Finding(Struct, frozen=True):
    status: Status
    message: str = ""
    error: float | None = None

    @property
    def is_bad(self) -> bool:
        return self.status in ("differs", "fault")


class BisectRow(Struct, frozen=True):
    """The verdict on one dump of a log, or on one dispatch of a trace."""

    name: str  # the text of the dump's header, or the trace's name for the dispatch
    line: int  # of the header in the log, or of the dispatch in its file; from 1
    status: Status  # `fault` means that a guard fired
    message: str  # the first differing element, the guard's report, or why it was skipped
    error: float | None = None  # the largest difference of an element, if results were compared
    subject: str = ""  # the kernel or the function that was run
    pass_name: str = ""  # of a dump


class Bisection(Struct, frozen=True):
    rows: list[BisectRow]
    conclusions: list[str]
    diff: str = ""  # what the first guilty pass changed
    reproducer: dict[str, bytes] = {}  # files for a bug report, by name
    is_complete: bool = True  # false if nothing could be compared, or the input is cut off

    @property
    def first_bad(self) -> BisectRow | None:
        return next((row for row in self.rows if row.status in ("differs", "fault")), None)


def is_named(export: str, wanted: str) -> bool:
    """Whether `wanted` is an export's name, or whole words of it, as `dispatch_1` is of `main_dispatch_1_matmul`."""
    return f"_{wanted.rpartition('::')[2].removeprefix('@')}_" in f"_{export}_"
