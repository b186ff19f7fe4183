"""IREE's own ops that have an indexing map for each operand."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.syntax.op_attributes import missing_attributes
from halflow_compiler.checks.type.constraints import SHAPE, Types, verifies
from halflow_compiler.checks.type.indexing_maps import RULE
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.affine import AffineExpr, AffineMap, Dim
from halflow_parser.ir.attributes import ArrayAttr, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType

_TILED, _CUSTOM = "iree_codegen.inner_tiled", "iree_linalg_ext.custom_op"
_EXTENSIONS = ("attention", "online_attention", "exp_reduction", "quantize_affine", "dequantize_affine")


def _maps(op: Op) -> list[AffineMap] | None:
    written = op.attributes.get("indexing_maps")
    maps = [item for item in as_items(written) if isinstance(item, AffineMap)]
    return maps if isinstance(written, ArrayAttr) and len(maps) == len(written.items) else None


def _wrong_count(op: Op, maps: list[AffineMap], wanted: int) -> Iterator[Diagnostic]:
    if len(maps) != wanted:
        message = f"{op.name} needs {count(wanted, 'indexing map')} here, not {len(maps)}"
        yield RULE.at(op.attribute_location("indexing_maps"), message)


@verifies(_TILED, _CUSTOM, *(f"iree_linalg_ext.{name}" for name in _EXTENSIONS))
def one_map_each(op: Op, _types: Types) -> Iterator[Diagnostic]:
    yield from missing_attributes(op, "indexing_maps")
    if (maps := _maps(op)) is None:
        return
    uses, location = [*op.groups["inputs"], *op.groups["outputs"]], op.attribute_location("indexing_maps")
    yield from _wrong_count(op, maps, len(uses))
    iterators = op.attributes.get("iterator_types")
    loops = len(iterators.items) if isinstance(iterators, ArrayAttr) else max((it.dims for it in maps), default=0)
    sizes: dict[AffineExpr, int] = {}
    for map_, use in zip(maps, uses, strict=True):
        if not isinstance(use.type, ShapedType) or (op.name == _CUSTOM and not map_.dims and not map_.results):
            continue
        if map_.dims != loops:
            yield RULE.at(location, f"the map of {use.name} has {count(map_.dims, 'dimension')}, not {loops}")
        # The dimensions of a tile follow those that its map gives.
        if len(map_.results) >= use.type.rank if op.name == _TILED else len(map_.results) != use.type.rank:
            gives = f"its map gives {count(len(map_.results), 'subscript')}"
            yield RULE.at(use.location, f"{use.name} has {count(use.type.rank, 'dimension')}, but {gives}")
        for result, size in zip(map_.results, use.type.shape, strict=False) if op.name != _CUSTOM else ():
            if isinstance(result, Dim) and size is not None and sizes.setdefault(result, size) != size:
                message = f"{result} runs over {sizes[result]} elements, but over {size} in {use.name}"
                yield SHAPE.at(use.location, message)


@verifies("iree_vector_ext.transfer_gather", "iree_vector_ext.transfer_scatter")
def gathered_maps(op: Op, types: Types) -> Iterator[Diagnostic]:
    yield from missing_attributes(op, "indexing_maps")
    if (maps := _maps(op)) is None or not isinstance(vector := types["vector"], ShapedType):
        return
    uses, indices = [*op.groups["base"], *op.groups["index_vecs"], *op.groups["mask"]], len(op.groups["index_vecs"])
    yield from _wrong_count(op, maps, len(uses))
    for map_, use in zip(maps, uses, strict=True):
        rank = use.type.rank if isinstance(use.type, ShapedType) else len(map_.results)
        if (map_.dims, map_.symbols, len(map_.results)) != (vector.rank, indices, rank):
            takes = f"{count(vector.rank, 'dimension')} and {count(indices, 'symbol')}"
            message = f"the map of {use.name} must take {takes}, and give {count(rank, 'subscript')}"
            yield RULE.at(op.attribute_location("indexing_maps"), message)
