"""Decides which tensors of a block never get memory, because their consumers compute them."""

from __future__ import annotations

from typing import NamedTuple

from halflow_compiler.lower.tensors.traits import Cost, Reading, cost_of, reading_of
from halflow_parser.ir.tree import Block, Op, Use
from halflow_parser.ir.types import TensorType

_LONGEST_CHAIN = 48  # each link takes some Python frames, and makes the loop body longer


class _Site(NamedTuple):
    """Where an op's elements are computed."""

    root: Op  # the op whose loops do it
    point: Op | Use  # stands for the subscripts: reads at one point share one computation
    depth: int = 0  # how many fused ops lie between
    is_repeated: bool = False  # the loops compute some element more than once
    is_shared: bool = False  # the code is emitted more than once


def fused_ops(block: Block) -> set[Op]:
    sites: dict[Op, _Site] = {}
    reducing: set[Op] = set()  # a nest is scheduled for one reduction
    for op in reversed(block.ops):
        cost = cost_of(op)
        has_one_tensor = len(op.results) == 1 and isinstance(op.result.type, TensorType)
        site = _fused_site(op, cost, sites) if has_one_tensor and cost is not Cost.EAGER else None
        if site is not None and not (cost is Cost.REDUCTION and site.root in reducing):
            sites[op] = site
        if cost is Cost.REDUCTION:
            reducing.add(sites[op].root if op in sites else op)
    return set(sites)


def _fused_site(op: Op, cost: Cost, sites: dict[Op, _Site]) -> _Site | None:
    readings = {use: reading for use in op.result.uses if (reading := reading_of(use)) is not Reading.SHAPE}
    if not readings:
        return _Site(op, op)
    if any(use.op.block is not op.block or reading is Reading.MEMORY for use, reading in readings.items()):
        return None
    reads = [_site_of_read(use, reading, sites) for use, reading in readings.items()]
    site = reads[0]._replace(
        depth=max(read.depth for read in reads),
        is_repeated=any(read.is_repeated for read in reads),
        is_shared=any(read.is_shared or read.point is not reads[0].point for read in reads),
    )
    match cost:
        case Cost.FREE:
            is_worthwhile = True
        case Cost.CHEAP:
            is_worthwhile = not site.is_shared
        case Cost.ASSEMBLED:
            is_worthwhile = list(readings.values()) == [Reading.WHOLE] and not site.is_shared
        case _:
            is_worthwhile = not site.is_shared and not site.is_repeated
    return site if is_worthwhile and site.depth <= _LONGEST_CHAIN else None


def _site_of_read(use: Use, reading: Reading, sites: dict[Op, _Site]) -> _Site:
    consumer = sites.get(use.op) or _Site(use.op, use.op)
    return consumer._replace(
        point=consumer.point if reading is Reading.IN_PLACE else use,
        depth=consumer.depth + 1,
        is_repeated=consumer.is_repeated or reading is Reading.REPEATED,
    )
