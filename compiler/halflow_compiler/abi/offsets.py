"""Where the byte offset of a subspan goes, when C or `extract_strided_metadata` takes its memref apart.

In a descriptor, IREE adds it to the pointer. `extract_strided_metadata` and `ukernel.generic` give the start of the
binding instead, and should make up for that in the offset, but IREE first folds an offset that the type fixes.
"""

from __future__ import annotations

from halflow_compiler.model.interface import STREAM_SUBSPAN, SUBSPAN
from halflow_parser.ir.attributes import StridedLayout
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import MemRefType, Type

IREE_METADATA = "iree_codegen.extract_strided_metadata"
MEMREF_METADATA = "memref.extract_strided_metadata"
METADATA = (MEMREF_METADATA, IREE_METADATA)
_SAME_VIEW = ("memref.assume_alignment",)
_SAME_POINTER = (*_SAME_VIEW, *(f"memref.{name}" for name in ("subview", "cast", "expand_shape", "collapse_shape")))


def fixed_offset(type_: Type) -> int | None:
    """The offset that a memref's type states; None if it leaves it open."""
    if not isinstance(type_, MemRefType):
        return None
    return type_.layout.offset if isinstance(type_.layout, StridedLayout) else 0 if type_.layout is None else None


def subspan_under(view: Value, through: tuple[str, ...] = _SAME_POINTER) -> Value | None:
    """The subspan, in the same function, whose pointer a memref has."""
    seen = {view}
    while (op := view.producer) and op.understood and op.name in through and op.operands()[0] not in seen:
        seen.add(view := op.operands()[0])
    return view if op and op.name in (SUBSPAN, STREAM_SUBSPAN) and isinstance(view.type, MemRefType) else None


def asks_the_subspan(op: Op, view: Value) -> bool:
    """Whether the offset is the subspan's byte offset alone, whatever its type says."""
    return op.name == IREE_METADATA and subspan_under(view, _SAME_VIEW) is not None


def is_its_own_base(subspan: Value) -> bool:
    """A subspan that has the very type of a base is taken for the base, and so keeps its byte offset in the pointer."""
    return isinstance(subspan.type, MemRefType) and subspan.type.rank == 0 and subspan.type.layout is None
