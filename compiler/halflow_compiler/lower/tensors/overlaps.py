"""Finds the race of threads or workgroups on a tensor: two of them insert different values into one element."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
from llvmlite import ir

from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.floats import as_bits
from halflow_compiler.lower.llvm.values import POINTER, VOID, Buffer, Index, word
from halflow_compiler.model.threads import is_within_workgroup, mapping_of
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I32, bit_width


class Overlaps:
    """Remembers which turn of an `scf.forall` changed each element of its results. A thread may hand back a whole
    tensor of which it changed a part, so an element that keeps its value does not count."""

    def __init__(self, cx: Lowering, loop: Op, counts: Sequence[Index], results: dict[Value, Buffer]) -> None:
        self._cx, self._loop, self._counts = cx, loop, counts
        self._writers: dict[Value, Buffer] = {}  # one more than the turn, or zero
        # On the virtual GPU each workgroup runs apart, and the device finds their races.
        is_watched = is_within_workgroup(loop) or (mapping_of(loop) is not None and not cx.unit.device)
        for value, result in results.items() if cx.options.guards and is_watched else ():
            if bit_width(result.element):
                base = cx.b.call_symbol("calloc", POINTER, cx.b.words(cx.b.product(result.sizes), 4))
                self._writers[value] = memory.dense(cx.b, I32, base, result.sizes)

    def close(self) -> None:
        for writers in self._writers.values():
            self._cx.b.call_symbol("free", VOID, [writers.base])

    @contextmanager
    def inserting(
        self, op: Op, turn: Sequence[Index], view: Callable[[Buffer], Buffer], part: Buffer
    ) -> Iterator[None]:
        """Surrounds the write to `part`, which is what `view` makes of the result."""
        cx, b, result = self._cx, self._cx.b, op.operand("dest")
        if result not in self._writers:
            yield
            return
        before, writers = cx.clone(part), view(self._writers[result])
        yield
        own = b.plus(memory.position(b, memory.dense(b, I32, part.base, self._counts), turn), 1)
        with ExitStack() as nest:
            at = [nest.enter_context(b.loop(0, size)).index for size in part.sizes]
            old, new = (as_bits(b, memory.load(b, each, at)) for each in (before, part))
            nest.enter_context(b.if_then(b.icmp_unsigned("!=", old, new)))
            other = b.resize(memory.load(b, writers, at), 64)
            self._refuse(op, own, other, memory.position(b, writers, at))
            memory.store(b, writers, at, b.resize(word(own), 32))
        cx.release(before)

    def _refuse(self, op: Op, own: Index, other: ir.Value, element: Index) -> None:
        b, result, rank, mapping = self._cx.b, op.operand("dest"), len(self._counts), mapping_of(self._loop)
        who = mapping.level.name.lower().removesuffix("s") if mapping else ""

        def describe(own: int, other: int, element: int, *sizes: int) -> str:
            one, another = (_spell(turn - 1, sizes[:rank]) for turn in (own, other))
            return (
                f"the {who} of turn ({one}) writes element [{_spell(element, sizes[rank:])}] of {result.name}, "
                f"and that of turn ({another}) writes another value to it"
            )

        races = b.and_(b.compare("!=", other, 0), b.compare("!=", other, own))
        details = own, other, element, *self._counts, *self._writers[result].sizes
        guards.fault_if(self._cx, op, races, FaultKind.RACE, describe, *details)


def _spell(number: int, sizes: Sequence[int]) -> str:
    return ", ".join(map(str, np.unravel_index(number, sizes)))
