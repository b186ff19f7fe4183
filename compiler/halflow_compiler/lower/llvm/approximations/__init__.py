"""f32 math for scalars and vectors, where LLVM would call libm once for each lane.

The coefficients are minimax fits of the relative error. An ulp is that of the exact result, subnormals included. The
bounds hold with and without fused multiply-add.
"""

from __future__ import annotations

from collections.abc import Callable

from llvmlite import ir

from halflow_compiler.lower.llvm.approximations import angles, exponentials, logarithms, powers, sigmoids

APPROXIMATIONS: dict[str, Callable[..., ir.Value]] = {
    f"math.{function.__name__}": function
    for function in (
        *(angles.sin, angles.cos, angles.tan, angles.asin, angles.acos, angles.atan, angles.atan2),
        *(exponentials.exp, exponentials.exp2, exponentials.expm1, exponentials.sinh, exponentials.cosh),
        *(logarithms.log, logarithms.log2, logarithms.log10, logarithms.log1p),
        *(logarithms.asinh, logarithms.acosh, logarithms.atanh),
        *(powers.powf, powers.cbrt, sigmoids.tanh, sigmoids.erf),
    )
}
"""Each takes a builder and the op's operands."""
