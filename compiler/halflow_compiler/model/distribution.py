"""How IREE spreads the work of a kernel over workgroups, where the text leaves that to it."""

from __future__ import annotations

import math
from collections.abc import Mapping

from halflow_compiler.model.executables import Export
from halflow_compiler.model.folding import fold
from halflow_compiler.model.interface import WORKGROUP_QUERIES, WORKLOAD_ORDINAL, ConstantRead, interface_of
from halflow_parser.ir.attributes import DYNAMIC
from halflow_parser.ir.tree import Op, Value

_KEEPING_THE_NUMBER = ("arith.index_cast", "arith.index_castui", "util.assume.int")


def leaves_grid_to_iree(export: Export) -> bool:
    return export.count_region is not None and any("workgroup_count_from" in op.name for op in export.count_region.ops)


def tied_workload(export: Export) -> dict[int, ConstantRead]:
    """The constants that the kernel says are values of the workload, by their position in that."""
    tied = {}
    for read in interface_of(export).constants:
        values = [read.value]
        for use in (use for value in values for use in value.uses if use.op.understood):
            if use.op.name in _KEEPING_THE_NUMBER:
                values += use.op.results[use.op.uses.index(use) :][:1]
            elif use.op.name == WORKLOAD_ORDINAL:
                tied[use.op.integer("ordinal") or 0] = read
    return tied


def dealt_loop(export: Export) -> Op | None:
    """The kernel's one `scf.forall` over workgroups, if it works on buffers. Each workgroup repeats the rest."""
    ops, target = list(interface_of(export).walk()), export.variant.target if export.variant else None
    loops = [op for op in ops if op.name == "scf.forall" and "workgroup_mapping" in str(op.attributes.get("mapping"))]
    if len(loops) != 1 or loops[0].results or (target and not target.is_cpu):
        return None
    return None if any(op.name in WORKGROUP_QUERIES for op in ops) else loops[0]


def iteration_count(loop: Op, known: Mapping[Value, int]) -> int | None:
    def bounds(name: str) -> list[int | None]:
        dynamic = iter(loop.operands(f"dynamic{name}"))
        return [fold(next(dynamic), known) if n == DYNAMIC else n for n in loop.integers(f"static{name}") or ()]

    counts = [
        None if low is None or high is None or not step else len(range(low, high, step))
        for low, high, step in zip(bounds("LowerBound"), bounds("UpperBound"), bounds("Step"), strict=True)
    ]
    return None if None in counts else math.prod(filter(None, counts)) * all(counts)
