"""What the ops of gpu, amdgpu, iree_gpu and iree_vector_ext ask of their operands and attributes."""

from __future__ import annotations

import math
from collections.abc import Iterator

from halflow_compiler.checks.type.constraints import RANK, SHAPE, Types, verifies
from halflow_compiler.checks.type.operands import RULE as OPERAND
from halflow_compiler.checks.type.shapes import wrong_element, wrong_shape
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.affine import AffineMap
from halflow_parser.ir.attributes import ArrayAttr, DialectAttr, TypeAttr, as_integers
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType, VectorType, bit_width, element_of

_TILES = ("subgroup_tile", "batch_tile", "outer_tile", "thread_tile", "element_tile")
_DIRECT_LOADS = (8, 16, 32, 96, 128)


@verifies("gpu.subgroup_reduce", "iree_gpu.subgroup_scan")
def clusters(op: Op, _types: Types) -> Iterator[Diagnostic]:
    for name in ("cluster_size", "cluster_stride"):
        if (number := op.integer(name)) is not None and (number < 1 or number.bit_count() != 1):
            yield SHAPE.at(op.attribute_location(name), f"this must be a power of two, not {number}")
    if op.groups.get("identity") == [] and "inclusive" not in op.attributes:
        yield OPERAND.at(op.location, "a scan that is not `inclusive` needs an `identity` for its first lane")


@verifies("iree_vector_ext.to_layout")
def nested_layout(op: Op, types: Types) -> Iterator[Diagnostic]:
    layout, value = op.attributes.get("layout"), types["input"]
    if isinstance(layout, DialectAttr) and layout.name == "iree_vector_ext.nested_layout":
        tiles = [as_integers(layout.get(name)) or [] for name in _TILES]
        # The layout of a tensor may be larger: it is padded.
        sizes = [math.prod(each) if isinstance(value, VectorType) else None for each in zip(*tiles, strict=False)]
        if all(tiles) and len(set(map(len, tiles))) == 1:
            yield from wrong_shape(op, value, sizes, "layout")


@verifies("amdgpu.gather_to_lds")
def direct_load(op: Op, types: Types) -> Iterator[Diagnostic]:
    yield from wrong_element(op, types["src"], types["dst"])
    if isinstance(written := op.attributes.get("transferType"), TypeAttr):
        lanes = written.type.element_count if isinstance(written.type, ShapedType) else 1
        if (bits := (lanes or 0) * (bit_width(element_of(written.type)) or 0)) and bits not in _DIRECT_LOADS:
            message = f"a lane copies {', '.join(map(str, _DIRECT_LOADS[:-1]))} or 128 bits, not {bits}"
            yield SHAPE.at(op.attribute_location("transferType"), message)


@verifies("iree_gpu.async_dma", "iree_gpu.coalesced_gather_dma")
def copy_ranks(op: Op, types: Types) -> Iterator[Diagnostic]:
    source, target = types["source"], types.get("dest") or types["init"]
    if not isinstance(source, ShapedType) or not isinstance(target, ShapedType):
        return
    flags, order, piece = map(op.attributes.get, ("in_bounds", "permutation_map", "transfer_type"))
    if isinstance(flags, ArrayAttr) and len(flags.items) != target.rank:
        message = f"{target} needs {count(target.rank, 'flag')} in `in_bounds`, not {len(flags.items)}"
        yield RANK.at(op.attribute_location("in_bounds"), message)
    if not isinstance(piece, TypeAttr):
        return
    yield from wrong_shape(op, piece.type, [None] * target.rank, "piece")
    yield from wrong_element(op, source, piece.type)
    if isinstance(order, AffineMap) and (order.dims, len(order.results)) != (source.rank, target.rank):
        message = f"this must map the {count(source.rank, 'dimension')} of {source} to the {target.rank} of {target}"
        yield RANK.at(op.attribute_location("permutation_map"), message)
    if order is None and source.rank != target.rank:
        yield RANK.at(op.location, f"{source} and {target} differ in rank, so this needs a permutation_map")
