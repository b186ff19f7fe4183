"""The shapes and layouts that the ops on memrefs and tensors take and give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halflow_compiler.checks.type.constraints import (
    RANK,
    SHAPE,
    Types,
    negative_numbers,
    verifies,
)
from halflow_compiler.checks.type.indexing_maps import RULE
from halflow_compiler.checks.type.shapes import (
    agree,
    is_permutation,
    no_such_dimension,
    not_integers,
    shaped_operands,
    sizes_of,
    wrong_shape,
)
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.attributes import as_integers, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import (
    ShapedType,
    surely_differ,
)


@verifies("memref.assume_alignment", "memref.alloc", "memref.alloca", "memref.global", "memref.load", "memref.store")
def alignment(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if (number := op.integer("alignment")) is not None and (number < 0 or number & (number - 1)):
        yield SHAPE.at(op.attribute_location("alignment"), f"an alignment is a power of two, not {number}")


@verifies("memref.expand_shape", "tensor.expand_shape")
def expand_shape(op: Op, types: Types) -> Iterator[Diagnostic]:
    if (sizes := op.integers("static_output_shape")) is not None:
        yield from wrong_shape(op, types["result"], sizes_of(sizes))


@verifies("memref.expand_shape", "tensor.expand_shape", "memref.collapse_shape", "tensor.collapse_shape")
def dynamic_groups(op: Op, types: Types) -> Iterator[Diagnostic]:
    merged, split = (types[name] for name in (("src", "result") if "expand" in op.name else ("result", "src")))
    if isinstance(merged, ShapedType) and isinstance(split, ShapedType):
        for size, group in zip(merged.shape, as_items(op.attributes.get("reassociation")), strict=False):
            if (size is None) != any(split.shape[dim] is None for dim in as_integers(group) or ()):
                yield SHAPE.at(op.location, f"a size of {merged} is `?` just if one in its group of {split} is")


@verifies("tensor.pad")
def pad(op: Op, types: Types) -> Iterator[Diagnostic]:
    yield from filter(None, [negative_numbers(op, "low", "high")])
    if isinstance(source := types["source"], ShapedType):
        low, high = (sizes_of(op.integers(f"static_{name}") or ()) for name in ("low", "high"))
        if not len(low) == len(high) == source.rank:
            yield RANK.at(op.location, f"{source} needs {count(source.rank, 'number')} in `low` and in `high`")
        yield from wrong_shape(
            op, types["result"], [_total(sizes) for sizes in zip(low, source.shape, high, strict=True)]
        )


@verifies("tensor.concat")
def concat(op: Op, types: Types) -> Iterator[Diagnostic]:
    result, dim = types["result"], op.integer("dim")
    parts = [type_ for use in op.uses if isinstance(type_ := use.type, ShapedType)]
    if not isinstance(result, ShapedType) or dim is None or len(parts) != len(op.uses):
        return
    if not 0 <= dim < result.rank:
        yield RANK.at(op.attribute_location("dim"), f"{result} has no dimension {dim}")
    before, after = result.shape[:dim], result.shape[dim + 1 :]
    for part in parts:
        if not agree(part.shape, (*before, None, *after)) or surely_differ(part.element, result.element):
            yield SHAPE.at(op.location, f"{part} is no part of {result} along dimension {dim}")
    yield from wrong_shape(op, result, (*before, _total([part.shape[dim] for part in parts]), *after))


def _total(sizes: Sequence[int | None]) -> int | None:
    return None if None in sizes else sum(size or 0 for size in sizes)


@verifies("linalg.transpose")
def permutation(op: Op, types: Types) -> Iterator[Diagnostic]:
    source, order = types.get("inputs"), op.integers("permutation")
    if isinstance(source, ShapedType) and order is not None and not is_permutation(order, source.rank):
        yield RANK.at(op.attribute_location("permutation"), f"this must name each dimension of {source} once")


@verifies("linalg.pack", "linalg.unpack")
def tiles(op: Op, types: Types) -> Iterator[Diagnostic]:
    plain, tiled = (types[name] for name in (("source", "dest") if op.name == "linalg.pack" else ("dest", "source")))
    dims, sizes = op.integers("inner_dims_pos") or [], sizes_of(op.integers("static_inner_tiles") or ())
    if len(dims) != len(sizes):
        message = f"{op.name} tiles {count(len(dims), 'dimension')}, but has {count(len(sizes), 'tile size')}"
        yield RANK.at(op.attribute_location("static_inner_tiles"), message)
    if not isinstance(plain, ShapedType):
        return
    if len(set(dims).intersection(range(plain.rank))) != len(dims):
        yield RULE.at(op.attribute_location("inner_dims_pos"), f"these must be different dimensions of {plain}")
    order = op.integers("outer_dims_perm") or range(plain.rank)
    if not is_permutation(order, plain.rank):
        yield RULE.at(op.attribute_location("outer_dims_perm"), f"this must name each dimension of {plain} once")
    steps = dict(zip(dims, sizes, strict=True))
    outer = [size and (step := steps.get(dim, 1)) and -(-size // step) for dim, size in enumerate(plain.shape)]
    yield from wrong_shape(op, tiled, (*(outer[dim] for dim in order), *sizes), "tiled operand")


@verifies("tensor.dim", "memref.dim")
def has_dimensions(op: Op, types: Types) -> Iterator[Diagnostic]:
    if isinstance(source := types["source"], ShapedType) and not source.rank:
        yield RANK.at(op.location, f"{source} has no dimensions")


@verifies("tensor.reshape", "memref.reshape")
def shape_operand(op: Op, types: Types) -> Iterator[Diagnostic]:
    yield from not_integers(op, types["shape"])
    if isinstance(result := types["result"], ShapedType):
        yield from wrong_shape(op, types["shape"], [result.rank], "list of sizes")


@verifies("linalg.softmax")
def softmax(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if len(operands := shaped_operands(op, "inputs", "outputs")) == 2:
        yield from no_such_dimension(op, operands[0])
        yield from wrong_shape(op, operands[1], operands[0].shape, "output")


@verifies("linalg.reduce")
def reduced_dimensions(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if (dims := op.integers("dimensions")) and dims != sorted(set(dims)):
        yield RANK.at(op.attribute_location("dimensions"), "these must be in increasing order")
