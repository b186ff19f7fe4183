"""What a `flow.dispatch.region` takes from the code around it, and which part of a result each workgroup gives."""

from __future__ import annotations

from msgspec import Struct

from halflow_parser.ir.tree import Op, Value, cached_on_op
from halflow_parser.ir.types import INDEX, ShapedType, TensorType


class Captures(Struct, frozen=True):
    scalars: list[Value]
    tensors: list[Value]
    sizes: list[Value]  # stand-ins for each `?` of the tensors, then of the results


@cached_on_op
def captures_of(op: Op) -> Captures:
    body = op.region("body")
    inside = dict.fromkeys(inner for child in (body.ops if body else ()) for inner in child.walk())
    captured = dict.fromkeys(use.value for inner in inside for use in inner.uses if use.value.op not in inside)
    tensors = [value for value in captured if isinstance(value.type, TensorType)]
    count = sum(value.type.dynamic_dims for value in (*tensors, *op.results) if isinstance(value.type, ShapedType))
    scalars = [value for value in captured if not isinstance(value.type, TensorType)]
    return Captures(scalars, tensors, [Value("", INDEX, op) for _ in range(count)])


def insertions_into(returned: Value, region: Op) -> tuple[list[Op], Value]:
    """The `tensor.insert_slice` ops of the region that lead to a value, and the tensor that they start from."""
    insertions: list[Op] = []
    while (op := returned.producer) and op.name == "tensor.insert_slice" and op.parent is region and op.understood:
        if op in insertions:
            break
        insertions.append(op)
        returned = op.operand("dest")
    return insertions, returned
