"""Grouped matrix products, in which each run of rows is multiplied by the weights of its own expert."""

from __future__ import annotations

from contextlib import ExitStack

from msgspec.structs import replace

from halflow_compiler.lower.core import access, constants
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.values import Buffer, Index, word
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.ops.extensions import each_element
from halflow_compiler.lower.tensors.plan import Plan, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Stored
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import INDEX


@lowers_tensors("iree_linalg_ext.group_matmul")
def _plain(plan: Plan, op: Op) -> Stored:
    """As the tiled form, with tiles of one element."""
    (rows, weights, ends), (first_row,), result = _operands(plan, op, [2, 3, 1, 0, 2])
    weights = memory.select_dims(weights, [0, 2, 1])
    rows, weights, total = (
        replace(it, sizes=(*it.sizes, 1, 1), strides=(*it.strides, 1, 1)) for it in (rows, weights, result.buffer)
    )
    _multiply(plan, op, rows, weights, ends, total, first_row, 1)
    return result


@lowers_tensors("iree_linalg_ext.group_mmt4d")
def _tiled(plan: Plan, op: Op) -> Stored:
    (rows, weights, ends), (first_row, row_step), result = _operands(plan, op, [4, 5, 1, 0, 0, 4])
    total = memory.select_dims(result.buffer, [1, 0, 3, 2]) if op.integer("transposed") else result.buffer
    _multiply(plan, op, rows, weights, ends, total, first_row, row_step)
    return result


def _operands(plan: Plan, op: Op, ranks: list[int]) -> tuple[list[Buffer], list[Index], Stored]:
    values = op.operands()
    if [len(shapes.shape_of(op, value)) if value.type != INDEX else 0 for value in values] != ranks:
        raise unsupported(op, f"unless its operands have the ranks {ranks}")
    buffers = [plan.stored(value).buffer for value in values[:3]]
    return buffers, plan.cx.indices(values[3:-1]), plan.destination(values[-1], op)


def _multiply(
    plan: Plan, op: Op, rows: Buffer, weights: Buffer, ends: Buffer, total: Buffer, first_row: Index, row_step: Index
) -> None:
    """`ends` holds the number of the row after each expert's last. Rows that no expert covers keep their values."""
    cx, b = plan.cx, plan.cx.b
    (m, k, m0, k0), (experts, n, _, n0, _) = rows.sizes, weights.sizes
    names = [value.name for value in op.operands()]
    shapes.agreed_shape(cx, op, [(weights.sizes, names[1]), ((ends.sizes[0], n, k, n0, k0), "the other inputs")])
    shapes.agreed_shape(cx, op, [(total.sizes, names[-1]), ((m, n, m0, n0), "the product")])
    with b.loop(0, experts, carried=[word(0)]) as expert:
        start, end = (
            expert.carried[0],
            scalars.convert(b, access.load(cx, op, ends, [expert.index]), ends.element, INDEX),
        )
        with ExitStack() as nest:
            i, i0 = each_element(plan, nest, [m, m0])
            row = b.plus(first_row, b.plus(b.times(i, row_step), i0))
            nest.enter_context(b.if_then(b.and_(b.compare("<=", start, row), b.compare("<", row, end))))
            j, j0 = each_element(plan, nest, [n, n0])
            with b.loop(0, b.times(k, k0), carried=[constants.scalar_constant(total.element, 0)]) as term:
                p, p0 = b.quotient(term.index, k0), b.remainder(term.index, k0)
                left = access.load(cx, op, rows, [i, p, i0, p0])
                right = access.load(cx, op, weights, [expert.index, j, p, j0, p0])
                product = scalars.combine(b, "mul", total.element, left, right)
                term.carried = [scalars.combine(b, "add", total.element, term.carried[0], product)]
            access.store(cx, op, total, [i, j, i0, j0], term.results[0])
        expert.carried = [end]
