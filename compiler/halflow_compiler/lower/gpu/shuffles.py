"""Ops that give a lane the value of another."""

from __future__ import annotations

from collections.abc import Callable

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.gpu.device import device_of
from halflow_compiler.lower.gpu.lanes import Exchange, first_lanes, from_lane
from halflow_compiler.lower.llvm import scalars
from halflow_compiler.lower.llvm.values import BYTE, Lowered, number_in, word
from halflow_parser.ir.tree import Op

_NO_LANE, _LEFT_OUT = -1, -2
_ROW = 16
_Pattern = Callable[[int], int]

# By the name of a DPP pattern: its first code, and the lane that `lane` reads with the argument `n`.
_DPP: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "quad_perm": (0x000, lambda lane, n: lane & ~3 | n >> 2 * (lane & 3) & 3),
    "row_shl": (0x100, lambda lane, n: lane + n if lane % _ROW + n < _ROW else _NO_LANE),
    "row_shr": (0x110, lambda lane, n: lane - n if lane % _ROW >= n else _NO_LANE),
    "row_ror": (0x120, lambda lane, n: lane & ~15 | (lane - n) & 15),
    "wave_shl": (0x130, lambda lane, n: lane + 1),
    "wave_rol": (0x134, lambda lane, n: (lane + 1) % 64),
    "wave_shr": (0x138, lambda lane, n: lane - 1),
    "wave_ror": (0x13C, lambda lane, n: (lane - 1) % 64),
    "row_mirror": (0x140, lambda lane, n: lane ^ 15),
    "row_half_mirror": (0x141, lambda lane, n: lane ^ 7),
    "row_bcast_15": (0x142, lambda lane, n: (lane & ~15) - 1),
    "row_bcast_31": (0x143, lambda lane, n: 31 if lane > 31 else _NO_LANE),
}
_LAST_DPP_CODE = 0x143


def _lane(cx: Lowering, op: Op) -> ir.Value:
    return word(device_of(cx, op).lane(cx, op))


def _number(cx: Lowering, op: Op, group: str) -> ir.Value:
    return cx.b.resize(cx[op.operand(group)], 64)


def _zero_like(value: ir.Value) -> ir.Value:
    return ir.Constant(value.type, None)


@lowers("gpu.shuffle", "gpu.rotate")
def _shuffle(cx: Lowering, op: Op) -> list[Lowered]:
    """The lanes past the width form further groups of that width, as they do on the hardware."""
    b, value, lane = cx.b, cx[op.operand("value")], _lane(cx, op)
    offset, width = (
        word(op.integer(name) or 0) if op.name == "gpu.rotate" else _number(cx, op, name)
        for name in ("offset", "width")
    )
    width = word(b.least(b.greatest(width, 1), device_of(cx, op).lanes(op)))
    own = b.urem(lane, width)
    other = {
        "xor": b.xor(own, offset),
        "down": b.add(own, offset),
        "up": b.sub(own, offset),
        "idx": offset,
        None: b.urem(b.add(own, offset), width),
    }[op.string("mode")]
    is_valid, first = b.icmp_unsigned("<", other, width), b.sub(lane, own)
    source = b.select(is_valid, b.add(first, other), lane)
    result = from_lane(cx, op, value, source, value, b.shl(first_lanes(cx, width), first))
    return [result, b.icmp_unsigned("<", lane, width) if op.name == "gpu.rotate" else is_valid]


@lowers("nvvm.shfl.sync")
def _nvidia_shuffle(cx: Lowering, op: Op) -> Lowered:
    b, value, lane, kind = cx.b, cx[op.operand("val")], _lane(cx, op), op.string("kind")
    packed, offset = _number(cx, op, "mask_and_clamp"), b.and_(_number(cx, op, "offset"), word(31))
    segment = b.and_(b.lshr(packed, word(8)), word(31))
    within, first = b.xor(segment, word(31)), b.and_(lane, segment)
    bound = b.or_(first, b.and_(packed, within))
    source = {
        "bfly": b.xor(lane, offset),
        "down": b.add(lane, offset),
        "up": b.sub(lane, offset),
        "idx": b.or_(first, b.and_(offset, within)),
    }[kind or ""]
    is_valid = b.compare(">=" if kind == "up" else "<=", source, bound)
    result = from_lane(cx, op, value, b.select(is_valid, source, lane), value, _number(cx, op, "thread_mask"))
    return scalars.pair(b, result, is_valid) if "return_value_and_is_valid" in op.attributes else result


@lowers("gpu.subgroup_broadcast", "rocdl.readlane", "rocdl.readfirstlane")
def _broadcast(cx: Lowering, op: Op) -> Lowered:
    value, *chosen = (cx[operand] for operand in op.operands())
    if chosen:
        lane = cx.b.remainder(cx.b.resize(chosen[0], 64), device_of(cx, op).lanes(op))
        return from_lane(cx, op, value, lane, _zero_like(value))
    exchange = Exchange(cx, op, value, 0)
    return exchange.read(exchange.first)


