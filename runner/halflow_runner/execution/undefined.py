"""Finds reads of undefined memory that reach a result, by running again with junk there in place of zeros.

That holds for any element type and for opaque C, and leaves alone what is read and thrown away.
"""

from __future__ import annotations

import bisect
import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from halflow_compiler.backend import native
from halflow_compiler.backend.threads import Device
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.tree import Op
from halflow_runner.execution.entry import Entry
from halflow_runner.guards import findings
from halflow_runner.guards.crashes import FAULT_RULES, explain_stop
from halflow_runner.guards.kernels import GRID_WORDS
from halflow_runner.guards.objects import variables_of
from halflow_runner.guards.threads import stop_if_stuck
from halflow_runner.machine.runtime import Bytes, StoppedError, bytes_at, words_at
from halflow_runner.machine.streams import STDERR, STDOUT, silenced
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure
from halflow_runner.values.arrays import Array
from halflow_runner.values.showing import spell_element, spell_position
from halflow_runner.values.words import read_values

EVERY_SITE, NO_SITE = range(1, 2**62), range(0)
# As floats: huge, NaN, hugely negative, tiny. As integers: large, all ones, negative, very negative. All are odd.
_PATTERNS = np.array([0x7B, 0xFF, 0xF1, 0x81], np.uint8)
FILLINGS: list[Bytes] = [
    np.resize(np.roll(_PATTERNS, -turn).repeat(8), native.JUNK_BYTES) for turn in range(_PATTERNS.size)
]
"""Each mixes the patterns, so that one run tries them all; together they put each pattern in each place."""

_SECONDS_FOR_MORE_FILLINGS = 0.5
_LEAST_TIMEOUT, _TIMEOUT_FACTOR = 1.0, 10  # junk may make a loop endless
_MOST_CULPRITS = 4


class _Observation(NamedTuple):
    """All that a run shows of itself."""

    results: Sequence[Array] = ()
    reported: frozenset[tuple[int, int]] = frozenset()
    failure: str | None = None


class _UnsteadyError(Exception):
    """Two runs differ although their undefined memory held the same."""


class _TooSlowError(Exception):
    """Holds how many fillings have changed nothing."""


