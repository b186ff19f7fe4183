"""Ops that only guide IREE's code generation, and hand their operand on."""

from __future__ import annotations

from halflow_compiler.lower.tensors.bodies import is_tensor
from halflow_compiler.lower.tensors.plan import Plan, Result, lowers_tensors
from halflow_compiler.lower.tensors.traits import Cost, Reading
from halflow_parser.ir.tree import Op


@lowers_tensors(
    "iree_codegen.fusion_barrier",
    "iree_codegen.index_hint",
    "iree_codegen.swizzle_hint",
    reads=lambda use: Reading.IN_PLACE,
    cost=Cost.FREE,
)
def _hand_on(plan: Plan, op: Op) -> Result:
    (value,) = op.operands()
    return plan[value] if is_tensor(value) else plan.cx.values[value]
