"""The ops of iree_linalg_ext that turn a convolution into matrix products: im2col and Winograd's transforms."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np
from llvmlite import ir

from halflow_compiler.lower.core import access, constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.values import BIT, Buffer, Index
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.ops.extensions import each_element
from halflow_compiler.lower.tensors.plan import Plan, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Stored
from halflow_compiler.lower.tensors.traits import Reading
from halflow_parser.ir.attributes import DYNAMIC, as_integers, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F32, F64

# Winograd's F(6x6, 3x3) evaluates at these points and at infinity. Each transform is `M @ tile @ M.T`.
_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2)
_OUTPUT_TILE, _KERNEL = 6, 3
_INPUT_MATRIX: list[list[float]] = [
    [1, 0, -21 / 4, 0, 21 / 4, 0, -1, 0],
    [0, 1, 1, -17 / 4, -17 / 4, 1, 1, 0],
    [0, -1, 1, 17 / 4, -17 / 4, -1, 1, 0],
    [0, 1 / 2, 1 / 4, -5 / 2, -5 / 4, 2, 1, 0],
    [0, -1 / 2, 1 / 4, 5 / 2, -5 / 4, -2, 1, 0],
    [0, 2, 4, -5 / 2, -5, 1 / 2, 1, 0],
    [0, -2, 4, 5 / 2, -5, -1 / 2, 1, 0],
    [0, -1, 0, 21 / 4, 0, -21 / 4, 0, 1],
]
_FILTER_SCALES = (1, -2 / 9, -2 / 9, 1 / 90, 1 / 90, 32 / 45, 32 / 45)
_FILTER_MATRIX: list[list[float]] = [
    *([scale * point**power for power in range(_KERNEL)] for point, scale in zip(_POINTS, _FILTER_SCALES, strict=True)),
    [0, 0, 1],
]
_OUTPUT_MATRIX = [[*(point**power for point in _POINTS), power == _OUTPUT_TILE - 1] for power in range(_OUTPUT_TILE)]


def _is_within(cx: Lowering, indices: Sequence[Index], sizes: Sequence[Index]) -> ir.Value:
    inside = (cx.b.icmp_unsigned("<", *cx.b.words(index, size)) for index, size in zip(indices, sizes, strict=True))
    return functools.reduce(cx.b.and_, inside, BIT(1))


@lowers_tensors("iree_linalg_ext.im2col", reads={"output": Reading.SHAPE})
def _im2col(plan: Plan, op: Op) -> Stored:
    cx, b, padding = plan.cx, plan.cx.b, op.optional_operand("pad_value")
    source, result = plan.stored(op.operand("input")).buffer, plan.blank(op.operand("output"), op)

    def pads(group: str, rank: int) -> list[Index]:
        return cx.indices(op.mixed(group)) or [0] * rank

    with ExitStack() as nest:
        at = each_element(plan, nest, result.sizes)
        place = list(map(b.minus, _window_source(cx, op, at, source.rank), pads("input_pad_low", source.rank)))
        if padding is None:
            element = access.load(cx, op, source, place)
        else:
            low, high = pads("output_pad_low", len(at)), pads("output_pad_high", len(at))
            valid = map(b.minus, result.sizes, map(b.plus, low, high))
            bounds = [*(b.greatest(size, 0) for size in valid), *source.sizes]
            is_inside = _is_within(cx, [*map(b.minus, at, low), *place], bounds)
            (element,) = b.choose(is_inside, lambda: [access.load(cx, op, source, place)], lambda: [cx[padding]])
        access.store(cx, op, result.buffer, at, element)
    return result


def _window_source(cx: Lowering, op: Op, at: Sequence[Index], rank: int) -> list[Index]:
    """Where an element of the output comes from, in the padded input."""
    b = cx.b
    batch, rows, channels, strides, dilations, order, output_order = (
        op.integers(name) or []
        for name in ("batch_pos", "m_pos", "k_pos", "strides", "dilations", "input_k_perm", "output_perm")
    )
    lists, offsets = list(_output_sizes(cx, op)), cx.indices(op.mixed("offsets"))
    if (
        sorted(output_order) != list(range(len(at)))
        or not len(at) == len(lists) == len(offsets)
        or sorted([*batch, *rows, *channels]) != list(range(rank))
        or sorted(order) != list(range(rank - len(batch)))
        or not len(rows) == len(strides) == len(dilations) == sum(map(len, lists)) - rank
    ):
        raise unsupported(op, "with dimension lists that do not fit its operands")
    coordinates: list[Index] = []
    for dim, (sizes, offset) in enumerate(zip(lists, offsets, strict=True)):
        index, steps = b.plus(offset, at[output_order.index(dim)]), memory.dense_strides(b, sizes)
        digits = [b.quotient(index, step) for step in steps]
        coordinates += [digits[0], *map(b.remainder, digits[1:], sizes[1:])]
    place = dict(zip([*batch, *rows], coordinates, strict=False))
    window = iter(coordinates[len(place) + order.index(n)] for n in range(len(order)))
    inner = {dim: next(window) for dim in range(rank) if dim not in batch}
    for dim, stride, dilation in zip(rows, strides, dilations, strict=True):
        place[dim] = b.plus(b.times(place[dim], stride), b.times(inner[sorted(rows)[rows.index(dim)]], dilation))
    place.update(zip(channels, (inner[dim] for dim in sorted(channels)), strict=True))
    return [place[dim] for dim in range(rank)]


def _output_sizes(cx: Lowering, op: Op) -> Iterator[list[Index]]:
    dynamic = iter(op.operands("output_sizes"))
    for written in as_items(op.attributes.get("static_output_sizes")):
        yield cx.indices([next(dynamic) if size == DYNAMIC else size for size in as_integers(written) or ()])


def _operands(plan: Plan, op: Op, ranks: tuple[int, int]) -> tuple[Buffer, Stored]:
    """The ranks are those of the whole op. Tiled to the end, it takes one tile and gives one."""
    source, result = plan.stored(op.operand("inputs")).buffer, plan.blank(op.operand("outputs"), op)
    if (op.integer("output_tile_size"), op.integer("kernel_size")) != (_OUTPUT_TILE, _KERNEL):
        raise unsupported(op, f"unless the output tile is {_OUTPUT_TILE} and the kernel {_KERNEL} wide")
    if (source.rank, result.buffer.rank) not in (ranks, (2, 2)):
        raise unsupported(op, "on operands of these ranks")
    return source, result


def _channels_last(op: Op, image: Buffer) -> Buffer:
    return memory.select_dims(image, [0, 2, 3, 1]) if op.integers("image_dimensions") == [2, 3] else image


def _tile(cx: Lowering, image: Buffer, at: Sequence[Index], size: int) -> Buffer:
    """A tile at an edge of the image is cut short."""
    b, (batch, row, column, channel) = cx.b, at
    top, left = b.times(row, _OUTPUT_TILE), b.times(column, _OUTPUT_TILE)
    sizes = [b.greatest(b.least(b.minus(n, start), size), 0) for n, start in zip(image.sizes[1:3], (top, left))]  # noqa: B905
    return memory.select_dims(memory.subview(b, image, [batch, top, left, channel], [1, *sizes, 1]), [1, 2])


def _leading(cx: Lowering, tiles: Buffer, at: Sequence[Index]) -> Buffer:
    return memory.select_dims(memory.subview(cx.b, tiles, [0, 0, *at], tiles.sizes), [0, 1])


@lowers_tensors("iree_linalg_ext.winograd.input_transform", reads={"outputs": Reading.SHAPE})
def _transform_input(plan: Plan, op: Op) -> Stored:
    cx, (source, result) = plan.cx, _operands(plan, op, (4, 6))
    with ExitStack() as nest:
        if at := each_element(plan, nest, result.sizes[2:]):
            source = _tile(cx, _channels_last(op, source), at, len(_INPUT_MATRIX))
        _transform(cx, op, _INPUT_MATRIX, source, _leading(cx, result.buffer, at))
    return result


@lowers_tensors("iree_linalg_ext.winograd.filter_transform", reads={"outputs": Reading.SHAPE})
def _transform_filter(plan: Plan, op: Op) -> Stored:
    cx, (source, result) = plan.cx, _operands(plan, op, (4, 4))
    if source.rank > 2 and op.integers("kernel_dimensions") == [2, 3]:
        source = memory.select_dims(source, [2, 3, 1, 0])
    shapes.agreed_shape(cx, op, [(source.sizes[2:], "the filter"), (result.sizes[2:], "the result")])
    with ExitStack() as nest:
        at = each_element(plan, nest, result.sizes[2:])
        _transform(cx, op, _FILTER_MATRIX, _leading(cx, source, at), _leading(cx, result.buffer, at))
    return result


@lowers_tensors("iree_linalg_ext.winograd.output_transform", reads={"outputs": Reading.SHAPE})
def _transform_output(plan: Plan, op: Op) -> Stored:
    cx, (source, result) = plan.cx, _operands(plan, op, (6, 4))
    with ExitStack() as nest:
        at = each_element(plan, nest, source.sizes[2:])
        target = _tile(cx, _channels_last(op, result.buffer), at, _OUTPUT_TILE) if at else result.buffer
        _transform(cx, op, _OUTPUT_MATRIX, _leading(cx, source, at), target)
    return result


def _transform(cx: Lowering, op: Op, rows: Sequence[Sequence[float]], source: Buffer, target: Buffer) -> None:
    """What a short source lacks counts as zero."""
    b, type_ = cx.b, F64 if source.element == F64 else F32
    data = np.array(rows, np.float64 if type_ == F64 else np.float32)
    matrix, zero = memory.dense(b, type_, cx.unit.constant(data), data.shape), constants.scalar_constant(type_, 0)
    for size, most in zip((*target.sizes, *source.sizes), np.repeat(data.shape, 2).tolist(), strict=True):
        shapes.require(cx, op, size, "<=", most, "a tile has {0} elements on a side, but the transform takes {1}")
    with b.loop(0, target.sizes[0]) as i, b.loop(0, target.sizes[1]) as j:
        with b.loop(0, source.sizes[0], carried=[zero]) as row:
            with b.loop(0, source.sizes[1], carried=[zero]) as column:
                element = scalars.convert(
                    b, access.load(cx, op, source, [row.index, column.index]), source.element, type_
                )
                term = b.fmul(element, memory.load(b, matrix, [j.index, column.index]))
                column.carried = [b.fadd(column.carried[0], term)]
            term = b.fmul(memory.load(b, matrix, [i.index, row.index]), column.results[0])
            row.carried = [b.fadd(row.carried[0], term)]
        access.store(cx, op, target, [i.index, j.index], scalars.convert(b, row.results[0], type_, target.element))
