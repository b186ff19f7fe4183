"""Finds the sum of floats that another order of its terms can change most."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from halflow_compiler.model.structured import REDUCTION, Formula, Structured, structured_form
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import ShapedType, element_of

_ROUNDING_ERRORS = {"bf16": 2**-8, "f16": 2**-11, "f32": 2**-24}
_ALONG_A_DIMENSION = ("linalg.softmax", "iree_linalg_ext.scan")


class Sum(NamedTuple):
    terms: int
    type_name: str

    @property
    def drift(self) -> float:
        """The relative error if each step rounds the same way, as happens when all terms have one sign."""
        return self.terms * _ROUNDING_ERRORS.get(self.type_name, 0)


def weakest_sum(program: Op, input_shapes: Sequence[tuple[int, ...]]) -> Sum | None:
    """A dynamic size counts as the largest size of an input."""
    dynamic = max((size for shape in input_shapes for size in shape), default=1)
    sums = (
        Sum(math.prod(dynamic if size is None else size for size in sizes), str(element_of(output.type)))
        for op in program.walk()
        for sizes, output in _sums_in(op)
    )
    return max(sums, key=lambda each: each.drift, default=None)


def _sums_in(op: Op) -> Iterator[tuple[list[int | None], Value]]:
    if op.name in _ALONG_A_DIMENSION and op.understood:
        yield [_size(op.operands()[0], op.integer("dimension") or 0)], op.operands()[-1]
    elif (form := structured_form(op)) and form.is_consistent and _adds(form):
        sources = (form.loop_sources(loop) for loop, kind in enumerate(form.iterators) if kind == REDUCTION)
        sizes = [_size(form.operands[found[0][0]], found[0][1]) for found in sources if found]
        yield from ((sizes, output) for output in form.outputs)


def _adds(form: Structured) -> bool:
    if isinstance(form.body, Formula):
        return form.body.name.endswith(("product", "sum")) or form.op.string("payload") == "arith.addf"
    return any(op.name in ("arith.addf", "math.fma") for op in form.body.ops)


def _size(value: Value, dim: int) -> int | None:
    return value.type.shape[dim] if isinstance(value.type, ShapedType) and 0 <= dim < value.type.rank else 1
