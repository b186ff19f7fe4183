"""The instructions of particular CPUs that IREE's dumps name. Each is computed from its definition, never run."""

from __future__ import annotations

import re

import numpy as np
from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.vector import lanes_of, rearrange
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import Lowered, width_of
from halflow_parser.ir.tree import Op

_BLEND = re.compile(r"vblendps \$0, \$1, \$2, (0x[0-9a-f]+)")
# Whether the left and the right factors are signed.
_ARM_PRODUCTS = {"sdot": (True, True), "smmla": (True, True), "ummla": (False, False), "usmmla": (False, True)}


@lowers("llvm.inline_asm")
def _assembly(cx: Lowering, op: Op) -> Lowered:
    text, operands = op.string("asm_string") or "", [cx[value] for value in op.operands()]
    if (blend := _BLEND.fullmatch(text)) and [width_of(value) for value in operands] == [8, 8]:
        lanes = np.arange(8)
        return rearrange(cx.b, operands[0], lanes + 8 * (int(blend[1], 16) >> lanes & 1), operands[1])
    raise unsupported(op, f"with `{' '.join(text.split())[:60]}`")


@lowers("llvm.call_intrinsic")
def _intrinsic(cx: Lowering, op: Op) -> Lowered:
    raise unsupported(op, f"of `{op.string('intrin')}`")


@lowers(*(f"arm_neon.intr.{name}" for name in _ARM_PRODUCTS))
def _arm_product(cx: Lowering, op: Op) -> Lowered:
    """`sdot` sums four neighbours. The others multiply a 2x8 matrix by the transpose of another."""
    b, name, (total, *factors) = cx.b, op.name.rpartition(".")[2], (cx[value] for value in op.operands())
    left, right = (b.resize(value, 32, signed) for value, signed in zip(factors, _ARM_PRODUCTS[name], strict=True))
    if name != "sdot":
        rows = lanes_of((2, 8))
        left, right = rearrange(b, left, rows[[0, 0, 1, 1]]), rearrange(b, right, rows[[0, 1, 0, 1]])
    return _add_neighbours(b, total, b.mul(left, right))


def _add_neighbours(b: Builder, total: ir.Value, terms: ir.Value) -> ir.Value:
    for column in lanes_of((terms.type.count,)).reshape(total.type.count, -1).T:
        total = b.add(total, rearrange(b, terms, column))
    return total
