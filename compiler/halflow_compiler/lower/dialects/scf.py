"""scf, and `cf.assert`. Branches between blocks are in `regions`."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import flattening
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.regions import run_block, run_region
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.llvm.builder import feed
from halflow_compiler.lower.llvm.values import Index, constant, known, llvm_type, number_in, word
from halflow_parser.ir.tree import Op, Region, Value

_OPERATIONS_PER_OP = 4


@lowers("scf.for")
def _for(cx: Lowering, op: Op) -> None:
    is_signed = "unsignedCmp" not in op.attributes
    bounds = (cx[op.operand(group)] for group in ("lowerBound", "upperBound", "step"))
    start, end, step = (known(cx.b.resize(bound, 64, is_signed)) for bound in bounds)
    _check_step(cx, op, step)
    lower_loop(cx, op, (start, end, step), op.operands("initArgs"))


def _check_step(cx: Lowering, op: Op, step: Index) -> None:
    if cx.options.guards and not (isinstance(step, int) and step > 0):
        describe = "the step of this loop is {}, but it must be positive".format
        fault_if(cx, op, cx.b.compare("<=", step, 0), FaultKind.CRASH, describe, step)


def lower_loop(cx: Lowering, op: Op, bounds: tuple[Index, Index, Index], initial: Sequence[Value]) -> None:
    body = op.regions[0].entry
    induction, *carried = body.arguments
    start, end, step = bounds
    if isinstance(start, int) and isinstance(end, int) and isinstance(step, int) and step > 0:
        cx.unit.expect_work((end - start) // step * len(body.ops) * _OPERATIONS_PER_OP)
    with cx.b.loop(start, end, step, flattening.send(cx, op, initial)) as loop:
        cx.bind(induction, cx.b.resize(loop.index, llvm_type(induction.type).width))
        flattening.receive(cx, carried, loop.carried)
        loop.carried = run_block(cx, body)
    flattening.receive(cx, op.results, loop.results)


@lowers("scf.if")
def _if(cx: Lowering, op: Op) -> None:
    lower_if(cx, op, cx[op.operand("condition")])


def lower_if(cx: Lowering, op: Op, condition: ir.Value) -> None:
    then, otherwise = (functools.partial(_run_arm, cx, op.region(name)) for name in ("thenRegion", "elseRegion"))
    flattening.receive(cx, op.results, cx.b.choose(condition, then, otherwise))


def _run_arm(cx: Lowering, region: Region | None) -> list[ir.Value]:
    return run_block(cx, region.entry) if region else []


@lowers("scf.index_switch")
def _switch(cx: Lowering, op: Op) -> None:
    regions = [op.region("defaultRegion"), *(region for region in op.regions if region.name != "defaultRegion")]
    blocks = [cx.b.append_basic_block() for _ in regions]
    switch = cx.b.switch(cx[op.operand("arg")], blocks[0])
    for number, block in zip(op.integers("cases") or (), blocks[1:], strict=True):
        switch.add_case(word(number), block)
    arms = (functools.partial(_run_arm, cx, region) for region in regions)
    flattening.receive(cx, op.results, cx.b.merge(zip(blocks, arms, strict=True)))


@lowers("scf.while")
def _while(cx: Lowering, op: Op) -> None:
    b, (before, after) = cx.b, (region.entry for region in op.regions)
    initial = flattening.send(cx, op, op.operands("inits"))
    start, header, body, done = b.block, *(b.append_basic_block() for _ in range(3))
    b.branch(header)
    b.position_at_end(header)
    phis = [b.phi(value.type) for value in initial]
    feed(phis, initial, start)
    with b.repeating():
        flattening.receive(cx, before.arguments, phis)
        test = cx.lower_block(before)
        if test is None or test.name != "scf.condition":
            raise unsupported(op, "whose first region does not end in `scf.condition`")
        passed = flattening.send(cx, test, test.operands("args"))
        cx.tensors.leave(before)
        b.cbranch(cx[test.operand("condition")], body, done)
        b.position_at_end(body)
        flattening.receive(cx, after.arguments, passed)
        following = run_block(cx, after)
    feed(phis, following, b.block)
    b.branch(header)
    b.position_at_end(done)
    flattening.receive(cx, op.results, passed)


@lowers("scf.execute_region", "memref.alloca_scope")
def _run_once(cx: Lowering, op: Op) -> None:
    region = op.regions[0]
    flattening.receive(cx, op.results, run_region(cx, region, [result.type for result in op.results]))


@lowers("scf.parallel")
def _parallel(cx: Lowering, op: Op) -> list[ir.Value]:
    body = op.regions[0].entry
    bounds = list(zip(*(cx.indices(op.operands(group)) for group in ("lowerBound", "upperBound", "step")), strict=True))

    def nest(depth: int, totals: list[ir.Value]) -> list[ir.Value]:
        if depth == len(bounds):
            reduce = cx.lower_block(body)
            cx.tensors.leave(body)
            terms = zip(reduce.regions, totals, reduce.operands(), strict=True) if reduce else ()
            return [cx.inline(region.entry, [total, cx[term]])[0] for region, total, term in terms]
        start, end, step = bounds[depth]
        _check_step(cx, op, step)
        with cx.b.loop(start, end, step, totals) as loop:
            cx.bind(body.arguments[depth], loop.index)
            loop.carried = nest(depth + 1, loop.carried)
        return loop.results

    return nest(0, [cx[value] for value in op.operands("initVals")])


@lowers("cf.assert")
def _assert(cx: Lowering, op: Op) -> None:
    condition, message = cx[op.operand("arg")], op.string("msg") or ""
    if number_in(condition) in (None, 0):
        fails = cx.b.icmp_unsigned("==", condition, constant(condition.type, 0))
        fault_if(cx, op, fails, FaultKind.ASSERT, lambda: f"assertion failed: {message}")
