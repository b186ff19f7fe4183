"""The loops of an op whose indexing maps only select and permute them, for ops that are not linalg's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm.values import Index
from halflow_compiler.lower.tensors import bodies, shapes
from halflow_compiler.lower.tensors.formulas import Arithmetic
from halflow_compiler.lower.tensors.loops.expressions import Expr, Fold, Linear, Variable, new_loops
from halflow_compiler.lower.tensors.plan import Plan, block_of
from halflow_compiler.lower.tensors.tensor import Computed, Stored
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.attributes import as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType, Type, element_of

Point = Mapping[int, Linear]
Term = Callable[[Point], Expr]


class IndexedOp:
    def __init__(self, plan: Plan, op: Op) -> None:
        self.plan, self.op, self.arithmetic = plan, op, Arithmetic(op)
        self.operands = op.operands()
        maps = [map_ for map_ in as_items(op.attributes.get("indexing_maps")) if isinstance(map_, AffineMap)]
        self.loops = [[dim.position for dim in map_.results if isinstance(dim, Dim)] for map_ in maps]  # by operand
        ranks = [value.type.rank if isinstance(value.type, ShapedType) else 0 for value in self.operands]
        if ranks != [len(loops) for loops in self.loops] or len({map_.dims for map_ in maps}) != 1:
            raise unsupported(op, "with indexing maps that do not fit its operands")
        self.sizes = [self._size(loop) for loop in range(maps[0].dims)]

    def _size(self, loop: int) -> Index:
        sizes = [
            (self.plan.sizes(value)[loops.index(loop)], shapes.dimension(loops.index(loop), value.name))
            for value, loops in zip(self.operands, self.loops, strict=True)
            if loop in loops
        ]
        return shapes.agreed(self.plan.cx, self.op, sizes) if sizes else 1

    def reader(self, position: int, type_: Type) -> Term:
        """The element of an operand at a point, as a type."""
        value = self.operands[position]
        if not isinstance(value.type, ShapedType):
            return lambda _: self.arithmetic.cast(bodies.given(self.plan.cx, value), type_)
        return self.of(self.plan.computed(value), self.loops[position], type_)

    def of(self, tensor: Computed, loops: Sequence[int], type_: Type) -> Term:
        return lambda point: self.arithmetic.cast(tensor.at(tuple(point[loop] for loop in loops)), type_)

    def over(self, loops: Sequence[int], element: Type, term: Term) -> Computed:
        sizes = [self.sizes[loop] for loop in loops]
        return Computed(
            element, sizes, (), lambda at: self.arithmetic.cast(term(dict(zip(loops, at, strict=True))), element)
        )

    def kept(self, loops: Sequence[int], element: Type, term: Term) -> Term:
        """The same term, computed now and read from memory later."""
        return self.of(self.plan.materialize(self.over(loops, element, term), block_of(self.op)), loops, element)

    def write(self, position: int, term: Term) -> Stored:
        """Makes an output. The term may read the old element at its own point."""
        output = self.operands[position]
        result = self.plan.blank(output, self.op)
        self.over(self.loops[position], element_of(output.type), term).write(self.plan.cx, result.buffer)
        return result

    def fold(self, over: Sequence[int], point: Point, initial: Expr, step: Callable[[Point, Expr], Expr]) -> Expr:
        loops, subscripts = new_loops([self.sizes[loop] for loop in over])
        total = Variable(initial.type)
        following = step({**point, **dict(zip(over, subscripts, strict=True))}, total)
        return Fold(loops, [total], [initial], [following]).results[0]

    def reduce(self, kind: str, over: Sequence[int], point: Point, initial: Expr, term: Term) -> Expr:
        return self.fold(over, point, initial, lambda at, total: self.arithmetic.combine(kind, total, term(at)))
