"""A linked program with its arguments in place, to be called any number of times."""

from __future__ import annotations

import ctypes
import itertools
import time
from collections.abc import Sequence

from halflow_compiler.backend import native
from halflow_parser.ir.types import ShapedType
from halflow_runner.machine.linking import Image
from halflow_runner.machine.runtime import Runtime
from halflow_runner.values.arrays import Array
from halflow_runner.values.words import read_values, write_values


class Entry:
    def __init__(self, runtime: Runtime, image: Image, arguments: Sequence[Array]) -> None:
        self.runtime, self.image = runtime, image
        self._types = image.program.signature.results
        words, self._blocks = write_values(arguments, runtime)
        *starts, count = itertools.accumulate(map(native.word_count, self._types), initial=0)
        self._shaped = [
            start for start, type_ in zip(starts, self._types, strict=True) if isinstance(type_, ShapedType)
        ]
        self._inputs, self._outputs = (ctypes.c_uint64 * len(words))(*words), (ctypes.c_uint64 * count)()

    def initialize(self) -> None:
        self.runtime.call(self.image.addresses[native.INITIALIZE])

    def call(self, *, keeps_results: bool = True) -> float:
        """Gives the seconds that it took."""
        entry = self.image.addresses[native.ENTRY], ctypes.addressof(self._inputs), ctypes.addressof(self._outputs)
        started = time.perf_counter()
        self.runtime.call(*entry)
        for position in () if keeps_results else self._shaped:
            self.runtime.release(self._outputs[position])
        return time.perf_counter() - started

    def take_results(self) -> list[Array]:
        return read_values(ctypes.addressof(self._outputs), self._types, self.runtime.adopt)
