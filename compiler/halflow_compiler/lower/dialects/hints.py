"""util ops that carry hints for IREE's optimiser."""

from __future__ import annotations

import functools

from halflow_compiler.lower.core import flattening
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.regions import run_block
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.dialects.util import pass_on
from halflow_compiler.lower.llvm.values import Lowered, constant
from halflow_parser.ir.tree import Op

lowers("util.numeric.optional_narrow")(pass_on)


@lowers("util.hoistable_conversion")
def _convert(cx: Lowering, op: Op) -> None:
    body = op.regions[0].entry
    flattening.receive(cx, body.arguments, flattening.send(cx, op, op.operands("inputs")))
    flattening.receive(cx, op.results, run_block(cx, body))


@lowers("util.range.extents")
def _extents(cx: Lowering, op: Op) -> list[Lowered]:
    b, offsets = cx.b, [cx[value] for value in op.operands("offsets")]
    ends = [b.add(offset, cx[length]) for offset, length in zip(offsets, op.operands("lengths"), strict=True)]
    first, end = (
        functools.reduce(functools.partial(b.intrinsic, name), values)
        for name, values in (("umin", offsets), ("umax", ends))
    )
    return [first, b.sub(end, constant(end.type, 1))]
