"""Checks of sizes at run time. With wrong sizes, a nest would read or write outside its buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm.values import Index
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import Shape, ShapedType

_HOLDS: dict[str, Callable[[int, int], bool]] = {"==": int.__eq__, "<=": int.__le__}
_OPPOSITE = {"==": "!=", "<=": ">"}


def require(cx: Lowering, op: Op, left: Index, comparison: str, right: Index, message: str) -> None:
    """Ends the run unless `left` is `==` or `<=` `right`. The message may show them as {0} and {1}."""
    if left is right or (isinstance(left, int) and isinstance(right, int) and _HOLDS[comparison](left, right)):
        return
    failed = cx.b.compare(_OPPOSITE[comparison], left, right)
    guards.fault_if(cx, op, failed, FaultKind.OUT_OF_BOUNDS, message.format, left, right)


def agreed(cx: Lowering, op: Op, sizes: Sequence[tuple[Index, str]]) -> Index:
    """The one value of sizes that must be equal, static if any is. Each comes with what it is the size of."""
    size, source = next((pair for pair in sizes if isinstance(pair[0], int)), sizes[0])
    for other, other_source in sizes:
        require(cx, op, size, "==", other, f"sizes must agree, but {source} is {{0}} and {other_source} is {{1}}")
    return size


def agreed_shape(cx: Lowering, op: Op, shapes: Sequence[tuple[Sequence[Index], str]]) -> tuple[Index, ...]:
    if len({len(sizes) for sizes, _ in shapes}) != 1:
        raise unsupported(op, "on operands of different ranks")
    ranks = range(len(shapes[0][0]))
    return tuple(agreed(cx, op, [(sizes[dim], dimension(dim, name)) for sizes, name in shapes]) for dim in ranks)


def as_typed(cx: Lowering, op: Op, sizes: Sequence[Index], result: Value | None = None) -> tuple[Index, ...]:
    """The sizes of a result, by default the first, with what its type knows."""
    result = result or op.result
    shape = shape_of(op, result)
    if len(shape) != len(sizes):
        raise unsupported(op, f"with a result of rank {len(shape)}, where it gives rank {len(sizes)}")
    typed = [size if static is None else static for static, size in zip(shape, sizes, strict=True)]
    return agreed_shape(cx, op, [(typed, str(result.type)), (sizes, "the value")])


def result_sizes(cx: Lowering, op: Op, group: str) -> list[Index]:
    """From the result's type and the operands that give its `?`."""
    type_ = shaped_type(op, op.result)
    if len(op.operands(group)) != type_.dynamic_dims:
        raise unsupported(op, f"without the size of each `?` in {type_}")
    sizes = cx.sizes(type_, op.operands(group))
    for dim, size in enumerate(sizes):
        require(cx, op, 0, "<=", size, f"dimension {dim} of the result would have the size {{1}}")
    return sizes


def shaped_type(op: Op, value: Value) -> ShapedType:
    if not isinstance(value.type, ShapedType):
        raise unsupported(op, f"on values of type {value.type}")
    return value.type


def shape_of(op: Op, value: Value) -> Shape:
    return shaped_type(op, value).shape


def dimension(dim: int, name: str) -> str:
    return f"dimension {dim} of {name}".replace("{", "{{").replace("}", "}}")
