"""Where a thread is: in its subgroup, its workgroup and the grid."""

from __future__ import annotations

from collections.abc import Callable

from llvmlite import ir

from halflow_compiler.lower.core import workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.dialects.interface import kernel_around
from halflow_compiler.lower.gpu.device import device_of, required_lanes
from halflow_compiler.lower.llvm.values import Index, Lowered, llvm_type, word
from halflow_compiler.model.threads import subgroup_size_of
from halflow_parser.ir.tree import Op

_Query = Callable[[Lowering, Op], Index]


def _answers(*names: str) -> Callable[[_Query], _Query]:
    """A name that ends in a dot stands for one op for each axis."""

    def register(query: _Query) -> _Query:
        @lowers(*(name + axis for name in names for axis in ("xyz" if name.endswith(".") else [""])))
        def lower(cx: Lowering, op: Op) -> Lowered:
            return cx.b.resize(word(query(cx, op)), llvm_type(op.result.type).width)

        return query

    return register


def _axis(op: Op) -> int:
    return "xyz".index(op.string("dimension") or op.name[-1])


@_answers("gpu.thread_id", "rocdl.workitem.id.", "nvvm.read.ptx.sreg.tid.")
def _thread_id(cx: Lowering, op: Op) -> Index:
    return device_of(cx, op).thread_id(cx, _axis(op))


@_answers("nvvm.read.ptx.sreg.ntid.")
def _thread_count(cx: Lowering, op: Op) -> Index:
    return kernel_around(cx, op).thread_counts[_axis(op)]


@_answers("rocdl.workgroup.id.", "nvvm.read.ptx.sreg.ctaid.")
def _workgroup_id(cx: Lowering, op: Op) -> Index:
    kernel_around(cx, op)
    return cx.b.read_word(cx.workgroup, workgroup.ID + _axis(op))


@_answers("nvvm.read.ptx.sreg.nctaid.")
def _workgroup_count(cx: Lowering, op: Op) -> Index:
    kernel_around(cx, op)
    return cx.b.read_word(cx.workgroup, workgroup.COUNT + _axis(op))


@_answers("gpu.global_id")
def _global_id(cx: Lowering, op: Op) -> Index:
    return cx.b.plus(cx.b.times(_workgroup_id(cx, op), _thread_count(cx, op)), _thread_id(cx, op))


@_answers("gpu.lane_id", "nvvm.read.ptx.sreg.laneid")
def _lane(cx: Lowering, op: Op) -> Index:
    return device_of(cx, op).lane(cx, op)


@_answers("gpu.subgroup_size", "rocdl.wavefrontsize", "nvvm.read.ptx.sreg.warpsize")
def _lane_count(cx: Lowering, op: Op) -> Index:
    return required_lanes(op, subgroup_size_of(kernel_around(cx, op)))


@_answers("gpu.subgroup_id", "rocdl.wave.id")
def _subgroup(cx: Lowering, op: Op) -> Index:
    return cx.b.quotient(device_of(cx, op).thread(cx), _lane_count(cx, op))


@_answers("gpu.num_subgroups")
def _subgroup_count(cx: Lowering, op: Op) -> Index:
    return cx.b.ceil_quotient(cx.b.product(kernel_around(cx, op).thread_counts), _lane_count(cx, op))


@_answers("rocdl.mbcnt.lo", "rocdl.mbcnt.hi")
def _earlier_lanes(cx: Lowering, op: Op) -> Index:
    b = cx.b
    mask, addend = (b.resize(cx[value], 64) for value in op.operands())
    earlier: ir.Value = b.sub(b.shl(word(1), word(_lane(cx, op))), word(1))
    half = b.lshr(earlier, word(32 if op.name.endswith("hi") else 0))
    return b.add(b.intrinsic("ctpop", b.and_(mask, half)), addend)
