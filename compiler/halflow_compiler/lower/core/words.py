"""Values as the words that the runner reads and writes."""

from __future__ import annotations

from collections.abc import Iterator

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.floats import as_bits
from halflow_compiler.lower.llvm.scalars import pair
from halflow_compiler.lower.llvm.values import POINTER, Buffer, Lowered, Origin, llvm_type, word
from halflow_parser.ir.types import ComplexType, ShapedType, Type, VectorType, bit_width


class WordReader:
    """Reads consecutive values from an array of words."""

    def __init__(self, b: Builder, array: ir.Value, position: int = 0) -> None:
        self._b, self._array, self._position = b, array, position

    def value(self, type_: Type) -> Lowered:
        if not isinstance(type_, ShapedType):
            return self.scalar(type_)
        base = self._next(POINTER)
        sizes = [self._size(size) for size in type_.shape]
        origin = Origin(memory.byte_size(self._b, type_.element, sizes))
        buffer = memory.dense(self._b, type_.element, base, sizes, origin)
        if isinstance(type_, VectorType):
            return memory.load(self._b, buffer, [0] * buffer.rank, type_.element_count)
        return buffer

    def scalar(self, type_: Type) -> ir.Value:
        if isinstance(type_, ComplexType):
            return pair(self._b, self.scalar(type_.part), self.scalar(type_.part))
        return self._b.bitcast(self._b.resize(self._next(), bit_width(type_) or 64), llvm_type(type_))

    def _size(self, static: int | None) -> int | ir.Value:
        if static is None:
            return self._next()
        self._position += 1
        return static

    def _next(self, *type_: ir.Type) -> ir.Value:
        self._position += 1
        return self._b.read_word(self._array, self._position - 1, *type_)


def scalar_words(b: Builder, value: ir.Value) -> Iterator[ir.Value]:
    if isinstance(value.type, ir.LiteralStructType):
        for part in range(2):
            yield from scalar_words(b, b.extract_value(value, part))
    else:
        yield b.resize(as_bits(b, value), 64)


def buffer_words(b: Builder, buffer: Buffer) -> list[ir.Value]:
    """Of a buffer for which `memory.is_plain` holds."""
    return [memory.address(b, buffer), *map(word, buffer.sizes)]


def spill(cx: Lowering, vector: ir.Value, type_: VectorType) -> Buffer:
    """A vector in a new allocation."""
    buffer = cx.allocate(type_.element, cx.sizes(type_, ()))
    memory.store(cx.b, buffer, [0] * buffer.rank, vector)
    return buffer
