"""How a tensor with a resolved encoding lies in its binding: padded, cut into tiles, and perhaps swizzled."""

from __future__ import annotations

import math
from typing import NamedTuple

from halflow_parser.ir.attributes import Attribute, DialectAttr, DictAttr, as_integer, as_integers, as_items
from halflow_parser.ir.tree import Value
from halflow_parser.ir.types import DispatchTensorType


class Digit(NamedTuple):
    """A dimension in memory. One step in it is `step` elements along `dim` of the tensor."""

    dim: int
    step: int
    size: int | None = None  # None for the outermost of `dim`, which covers all the rest
    padding: int = 0  # elements after the end of the tensor that it covers too


def digits_of(binding: Value) -> list[Digit] | None:
    """Outermost first; empty if the layout cannot be read. None if the tensor lies in its binding as it is.

    That is so before `hal.interface` ops appear, too: until then, all kernels of a module agree on the plain layout.
    """
    type_ = binding.type
    if not isinstance(type_, DispatchTensorType) or binding.op.name != "hal.interface.binding.subspan":
        return None
    if not isinstance(type_.encoding, DialectAttr) or type_.encoding.name != "iree_encoding.layout":
        return None
    layouts = as_items(next(iter(type_.encoding.positional), None))
    digits = [_read(layout, type_.rank) for layout in layouts]
    return digits[0] if digits and all(each == digits[0] for each in digits) else []


def _read(layout: Attribute, rank: int) -> list[Digit] | None:
    if not isinstance(layout, DialectAttr):
        return []
    if layout.name == "iree_encoding.padding":
        padding = as_integers(next(iter(layout.positional), None)) or []
        is_fit = len(padding) == rank and min(padding, default=0) >= 0
        return [Digit(dim, 1, None, extra) for dim, extra in enumerate(padding)] if is_fit else []
    info = _entry(layout.get("configuration"), "encoding_info")
    dims, tiles, order = (
        as_integers(_entry(info, key)) or [] for key in ("innerDimsPos", "innerTileSizes", "outerDimsPerm")
    )
    order = order or list(range(rank))
    if not dims and order == list(range(rank)):
        return None
    is_scalable = any(map(as_integer, as_items(_entry(info, "scalableTiles"))))
    is_fit = sorted(order) == list(range(rank)) and len(set(dims) & set(order)) == len(dims) == len(tiles)
    if is_scalable or not is_fit or min(tiles, default=1) < 1:
        return []
    tile_of = dict(zip(dims, tiles, strict=True))
    inner = _within_tile(tile_of, _entry(info, "swizzle"))
    return [] if inner is None else [*(Digit(dim, tile_of.get(dim, 1)) for dim in order), *inner]


def _within_tile(tile_of: dict[int, int], swizzle: Attribute | None) -> list[Digit] | None:
    """A swizzle splits each side of the tile into factors, such as `["CrossThread", 16]`, and reorders them all."""
    if swizzle is None:
        return [Digit(dim, 1, size) for dim, size in tile_of.items()]
    sides = [
        [next(filter(None, map(as_integer, as_items(factor))), 0) for factor in as_items(side)]
        for side in as_items(_entry(swizzle, "expandShape"))
    ]
    order = as_integers(_entry(swizzle, "permutation")) or []
    if list(map(math.prod, sides)) != list(tile_of.values()) or sorted(order) != list(range(sum(map(len, sides)))):
        return None
    digits = [
        Digit(dim, math.prod(factors[position + 1 :]), size)
        for dim, factors in zip(tile_of, sides, strict=True)
        for position, size in enumerate(factors)
    ]
    return [digits[position] for position in order]


def _entry(dictionary: Attribute | None, key: str) -> Attribute | None:
    return dictionary.get(key) if isinstance(dictionary, DictAttr) else None
