"""Turns the region of a tensor op into expressions."""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering, split_terminator
from halflow_compiler.lower.core.registry import ELEMENTWISE
from halflow_compiler.lower.llvm import affine
from halflow_compiler.lower.tensors.loops.expressions import Apply, Element, Expr, Given, Linear, Opaque, Pick, linear
from halflow_compiler.lower.tensors.plan import Plan
from halflow_compiler.lower.tensors.tensor import Tensor
from halflow_parser.ir.affine import AffineExpr, AffineMap, Binary, Dim
from halflow_parser.ir.tree import Block, Op, Value
from halflow_parser.ir.types import INDEX, TensorType, bit_width, element_of

_KINDS = {
    **{f"arith.{kind}{suffix}": kind for kind in ("add", "mul") for suffix in "fi"},
    **{f"arith.{kind}i": kind for kind in ("and", "or", "xor")},
    **{f"arith.{kind}": kind for kind in ("minsi", "maxsi", "minui", "maxui", "extsi", "extui")},
    **{f"arith.{kind}": kind for kind in ("minimumf", "maximumf", "minnumf", "maxnumf")},
}
_INDEX_ARITHMETIC = {"arith.addi": Linear.__add__, "arith.subi": Linear.__sub__, "arith.muli": Linear.__mul__}


def is_pure(block: Block) -> bool:
    """Whether a block is scalar arithmetic and reads of tensors, which may run in any order and in vectors."""
    return all(
        op.understood and _is_translated(op) and all(bit_width(result.type) for result in op.results)
        for op in block.ops[:-1]
    )


def _is_translated(op: Op) -> bool:
    is_leaf = op.traits.is_constant or op.traits.is_loop_index
    return is_leaf or op.name in ELEMENTWISE or op.name in ("tensor.extract", "affine.apply")


def extracted_tensors(plan: Plan, block: Block) -> list[Tensor]:
    """What a pure block reads apart from its arguments."""
    return [plan[op.operand("tensor")] for op in block.ops if op.name == "tensor.extract"]


def translate(plan: Plan, block: Block, arguments: Sequence[Expr], indices: Sequence[Linear] = ()) -> list[Expr]:
    """What a block yields. `indices` are the values of `linalg.index`."""
    body, terminator = split_terminator(block)
    yielded = terminator.operands() if terminator else []
    if not is_pure(block):
        source = Opaque([*arguments, *indices], lambda cx, values: _inline(plan, block, values))
        return [Pick(value.type, source, position) for position, value in enumerate(yielded)]
    translation = _Translation(plan, dict(zip(block.arguments, arguments, strict=True)), indices)
    for op in body:
        translation.add(op)
    return [translation[value] for value in yielded]


def _inline(plan: Plan, block: Block, values: list[ir.Value]) -> list[ir.Value]:
    outer, plan.loop_indices = plan.loop_indices, values[len(block.arguments) :]
    results = plan.cx.inline(block, values[: len(block.arguments)])
    plan.loop_indices = outer
    return results


class _Translation:
    def __init__(self, plan: Plan, values: dict[Value, Expr], indices: Sequence[Linear]) -> None:
        self._plan = plan
        self._values = values
        self._indices = indices

    def __getitem__(self, value: Value) -> Expr:
        if value not in self._values:
            self._values[value] = given(self._plan.cx, value)
        return self._values[value]

    def add(self, op: Op) -> None:
        if op.traits.is_constant:
            self._plan.cx.lower_op(op)
        else:
            self._values.update(zip(op.results, self._results(op), strict=True))

    def _results(self, op: Op) -> list[Expr]:
        if op.traits.is_loop_index:
            return [self._indices[op.integer("dim") or 0]]
        if op.name == "tensor.extract":
            subscripts = [linear(self[index]) for index in op.operands("indices")]
            return [
                Element(self._plan.read(op.operand("tensor")), subscripts, op if self._plan.cx.options.guards else None)
            ]
        operands = [self[value] for value in op.operands()]
        if op.name == "affine.apply" and isinstance(map_ := op.attributes["map"], AffineMap):
            return [*subscripts_of(map_, [linear(operand) for operand in operands])]
        if op.name in _INDEX_ARITHMETIC and op.result.type == INDEX:
            return [_INDEX_ARITHMETIC[op.name](linear(operands[0]), operands[1])]
        return applied(op, operands)


def given(cx: Lowering, value: Value) -> Expr:
    """A scalar from outside the loops."""
    return linear(cx.index(value)) if value.type == INDEX else Given(value.type, cx[value])


def applied(op: Op, operands: Sequence[Expr]) -> list[Expr]:
    """The results of an elementwise op, for one element."""
    types = [element_of(result.type) for result in op.results]
    if len(types) == 1:
        return [Apply(types[0], operands, lambda cx, *values: cx.apply(op, values)[0], _KINDS.get(op.name, ""))]
    source = Apply(types[0], operands, lambda cx, *values: cx.apply(op, values))
    return [Pick(type_, source, position) for position, type_ in enumerate(types)]


def subscripts_of(map_: AffineMap, indices: Sequence[Linear]) -> tuple[Linear, ...]:
    """`indices` holds the dimensions, then the symbols."""

    def convert(expression: AffineExpr) -> Linear:
        if isinstance(expression, int):
            return linear(expression)
        if not isinstance(expression, Binary):
            return indices[expression.position + (0 if isinstance(expression, Dim) else map_.dims)]
        left, right = convert(expression.left), convert(expression.right)
        return left + right if expression.operator == "+" else operated(expression.operator, left, right)

    return tuple(map(convert, map_.results))


def operated(operator: str, left: Linear, right: Linear) -> Linear:
    """`*`, `floordiv`, `ceildiv` or `mod`."""
    if operator == "*":
        return left * right
    if not right.terms:
        return linear(Apply(INDEX, [left], lambda cx, index: affine.operate(cx.b, operator, index, right.constant)))
    return linear(Apply(INDEX, [left, right], lambda cx, *pair: affine.operate(cx.b, operator, *pair)))


def is_tensor(value: Value) -> bool:
    return isinstance(value.type, TensorType)
