"""linalg.generic, the named ops, and elementwise ops on tensors."""

from __future__ import annotations

from collections.abc import Sequence

from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import affine
from halflow_compiler.lower.llvm.values import Index
from halflow_compiler.lower.tensors import bodies, formulas, shapes
from halflow_compiler.lower.tensors.bodies import is_tensor
from halflow_compiler.lower.tensors.loops import schedule
from halflow_compiler.lower.tensors.loops.expressions import (
    Element,
    Expr,
    Fold,
    Linear,
    Subscripts,
    Variable,
    new_loops,
)
from halflow_compiler.lower.tensors.loops.nests import Store
from halflow_compiler.lower.tensors.plan import Plan, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Computed, Stored, Tensor
from halflow_compiler.lower.tensors.traits import ELEMENTWISE_OPS, Cost, Reading, is_dear
from halflow_compiler.model.structured import STRUCTURED_OPS, Formula, Structured, structured_form
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.tree import Op, Use, Value
from halflow_parser.ir.types import MemRefType, ShapedType, TensorType, element_of

_MOST_CHEAP_OPS = 8
_CHEAP_FORMULAS = ("add", "sub", "mul", "square", "negf", "abs", "select", "max_signed", "min_signed")
_ACCUMULATING = ("product", "quantized_product", "scaled_product", "pool_sum", "pool_max", "pool_min")


def _dims(map_: AffineMap) -> list[int] | None:
    """The loops of a map that only selects and permutes them, and perhaps adds dimensions of size 1."""
    dims = [result.position for result in map_.results if isinstance(result, Dim)]
    return dims if len(set(dims)) + map_.results.count(0) == len(map_.results) else None


def _kept_loops(form: Structured) -> list[int] | None:
    """The loops that index the outputs, if each element of each output belongs to one point of them."""
    kept = _dims(form.maps[-1])
    for output, map_ in zip(form.outputs, form.maps[len(form.inputs) :], strict=True):
        shape, dims = output.type.shape if isinstance(output.type, ShapedType) else (), _dims(map_)
        has_gaps = any(result == 0 and size != 1 for result, size in zip(map_.results, shape, strict=False))
        if kept is None or dims is None or has_gaps or set(dims) != set(kept):
            return None
    return kept


def _is_read(form: Structured, position: int) -> bool:
    """Whether the body uses the element of an operand."""
    if not isinstance(form.body, Formula):
        return position < len(form.body.arguments) and bool(form.body.arguments[position].uses)
    if position >= len(form.inputs):
        return form.body.name in _ACCUMULATING or form.op.name == "linalg.reduce"
    return not (form.body.name.startswith("pool_") and position == 1)


def _consistent_form(op: Op) -> Structured | None:
    form = structured_form(op)
    return form if form is not None and form.is_consistent else None


def _reading(use: Use) -> Reading:
    form = _consistent_form(use.op)
    if form is None or (kept := _kept_loops(form)) is None:
        return Reading.MEMORY
    position = [*use.op.groups.get("inputs", ()), *use.op.groups["outputs"]].index(use)
    is_output = position >= len(form.inputs)
    if not _is_read(form, position) and not (is_output and len(kept) < len(form.iterators)):
        return Reading.SHAPE
    if form.maps[position] == form.maps[-1] and (is_output or len(kept) == len(form.iterators)):
        return Reading.IN_PLACE
    if is_output:
        return Reading.ONCE
    dims = _dims(form.maps[position])
    others = [loop for loop in range(len(form.iterators)) if dims is None or loop not in dims]
    return Reading.ONCE if all(_is_unit(form, loop) for loop in others) else Reading.REPEATED


def _is_unit(form: Structured, loop: int) -> bool:
    return any(shapes.shape_of(form.op, form.operands[at])[dim] == 1 for at, dim in form.loop_sources(loop))


def _cost(op: Op) -> Cost:
    form = _consistent_form(op)
    if form is None or (kept := _kept_loops(form)) is None or not _can_wait(form):
        return Cost.EAGER
    if len(kept) < len(form.iterators):
        return Cost.REDUCTION
    if isinstance(form.body, Formula):
        name = form.body.name
        return Cost.FREE if name == "copy" else Cost.CHEAP if name in _CHEAP_FORMULAS else Cost.DEAR
    names = [inner.name for inner in form.body.ops[:-1]]
    if len(names) > _MOST_CHEAP_OPS or any(map(is_dear, names)) or "tensor.extract" in names:
        return Cost.DEAR
    return Cost.CHEAP if names else Cost.FREE


