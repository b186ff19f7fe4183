"""The rules of linalg's structured ops: maps against operands and loops, sizes against each other, and the body."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.constraints import SHAPE
from halflow_compiler.checks.type.operands import RULE as OPERAND
from halflow_compiler.checks.type.parts import has_type_errors
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.structured import PARALLEL, REDUCTION, Structured, indexed_rank, structured_form
from halflow_parser.ir.affine import AffineExpr, Binary, Dim
from halflow_parser.ir.attributes import ArrayAttr, as_items, as_string
from halflow_parser.ir.tree import UNDEFINED, Block, Op, Use
from halflow_parser.ir.types import MemRefType, ShapedType, TensorType, UnknownType, element_of, surely_differ

RULE = rule(
    "type/indexing-map",
    Severity.ERROR,
    "A linalg op has one indexing map for each operand. Each map has one dimension for each loop and one result for "
    "each dimension of its operand, and each loop must take its trip count from some operand.",
)


@check("linalg.*")
def structured_op(op: Op, _context: Context) -> Iterator[Diagnostic]:
    form = structured_form(op)
    if form is None or has_type_errors(op) or any(value is UNDEFINED for value in form.operands):
        return
    uses = [*op.groups["inputs"], *op.groups["outputs"]]
    for mistakes in (_maps(form, uses), _sizes(form, uses), _body(form, uses), _results(form)):
        if found := next(mistakes, None):
            yield found
            return


@check("linalg.generic")
def generic_attributes(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for name in ("indexing_maps", "iterator_types"):
        if name not in op.attributes:
            yield RULE.at(op.location, f"linalg.generic needs the attribute `{name}`")
    if op.attributes.get("indexing_maps") == ArrayAttr(()):
        yield RULE.at(op.attribute_location("indexing_maps"), "linalg.generic needs one indexing map for each operand")
    for item in as_items(op.attributes.get("iterator_types")):
        if (kind := as_string(item)) not in (PARALLEL, REDUCTION, None):
            message = f'an iterator is "{PARALLEL}" or "{REDUCTION}", not "{kind}"'
            yield RULE.at(op.attribute_location("iterator_types"), message)


@check("linalg.index")
def loop_index(op: Op, _context: Context) -> Iterator[Diagnostic]:
    form, dim = structured_form(op.parent) if op.parent else None, op.integer("dim")
    if form is not None and dim is not None and not 0 <= dim < len(form.iterators):
        message = f"{form.op.name} has {count(len(form.iterators), 'loop')}, so there is no loop {dim}"
        yield RULE.at(op.attribute_location("dim"), message)


def _maps(form: Structured, uses: list[Use]) -> Iterator[Diagnostic]:
    op, loops = form.op, len(form.iterators)
    location = op.attribute_location("indexing_maps")
    is_written = "indexing_maps" in op.attributes
    if len(form.maps) != len(uses):
        has = f"has {count(len(form.maps), 'indexing map')} for" if is_written else f"takes {len(form.maps)}, not"
        yield RULE.at(location, f"{op.name} {has} {count(len(uses), 'operand')}")
    for map_, use in zip(form.maps, uses, strict=False):
        rank = indexed_rank(use.value.type)
        if map_.dims != loops:
            message = (
                f"the map of {use.name} has {count(map_.dims, 'dimension')}, but there are {count(loops, 'iterator')}"
            )
            yield RULE.at(location, message)
        elif rank is not None and rank != len(map_.results):
            gives = (
                f"its map gives {count(len(map_.results), 'subscript')}"
                if is_written
                else f"{op.name} needs {len(map_.results)}"
            )
            yield RULE.at(use.location, f"{use.name} has {count(rank, 'dimension')}, but {gives}")
    for loop in range(loops):
        if is_written and not form.loop_sources(loop):
            yield RULE.at(location, f"no map has d{loop} alone as a result, so that loop has no trip count")


def _size(use: Use, dimension: int) -> int | None:
    type_ = use.value.type
    return type_.shape[dimension] if isinstance(type_, ShapedType) and dimension < type_.rank else None


def _sizes(form: Structured, uses: list[Use]) -> Iterator[Diagnostic]:
    sources = [[(uses[n], dim) for n, dim in form.loop_sources(loop)] for loop in range(len(form.iterators))]
    trips = [_size(*found[0]) if found else None for found in sources]
    # IREE's verifier compares sizes only when every loop's trip count is a constant.
    is_verified = None not in trips and 0 not in trips
    for found in sources:
        sized = [(use, dim, size) for use, dim in found if (size := _size(use, dim)) is not None]
        for (first, first_dim, trip), (use, dim, size) in itertools.pairwise(sized):
            if size != trip:
                sizes = f"dimension {dim} of {use.name} is {size} and dimension {first_dim} of {first.name} is {trip}"
                yield SHAPE.at(
                    use.location,
                    f"{sizes}, but one loop runs over both",
                    related=[Related(first.location, "the other operand")],
                    severity=None if is_verified else Severity.WARNING,
                )
    for map_, use in zip(form.maps, uses, strict=True) if is_verified else ():
        for dim, result in enumerate(map_.results):
            reach, limit = _largest(result, [trip or 0 for trip in trips]), _size(use, dim)
            if reach is not None and limit is not None and reach >= limit:
                message = f"the loops reach index {reach} in dimension {dim} of {use.name}, whose size is {limit}"
                yield SHAPE.at(use.location, message)


def _largest(expression: AffineExpr, trips: list[int]) -> int | None:
    """For sums and products of loops and numbers that are not negative."""
    if isinstance(expression, Dim):
        return trips[expression.position] - 1
    if not isinstance(expression, Binary):
        return expression if isinstance(expression, int) and expression >= 0 else None
    left, right = _largest(expression.left, trips), _largest(expression.right, trips)
    if left is None or right is None:
        return None
    return {"+": left + right, "*": left * right}.get(expression.operator)


def _body(form: Structured, uses: list[Use]) -> Iterator[Diagnostic]:
    if not isinstance(form.body, Block) or form.op.notes:
        return
    arguments = form.body.arguments
    if len(arguments) != len(uses) and form.op.name != "linalg.map":
        message = (
            f"the body takes {count(len(arguments), 'argument')}, but {form.op.name} has {count(len(uses), 'operand')}"
        )
        yield OPERAND.at(form.op.location, message, help="it takes one element of each input and of each output")
    for argument, use in zip(arguments, uses, strict=False):
        type_ = use.value.type
        element = element_of(type_) if isinstance(type_, TensorType | MemRefType) else type_
        if indexed_rank(type_) is not None and surely_differ(argument.type, element):
            message = f"{argument.name} is an element of {use.name}, so it must be {element}, not {argument.type}"
            yield OPERAND.at(argument.location, message, related=[Related(use.location, f"{use.name} is {type_}")])


def _results(form: Structured) -> Iterator[Diagnostic]:
    op = form.op
    if any(isinstance(value.type, UnknownType) for value in form.outputs):
        return
    if {TensorType, MemRefType} <= {type(value.type) for value in form.operands}:
        yield OPERAND.at(op.location, f"{op.name} works on tensors or on memrefs, not on both")
    tensors = [value for value in form.outputs if isinstance(value.type, TensorType)]
    if len(tensors) != len(op.results):
        message = f"{op.name} has {count(len(tensors), 'tensor output')}, but {count(len(op.results), 'result')}"
        yield OPERAND.at(
            op.location, message, help="it gives one result for each tensor in `outs`, and none for a memref"
        )
    for output, result in zip(tensors, op.results, strict=False):
        if surely_differ(output.type, result.type):
            yield OPERAND.at(op.location, f"the result is {result.type}, but its output {output.name} is {output.type}")
