"""iree_linalg_ext.attention, as two contractions around a softmax."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Index
from halflow_compiler.lower.tensors import bodies, shapes
from halflow_compiler.lower.tensors.formulas import Arithmetic
from halflow_compiler.lower.tensors.loops.expressions import Expr, Fold, Linear, Variable, linear, new_loops
from halflow_compiler.lower.tensors.ops.softmax import write_softmax
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Computed, Stored
from halflow_compiler.lower.tensors.traits import Reading
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.attributes import as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F32, F64, I1, FloatType, ShapedType, Type, element_of

_Point = Mapping[int, Linear]


@lowers_tensors("iree_linalg_ext.attention", reads={"outputs": Reading.SHAPE})
def _attention(plan: Plan, op: Op) -> Stored:
    attention, result = _Attention(plan, op), plan.blank(op.operand("outputs"), op)
    attention.result(attention.weights()).write(plan.cx, result.buffer)
    return result


class _Attention:
    def __init__(self, plan: Plan, op: Op) -> None:
        self._plan, self._op, self._arithmetic = plan, op, Arithmetic(op)
        self._operands = op.operands()
        maps = [map_ for map_ in as_items(op.attributes.get("indexing_maps")) if isinstance(map_, AffineMap)]
        self._loops = [[dim.position for dim in map_.results if isinstance(dim, Dim)] for map_ in maps]
        ranks = [value.type.rank if isinstance(value.type, ShapedType) else 0 for value in self._operands]
        if (
            len(ranks) not in (5, 6)
            or ranks != [len(loops) for loops in self._loops]
            or len({m.dims for m in maps}) > 1
        ):
            raise unsupported(op, "with indexing maps that do not fit its operands")
        if "is_causal" in op.attributes and op.integer("is_causal") != 0:
            raise unsupported(op, "with `is_causal`")
        self._sizes = [self._size(loop) for loop in range(maps[0].dims)]
        self._type = F64 if element_of(self._operands[0].type) == F64 else F32
        query, key, value, *_, output = self._loops
        self._features = [loop for loop in query if loop in key and loop not in output]
        self._keys = [loop for loop in key if loop in value and loop not in output]
        self._rows = [loop for loop in output if loop in query or loop in key]
        scores, mask = {*self._rows, *self._keys}, self._loops[4] if len(ranks) == 6 else []
        if not (
            {*query, *key} - scores == set(self._features)
            and scores >= set(mask)
            and set(value) <= {*output, *self._keys}
        ):
            raise unsupported(op, "with these indexing maps")

    def _size(self, loop: int) -> Index:
        sizes = [
            (self._plan.sizes(value)[loops.index(loop)], shapes.dimension(loops.index(loop), value.name))
            for value, loops in zip(self._operands, self._loops, strict=True)
            if loop in loops
        ]
        return shapes.agreed(self._plan.cx, self._op, sizes) if sizes else 1

    def weights(self) -> Stored:
        cx, loops = self._plan.cx, self._rows + self._keys
        scores = self._plan.materialize(self._over(loops, self._type, self._score), block_of(self._op))
        sizes = [*scores.sizes[: len(self._rows)], cx.b.product(scores.sizes[len(self._rows) :])]
        rows = Stored(memory.dense(cx.b, self._type, scores.buffer.base, sizes))
        write_softmax(cx, self._op, rows, len(self._rows), rows.buffer, zeros_when_masked=len(self._operands) == 6)
        return scores

    def result(self, weights: Stored) -> Computed:
        def term(point: _Point) -> Expr:
            weight = weights.at(tuple(point[loop] for loop in self._rows + self._keys))
            return self._arithmetic.combine("mul", weight, self._arithmetic.cast(self._read(2, point), self._type))

        element = element_of(self._operands[-1].type)
        return self._over(
            self._loops[-1], element, lambda at: self._arithmetic.cast(self._sum(self._keys, at, term), element)
        )

    def _score(self, point: _Point) -> Expr:
        arithmetic = self._arithmetic

        def term(at: _Point) -> Expr:
            return arithmetic.combine(
                "mul", *(arithmetic.cast(self._read(position, at), self._type) for position in (0, 1))
            )

        scale = arithmetic.cast(bodies.given(self._plan.cx, self._operands[3]), self._type)
        score = arithmetic.combine("mul", self._sum(self._features, point, term), scale)
        if self._op.regions and (block := self._op.regions[0].entry).arguments:
            indices = [point.get(loop, linear(0)) for loop in range(len(self._sizes))]
            (modified,) = bodies.translate(
                self._plan, block, [arithmetic.cast(score, block.arguments[0].type)], indices
            )
            score = arithmetic.cast(modified, self._type)
        if len(self._operands) == 5:
            return score
        mask = self._read(4, point)
        if isinstance(mask.type, FloatType):
            return arithmetic.combine("add", score, arithmetic.cast(mask, self._type))
        return arithmetic.call(
            "arith.select", [arithmetic.cast(mask, I1), score, arithmetic.number(self._type, -math.inf)]
        )

    def _read(self, position: int, point: _Point) -> Expr:
        return self._plan.computed(self._operands[position]).at(tuple(point[loop] for loop in self._loops[position]))

    def _over(self, loops: Sequence[int], element: Type, compute: Callable[[_Point], Expr]) -> Computed:
        sizes = [self._sizes[loop] for loop in loops]
        return Computed(element, sizes, (), lambda at: compute(dict(zip(loops, at, strict=True))))

    def _sum(self, over: Sequence[int], point: _Point, term: Callable[[_Point], Expr]) -> Expr:
        loops, subscripts = new_loops([self._sizes[loop] for loop in over])
        total = Variable(self._type)
        following = self._arithmetic.combine("add", total, term({**point, **dict(zip(over, subscripts, strict=True))}))
        return Fold(loops, [total], [self._arithmetic.number(self._type, 0)], [following]).results[0]
