"""What the rules about shapes share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halflow_compiler.checks.type.constraints import SHAPE
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.attributes import DYNAMIC
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import Shape, ShapedType, Type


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
        yield SHAPE.at(op.location, f"the {what} of this {op.name} is {spell(shape)}, not {written}")
