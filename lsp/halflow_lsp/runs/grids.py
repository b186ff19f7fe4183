"""Workgroups and threads by id and by number, which counts through the grid with x fastest."""

from __future__ import annotations

Xyz = tuple[int, int, int]


def full_id(given: tuple[int, ...] | None) -> Xyz:
    x, y, z = (*(given or ()), 0, 0, 0)[:3]
    return x, y, z


def id_at(number: int, grid: Xyz) -> Xyz:
    width, height, _ = grid
    return number % width, number // width % height, number // (width * height)


def number_of(id_: Xyz, grid: Xyz) -> int | None:
    """None for one outside the grid."""
    (x, y, z), (width, height, depth) = id_, grid
    return (z * height + y) * width + x if x < width and y < height and z < depth else None


def spell_grid(grid: Xyz) -> str:
    return "\N{MULTIPLICATION SIGN}".join(map(str, grid))