def _can_wait(form: Structured) -> bool:
    """Whether the op gives the same results when it runs later."""
    is_pure = isinstance(form.body, Formula) or bodies.is_pure(form.body)
    return is_pure and not any(isinstance(operand.type, MemRefType) for operand in form.operands)


@lowers_tensors(*STRUCTURED_OPS, reads=_reading, cost=_cost)
def _structured(plan: Plan, op: Op) -> Sequence[Tensor]:
    form = _consistent_form(op)
    if form is None:
        raise unsupported(op, "with indexing maps that do not fit its operands")
    space = _Space(plan, form)
    kept = _kept_loops(form)
    if kept is None:
        return space.update_in_order()
    if len(form.outputs) == 1 and _can_wait(form):
        return [space.as_computed()]
    return space.write_outputs(kept)


class _Space:
    """The iteration space of a structured op."""

    def __init__(self, plan: Plan, form: Structured) -> None:
        self.plan, self.form = plan, form
        self.sizes = [self._loop_size(loop) for loop in range(len(form.iterators))]
        self.sources: dict[int, Computed] = {
            position: plan.computed(use.value)
            for position, use in enumerate([*form.op.groups.get("inputs", ()), *form.op.groups["outputs"]])
            if isinstance(use.value.type, TensorType | MemRefType) and _reading(use) is not Reading.SHAPE
        }
        for position, operand in enumerate(form.operands):
            self._check_bounds(operand, form.maps[position])

    def _loop_size(self, loop: int) -> Index:
        places = [(self.form.operands[position], dim) for position, dim in self.form.loop_sources(loop)]
        if not places:
            raise unsupported(self.form.op, f"when no operand gives the size of loop d{loop}")
        sizes = [(self.plan.sizes(value)[dim], shapes.dimension(dim, value.name)) for value, dim in places]
        return shapes.agreed(self.plan.cx, self.form.op, sizes)

    def _check_bounds(self, operand: Value, map_: AffineMap) -> None:
        """A window must fit, unless there is no step at all."""
        cx, op = self.plan.cx, self.form.op
        if isinstance(operand.type, MemRefType):
            guards.check_view(cx, op, cx.buffer(operand))
        for dim, result in enumerate(map_.results):
            if not isinstance(result, Dim):
                corners = [0] * len(self.sizes), [cx.b.minus(size, 1) for size in self.sizes]
                first, last = (affine.evaluate(cx.b, result, corner) for corner in corners)
                has_steps = cx.b.least(cx.b.product(self.sizes), 1)
                needed = cx.b.times(cx.b.plus(cx.b.greatest(first, last), 1), has_steps)
                message = f"the loops need {{0}} elements in {shapes.dimension(dim, operand.name)}, but it has {{1}}"
                shapes.require(cx, op, needed, "<=", self.plan.sizes(operand)[dim], message)

    def as_computed(self) -> Computed:
        map_, output = self.form.maps[-1], self.form.outputs[0]

        def compute(subscripts: Subscripts) -> Expr:
            pairs = zip(map_.results, subscripts, strict=True)
            return self._outputs_at({dim.position: index for dim, index in pairs if isinstance(dim, Dim)})[0]

        extracted = [] if isinstance(self.form.body, Formula) else bodies.extracted_tensors(self.plan, self.form.body)
        return Computed(element_of(output.type), self._shape(map_), [*self.sources.values(), *extracted], compute)

    def write_outputs(self, kept: Sequence[int]) -> list[Stored]:
        form, plan = self.form, self.plan
        maps = form.maps[len(form.inputs) :]
        targets = [plan.blank(output, form.op) for output in form.outputs]
        # An opaque body sees its steps in the order of the loops; any other is best run in the order of memory.
        order = kept if isinstance(form.body, Formula) or bodies.is_pure(form.body) else sorted(kept)
        loops, subscripts = new_loops([self.sizes[loop] for loop in order])
        point = dict(zip(order, subscripts, strict=True))
        indices = [point.get(loop, Linear(0, {})) for loop in range(len(self.sizes))]
        elements = [
            Element(t.buffer, bodies.subscripts_of(map_, indices)) for t, map_ in zip(targets, maps, strict=True)
        ]
        schedule.run(plan.cx, loops, list(map(Store, elements, self._outputs_at(point))))
        return targets

    def update_in_order(self) -> list[Stored]:
        """For outputs whose elements are met in no simple pattern."""
        form, first = self.form, len(self.form.inputs)
        targets = [self.plan.destination(output, form.op) for output in form.outputs]
        self.sources.update(enumerate(targets, first))
        loops, indices = new_loops(self.sizes)
        arguments = [self._argument(position, indices) for position in range(len(form.operands))]
        elements = [
            Element(t.buffer, bodies.subscripts_of(m, indices)) for t, m in zip(targets, form.maps[first:], strict=True)
        ]
        schedule.run_in_order(self.plan.cx, loops, list(map(Store, elements, self._body(arguments, indices))))
        return targets

    def _shape(self, map_: AffineMap) -> list[Index]:
        return [self.sizes[result.position] if isinstance(result, Dim) else 1 for result in map_.results]

    def _outputs_at(self, point: dict[int, Linear]) -> list[Expr]:
        """The final elements of the outputs at one point of the kept loops."""
        reduced = [loop for loop in range(len(self.sizes)) if loop not in point]
        loops, subscripts = new_loops([self.sizes[loop] for loop in reduced])
        indices = [index for _, index in sorted([*point.items(), *zip(reduced, subscripts, strict=True)])]
        arguments = [self._argument(position, indices) for position in range(len(self.form.operands))]
        if not loops:
            return self._body(arguments, indices)
        inputs, initial = arguments[: len(self.form.inputs)], arguments[len(self.form.inputs) :]
        accumulators = [Variable(value.type) for value in initial]
        return Fold(loops, accumulators, initial, self._body([*inputs, *accumulators], indices)).results

    def _argument(self, position: int, indices: Sequence[Linear]) -> Expr:
        operand = self.form.operands[position]
        if position in self.sources:
            return self.sources[position].at(bodies.subscripts_of(self.form.maps[position], indices))
        if isinstance(operand.type, TensorType | MemRefType):
            return formulas.Arithmetic(self.form.op).number(operand.type.element, 0)  # the body ignores it
        return bodies.given(self.plan.cx, operand)

    def _body(self, arguments: Sequence[Expr], indices: Sequence[Linear]) -> list[Expr]:
        form = self.form
        if isinstance(form.body, Formula):
            return [formulas.evaluate(form.op, form.body, arguments, indices)]
        results = bodies.translate(self.plan, form.body, arguments[: len(form.body.arguments)], indices)
        if [result.type for result in results] != [element_of(output.type) for output in form.outputs]:
            raise unsupported(form.op, "when its region does not yield one element of each output")
        return results


