"""Values that cross a call or a jump, as flat lists of LLVM values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import (
    POINTER,
    WORD,
    Buffer,
    Lowered,
    Origin,
    UnsupportedTypeError,
    llvm_type,
    word,
)
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import ShapedType, TensorType, Type, VectorType

_ORIGIN_WORDS = 3


def flat_types(types: Sequence[Type]) -> list[ir.Type]:
    return [flat for type_ in types for flat in _flat_types(type_)]


def _flat_types(type_: Type) -> list[ir.Type]:
    if not isinstance(type_, ShapedType) or isinstance(type_, VectorType):
        return [llvm_type(type_)]
    view_words = 0 if isinstance(type_, TensorType) else 1 + type_.rank + _ORIGIN_WORDS
    return [POINTER, *[WORD] * (type_.dynamic_dims + view_words)]


def flatten(cx: Lowering, type_: Type, value: Lowered) -> list[ir.Value]:
    """A tensor's buffer must be dense."""
    if not isinstance(value, Buffer):
        return [value]
    if not isinstance(type_, ShapedType):
        raise UnsupportedTypeError(type_)
    sizes = [size for size, static in zip(value.sizes, type_.shape, strict=True) if static is None]
    if isinstance(type_, TensorType):
        return [memory.address(cx.b, value), *map(word, sizes)]
    origin = value.origin.capacity, value.origin.binding, value.origin.is_readonly
    return [value.base, *map(word, (*sizes, value.offset, *value.strides, *origin))]


def unflatten(cx: Lowering, type_: Type, flat: Iterator[ir.Value]) -> Lowered:
    if not isinstance(type_, ShapedType) or isinstance(type_, VectorType):
        return next(flat)
    base = next(flat)
    sizes = tuple(next(flat) if size is None else size for size in type_.shape)
    if isinstance(type_, TensorType):
        return memory.dense(cx.b, type_.element, base, sizes)
    offset, *strides = (next(flat) for _ in range(1 + type_.rank))
    capacity, binding, is_readonly = (next(flat) for _ in range(_ORIGIN_WORDS))
    origin = Origin(capacity, binding, is_readonly, "fat_raw_buffer" in str(getattr(type_, "space", "")))
    static = memory.static_strides(cx.b, type_, sizes)
    merged = tuple(stride if known is None else known for stride, known in zip(strides, static, strict=True))
    return Buffer(cx.stored_element(type_), base, offset, sizes, merged, origin)


def send(cx: Lowering, user: Op, values: Sequence[Value]) -> list[ir.Value]:
    """Flattens values, and hands over the ownership of the tensors among them."""
    taken = (cx.tensors.take(v, user) if isinstance(v.type, TensorType) else cx.values[v] for v in values)
    return [flat for value, lowered in zip(values, taken, strict=True) for flat in flatten(cx, value.type, lowered)]


def receive(cx: Lowering, values: Sequence[Value], flat: Sequence[ir.Value], owned: bool = True) -> None:
    rest = iter(flat)
    for value in values:
        lowered = unflatten(cx, value.type, rest)
        if isinstance(value.type, TensorType):
            cx.tensors.define(value, lowered, owned=owned)
        else:
            cx.values[value] = lowered
