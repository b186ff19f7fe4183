"""linalg.softmax, a row at a time, so that only the first pass waits for memory."""

from __future__ import annotations

import math
from contextlib import ExitStack

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm.approximations.exponentials import exp_of_negative
from halflow_compiler.lower.llvm.values import Buffer
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.formulas import Arithmetic
from halflow_compiler.lower.tensors.loops import schedule
from halflow_compiler.lower.tensors.loops.expressions import Apply, Element, Expr, Fold, Subscripts, Variable, new_loops
from halflow_compiler.lower.tensors.loops.folds import new_scope
from halflow_compiler.lower.tensors.loops.nests import Nest, Store, each_step
from halflow_compiler.lower.tensors.loops.scope import Scope
from halflow_compiler.lower.tensors.loops.tiling import Tiling, parallel_tiles
from halflow_compiler.lower.tensors.plan import Plan, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Assembled, Computed, Tensor
from halflow_compiler.lower.tensors.traits import Cost, Reading
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F32, F64, FloatType, MemRefType, TensorType

_OPERATIONS = 20  # for each element
_LARGEST_F32, _TINY = 3.4028234e38, 1e-30


def _cost(op: Op) -> Cost:
    return Cost.ASSEMBLED if all(isinstance(value.type, TensorType) for value in op.operands()) else Cost.EAGER


@lowers_tensors("linalg.softmax", reads={"inputs": Reading.REPEATED, "outputs": Reading.SHAPE}, cost=_cost)
def _softmax(plan: Plan, op: Op) -> Tensor | None:
    cx, value, output = plan.cx, op.operand("inputs"), op.operand("outputs")
    source, axis = plan.computed(value), op.integer("dimension") or 0
    if not isinstance(source.element, FloatType) or not 0 <= axis < len(source.sizes):
        raise unsupported(op, f"along dimension {axis} of {value.type}")
    sizes = shapes.agreed_shape(cx, op, [(source.sizes, value.name), (plan.sizes(output), output.name)])
    if not isinstance(output.type, MemRefType):
        return Assembled(source.element, sizes, [source], lambda target: write_softmax(cx, op, source, axis, target))
    write_softmax(cx, op, source, axis, plan.blank(output, op).buffer)
    return None


def write_softmax(
    cx: Lowering, op: Op, source: Computed, axis: int, target: Buffer, zeros_when_masked: bool = False
) -> None:
    """A row in which all is -inf becomes NaN, as in `linalg.softmax`, unless `zeros_when_masked`."""
    sizes = target.sizes
    work = cx.b.product([*sizes, _OPERATIONS])
    scope = new_scope(cx, schedule.is_worth_speed(cx, work))
    totals = cx.allocate(F64 if source.element == F64 else F32, [*sizes[:axis], *sizes[axis + 1 :]])
    row_loops, row = new_loops(sizes[:axis])
    rows_per_task = cx.b.quotient(schedule.TASK_STEPS, cx.b.greatest(cx.b.product(sizes[axis:]), 1))
    with ExitStack() as rows:
        if scope.is_fast:
            scope = rows.enter_context(parallel_tiles(scope, Tiling(scope, row_loops, rows_per_task), work))
        for loop in row_loops:
            scope = rows.enter_context(each_step(scope, loop))
        _emit_row(scope, Arithmetic(op), source, row, (target, totals), zeros_when_masked)
    cx.release(totals)


def _emit_row(
    scope: Scope,
    arithmetic: Arithmetic,
    source: Computed,
    row: Subscripts,
    buffers: tuple[Buffer, Buffer],
    zeros_when_masked: bool,
) -> None:
    """The second buffer holds first the maximum, then the reciprocal of the sum."""
    target, totals = buffers
    loops, (place, *rest) = new_loops(target.sizes[len(row) :])
    along = [loop for loop in loops if loop in place.variables]
    across = [loop for loop in loops if loop not in along]
    result, total = Element(target, (*row, place, *rest)), Element(totals, (*row, *rest))

    def folded(kind: str, initial: float, term: Expr) -> Expr:
        accumulator = Variable(total.type)
        following = arithmetic.combine(kind, accumulator, arithmetic.cast(term, total.type))
        return Fold(along, [accumulator], [arithmetic.number(total.type, initial)], [following]).results[0]

    value = arithmetic.cast(source.at(result.subscripts), total.type)
    shifted = arithmetic.combine("sub", value, total)
    if total.type == F32:
        power: Expr = Apply(F32, [shifted], lambda cx, lanes: exp_of_negative(cx.b, lanes))
    else:
        power = arithmetic.call("math.exp", [shifted])
    lowest, least_sum = (-_LARGEST_F32, _TINY) if zeros_when_masked else (-math.inf, 0)
    passes = [
        (across, Store(total, folded("maxnumf", lowest, value))),
        (loops, Store(result, arithmetic.cast(power, result.type))),
        (
            across,
            Store(total, arithmetic.combine("div", arithmetic.number(total.type, 1), folded("add", least_sum, result))),
        ),
        (
            loops,
            Store(
                result,
                arithmetic.cast(arithmetic.combine("mul", arithmetic.cast(result, total.type), total), result.type),
            ),
        ),
    ]
    for pass_loops, store in passes:
        Nest(scope, pass_loops, [store]).emit(scope.nested())
