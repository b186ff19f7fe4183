"""The strides, offset and memory space that a view of a memref has."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from halflow_compiler.checks.type.constraints import RANK, SHAPE, Types, kept_dims, slice_lists, verifies
from halflow_compiler.checks.type.shapes import agree, is_permutation, sizes_of, wrong_shape
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.attributes import DYNAMIC, StridedLayout, as_integers, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import I8, MemRefType, Type, surely_differ

_VIEWS = "cast collapse_shape expand_shape reinterpret_cast subview transpose view"


def strided_layout(type_: Type) -> StridedLayout | None:
    if not isinstance(type_, MemRefType) or not isinstance(type_.layout, StridedLayout | None):
        return None
    tails = (type_.shape[dim + 1 :] for dim in range(type_.rank))
    return type_.layout or StridedLayout(
        tuple(None if None in tail else math.prod(n or 0 for n in tail) for tail in tails)
    )


def _product(left: int | None, right: int | None) -> int | None:
    if 0 in (left, right):
        return 0
    return None if left is None or right is None or DYNAMIC in (left, right) else left * right


def _wrong_layout(op: Op, wanted: StridedLayout) -> Diagnostic:
    result = op.result
    message = f"this view has the layout {wanted}, but {result.name or 'the result'} is declared as {result.type}"
    return SHAPE.at(result.location if result.name else op.location, message)


def _groups(op: Op) -> list[list[int]]:
    return [as_integers(group) or [] for group in as_items(op.attributes.get("reassociation"))]


@verifies(*(f"memref.{name}" for name in _VIEWS.split()))
def keeps_space(op: Op, _types: Types) -> Iterator[Diagnostic]:
    source, view = op.uses[0].type, op.result.type
    if isinstance(source, MemRefType) and isinstance(view, MemRefType):
        before, after = (MemRefType((), source.element, space=it.space) for it in (source, view))
        if surely_differ(before, after):
            message = f"{op.name} keeps the memory space, but goes from {source} to {view}"
            yield SHAPE.at(op.location, message, help="memref.memory_space_cast changes it")


@verifies("memref.subview")
def subview(op: Op, types: Types) -> Iterator[Diagnostic]:
    view = types["result"]
    source, written = strided_layout(types["source"]), strided_layout(view)
    if source is None or written is None or not isinstance(view, MemRefType):
        return
    offsets, sizes, steps = slice_lists(op)
    terms = [source.offset, *map(_product, source.strides, offsets)]
    offset = None if None in terms else sum(term or 0 for term in terms)
    strides = tuple(map(_product, source.strides, steps))
    # Any dimension of size 1 may be the one that was dropped.
    unmatched = list(zip(view.shape, written.strides, strict=True))
    for dim in zip(sizes_of(sizes), strides, strict=True):
        unmatched = unmatched[1:] if unmatched[:1] == [dim] else unmatched
    if written.offset != offset or unmatched:
        yield _wrong_layout(
            op, StridedLayout(tuple(strides[dim] for dim in kept_dims(sizes, view.shape) or ()), offset)
        )


@verifies("memref.expand_shape")
def expanded(op: Op, types: Types) -> Iterator[Diagnostic]:
    view = types["result"]
    source, written = strided_layout(types["src"]), strided_layout(view)
    if source is None or written is None or not isinstance(view, MemRefType) or not source.strides or 0 in view.shape:
        return
    strides: list[int | None] = []
    for stride, group in zip(source.strides, _groups(op), strict=True):
        tails = ([stride, *view.shape[dim + 1 : group[-1] + 1]] for dim in group)
        strides += [None if None in tail else math.prod(size or 0 for size in tail) for tail in tails]
    if written != (wanted := StridedLayout(tuple(strides), source.offset)):
        yield _wrong_layout(op, wanted)


@verifies("memref.collapse_shape")
def collapsed(op: Op, types: Types) -> Iterator[Diagnostic]:
    whole = types["src"]
    source, written = strided_layout(whole), strided_layout(types["result"])
    if source is None or written is None or not isinstance(whole, MemRefType) or 0 in whole.shape:
        return
    strides = []
    for group, given in zip(_groups(op), written.strides, strict=False):
        dims = [(whole.shape[dim], source.strides[dim]) for dim in group if whole.shape[dim] != 1]
        is_static = all(None not in dim for dim in dims)
        if is_static and any(outer != _product(*inner) for (_, outer), inner in itertools.pairwise(dims)):
            yield SHAPE.at(op.location, f"the dimensions {group} of {whole} have gaps, so they cannot be merged")
        strides.append(dims[-1][1] if dims and is_static else given)
    if written != (wanted := StridedLayout(tuple(strides), source.offset)):
        yield _wrong_layout(op, wanted)


@verifies("memref.transpose")
def transposed(op: Op, types: Types) -> Iterator[Diagnostic]:
    whole, order = types["in"], op.attributes.get("permutation")
    source, written = strided_layout(whole), strided_layout(types["result"])
    if source is None or not isinstance(whole, MemRefType) or not isinstance(order, AffineMap):
        return
    dims = [result.position for result in order.results if isinstance(result, Dim)]
    if order.dims != whole.rank or not is_permutation(dims, whole.rank):
        yield RANK.at(op.attribute_location("permutation"), f"this must name each dimension of {whole} once")
    yield from wrong_shape(op, types["result"], [whole.shape[dim] for dim in dims])
    if written and written != (wanted := StridedLayout(tuple(source.strides[dim] for dim in dims), source.offset)):
        yield _wrong_layout(op, wanted)


@verifies("memref.view")
def bytes_viewed(op: Op, types: Types) -> Iterator[Diagnostic]:
    if isinstance(source := types["source"], MemRefType) and (source.rank != 1 or surely_differ(source.element, I8)):
        yield SHAPE.at(op.location, f"{op.name} takes bytes, such as memref<?xi8>, not {source}")


@verifies("memref.extract_strided_metadata")
def base_buffer(op: Op, types: Types) -> Iterator[Diagnostic]:
    if isinstance(source := types["source"], MemRefType):
        wanted = MemRefType((), source.element, space=source.space)
        if surely_differ(types["base_buffer"], wanted):
            yield SHAPE.at(op.location, f"the base of {source} is {wanted}, not {types['base_buffer']}")


@verifies("memref.alloc", "memref.alloca")
def layout_symbols(op: Op, types: Types) -> Iterator[Diagnostic]:
    if isinstance(layout := getattr(types["memref"], "layout", None), StridedLayout):
        wanted, given = [layout.offset, *layout.strides].count(None), len(op.groups["symbolOperands"])
        if wanted != given:
            yield RANK.at(op.location, f"{layout} needs {count(wanted, 'value')} in `[...]`, not {given}")


@verifies("memref.cast")
def cast(op: Op, types: Types) -> Iterator[Diagnostic]:
    source, target = types["source"], types["dest"]
    if isinstance(source, MemRefType) and isinstance(target, MemRefType):
        before, after = strided_layout(source), strided_layout(target)
        if before and after:
            # The stride of a dimension of size 1 is never used.
            used = [dim for dim in range(source.rank) if 1 not in (source.shape[dim], target.shape[dim])]
            if not agree(*([it.offset, *(it.strides[dim] for dim in used)] for it in (before, after))):
                yield SHAPE.at(op.location, f"{op.name} keeps the layout, but {before} differs from {after}")


@verifies("memref.reinterpret_cast")
def reinterpret_cast(op: Op, types: Types) -> Iterator[Diagnostic]:
    offsets, sizes, strides = map(sizes_of, slice_lists(op))
    yield from wrong_shape(op, types["result"], sizes)
    if (written := strided_layout(types["result"])) and not agree(
        (written.offset, *written.strides), offsets + strides
    ):
        message = f"the offset and strides given here are not those of {types['result']}"
        yield SHAPE.at(op.attribute_location("static_offsets"), message)
