"""check. The runner does the comparing."""

from __future__ import annotations

from halflow_compiler.backend.native import Expectation
from halflow_compiler.lower.core import constants, reports
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.host.views import open_view
from halflow_compiler.lower.llvm.values import Lowered
from halflow_compiler.model.entry_points import exported_type
from halflow_parser.ir.tree import Op, Use
from halflow_parser.ir.types import HAL_BUFFER_VIEW, TensorType, Type

_EXPECTATIONS = ("true", "false", "all_true", "eq", "eq_const", "almost_eq", "almost_eq_const")


@lowers(*(f"check.expect_{name}" for name in _EXPECTATIONS))
def _expect(cx: Lowering, op: Op) -> None:
    sides = [_side(cx, use) for group in ("operand", "lhs", "rhs") for use in op.groups.get(group, ())]
    if op.name.endswith("_const"):
        expected = constants.constant_buffer(cx, op, op.attributes["value"])
        sides.append((TensorType(expected.sizes, expected.element), expected))
    reports.report(cx, Expectation(op, tuple(type_ for type_, _ in sides)), [value for _, value in sides])


def _side(cx: Lowering, use: Use) -> tuple[Type, Lowered]:
    value = use.value
    if value.type == HAL_BUFFER_VIEW:
        type_ = exported_type(value)
        return type_, open_view(cx, use, cx[value], type_)
    return value.type, cx.buffer(value) if isinstance(value.type, TensorType) else cx[value]
