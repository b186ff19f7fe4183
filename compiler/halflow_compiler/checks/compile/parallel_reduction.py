"""A `linalg.generic` whose iterator types say the opposite of its indexing maps."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.structured import PARALLEL, Structured, structured_form
from halflow_parser.ir.affine import AffineExpr, Binary, Dim
from halflow_parser.ir.tree import Block, Op
from halflow_parser.ir.types import ShapedType

PARALLEL_REDUCTION = rule(
    "compile/parallel-reduction",
    Severity.ERROR,
    "A loop that does not appear in an output's indexing map visits each of its elements many times, so it is a "
    '"reduction". If it is marked "parallel", IREE spreads it over workgroups or lanes, and crashes or gives other '
    "numbers. If the body does not read the output, which step's value stays is left open, and this is a warning.",
)
INDEXED_REDUCTION = rule(
    "compile/indexed-reduction",
    Severity.WARNING,
    'A loop that is marked "reduction" reduces nothing if it is a subscript of every output. IREE takes it at its '
    'word, and may then fail to compile the op. Mark it "parallel".',
)


@check("linalg.generic")
def parallel_reduction(op: Op, _: Context) -> Iterator[Diagnostic]:
    form = structured_form(op)
    if form is None or not isinstance(form.body, Block) or len(form.body.arguments) != len(form.operands):
        return
    for position, use in enumerate(op.groups["outputs"], len(form.inputs)) if form.is_consistent else ():
        indexed = {loop for result in form.maps[position].results for loop in _loops_in(result)}
        idle = (loop for loop, kind in enumerate(form.iterators) if kind == PARALLEL and loop not in indexed)
        if (loop := next((loop for loop in idle if _may_repeat(form, loop)), None)) is not None:
            yield PARALLEL_REDUCTION.at(
                op.attribute_location("iterator_types"),
                f'loop d{loop} is marked "parallel", but each of its steps writes the same elements of {use.name}',
                related=[Related(use.location, f"the map of {use.name} does not use d{loop}")],
                help=f'mark d{loop} "reduction", or add it to the map of {use.name}',
                severity=None if form.body.arguments[position].uses else Severity.WARNING,
            )
            return


@check("linalg.generic")
def indexed_reduction(op: Op, _: Context) -> Iterator[Diagnostic]:
    form = structured_form(op)
    if form is None or not form.is_consistent:
        return
    for loop, kind in enumerate(form.iterators):
        is_subscript = all(Dim(loop) in map_.results for map_ in form.maps[len(form.inputs) :])
        if kind != PARALLEL and is_subscript and _may_repeat(form, loop):
            message = f'loop d{loop} is marked "reduction", but each of its steps writes other elements'
            yield INDEXED_REDUCTION.at(op.attribute_location("iterator_types"), message, help='mark it "parallel"')
            return


def _loops_in(expression: AffineExpr) -> set[int]:
    if isinstance(expression, Binary):
        return _loops_in(expression.left) | _loops_in(expression.right)
    return {expression.position} if isinstance(expression, Dim) else set()


def _may_repeat(form: Structured, loop: int) -> bool:
    sources = [(form.operands[operand].type, dimension) for operand, dimension in form.loop_sources(loop)]
    sizes = [type_.shape[dimension] for type_, dimension in sources if isinstance(type_, ShapedType)]
    return bool(sizes) and 1 not in sizes and 0 not in sizes
