"""The gather, the scatter and the search of iree_vector_ext, one lane at a time."""

from __future__ import annotations

from llvmlite import ir

from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.dialects.vector import shape_of
from halflow_compiler.lower.llvm import affine
from halflow_compiler.lower.llvm.values import Buffer, Index
from halflow_compiler.lower.tensors.ops.long_vectors import At, Locate, Loops, in_loops, read_lanes, write_lanes
from halflow_compiler.lower.tensors.ops.sorting import keep_best
from halflow_compiler.lower.tensors.plan import Result
from halflow_compiler.lower.tensors.traits import ONLY_IN_LOOPS
from halflow_parser.ir.affine import AffineMap
from halflow_parser.ir.attributes import as_items
from halflow_parser.ir.tree import Op

_GATHER, _SCATTER, _SEARCH = (f"iree_vector_ext.{it}" for it in ("transfer_gather", "transfer_scatter", "arg_compare"))
ONLY_IN_LOOPS.update((_GATHER, _SCATTER, _SEARCH))


def _locator(loops: Loops, op: Op, buffer: Buffer) -> Locate:
    """The first map is the buffer's, and its symbols are the index vectors. They and the mask have a map each."""
    vector = op.result if op.name == _GATHER else op.operand("vector")
    b, offsets, index_vectors = loops.b, loops.cx.indices(op.operands("offsets")), op.operands("index_vecs")
    maps = [map_ for map_ in as_items(op.attributes.get("indexing_maps")) if isinstance(map_, AffineMap)]
    ranks = [buffer.rank, *(len(shape_of(value)) for value in (*index_vectors, *op.operands("mask")))]
    spaces = {(map_.dims, map_.symbols) for map_ in maps}
    if ranks != [len(map_.results) for map_ in maps] or spaces != {(len(shape_of(vector)), len(index_vectors))}:
        raise unsupported(op, "with indexing maps that do not fit its operands")
    if loops.holder is not op:
        raise unsupported(op, "under `vector.mask`")
    readers, is_set = [loops.reader(value) for value in index_vectors], loops.mask(op)

    def locate(at: At) -> tuple[list[Index], ir.Value]:
        lanes = [affine.apply_map(b, map_, [*at, *[0] * len(readers)]) for map_ in maps[1:]]
        symbols = [read(lane) for read, lane in zip(readers, lanes, strict=False)]
        indices = list(map(b.plus, offsets, affine.apply_map(b, maps[0], [*at, *symbols])))
        return indices, is_set(lanes[-1] if op.operands("mask") else at)

    return locate


@in_loops(_GATHER)
def _gather(loops: Loops, op: Op) -> list[Buffer]:
    return read_lanes(loops, op, _locator)


@in_loops(_SCATTER)
def _scatter(loops: Loops, op: Op) -> list[Result]:
    return write_lanes(loops, op, op.operand("vector"), _locator)


@in_loops(_SEARCH)
def _search(loops: Loops, op: Op) -> list[Buffer]:
    inputs = [*op.operands("input_value"), *op.operands("input_index")]
    initial = [op.operand("init_value"), op.operand("init_index")]
    axis, shape = op.integer("dimension") or 0, shape_of(inputs[0])
    kept = tuple(size for dim, size in enumerate(shape) if dim != axis)
    if len(kept) == len(shape) or list(map(shape_of, (*inputs, *initial))) != [*[shape] * len(inputs), kept, kept]:
        raise unsupported(op, f"along dimension {axis} of these vectors")
    results = [loops.made(result, loops.reader(value)) for result, value in zip(op.results, initial, strict=True)]
    keep_best(loops.cx, op, axis, [*map(loops.buffer, inputs), *results])
    return results
