"""Values as the words that generated code takes and gives."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from halflow_compiler.backend import native
from halflow_parser.ir.types import ShapedType, Type
from halflow_runner.machine.runtime import Bytes, Runtime, bytes_at, words_at
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.limits import describe_excess
from halflow_runner.values import arrays
from halflow_runner.values.arrays import Array


def write_values(values: Sequence[Array], runtime: Runtime) -> tuple[list[int], list[Bytes]]:
    """The words, and the blocks that they point to."""
    words: list[int] = []
    blocks: list[Bytes] = []
    for value in values:
        if value.is_scalar:
            words += arrays.to_words(value)
            continue
        try:
            blocks.append(runtime.allocate(value.byte_size))
        except MemoryError:
            raise RunRefusal(f"the inputs take {describe_excess(sum(each.byte_size for each in values))}") from None
        arrays.store(value, blocks[-1])
        words += [blocks[-1].ctypes.data, *value.data.shape]
    return words, blocks


def read_values(address: int, types: Sequence[Type], take: Callable[[int, int], Bytes] = bytes_at) -> list[Array]:
    """By default tensors are views, valid as long as generated code leaves them alone."""
    values = []
    for type_ in types:
        words = words_at(address, native.word_count(type_))
        address += 8 * len(words)
        if isinstance(type_, ShapedType):
            start, *shape = words
            memory = take(start, arrays.stored_size(type_.element, math.prod(shape)))
            values.append(arrays.load(memory, type_.element, tuple(shape)))
        else:
            values.append(arrays.from_words(words, type_))
    return values