class UndefinedReads:
    """Make it before the first run, which has zeros in all undefined memory, and let it hear that run's reports."""

    def __init__(self, entry: Entry, target: Op, threads: int) -> None:
        # By dispatch site, for each whose fresh results may have kept or shown what they held: what its guards saw.
        self.unwritten: dict[int, list[Diagnostic]] = {}
        self._entry, self._runtime, self._target, self._threads = entry, entry.runtime, target, threads
        self._sites = entry.image.program.sites
        self._reported: set[tuple[int, int]] = set()  # the site of each check and print, with a hash of its values
        variables = (bytes_at(each.address, each.size) for each in variables_of(entry.image.objects))
        self._variables = [(memory, memory.copy()) for memory in variables]
        self._started, self._timeout = time.perf_counter(), 0.0
        self._runtime.take_littered()

    def hear(self, number: int, words: int) -> None:
        if isinstance(site := self._sites[number], native.Expectation | native.Print):
            self._reported.add((number, hash(tuple(each.data.tobytes() for each in read_values(words, site.types)))))

    def unconfirmed(self) -> list[Diagnostic]:
        """For a run that cannot be repeated."""
        return [finding for found in self.unwritten.values() for finding in found]

    def find(self, results: Sequence[Array]) -> list[Diagnostic]:
        if not (self._runtime.take_littered() or self.unwritten):
            return []
        self._timeout = _LEAST_TIMEOUT + _TIMEOUT_FACTOR * (time.perf_counter() - self._started)
        try:
            with silenced(STDOUT, STDERR):
                culprits = dict(self._culprits(_Observation(results, frozenset(self._reported))))
        except _UnsteadyError:
            message = "the results differ from run to run, so reads of uninitialized memory could not be looked for"
            return [*self.unconfirmed(), codes.UNGUARDED.at(self._target.location, message)]
        except _TooSlowError as tried:
            message = (
                f"the run is too slow to try more than {tried} of the {len(FILLINGS)} kinds of junk in its "
                "uninitialized memory, so a read that only another kind shows may go unnoticed"
            )
            return [codes.UNGUARDED.at(self._target.location, message)]
        found = (self.unwritten.get(n) or [findings.uninitialized(self._sites[n], culprits[n])] for n in culprits)
        return list({(each.location.span, each.message): each for some in found for each in some}.values())

    def _culprits(self, first: _Observation) -> Iterator[tuple[int, str]]:
        """Sites on whose memory the run depends, each with what changes."""
        started = time.thread_time()  # a busy machine must not change what is reported
        for tried, junk in enumerate(FILLINGS):
            if tried and time.thread_time() - started > _SECONDS_FOR_MORE_FILLINGS:
                raise _TooSlowError(tried)
            if _change(first, self._rerun(EVERY_SITE, junk, self._threads)):
                return self._narrow_down(junk)
        return iter(())

    def _narrow_down(self, junk: Bytes) -> Iterator[tuple[int, str]]:
        """On one thread, where atomics and races no longer change the numbers."""
        sites = [
            n for n, site in sorted(self._sites.items()) if n in self.unwritten or isinstance(site, native.Undefined)
        ]
        plain = self._rerun(NO_SITE, junk)
        if plain.failure or _change(plain, self._rerun(NO_SITE, junk)):
            raise _UnsteadyError

        def change_up_to(site: int) -> str:
            return _change(plain, self._rerun(range(sites[0], site + 1), junk))

        for _ in range(_MOST_CULPRITS):
            if not sites or not change_up_to(sites[-1]):
                return
            position = bisect.bisect_left(sites, True, hi=len(sites) - 1, key=lambda site: bool(change_up_to(site)))
            yield sites[position], change_up_to(sites[position])
            del sites[: position + 1]

    def _rerun(self, sites: range, junk: Bytes, threads: int = 1) -> _Observation:
        runtime, entry, table = self._runtime, self._entry, self._entry.image.dispatch_table()
        self._reported.clear()
        for memory, initial in self._variables:
            memory[:] = initial
        try:
            with (
                runtime.listening(table, threads, self._on_report, self._on_dispatch),
                runtime.littering(sites, junk),
                runtime.time_limit(self._timeout),
            ):
                entry.initialize()
                entry.call()
        except RunFailure as failure:
            return _Observation(failure=failure.diagnostics[0].message)
        except StoppedError as error:
            return _Observation(failure=explain_stop(error.stop, self._target, None, (), self._timeout).message)
        return _Observation(entry.take_results(), frozenset(self._reported))

    def _on_report(self, number: int, words: int, _workgroup: int) -> None:
        if isinstance(site := self._sites[number], native.Fault) and site.is_fatal:
            message = site.describe(*words_at(words, len(site.types)))
            raise RunFailure(FAULT_RULES[site.kind].at(site.op.location, message))
        if isinstance(site, Device):
            stop_if_stuck(site, words)
        self.hear(number, words)

    def _on_dispatch(self, number: int, launch: int, _workgroup: int) -> None:
        site = self._sites[number]
        assert isinstance(site, native.DispatchSite)
        words = words_at(launch, GRID_WORDS + 2 * len(site.bindings))
        for facts, address, size in zip(site.bindings, words[GRID_WORDS::2], words[GRID_WORDS + 1 :: 2], strict=True):
            if facts.is_fresh:
                self._runtime.litter(number, bytes_at(address, size))
        self._runtime.run_workgroups(launch, range(math.prod(words[:GRID_WORDS])), on_threads=True)


def _change(plain: _Observation, other: _Observation) -> str:
    """What other contents do, as the end of a sentence; "" if nothing."""
    if other.failure != plain.failure:
        return f"the run fails: {other.failure}"
    for number, (before, after) in enumerate(zip(plain.results, other.results, strict=True)):
        result = "the result" if len(plain.results) == 1 else f"result {number}"
        if before.data.shape != after.data.shape:
            return f"{result} has another shape"
        old, new = (np.ascontiguousarray(each.data).reshape(-1).view(np.uint8) for each in (before, after))
        if not np.array_equal(old, new):
            position = int(np.argmax(old != new)) // before.data.itemsize
            element = f"element {spell_position(position, before.data.shape)} of " * bool(before.data.ndim)
            return f"{element}{result} is {spell_element(after, position)}, not {spell_element(before, position)}"
    return "a checked or printed value changes" if plain.reported != other.reported else ""
