"""A constant index outside a static shape."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import INLINE_DISPATCHES
from halflow_compiler.model.folding import fold
from halflow_compiler.model.kernels import is_dropped
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import MemRefType, ShapedType, VectorType

CONSTANT_INDEX = rule(
    "compile/index-out-of-bounds",
    Severity.ERROR,
    "An index is a constant that lies outside a static dimension. IREE compiles the access without a message, and it "
    "reads or writes memory that belongs to something else. In a loop or under a condition, where the op may never "
    "run, this is a warning.",
)
# The operand that each op indexes.
_INDEXED = {
    **dict.fromkeys(("memref.load", "memref.store", "memref.atomic_rmw", "memref.generic_atomic_rmw"), "memref"),
    **dict.fromkeys(("vector.load", "vector.store"), "base"),
    "tensor.insert": "dest",
    "tensor.extract": "tensor",
    "flow.tensor.load": "source",
    "flow.tensor.store": "target",
}


@check(*_INDEXED)
def constant_index(op: Op, _: Context) -> Iterator[Diagnostic]:
    indexed, indices = op.operand(_INDEXED[op.name]), op.groups["indices"]
    type_ = indexed.type
    if not isinstance(type_, ShapedType) or type_.rank != len(indices):
        return
    for dimension, (use, size) in enumerate(zip(indices, type_.shape, strict=True)):
        if size is None or (index := fold(use.value)) is None:
            continue
        lanes = _lanes(op) if dimension == type_.rank - 1 else 1
        if not 0 <= index <= size - lanes and not _is_excused(op, type_):
            reach = f"{use.name} is {index}" + (f" and the vector has {lanes} lanes" if lanes > 1 else "")
            always_runs = op.parent and (op.parent.traits.is_isolated or op.parent.name in INLINE_DISPATCHES)
            yield CONSTANT_INDEX.at(
                use.location,
                f"{reach}, but dimension {dimension} of {indexed.name} has size {size}",
                related=[Related(indexed.location, f"{indexed.name} is {type_}")],
                severity=None if always_runs and op.block and op.block is op.block.region.entry else Severity.WARNING,
            )
            return


def _lanes(op: Op) -> int:
    """Of a vector access to a buffer of one dimension. With more, it may well run on into the next row."""
    if not op.name.startswith("vector."):
        return 1
    vector, buffer = (op.results or op.operands())[0].type, op.operand("base").type
    is_flat = isinstance(buffer, MemRefType) and buffer.rank == 1 and not isinstance(buffer.element, VectorType)
    return vector.shape[-1] or 1 if is_flat and isinstance(vector, VectorType) and vector.shape else 1


def _is_excused(op: Op, type_: ShapedType) -> bool:
    """A buffer resource ignores what lies outside it, and the compiler leaves dead accesses behind between passes."""
    has_bounds = isinstance(type_, MemRefType) and "fat_raw_buffer" in str(type_.space)
    return has_bounds or op.document.is_dump or (not op.traits.writes and is_dropped(op))
