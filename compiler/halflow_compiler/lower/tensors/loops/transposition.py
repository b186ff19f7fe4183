"""Turns a tile of a buffer in registers, so that a nest can read it with vectors."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend.native import ALIGNMENT, storage_bits
from halflow_compiler.lower.core.unit import Routine
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import DOUBLE, FLOAT, POINTER, VOID, WORD, Buffer, Index, word
from halflow_compiler.lower.tensors.loops.expressions import Element, Loop, linear
from halflow_compiler.lower.tensors.loops.lanes import prefetch, scheduled_loop
from halflow_compiler.lower.tensors.loops.scope import Scope

TILE = 64
BLOCK = 8


def can_turn(element: Element, along: Loop, across: Loop) -> bool:
    """Whether an element is contiguous along one loop and evenly spaced across another."""
    is_plain = element.guard is None and 8 <= storage_bits(element.type) <= 64
    return is_plain and element.stride(along) == 1 and element.slopes(across) is not None


def turn(scope: Scope, element: Element, along: Loop, across: Loop, tile: Buffer) -> Element:
    """Copies the current tile of an element, to be contiguous in `across`, and gives the same element of the copy."""
    cx, b = scope.cx, scope.cx.b
    (first_along, length), (first_across, rows) = scope.range(along), scope.range(across)
    corner = scope.binding({along: first_along, across: first_across})
    arguments = [corner.address(element), word(scope.step(element, across)), tile.base, word(rows), word(length)]
    cx.unit.call_routine(b, _transposer(storage_bits(element.type)), arguments)
    return Element(tile, [linear(along) - first_along, linear(across) - first_across])


@functools.cache
def _transposer(bits: int) -> Routine:
    """`void (source, stride, tile, rows, columns)`."""
    name, unit = f"halflow.transpose.{bits}", {32: FLOAT, 64: DOUBLE}.get(bits) or ir.IntType(bits)
    function = ir.Function(ir.Module(), ir.FunctionType(VOID, [POINTER, WORD, POINTER, WORD, WORD]), name)
    source, stride, tile, rows, columns = function.args
    b = Builder(function)

    def address(row: Index, column: Index) -> ir.Value:
        return b.advance(source, unit, b.plus(b.times(row, stride), column))

    def read(row: Index, column: Index, type_: ir.Type) -> ir.Value:
        return b.load(address(row, column), typ=type_, align=1)

    def write(row: Index, column: Index, value: ir.Value) -> None:
        b.store(value, b.advance(tile, unit, b.plus(b.times(column, TILE), row)), align=1)

    whole_rows, whole_columns = (b.minus(size, b.remainder(size, BLOCK)) for size in (rows, columns))
    quarter = ir.VectorType(unit, BLOCK // 2)
    with b.loop(0, whole_rows, BLOCK) as row:
        # The hardware does not follow this many rows at once.
        with scheduled_loop(b, TILE, b.plus(columns, TILE), ALIGNMENT * 8 // bits) as column:
            for n in range(BLOCK):
                prefetch(b, address(b.plus(row.index, n), column.index))
        with scheduled_loop(b, 0, whole_columns, BLOCK // 2) as column:
            quarters = [read(b.plus(row.index, n), column.index, quarter) for n in range(BLOCK)]
            for n, vector in enumerate(_turned(b, quarters)):
                write(row.index, b.plus(column.index, n), vector)
    with b.loop(0, rows) as row:
        done = b.select(b.compare("<", row.index, whole_rows), whole_columns, word(0))
        with scheduled_loop(b, done, columns, None) as column:
            write(row.index, column.index, read(row.index, column.index, unit))
    b.ret_void()
    return Routine.of(function)


def _turned(b: Builder, rows: Sequence[ir.Value]) -> list[ir.Value]:
    """Eight rows of four become four of eight. Once rows are paired, no shuffle crosses a 128-bit lane."""
    paired = [b.shuffle(rows[n], range(8), rows[n + 4]) for n in range(4)]
    low, high = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]
    mixed = [[b.shuffle(paired[n], lanes, paired[n + 1]) for n in (0, 2)] for lanes in (low, high)]
    even, odd = [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]
    return [b.shuffle(first, lanes, second) for first, second in mixed for lanes in (even, odd)]
