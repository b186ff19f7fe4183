"""A subspan that gives more or fewer sizes than its type has `?`."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.interface import STREAM_SUBSPAN, SUBSPAN
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import DispatchTensorType, ShapedType

DYNAMIC_DIMS = rule(
    "layout/dynamic-dims",
    Severity.ERROR,
    "A binding carries no shape, so a subspan needs one `index` value in `{...}` for each `?` of its type, in order. "
    "Pass the sizes from the host as constants.",
)


@check(SUBSPAN, STREAM_SUBSPAN)
def dynamic_dims(op: Op, _: Context) -> Iterator[Diagnostic]:
    type_ = op.result.type if op.results else None
    given = len(op.operands("dynamic_dims"))
    if not isinstance(type_, ShapedType) or given == type_.dynamic_dims:
        return
    # IREE does not count the sizes of a dispatch tensor, whose loads and stores repeat them.
    is_tolerated = isinstance(type_, DispatchTensorType)
    is_tied_later = any(use.op.name == "flow.dispatch.tie_shape" for use in op.result.uses)
    if is_tolerated and (given > type_.dynamic_dims or is_tied_later):
        return
    yield DYNAMIC_DIMS.at(
        op.location,
        f"{type_} has {count(type_.dynamic_dims, 'dynamic dimension')}, but the subspan gives {count(given, 'size')}",
        help="write one index value for each `?` after the type, in braces",
        severity=Severity.WARNING if is_tolerated else None,
    )
