"""The arithmetic of a matrix instruction, for any layout of its operands."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend import optimize
from halflow_compiler.backend.native import storage_bits
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.core.unit import Routine
from halflow_compiler.lower.gpu.device import device_of
from halflow_compiler.lower.gpu.lanes import ALL_LANES, bytes_of, trade
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import BYTE, INT32, POINTER, VOID, Index, llvm_type
from halflow_compiler.model.matrix_layouts import MatrixInstruction
from halflow_parser.files import digest
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F32, F64, I32, FloatType


class Product:
    """Each lane fills a *packet* with its registers of A, B and C. `run` gives the address of its new ones of C."""

    def __init__(
        self, cx: Lowering, op: Op, instruction: MatrixInstruction, signs: Sequence[bool] = (True, True)
    ) -> None:
        self._cx, self._op, self._instruction = cx, op, instruction
        self._routine = _routine(instruction, (*signs, True))
        *self._offsets, self.size = _offsets(instruction)
        if instruction.lanes > 1:
            device = device_of(cx, op)
            lanes = device.threading.subgroup_size or instruction.lanes
            if lanes != instruction.lanes or device.running % lanes:
                have = f"these have {lanes}, and there are {device.running} threads"
                raise unsupported(
                    op, f"here: {instruction.name} needs whole subgroups of {instruction.lanes} lanes, but {have}"
                )

    def part(self, packet: ir.Value, operand: int) -> ir.Value:
        return self._cx.b.advance(packet, BYTE, self._offsets[operand])

    def run(self, packet: ir.Value) -> ir.Value:
        cx, symbol = self._cx, self._routine.symbol
        if self._instruction.lanes == 1:
            cx.unit.call_routine(cx.b, self._routine, [packet])
            return self.part(packet, 2)
        cx.unit.routines[symbol] = optimize.Source(self._routine.text, optimize.Effort.LIGHT)
        function = cx.b.module.globals.get(symbol) or ir.Function(cx.b.module, ir.FunctionType(VOID, [POINTER]), symbol)
        packets = trade(cx, self._op, packet, self.size, ALL_LANES, function)
        lane = cx.b.remainder(device_of(cx, self._op).lane(cx, self._op), self._instruction.layouts[2].lanes)
        return self.part(cx.b.advance(packets, BYTE, cx.b.times(lane, self.size)), 2)

    def of(self, *registers: ir.Value) -> ir.Value:
        """Takes A, B and C as values of any type with the right bytes."""
        b = self._cx.b
        ends = [*self._offsets[1:], self.size]
        for name, value, start, end in zip("ABC", registers, self._offsets, ends, strict=True):
            if bytes_of(value) != end - start:
                raise unsupported(self._op, f"unless each lane has {end - start} bytes of {name}")
        with b.scratch(self.size) as packet:
            for operand, value in enumerate(registers):
                b.store(value, self.part(packet, operand), align=1)
            return b.load(self.run(packet), typ=registers[2].type, align=1)


def _offsets(instruction: MatrixInstruction) -> list[int]:
    """Where A, B and C start in a packet, and where it ends."""
    parts = zip(instruction.layouts, instruction.types, strict=True)
    return [0, *itertools.accumulate(layout.registers * storage_bits(type_) // 8 for layout, type_ in parts)]


@functools.cache
def _routine(instruction: MatrixInstruction, signs: tuple[bool, ...]) -> Routine:
    """Gathers the three matrices from the packets, multiplies them, and deals C out again, rounding only then."""
    name = f"halflow.gpu.{instruction.name}.{digest(repr((instruction, signs)).encode())[:8]}"
    function = ir.Function(ir.Module(), ir.FunctionType(VOID, [POINTER]), name)
    b, accumulator = Builder(function), instruction.types[2]
    exact = I32 if not isinstance(accumulator, FloatType) else F64 if accumulator == F64 else F32
    scalar, counts = llvm_type(exact), [math.prod(layout.shape) for layout in instruction.layouts]
    tables = [_table(function.module, instruction, operand) for operand in range(3)]
    left, right, sums = matrices = [b.stack(scalar, count, 64) for count in counts]

    def register(operand: int, element: Index) -> ir.Value:
        return b.advance(
            function.args[0], BYTE, b.resize(b.load(b.advance(tables[operand], INT32, element), typ=INT32), 64)
        )

    for operand, type_ in enumerate(instruction.types):
        with b.loop(0, counts[operand]) as each:
            value = b.load(register(operand, each.index), typ=llvm_type(type_), align=1)
            b.store(
                scalars.cast(b, value, type_, exact, signs[operand]), b.advance(matrices[operand], scalar, each.index)
            )
    m, n, k = instruction.m, instruction.n, instruction.k
    row_type = ir.VectorType(scalar, n)
    with b.loop(0, counts[2] // n) as row:
        place, block = b.advance(sums, row_type, row.index), b.times(b.quotient(row.index, m), k)
        with b.loop(0, k, carried=[b.load(place, typ=row_type, align=1)]) as step:
            factor = b.load(b.advance(left, scalar, b.plus(b.times(row.index, k), step.index)), typ=scalar)
            others = b.load(b.advance(right, row_type, b.plus(block, step.index)), typ=row_type, align=1)
            step.carried = [
                scalars.combine(b, "add", exact, step.carried[0], scalars.combine(b, "mul", exact, factor, others))
            ]
        b.store(step.results[0], place, align=1)
    with b.loop(0, counts[2]) as each:
        total = b.load(b.advance(sums, scalar, each.index), typ=scalar)
        b.store(scalars.cast(b, total, exact, accumulator, signed=True), register(2, each.index), align=1)
    b.ret_void()
    return Routine.of(function)


def _table(module: ir.Module, instruction: MatrixInstruction, operand: int) -> ir.Value:
    """For each element of an operand, its byte offset in the packets."""
    offsets, size = _offsets(instruction), storage_bits(instruction.types[operand]) // 8
    places = instruction.layouts[operand].holders().values()
    data = b"".join(
        (lane * offsets[3] + offsets[operand] + register * size).to_bytes(4, "little") for lane, register in places
    )
    table = ir.GlobalVariable(module, ir.ArrayType(BYTE, len(data)), f"table{operand}")
    table.initializer, table.linkage, table.global_constant = (
        ir.Constant(table.value_type, bytearray(data)),
        "internal",
        True,
    )
    table.type, table.align = POINTER, 4
    return table
