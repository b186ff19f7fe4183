"""The shapes that the ops of the vector dialect take and give."""

from __future__ import annotations

import math
from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.constraints import (
    RANK,
    SHAPE,
    Types,
    verifies,
)
from halflow_compiler.checks.type.memref_layouts import strided_layout
from halflow_compiler.checks.type.shapes import (
    is_permutation,
    no_such_dimension,
    not_integers,
    spell,
    wrong_element,
    wrong_shape,
)
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.attributes import DYNAMIC, ArrayAttr, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import (
    UNKNOWN,
    MemRefType,
    ShapedType,
    VectorType,
    bit_width,
    element_of,
    surely_differ,
)


@verifies("vector.transpose")
def transpose(op: Op, types: Types) -> Iterator[Diagnostic]:
    source, order = types["vector"], op.integers("permutation")
    if isinstance(source, VectorType) and order is not None:
        if not is_permutation(order, source.rank):
            yield RANK.at(op.attribute_location("permutation"), f"this must name each dimension of {source} once")
        yield from wrong_shape(op, types["result"], [source.shape[dim] for dim in order])
        yield from wrong_element(op, source, types["result"])


@verifies("vector.broadcast")
def broadcast(op: Op, types: Types) -> Iterator[Diagnostic]:
    source, result = types["source"], types["result"]
    if isinstance(source, VectorType) and isinstance(result, VectorType):
        last_sizes = zip(reversed(source.shape), reversed(result.shape), strict=False)
        if source.rank > result.rank or any(size not in (1, wanted) for size, wanted in last_sizes):
            yield SHAPE.at(
                op.location,
                f"{source} cannot be repeated to {result}",
                help="its sizes must be 1 or the last sizes of the result",
            )


@verifies("vector.bitcast")
def bitcast(op: Op, types: Types) -> Iterator[Diagnostic]:
    source, result = types["source"], types["result"]
    if isinstance(source, VectorType) and isinstance(result, VectorType):
        bits = [math.prod(it or 0 for it in (*side.shape[-1:], bit_width(side.element))) for side in (source, result)]
        if source.rank != result.rank or source.shape[:-1] != result.shape[:-1] or (all(bits) and bits[0] != bits[1]):
            yield SHAPE.at(op.location, f"{op.name} keeps the bits of each row, but {source} and {result} differ")


@verifies("vector.extract", "vector.insert")
def position(op: Op, types: Types) -> Iterator[Diagnostic]:
    whole, part = (types["dest"], types["valueToStore"]) if "dest" in types else (types["source"], types["result"])
    indices = op.integers("static_position")
    if not isinstance(whole, VectorType) or indices is None or part == UNKNOWN:
        return
    location = op.attribute_location("static_position")
    if len(indices) > whole.rank:
        yield RANK.at(location, f"{whole} has {count(whole.rank, 'dimension')}, but this gives {len(indices)}")
    for index, size in zip(indices, whole.shape, strict=False):
        if index != DYNAMIC and not -1 <= index < (size or 0):  # -1 is poison
            yield SHAPE.at(location, f"{whole} has no index {index}")
    rest = whole.shape[len(indices) :]
    if (part.shape if isinstance(part, VectorType) else ()) != rest and (
        rest or getattr(part, "element_count", 1) != 1
    ):
        yield SHAPE.at(location, f"this part of {whole} is {spell(rest)}, not {part}")


@verifies("vector.load", "vector.store")
def contiguous(op: Op, types: Types) -> Iterator[Diagnostic]:
    base, vector = types["base"], types.get("result") or types["valueToStore"]
    layout = strided_layout(base)
    if not isinstance(base, MemRefType) or not isinstance(vector, VectorType):
        return
    if layout and layout.strides[-1:] not in ((), (1,)) and (vector.element_count != 1 or vector.scalable):
        yield SHAPE.at(
            op.location,
            f"{op.name} needs a last stride of 1, which {base} lacks",
            help="use vector.transfer_read or transfer_write",
        )
    if vector.rank > base.rank > 0 and not isinstance(base.element, VectorType) and vector.element_count != 1:
        yield RANK.at(op.location, f"{vector} has more dimensions than {base}")


