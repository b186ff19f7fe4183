from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.calls import UKERNEL
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.dispatches import type_of
from halflow_parser.ir.attributes import ArrayAttr, as_integers
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import UNKNOWN, MemRefType, TensorType

RULE = rule(
    "abi/strided-dims",
    Severity.ERROR,
    "`strided_dims` of an `iree_codegen.ukernel.generic` has one list for each tensor or memref operand, naming the "
    "dimensions whose strides C receives. Write `[]` for an operand that needs none.",
)


@check(UKERNEL)
def strided_dims(op: Op, _context: Context) -> Iterator[Diagnostic]:
    lists, location = op.attributes.get("strided_dims"), op.attribute_location("strided_dims")
    operands = [(use, type_of(use)) for group in op.groups.values() for use in group]
    if not isinstance(lists, ArrayAttr) or any(type_ == UNKNOWN for _, type_ in operands):
        return
    shaped = [(use, type_) for use, type_ in operands if isinstance(type_, TensorType | MemRefType)]
    if len(lists.items) < len(shaped):
        message = f"strided_dims has {count(len(lists.items), 'list')}, but {len(shaped)} operands have a shape"
        yield RULE.at(location, message, help="write one list for each; `[]` passes no stride")
        return
    for (use, type_), dims in zip(shaped, lists.items, strict=False):
        for dim in as_integers(dims) or ():
            if not 0 <= dim < type_.rank:
                message = f"strided_dims asks for dimension {dim} of {use.name}, which has rank {type_.rank}"
                yield RULE.at(location, message, related=[Related(use.location, f"{use.name} is `{type_}`")])
