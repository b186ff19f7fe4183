"""The regions in which stream ops stand."""

from __future__ import annotations

from halflow_compiler.backend.commands import Order
from halflow_compiler.lower.core.context import Lowering, split_terminator
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.host import timeline
from halflow_compiler.lower.llvm.values import Lowered
from halflow_parser.ir.tree import Block, Op


def _body(cx: Lowering, op: Op) -> Block | None:
    """With its arguments bound to what the op captures."""
    if not op.regions:
        return None
    body, captured = op.regions[0].entry, op.operands("resource_operands")
    if len(op.regions[0].blocks) > 1 or len(body.arguments) != len(captured):
        raise unsupported(op, "unless its region is one block, with an argument for each resource")
    for inner, outer in zip(body.arguments, captured, strict=True):
        cx.bind(inner, cx[outer])
    return body


@timeline.lowers_queued("stream.cmd.execute", "stream.cmd.serial", "stream.async.execute", "stream.async.concurrent")
def _in_turn(cx: Lowering, op: Op) -> list[Lowered]:
    body = _body(cx, op)
    yielded = cx.lower_block(body) if body else None
    return [cx[value] for value in yielded.operands("resource_operands")] if yielded else []


@lowers("stream.cmd.concurrent")
def _side_by_side(cx: Lowering, op: Op) -> None:
    body = _body(cx, op)
    timeline.order(cx, Order.FORK)
    for command in split_terminator(body)[0] if body else ():
        timeline.order(cx, Order.BRANCH)
        alone = Block(op.regions[0])
        alone.ops = [command]
        cx.lower_block(alone)
    timeline.order(cx, Order.MERGE)