@verifies("vector.transfer_read", "vector.transfer_write")
def transfer(op: Op, types: Types) -> Iterator[Diagnostic]:
    base, vector = types["base"], types.get("valueToStore") or types["result"]
    if not isinstance(base, ShapedType) or not isinstance(vector, VectorType) or isinstance(base.element, VectorType):
        return
    order, flags = op.attributes.get("permutation_map"), op.attributes.get("in_bounds")
    if isinstance(flags, ArrayAttr) and len(flags.items) != vector.rank:
        message = f"{vector} needs {count(vector.rank, 'flag')} in `in_bounds`, not {len(flags.items)}"
        yield RANK.at(op.attribute_location("in_bounds"), message)
    if isinstance(order, AffineMap):
        if (order.dims, len(order.results)) != (base.rank, vector.rank):
            message = f"this must map the {count(base.rank, 'dimension')} of {base} to the {vector.rank} of {vector}"
            yield RANK.at(op.attribute_location("permutation_map"), message)
        dims = [result for result in order.results if result != 0]
        if not all(isinstance(dim, Dim) for dim in dims) or len(set(dims)) < len(dims):
            yield RANK.at(op.attribute_location("permutation_map"), "each result must be 0 or a dimension of its own")
        if len(dims) < vector.rank and "valueToStore" in types and base.rank:
            yield RANK.at(op.attribute_location("permutation_map"), "a write cannot broadcast, so no result may be 0")
    elif order is None and vector.rank > base.rank > 0:
        yield RANK.at(op.location, f"{vector} has more dimensions than {base}, so this needs a permutation_map")


@verifies("vector.reduction")
def reduction(op: Op, types: Types) -> Iterator[Diagnostic]:
    if isinstance(source := types["vector"], VectorType) and source.rank > 1:
        yield RANK.at(op.location, f"{op.name} takes one dimension, not {source}", help="use vector.multi_reduction")


@verifies("vector.multi_reduction")
def multi_reduction(op: Op, types: Types) -> Iterator[Diagnostic]:
    source, result, dims = types["source"], types["result"], op.integers("reduction_dims")
    if isinstance(source, VectorType) and dims is not None and result != UNKNOWN:
        kept = tuple(size for dim, size in enumerate(source.shape) if dim not in dims)
        if outside := [dim for dim in dims if not 0 <= dim < source.rank]:
            yield RANK.at(op.attribute_location("reduction_dims"), f"{source} has no dimension {outside[0]}")
        if kept != (result.shape if isinstance(result, VectorType) else ()) or surely_differ(
            source.element, element_of(result)
        ):
            yield SHAPE.at(
                op.location, f"reducing {source} along {dims} leaves {spell(kept)} of {source.element}, not {result}"
            )


@verifies("vector.contract")
def contract(op: Op, types: Types) -> Iterator[Diagnostic]:
    for name in ("indexing_maps", "iterator_types"):
        if name not in op.attributes:
            yield RANK.at(op.location, f"{op.name} needs the attribute `{name}`")
    maps, loops = as_items(op.attributes.get("indexing_maps")), len(as_items(op.attributes.get("iterator_types")))
    location, sizes = op.attribute_location("indexing_maps"), dict[object, int | None]()
    if len(maps) != 3 and isinstance(op.attributes["indexing_maps"], ArrayAttr):
        yield RANK.at(location, f"{op.name} takes 3 indexing maps, not {len(maps)}")
    for map_, operand in zip(maps, (types["lhs"], types["rhs"], types["result"]), strict=False):
        shape = operand.shape if isinstance(operand, VectorType) else ()
        if not isinstance(map_, AffineMap) or operand == UNKNOWN:
            continue
        if (map_.dims, len(map_.results)) != (loops, len(shape)):
            yield RANK.at(location, f"{map_} must map {count(loops, 'iterator')} to the dimensions of {operand}")
        for result, size in zip(map_.results, shape, strict=True):
            if sizes.setdefault(result, size) != size:
                yield SHAPE.at(
                    op.location, f"{result} runs over {sizes[result]} elements, but over {size} in {operand}"
                )


