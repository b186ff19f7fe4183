"""Attention, as two contractions around a softmax, and its forms that keep a running maximum."""

from __future__ import annotations

import math

from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.tensors import bodies
from halflow_compiler.lower.tensors.indexed import IndexedOp, Point, Term
from halflow_compiler.lower.tensors.loops.expressions import Expr, linear
from halflow_compiler.lower.tensors.ops.softmax import write_softmax
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Stored
from halflow_compiler.lower.tensors.traits import Reading
from halflow_parser.ir.attributes import DictAttr, as_integer
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F32, F64, I1, FloatType, Type, element_of

_QUERY, _KEY, _VALUE, _SCALE, _MASK = range(5)


class _Attention(IndexedOp):
    """`unit` multiplies the scores. It is log2(e) where they are exponents of 2."""

    def __init__(self, plan: Plan, op: Op, output_count: int, unit: float = 1) -> None:
        super().__init__(plan, op)
        self.output, self._unit = len(op.operands("inputs")), unit
        if self.output not in (4, 5) or len(self.operands) != self.output + output_count:
            raise unsupported(op, f"with {len(self.operands)} operands")
        if "is_causal" in op.attributes and op.integer("is_causal") != 0:
            raise unsupported(op, "with `is_causal`")
        self.has_mask = self.output > _MASK
        self.type = F64 if element_of(self.operands[_QUERY].type) == F64 else F32
        (query, key, value), output = self.loops[:_SCALE], self.loops[self.output]
        self._features = [loop for loop in query if loop in key and loop not in output]
        self.keys = [loop for loop in key if loop in value and loop not in output]
        self.rows = [loop for loop in output if loop in query or loop in key]
        scores = {*self.rows, *self.keys}
        if not (
            {*query, *key} - scores == set(self._features)
            and scores >= set(self.loops[_MASK] if self.has_mask else ())
            and set(value) <= {*output, *self.keys}
            and all(set(self.rows) <= set(loops) <= set(output) for loops in self.loops[self.output + 1 :])
        ):
            raise unsupported(op, "with these indexing maps")

    def score(self, point: Point) -> Expr:
        arithmetic = self.arithmetic
        query, key = self.reader(_QUERY, self.type), self.reader(_KEY, self.type)
        product = self.sum(self._features, point, lambda at: arithmetic.combine("mul", query(at), key(at)))
        scale = self._in_units(arithmetic.cast(bodies.given(self.plan.cx, self.operands[_SCALE]), self.type))
        score = arithmetic.combine("mul", product, scale)
        if self.op.regions and (block := self.op.regions[0].entry).arguments:
            indices = [point.get(loop, linear(0)) for loop in range(len(self.sizes))]
            (modified,) = bodies.translate(self.plan, block, [arithmetic.cast(score, block.arguments[0].type)], indices)
            score = arithmetic.cast(modified, self.type)
        if not self.has_mask:
            return score
        if isinstance(element_of(self.operands[_MASK].type), FloatType):
            return arithmetic.combine("add", score, self._in_units(self.reader(_MASK, self.type)(point)))
        return arithmetic.call(
            "arith.select", [self.reader(_MASK, I1)(point), score, arithmetic.number(self.type, -math.inf)]
        )

    def _in_units(self, value: Expr) -> Expr:
        factor = self.arithmetic.number(self.type, self._unit)
        return value if self._unit == 1 else self.arithmetic.combine("mul", value, factor)

    def sum(self, over: list[int], point: Point, term: Term, initial: Expr | None = None) -> Expr:
        return self.reduce("add", over, point, initial or self.arithmetic.number(self.type, 0), term)

    def weighted(self, weight: Term) -> Term:
        value = self.reader(_VALUE, self.type)
        return lambda at: self.arithmetic.combine("mul", weight(at), value(at))


