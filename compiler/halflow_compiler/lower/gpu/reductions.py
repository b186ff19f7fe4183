"""Ops that combine a value over the lanes of a subgroup, or the threads of a workgroup."""

from __future__ import annotations

from collections.abc import Callable

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.gpu.device import device_of
from halflow_compiler.lower.gpu.lanes import Exchange, bytes_of, first_lane_of
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.llvm.values import BYTE, Index, Lowered, llvm_type, word
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import element_of

_MASKED_KINDS = {kind: kind for kind in ("add", "and", "or", "xor")}
_MASKED_KINDS |= {"max": "maxsi", "min": "minsi", "umax": "maxui", "umin": "minui"}


def _combine(cx: Lowering, op: Op, left: ir.Value, right: ir.Value) -> ir.Value:
    if (kind := op.string("op")) is None:
        return cx.inline(op.regions[0].entry, [left, right])[0]
    return scalars.combine(cx.b, kind, element_of(op.result.type), left, right)


def _fold(cx: Lowering, op: Op, count: Index, most: int, address: Callable[[Index], ir.Value]) -> None:
    """Leaves the result in the first place. Neighbours are combined first, as shuffles would, so it rounds alike."""
    b, type_ = cx.b, llvm_type(op.result.type)
    with b.loop(0, (most - 1).bit_length()) as level:
        distance = b.shl(word(1), level.index)
        with b.loop(distance, word(count), b.times(distance, 2)) as right:
            places = address(b.minus(right.index, distance)), address(right.index)
            b.store(_combine(cx, op, *(b.load(place, typ=type_, align=1) for place in places)), places[0], align=1)


class _Cluster:
    """The lanes that combine their values with this one's, once they have all brought them."""

    def __init__(self, cx: Lowering, op: Op) -> None:
        b, device = cx.b, device_of(cx, op)
        lanes, lane = device.lanes(op), device.lane(cx, op)
        size, stride = op.integer("cluster_size") or lanes, op.integer("cluster_stride") or 1
        if size.bit_count() != 1 or stride.bit_count() != 1 or not 0 < size * stride <= lanes or size < 0:
            raise unsupported(op, f"on clusters of {size} lanes that are {stride} apart, in a subgroup of {lanes}")
        self._b, self._stride, self._first = b, stride, b.and_(word(lane), word(~((size - 1) * stride)))
        mask = b.shl(word(sum(1 << member * stride for member in range(size))), self._first)
        self.values = Exchange(cx, op, cx[op.operand("value")], mask)
        self.size = size
        self.count = b.intrinsic("ctpop", b.and_(self.values.mask, mask))  # less, at the end of a short subgroup
        self.own = b.quotient(b.minus(lane, self._first), stride)

    def lane(self, member: Index) -> Index:
        return self._b.plus(self._first, self._b.times(member, self._stride))


@lowers("gpu.subgroup_reduce")
def _subgroup_reduce(cx: Lowering, op: Op) -> Lowered:
    b, cluster = cx.b, _Cluster(cx, op)
    with b.if_then(b.compare("==", cluster.own, 0)):  # which has its turn before the others
        _fold(cx, op, cluster.count, cluster.size, lambda member: cluster.values.address(cluster.lane(member)))
    return cluster.values.read(cluster.lane(0))


@lowers("iree_gpu.subgroup_scan")
def _subgroup_scan(cx: Lowering, op: Op) -> list[Lowered]:
    b, cluster, identity = cx.b, _Cluster(cx, op), op.optional_operand("identity")
    is_inclusive = "inclusive" in op.attributes
    if not is_inclusive and identity is None:
        raise unsupported(op, "unless it is inclusive or has an identity")
    first = cluster.values.read(cluster.lane(0))
    start = first if is_inclusive or identity is None else cx[identity]
    with b.loop(1, cluster.count, carried=[start, first]) as member:
        own, before = member.carried
        total = _combine(cx, op, before, cluster.values.read(cluster.lane(member.index)))
        is_own = b.compare("==", member.index, cluster.own)
        member.carried = [b.select(is_own, total if is_inclusive else before, own), total]
    return list(member.results)


@lowers("nvvm.redux.sync")
def _reduce_masked(cx: Lowering, op: Op) -> Lowered:
    b, (value, mask), kind = cx.b, (cx[operand] for operand in op.operands()), op.string("kind") or ""
    if kind not in _MASKED_KINDS:
        raise unsupported(op, f"with `{kind}`")
    exchange = Exchange(cx, op, value, members := b.resize(mask, 64))
    first = first_lane_of(b, members)
    with b.loop(b.plus(first, 1), device_of(cx, op).lanes(op), carried=[exchange.read(first)]) as lane:
        combined = scalars.combine(b, _MASKED_KINDS[kind], op.result.type, lane.carried[0], exchange.read(lane.index))
        lane.carried = [b.select(b.resize(b.lshr(members, lane.index), 1), combined, lane.carried[0])]
    return lane.results[0]


@lowers("gpu.all_reduce")
def _all_reduce(cx: Lowering, op: Op) -> Lowered:
    b, device, value = cx.b, device_of(cx, op), cx[op.operand("value")]
    size, thread = bytes_of(value), device.thread(cx)
    values = device.storage(op, size * (device.running + 1))

    def address(number: Index) -> ir.Value:
        return b.advance(values, BYTE, b.times(number, size))

    b.store(value, address(thread), align=1)
    device.barrier(cx, op)
    with b.if_then(b.compare("==", thread, 0)):
        _fold(cx, op, device.running, device.running, address)
        b.store(b.load(values, typ=value.type, align=1), address(device.running), align=1)
    return b.load(address(device.running), typ=value.type, align=1)


@lowers("gpu.ballot", "rocdl.ballot", "nvvm.vote.sync")
def _vote(cx: Lowering, op: Op) -> Lowered:
    b, (*mask, condition) = cx.b, (cx[value] for value in op.operands())
    exchange = Exchange(cx, op, b.resize(condition, 8), b.resize(mask[0], 64) if mask else 0)
    asked = b.and_(exchange.mask, b.resize(mask[0], 64)) if mask else exchange.mask
    with b.loop(0, device_of(cx, op).lanes(op), carried=[word(0)]) as lane:
        bit = b.resize(b.resize(exchange.read(lane.index), 1), 64)
        lane.carried = [b.or_(lane.carried[0], b.shl(bit, lane.index))]
    votes = b.and_(lane.results[0], asked)
    has_any, has_all = b.compare("!=", votes, 0), b.compare("==", votes, asked)
    answers = {"any": has_any, "all": has_all, "uni": b.or_(has_all, b.not_(has_any))}
    return answers.get(op.string("kind") or "") or b.resize(votes, llvm_type(op.result.type).width)
