"""An op spells or implies one type for a value that was defined with another."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import (
    INDEX,
    FloatType,
    IntegerType,
    MemRefType,
    TensorType,
    Type,
    element_of,
    surely_differ,
)

RULE = rule(
    "ssa/type-mismatch",
    Severity.ERROR,
    "A value has the one type that its definition gives it. MLIR converts nothing by itself: correct the type that "
    "the op spells, or convert the value with a cast op.",
)


@check(UNUSUAL_OP)
def type_mismatch(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if not (op.understood or op.is_generic or op.is_opaque):
        return
    reported = set()
    for use in op.uses:
        value = use.value
        if use.type is not value.type and surely_differ(use.type, value.type) and value not in reported:
            reported.add(value)
            cast = _cast(value.type, use.type)
            yield RULE.at(
                use.location,
                f"{use.name} is {value.type}, but {op.name} uses it as {use.type}",
                related=[Related(value.location, f"defined as {value.type}")],
                help=cast and f"correct one of the types, or convert the value with {cast}",
            )


def _cast(source: Type, target: Type) -> str | None:
    match source, target:
        case IntegerType(), IntegerType():
            return "arith.extsi or arith.extui" if source.width < target.width else "arith.trunci"
        case FloatType(), FloatType():
            return "arith.extf" if source.width < target.width else "arith.truncf"
        case IntegerType(), FloatType():
            return "arith.sitofp, or arith.bitcast to keep its bits"
        case FloatType(), IntegerType():
            return "arith.fptosi, or arith.bitcast to keep its bits"
        case (TensorType(), TensorType()) | (MemRefType(), MemRefType()) if element_of(source) == element_of(target):
            return "tensor.cast" if isinstance(source, TensorType) else "memref.cast"
    is_index_cast = INDEX in (source, target) and any(isinstance(side, IntegerType) for side in (source, target))
    return "arith.index_cast" if is_index_cast else None