@lowers_tensors("iree_linalg_ext.attention", reads={"outputs": Reading.SHAPE})
def _attention(plan: Plan, op: Op) -> Stored:
    cx, it = plan.cx, _Attention(plan, op, 1)
    scores = plan.materialize(it.over(it.rows + it.keys, it.type, it.score), block_of(op))
    sizes = [*scores.sizes[: len(it.rows)], cx.b.product(scores.sizes[len(it.rows) :])]
    rows = Stored(memory.dense(cx.b, it.type, scores.buffer.base, sizes))
    write_softmax(cx, op, rows, len(it.rows), rows.buffer, zeros_when_masked=it.has_mask)
    term = it.weighted(it.of(scores, it.rows + it.keys, it.type))
    return it.write(it.output, lambda at: it.sum(it.keys, at, term))


class _RunningMaximum:
    """A maximum that grows to take in more scores, and the powers that are relative to it."""

    def __init__(self, it: IndexedOp, position: int, over: list[int], score: Term, type_: Type, function: str) -> None:
        self._it, self._function, self._score = it, function, score
        loops, old = it.loops[position], it.reader(position, type_)
        self.value = it.kept(loops, type_, lambda at: it.reduce("maximumf", over, at, old(at), score))
        self._shrinkage = it.kept(loops, type_, lambda at: self._power(old(at), at))

    def _power(self, exponent: Expr, point: Point) -> Expr:
        arithmetic = self._it.arithmetic
        return arithmetic.call(self._function, [arithmetic.combine("sub", exponent, self.value(point))])

    def weight(self, point: Point) -> Expr:
        return self._power(self._score(point), point)

    def rescaled(self, position: int, point: Point) -> Expr:
        """The old element of an output, which was relative to the old maximum."""
        factor = self._shrinkage(point)
        return self._it.arithmetic.combine("mul", self._it.reader(position, factor.type)(point), factor)


@lowers_tensors("iree_linalg_ext.online_attention")
def _online_attention(plan: Plan, op: Op) -> list[Stored]:
    config = op.attributes.get("decomposition_config")
    is_binary = not isinstance(config, DictAttr) or as_integer(config.get("use_exp2")) != 0
    it = _Attention(plan, op, 3, math.log2(math.e) if is_binary else 1)
    result, largest, total = range(it.output, it.output + 3)
    score = it.kept(it.rows + it.keys, it.type, it.score)
    maximum = _RunningMaximum(it, largest, it.keys, score, it.type, "math.exp2" if is_binary else "math.exp")
    weight = it.kept(list(dict.fromkeys(it.loops[largest] + it.keys)), it.type, maximum.weight)
    return [
        it.write(result, lambda at: it.sum(it.keys, at, it.weighted(weight), maximum.rescaled(result, at))),
        it.write(largest, maximum.value),
        it.write(total, lambda at: it.sum(it.keys, at, weight, maximum.rescaled(total, at))),
    ]


@lowers_tensors("iree_linalg_ext.exp_reduction")
def _exp_reduction(plan: Plan, op: Op) -> list[Stored]:
    """The region sees the first input as a power of 2. Each output's step may use no other output but the first."""
    it, largest, block = IndexedOp(plan, op), len(op.operands("inputs")), op.regions[0].entry
    types, rescaled = [element_of(value.type) for value in it.operands], op.integers("exp_reduced_operands") or []
    over = [loop for loop in it.loops[0] if loop not in it.loops[largest]]
    if not all(set(it.loops[largest]) <= set(loops) for loops in it.loops[largest:]):
        raise unsupported(op, "with these indexing maps")
    maximum = _RunningMaximum(it, largest, over, it.reader(0, types[largest]), types[largest], "math.exp2")

    def output(position: int) -> Stored:
        def step(at: Point, total: Expr) -> Expr:
            arguments = [it.reader(n, type_)(at) for n, type_ in enumerate(types)]
            arguments[0] = it.arithmetic.cast(maximum.weight(at), types[0])
            arguments[largest], arguments[position] = maximum.value(at), total
            return bodies.translate(plan, block, arguments)[position - largest]

        def term(at: Point) -> Expr:
            old = maximum.rescaled(position, at) if position - largest in rescaled else None
            initial = it.arithmetic.cast(old or it.reader(position, types[position])(at), types[position])
            return it.fold([n for n in range(len(it.sizes)) if n not in it.loops[position]], at, initial, step)

        return it.write(position, term)

    return [it.write(largest, maximum.value), *map(output, range(largest + 1, len(types)))]
