"""Loads and stores of encoded tensors. The kernel at a binding's other end may already spell the layout out."""

from __future__ import annotations

from msgspec.structs import replace

from halflow_compiler.lower.core import access, constants, guards
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Index
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.ops.slices import Slice, write_into
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Stored, filled
from halflow_compiler.lower.tensors.traits import ENCODED_OPS, binding_of
from halflow_compiler.model.encodings import digits_of
from halflow_parser.ir.tree import Op


@lowers_tensors(ENCODED_OPS)
def _transfer(plan: Plan, op: Op) -> Stored | None:
    """Both go through a plain tensor that is padded to whole tiles."""
    cx, b, value = plan.cx, plan.cx.b, binding_of(op)
    digits, binding = digits_of(value), cx.buffer(value)
    if not digits:
        raise unsupported(op, f"with the encoding of {value.name}")
    sizes = [it.size or b.ceil_quotient(b.plus(binding.sizes[it.dim], it.padding), it.step) for it in digits]
    whole: dict[int, Index] = {it.dim: b.times(n, it.step) for it, n in zip(digits, sizes, strict=True) if not it.size}
    padded = plan.allocate(binding.element, [whole[dim] for dim in range(binding.rank)], block_of(op))
    strides = tuple(b.times(padded.buffer.strides[digit.dim], digit.step) for digit in digits)
    tiled = replace(padded.buffer, sizes=tuple(sizes), strides=strides)
    stored = replace(binding, sizes=tiled.sizes, strides=memory.dense_strides(b, sizes))
    plain = replace(padded.buffer, sizes=binding.sizes)
    guards.check_view(cx, op, stored, writes=not op.results)
    if op.results:
        access.copy(cx, op, stored, tiled)
        return Stored(Slice.written(cx, op, plain.sizes, op.result).view(cx, op, plain), padded.holds)
    tensor = op.operand("value")
    part = Slice.written(cx, op, plain.sizes, tensor)
    shapes.agreed_shape(cx, op, [(part.sizes, "the slice"), (plain.sizes, f"the encoded {value.name}")])
    filled(plain.element, padded.sizes, constants.scalar_constant(plain.element, 0)).write(cx, padded.buffer)
    write_into(plan, op, tensor, part.view(cx, op, plain))
    access.copy(cx, op, tiled, stored)
    return None