@lowers("rocdl.ds_bpermute")
def _permute(cx: Lowering, op: Op) -> Lowered:
    b, value = cx.b, cx[op.operand("src")]
    source = b.remainder(b.quotient(_number(cx, op, "index"), 4), device_of(cx, op).lanes(op))
    return from_lane(cx, op, value, source, _zero_like(value))


@lowers("rocdl.permlanex16")
def _across_rows(cx: Lowering, op: Op) -> Lowered:
    b, lane, old = cx.b, _lane(cx, op), cx[op.operand("old")]
    choices = b.or_(_number(cx, op, "src1"), b.shl(_number(cx, op, "src2"), word(32)))
    choice = b.and_(b.lshr(choices, word(b.times(b.and_(lane, word(15)), 4))), word(15))
    source = b.or_(b.xor(b.and_(lane, word(~15)), word(_ROW)), choice)
    return from_lane(cx, op, cx[op.operand("src0")], source, _zero_like(old) if op.integer("boundControl") else old)


def _source_by(cx: Lowering, op: Op, pattern: _Pattern) -> ir.Value:
    table = bytes(pattern(lane) % 256 for lane in range(device_of(cx, op).lanes(op)))
    entry = cx.b.load(cx.b.advance(cx.unit.constant(table), BYTE, _lane(cx, op)), typ=BYTE)
    return cx.b.resize(entry, 64, signed=True)


def _by_pattern(cx: Lowering, op: Op, pattern: _Pattern) -> ir.Value:
    value = cx[op.operand("src")]
    return from_lane(cx, op, value, _source_by(cx, op, pattern), _zero_like(value))


def _by_masks(and_mask: int, or_mask: int, xor_mask: int) -> _Pattern:
    return lambda lane: lane & ~31 | ((lane & and_mask | or_mask) ^ xor_mask) & 31


@lowers("amdgpu.swizzle_bitmode")
def _swizzle(cx: Lowering, op: Op) -> Lowered:
    return _by_pattern(cx, op, _by_masks(*(op.integer(f"{name}_mask") or 0 for name in ("and", "or", "xor"))))


@lowers("rocdl.ds_swizzle")
def _encoded_swizzle(cx: Lowering, op: Op) -> Lowered:
    code = number_in(cx[op.operand("offset")])
    if not isinstance(code, int) or not 0 <= code < 0xC000:
        raise unsupported(op, "unless its offset is a constant that gives three masks, or a permutation of four lanes")
    if code & 0x8000:
        return _by_pattern(cx, op, lambda lane: _DPP["quad_perm"][1](lane, code))
    return _by_pattern(cx, op, _by_masks(code, code >> 5, code >> 10))


@lowers("amdgpu.permlane_swap")
def _swap_rows(cx: Lowering, op: Op) -> Lowered:
    return _by_pattern(cx, op, lambda lane: lane ^ (op.integer("row_length") or 0))


@lowers("amdgpu.dpp")
def _named_dpp(cx: Lowering, op: Op) -> Lowered:
    quad = op.integers("permArgument")
    argument = sum(lane << 2 * at for at, lane in enumerate(quad)) if quad else op.integer("permArgument") or 0
    rows, banks = (15 if (mask := op.integer(name)) is None else mask for name in ("row_mask", "bank_mask"))
    return _dpp(cx, op, op.string("kind") or "", argument, rows, banks, bool(op.integer("bound_ctrl")))


@lowers("rocdl.update.dpp")
def _encoded_dpp(cx: Lowering, op: Op) -> Lowered:
    code, rows, banks, gives_zero = (op.integer(name) or 0 for name in ("dppCtrl", "rowMask", "bankMask", "boundCtrl"))
    if not 0 <= code <= _LAST_DPP_CODE:
        raise unsupported(op, f"with the pattern {code:#x}")
    first, name = max((first, name) for name, (first, _) in _DPP.items() if first <= code)
    return _dpp(cx, op, name, code - first, rows, banks, bool(gives_zero))


def _dpp(cx: Lowering, op: Op, name: str, argument: int, rows: int, banks: int, gives_zero: bool) -> ir.Value:
    """A lane whose source does not exist gets zero or keeps the old value. One that a mask leaves out keeps it."""

    def pattern(lane: int) -> int:
        takes_part = rows >> lane // _ROW & 1 and banks >> lane // 4 % 4 & 1
        return _DPP[name][1](lane, argument) if takes_part else _LEFT_OUT

    b, old, source = cx.b, cx[op.operand("old")], _source_by(cx, op, pattern)
    otherwise = b.select(b.compare("==", source, _LEFT_OUT), old, _zero_like(old)) if gives_zero else old
    return from_lane(cx, op, cx[op.operand("src")], source, otherwise)
