"""Lowers regions: the control flow between their blocks, and regions that become functions."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext

from llvmlite import ir

from halflow_compiler.backend.native import FaultKind, LoweringError
from halflow_compiler.lower.core import flattening
from halflow_compiler.lower.core.context import Lowering, split_terminator
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.registry import naming_types, unsupported
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.lower.llvm.builder import feed
from halflow_compiler.lower.llvm.values import BIT, POINTER, VOID
from halflow_compiler.model.dispatches import type_of
from halflow_parser.ir.tree import Block, Op, Region, Successor
from halflow_parser.ir.types import Type


def run_block(cx: Lowering, block: Block) -> list[ir.Value]:
    """Lowers a block that ends in a yield, and returns the flattened operands of that."""
    return _leave(cx, block, cx.lower_block(block))


def _leave(cx: Lowering, block: Block, terminator: Op | None) -> list[ir.Value]:
    sent = flattening.send(cx, terminator, terminator.operands()) if terminator else []
    cx.tensors.leave(block)
    return sent


def run_region(cx: Lowering, region: Region, results: Sequence[Type]) -> list[ir.Value]:
    """Lowers a region in place. The arguments of its first block must be bound."""
    if len(region.blocks) == 1:
        return run_block(cx, region.entry)
    return _Graph(cx, region, results).lower()


class _Graph:
    """The blocks of a region, with the phis that stand for their arguments."""

    def __init__(self, cx: Lowering, region: Region, results: Sequence[Type]) -> None:
        self.cx = cx
        self.order = _reverse_postorder(region)
        start = cx.b.block
        self.targets = {block: self._target([value.type for value in block.arguments]) for block in self.order[1:]}
        self.exit = self._target(results)
        cx.b.position_at_end(start)

    def _target(self, types: Sequence[Type]) -> tuple[ir.Block, list[ir.PhiInstr]]:
        self.cx.b.position_at_end(block := self.cx.b.append_basic_block())
        return block, [self.cx.b.phi(type_) for type_ in flattening.flat_types(types)]

    def lower(self) -> list[ir.Value]:
        b, rank = self.cx.b, {block: position for position, block in enumerate(self.order)}
        has_cycle = any(rank[target] <= rank[block] for block in self.order for target in _successors(block))
        self.cx.unit.is_tensor_code &= not has_cycle
        with b.repeating() if has_cycle else nullcontext():
            for block in self.order:
                if block in self.targets:
                    b.position_at_end(self.targets[block][0])
                    flattening.receive(self.cx, block.arguments, self.targets[block][1])
                self._end(block, self.cx.lower_block(block))
        after, phis = self.exit
        b.position_at_end(after)
        return phis

    def _end(self, block: Block, op: Op | None) -> None:
        b = self.cx.b
        if op is not None and op.name == "llvm.unreachable":
            fault_if(self.cx, op, BIT(1), FaultKind.CRASH, "reaches `llvm.unreachable`".format)
            b.unreachable()
        elif op is None or not op.successors:
            self._jump(_leave(self.cx, block, op), *self.exit)
        else:
            edges = [b.append_basic_block() for _ in op.successors]
            self._branch(op, edges)
            for edge, successor in zip(edges, op.successors, strict=True):
                b.position_at_end(edge)
                self._follow(block, op, successor)

    def _branch(self, op: Op, edges: list[ir.Block]) -> None:
        b, kind = self.cx.b, op.name.partition(".")[2]
        if kind == "br":
            b.branch(edges[0])
        elif kind == "cond_br":
            b.cbranch(self.cx[op.operand("condition")], *edges)
        elif kind == "switch":
            flag = self.cx[op.operand("flag")]
            switch = b.switch(flag, edges[0])
            for number, edge in zip(op.integers("case_values") or (), edges[1:], strict=True):
                switch.add_case(ir.Constant(flag.type, number), edge)
        else:
            raise unsupported(op)

    def _follow(self, block: Block, op: Op, successor: Successor) -> None:
        if successor.block not in self.targets:
            raise LoweringError(op.location, f"cannot jump to {successor.label}")
        sent = flattening.send(self.cx, op, [use.value for use in successor.uses])
        self.cx.tensors.leave(block)
        self._jump(sent, *self.targets[successor.block])

    def _jump(self, values: list[ir.Value], target: ir.Block, phis: list[ir.PhiInstr]) -> None:
        feed(phis, values, self.cx.b.block)
        self.cx.b.branch(target)


def _successors(block: Block) -> list[Block]:
    return [successor.block for successor in block.ops[-1].successors if successor.block] if block.ops else []


def _reverse_postorder(region: Region) -> list[Block]:
    """The reachable blocks, each after those that dominate it."""
    order: list[Block] = []
    seen = {region.entry}
    stack = [(region.entry, _successors(region.entry))]
    while stack:
        rest = stack[-1][1]
        if not rest:
            order.append(stack.pop()[0])
        elif (successor := rest.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, _successors(successor)))
    return order[::-1]


def result_types(region: Region) -> list[Type]:
    """The types that a region returns."""
    for block in region.blocks:
        _, terminator = split_terminator(block)
        if terminator is not None and terminator.name.endswith(("return", "yield")):
            return [type_of(use) for use in terminator.uses]
    return []


def call_region(cx: Lowering, region: Region, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """Calls a region as a function, which is lowered later. Arguments and results are flattened."""
    b, layout = cx.b, _result_layout(region)
    function = _function_for(cx.unit, region)
    results = b.stack(layout, align=64) if layout.elements else ir.Constant(POINTER, None)
    b.call(function, [results, cx.workgroup or ir.Constant(POINTER, None), *arguments])
    return [b.load(b.field(results, layout, n), typ=type_, align=1) for n, type_ in enumerate(layout.elements)]


def _function_for(unit: Unit, region: Region) -> ir.Function:
    if region not in unit.functions:
        parameters = flattening.flat_types([value.type for value in region.entry.arguments])
        name = (region.op.symbol or region.op.name).encode("ascii", "replace").decode()
        unit.functions[region] = unit.function(name, VOID, [POINTER, POINTER, *parameters])
        unit.pending.append(region)
    return unit.functions[region]


def lower_pending(unit: Unit) -> None:
    """Lowers the regions that have been called, and those that they call."""
    while unit.pending:
        region = unit.pending.pop()
        with naming_types(region.op):
            _lower_function(unit, region)


def _lower_function(unit: Unit, region: Region) -> None:
    cx = Lowering(unit, unit.functions[region], region.op)
    results, cx.workgroup, *arguments = unit.functions[region].args
    flattening.receive(cx, region.entry.arguments, arguments, owned=False)
    layout = _result_layout(region)
    for position, value in enumerate(run_region(cx, region, result_types(region))):
        cx.b.store(value, cx.b.field(results, layout, position), align=1)
    cx.b.ret_void()
    unit.has_loops |= cx.b.has_loops


def _result_layout(region: Region) -> ir.LiteralStructType:
    return ir.LiteralStructType(flattening.flat_types(result_types(region)))