@verifies("vector.extract_strided_slice", "vector.insert_strided_slice")
def strided_slice(op: Op, types: Types) -> Iterator[Diagnostic]:
    is_insert = "dest" in types
    whole, part = (types["dest"], types["valueToStore"]) if is_insert else (types["source"], types["result"])
    offsets, strides = op.integers("offsets"), op.integers("strides")
    if not isinstance(whole, VectorType) or not isinstance(part, VectorType) or offsets is None or strides is None:
        return
    sizes = [*[1] * (whole.rank - part.rank), *part.shape] if is_insert else op.integers("sizes") or []
    if (
        len(offsets) != len(sizes)
        or len(sizes) > whole.rank
        or len(strides) != (part.rank if is_insert else len(sizes))
    ):
        yield RANK.at(op.location, f"the offsets, sizes and strides do not fit {part} in {whole}")
    if any(
        offset + (size or 0) > (limit or 0) for offset, size, limit in zip(offsets, sizes, whole.shape, strict=False)
    ):
        yield SHAPE.at(op.attribute_location("offsets"), f"{spell(sizes)} at {offsets} reaches past {whole}")
    if set(strides) - {1}:
        yield SHAPE.at(op.attribute_location("strides"), f"each stride of {op.name} must be 1")
    yield from wrong_element(op, part, whole)
    if not is_insert:
        yield from wrong_shape(op, part, (*sizes, *whole.shape[len(sizes) :]))


@verifies("vector.create_mask", "vector.constant_mask")
def mask_sizes(op: Op, types: Types) -> Iterator[Diagnostic]:
    mask, given = types["result"], len(op.uses) or len(op.integers("mask_dim_sizes") or ())
    if isinstance(mask, VectorType) and given != max(mask.rank, 1):
        yield RANK.at(op.location, f"{mask} needs {count(max(mask.rank, 1), 'size')}, not {given}")
    for size, limit in zip(op.integers("mask_dim_sizes") or (), getattr(mask, "shape", ()), strict=False):
        if not 0 <= size <= limit:
            yield SHAPE.at(
                op.attribute_location("mask_dim_sizes"), f"{size} is not between 0 and the {limit} of {mask}"
            )


@verifies("vector.gather", "vector.scatter")
def lanes(op: Op, types: Types) -> Iterator[Diagnostic]:
    if isinstance(values := types.get("valueToStore") or types["result"], VectorType):
        yield from wrong_shape(op, types["indices"], values.shape, "vector of offsets")
        yield from wrong_shape(op, types["mask"], values.shape, "mask")
        yield from not_integers(op, types["indices"])


@verifies("vector.shuffle")
def shuffle(op: Op, types: Types) -> Iterator[Diagnostic]:
    left, right = types["v1"], types["v2"]
    if isinstance(left, VectorType) and isinstance(right, VectorType):
        if left.shape[1:] != right.shape[1:] or surely_differ(left.element, right.element):
            yield SHAPE.at(op.location, f"{left} and {right} have different rows")
        rows = sum(side.shape[0] or 0 if side.shape else 1 for side in (left, right))
        if outside := [index for index in op.integers("mask") or () if not -1 <= index < rows]:
            yield SHAPE.at(op.attribute_location("mask"), f"the two vectors have no row {outside[0]}")


@verifies("vector.interleave", "vector.deinterleave")
def interleave(op: Op, types: Types) -> Iterator[Diagnostic]:
    half, whole = (types["lhs"], types["result"]) if "lhs" in types else (types["resultEven"], types["source"])
    if isinstance(half, VectorType):
        *rows, last = half.shape or (1,)
        yield from wrong_shape(op, whole, (*rows, 2 * (last or 0)), "interleaved vector")


@verifies("vector.step", "vector.outerproduct")
def one_dimension(op: Op, types: Types) -> Iterator[Diagnostic]:
    for type_ in [use.type for use in op.uses[:2]] or [types["result"]]:
        if isinstance(type_, VectorType) and type_.rank != 1:
            yield RANK.at(op.location, f"{op.name} works on one dimension, not on {type_}")
    if not op.uses:
        yield from not_integers(op, types["result"])


@verifies("vector.scan")
def scan(op: Op, types: Types) -> Iterator[Diagnostic]:
    if isinstance(source := types["source"], VectorType):
        yield from no_such_dimension(op, source, "reduction_dim")
        others = [size for dim, size in enumerate(source.shape) if dim != op.integer("reduction_dim")]
        yield from wrong_shape(op, types["initial_value"], others, "initial value")


@check("vector.transfer_read", "vector.transfer_write")
def transfer_mask(op: Op, _context: Context) -> Iterator[Diagnostic]:
    """Its type is not spelled. With a map of the op's own, its dimensions may be in another order."""
    mask, vector = op.optional_operand("mask"), (op.operands("valueToStore") or op.results)[0].type
    if mask and isinstance(vector, VectorType) and vector.rank and "permutation_map" not in op.attributes:
        yield from wrong_shape(op, mask.type, vector.shape, "mask")
