"""Decides which tensors of a block never get memory, because their consumers compute them."""

from __future__ import annotations

from typing import NamedTuple

from halflow_compiler.lower.tensors.traits import Cost, Reading, cost_of, reading_of
from halflow_parser.ir import Block, Op, Use
from halflow_parser.types import TensorType

_LONGEST_CHAIN = 48  # each link takes some Python frames, and makes the loop body longer


class _Site(NamedTuple):
    """Where an op's elements are computed."""

    root: Op  # the op whose loops do it
    depth: int = 0  # how many fused ops lie between
    is_repeated: bool = False  # some element is computed more than once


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
    readings: dict[Use, Reading] = {use: reading_of(use) for use in op.result.uses}
    uses = [use for use, reading in readings.items() if reading is not Reading.SHAPE]
    if not uses:
        return _Site(op)
    if any(use.op.block is not op.block or readings[use] is Reading.MEMORY for use in uses):
        return None
    consumers = [sites.get(use.op) or _Site(use.op) for use in uses]
    is_shared = len({consumer.root for consumer in consumers}) > 1
    is_written = any(readings[use] is Reading.WHOLE for use in uses)
    is_repeated = (
        is_shared
        or (is_written and len(uses) > 1)
        or any(consumer.is_repeated for consumer in consumers)
        or any(readings[use] is Reading.REPEATED for use in uses)
    )
    depth = 1 + max(consumer.depth for consumer in consumers)
    match cost:
        case Cost.FREE:
            is_worthwhile = True
        case Cost.CHEAP:
            is_worthwhile = not is_shared
        case Cost.ASSEMBLED:
            is_worthwhile = is_written and not is_repeated
        case _:
            is_worthwhile = not is_repeated
    if not is_worthwhile or depth > _LONGEST_CHAIN:
        return None
    return _Site(op if is_shared else consumers[0].root, depth, is_repeated)
