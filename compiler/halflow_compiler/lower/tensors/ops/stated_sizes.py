"""Checks the sizes that an op states for its operands, as in `tensor<?xf32>{%n}`. IREE takes them for the real ones."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import AFTER_BINDING
from halflow_compiler.lower.tensors.plan import Plan
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import ShapedType, TensorType


def _check_stated_sizes(cx: Lowering, results: Sequence[Value]) -> None:
    if not (cx.options.guards and results and results[0].producer is cx.op):
        return
    for tensor, dim, stated in _stated_sizes(cx.op):
        assert isinstance(cx.tensors, Plan)
        real, promised = cx.tensors.sizes(tensor)[dim], cx.index(stated)
        if real is not promised:
            message = f"dimension {dim} of {tensor.name} is {{}}, but the op promises that it is {stated.name}, or {{}}"
            is_broken = cx.b.compare("!=", real, promised)
            guards.fault_if(cx, cx.op, is_broken, FaultKind.PROMISE, message.format, real, promised)


def _stated_sizes(op: Op) -> Iterator[tuple[Value, int, Value]]:
    """Each `?` of an operand that is a tensor, with the value that is given for it."""
    for group, sizes in re.findall(r"dynamic-dims\((\w+), (\w+)\)", op.definition.constraints if op.definition else ""):
        shapes = ((value, value.type.shape) for value in op.operands(group) if isinstance(value.type, ShapedType))
        unknown = [(value, dim) for value, shape in shapes for dim, size in enumerate(shape) if size is None]
        for (value, dim), stated in zip(unknown, op.operands(sizes), strict=False):
            if isinstance(value.type, TensorType):
                yield value, dim, stated


AFTER_BINDING.append(_check_stated_sizes)
