"""What the rules about shapes share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halflow_compiler.checks.syntax.op_attributes import missing_attributes
from halflow_compiler.checks.type.constraints import ELEMENT, RANK, SHAPE
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.attributes import DYNAMIC
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import FloatType, Shape, ShapedType, Type, element_of, surely_differ


def sizes_of(numbers: Sequence[int]) -> Shape:
    """A list such as `static_sizes`, as a shape."""
    return tuple(None if number == DYNAMIC else number for number in numbers)


def agree(left: Sequence[int | None], right: Sequence[int | None]) -> bool:
    return len(left) == len(right) and all(a == b or None in (a, b) for a, b in zip(left, right, strict=True))


def is_permutation(numbers: Sequence[int], rank: int) -> bool:
    return sorted(numbers) == list(range(rank))


def spell(shape: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "a scalar"


def wrong_shape(op: Op, written: Type, shape: Sequence[int | None], what: str = "result") -> Iterator[Diagnostic]:
    """A `?` on either side agrees with any size."""
    if isinstance(written, ShapedType) and not agree(written.shape, shape):
        wanted = f"the shape {spell(shape)}" if shape else "no dimensions"
        yield SHAPE.at(op.location, f"the {what} of this {op.name} must have {wanted}, but it is {written}")


def wrong_element(op: Op, first: Type, second: Type) -> Iterator[Diagnostic]:
    if surely_differ(element_of(first), element_of(second)):
        yield ELEMENT.at(op.location, f"{op.name} needs one element type, but has {first} and {second}")


def shaped_operands(op: Op, *groups: str) -> list[ShapedType]:
    """The types of the operands in those of the groups that the op has. None at all, unless each has a shape."""
    types = [use.type for group in groups for use in op.groups.get(group, ())]
    shaped = [type_ for type_ in types if isinstance(type_, ShapedType)]
    return shaped if len(shaped) == len(types) else []


def no_such_dimension(op: Op, source: ShapedType, name: str = "dimension") -> Iterator[Diagnostic]:
    yield from missing_attributes(op, name)
    if not 0 <= (dim := op.integer(name) or 0) < source.rank:
        yield RANK.at(op.attribute_location(name), f"{source} has no dimension {dim}")


def not_integers(op: Op, type_: Type) -> Iterator[Diagnostic]:
    if isinstance(element_of(type_), FloatType):
        yield ELEMENT.at(op.location, f"{op.name} needs integers here, not {type_}")
