"""A subspan that yields a tensor, which refers to no memory."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.interface import STREAM_SUBSPAN, SUBSPAN
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import DispatchTensorType, MemRefType, TensorType

SUBSPAN_TYPE = rule(
    "layout/subspan-type",
    Severity.ERROR,
    "A subspan is a view of memory, so its type is a memref or a dispatch tensor. With a plain tensor IREE fails "
    "late, saying that the op was not bufferized. Take a dispatch tensor and read it with "
    "`iree_tensor_ext.dispatch.tensor.load`.",
)


@check(SUBSPAN, STREAM_SUBSPAN)
def subspan_type(op: Op, _: Context) -> Iterator[Diagnostic]:
    for value in op.results:
        if isinstance(type_ := value.type, TensorType):
            views = MemRefType(type_.shape, type_.element), DispatchTensorType(type_.shape, type_.element)
            message = f"{value.name} is {type_}, but a subspan is a view of memory"
            yield SUBSPAN_TYPE.at(value.location, message, help=f"use {views[0]}, or {views[1]}")
