"""What stream and hal host code tells the runner with guards on: how its commands are ordered, and what they touch.

A range is three words: the allocation's handle, the address, and the length in bytes.
"""

from __future__ import annotations

from enum import Enum, auto

from halflow_compiler.backend.native import Observed
from halflow_compiler.model.executables import Export
from halflow_compiler.model.ranges import Range

RANGE_WORDS = 3


class Order(Enum):
    SUBMIT = auto()  # a queue op starts; the words are the fences that it waits for
    SIGNAL = auto()  # it ends; the words are the fences that it signals
    AWAIT = auto()  # the host waits for these fences
    FORK = auto()  # commands follow that may run at the same time
    BRANCH = auto()  # one of them starts
    MERGE = auto()  # all of them have ended
    FORGET = auto()  # the call is over, and its handles may be used again


class Ordering(Observed, frozen=True, kw_only=True):
    order: Order


class Touch(Observed, frozen=True, kw_only=True):
    """One command is about to use these ranges."""

    ranges: tuple[Range, ...]


class Lifetime(Observed, frozen=True, kw_only=True):
    """A queue allocates or frees the one range."""

    range: Range
    frees: bool


class KernelRun(Observed, frozen=True, kw_only=True):
    """Comes before a dispatch with its ranges and then its constants, and after it with no words."""

    ranges: tuple[Range, ...]
    export: Export | None  # None for machine code
    is_over: bool = False