@lowers_tensors("linalg.index", "iree_linalg_ext.index")
def _index(plan: Plan, op: Op) -> Index:
    dim = op.integer("dim") or 0
    if dim >= len(plan.loop_indices):
        raise unsupported(op, f"outside an op with at least {dim + 1} loops")
    return plan.loop_indices[dim]


@lowers_tensors(
    ELEMENTWISE_OPS, reads=lambda use: Reading.IN_PLACE, cost=lambda op: Cost.DEAR if is_dear(op.name) else Cost.CHEAP
)
def _elementwise(plan: Plan, op: Op) -> list[Computed]:
    """A scalar operand, such as the condition of `arith.select`, holds for all elements."""
    tensors = {value: plan.computed(value) for value in op.operands() if is_tensor(value)}
    sizes = shapes.agreed_shape(plan.cx, op, [(tensor.sizes, value.name) for value, tensor in tensors.items()])

    def result(position: int) -> Computed:
        def compute(at: Subscripts) -> Expr:
            operands = [tensors[v].at(at) if v in tensors else bodies.given(plan.cx, v) for v in op.operands()]
            return bodies.applied(op, operands)[position]

        return Computed(element_of(op.results[position].type), sizes, tensors.values(), compute)

    return [result(position) for position in range(len(op.results))]
