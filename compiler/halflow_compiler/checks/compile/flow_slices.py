"""`flow.tensor.slice` and `update` of a part that is not one range of memory."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.folding import fold_shape
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import TensorType

NOT_CONTIGUOUS = rule(
    "compile/slice-not-contiguous",
    Severity.WARNING,
    "`flow.tensor.slice` and `flow.tensor.update` copy one contiguous range of bytes, not a rectangle. Only whole "
    "rows, or a part of one row, give the elements that the sizes suggest. "
    "Use `tensor.extract_slice` or `insert_slice`.",
)


@check("flow.tensor.slice", "flow.tensor.update")
def not_contiguous(op: Op, _: Context) -> Iterator[Diagnostic]:
    is_slice = op.name.endswith("slice")
    whole_name, part_name = ("source", "result") if is_slice else ("target", "update")
    whole, part = op.operand(whole_name), op.result if is_slice else op.operand(part_name)
    if not isinstance(whole.type, TensorType) or not isinstance(part.type, TensorType):
        return
    sizes = fold_shape(whole.type, op.operands(f"{whole_name}_dims"))
    lengths = fold_shape(part.type, op.operands(f"{part_name}_dims"))
    has_rows = False
    for dimension, (size, length) in enumerate(zip(sizes, lengths, strict=False)):
        if has_rows and size and length and length < size and 0 not in lengths:
            yield NOT_CONTIGUOUS.at(
                op.location,
                f"{part.name} covers {length} of the {size} elements in dimension {dimension} of {whole.name}, "
                "but IREE copies one contiguous range",
                help=f"use tensor.{'extract' if is_slice else 'insert'}_slice",
            )
            return
        has_rows = has_rows or (length or 0) > 1
