"""The loops and indexing maps of the named linalg ops that have fixed ones.

A pattern lists the loops, then the subscripts of each operand. Loops that the output lacks are reductions. A subscript
`h+kh` slides a window: it is scaled by the op's `strides` and `dilations`. `-` is a scalar or an operand of rank 0.
"""

from __future__ import annotations

from msgspec import Struct


class NamedOp(Struct, frozen=True):
    formula: str
    loops: tuple[str, ...]
    subscripts: tuple[tuple[str, ...], ...]  # the inputs, then the output
    is_unsigned: bool = False


_PRODUCTS = {
    "dot": "k : k, k, -",
    "matvec": "m k : m k, k, m",
    "vecmat": "n k : k, k n, n",
    "matmul": "m n k : m k, k n, m n",
    "matmul_transpose_a": "m n k : k m, k n, m n",
    "matmul_transpose_b": "m n k : m k, n k, m n",
    "batch_matvec": "b m k : b m k, b k, b m",
    "batch_vecmat": "b n k : b k, b k n, b n",
    "batch_matmul": "b m n k : b m k, b k n, b m n",
    "batch_matmul_transpose_a": "b m n k : b k m, b k n, b m n",
    "batch_matmul_transpose_b": "b m n k : b m k, b n k, b m n",
    "batch_reduce_matmul": "b m n k : b m k, b k n, m n",
    "mmt4d": "m n k m0 n0 k0 : m k m0 k0, n k n0 k0, m n m0 n0",
    "batch_mmt4d": "b m n k m0 n0 k0 : b m k m0 k0, b n k n0 k0, b m n m0 n0",
    "conv_1d": "w kw : w+kw, kw, w",
    "conv_2d": "h w kh kw : h+kh w+kw, kh kw, h w",
    "conv_3d": "d h w kd kh kw : d+kd h+kh w+kw, kd kh kw, d h w",
    "conv_1d_nwc_wcf": "n w f kw c : n w+kw c, kw c f, n w f",
    "conv_1d_ncw_fcw": "n f w c kw : n c w+kw, f c kw, n f w",
    "conv_2d_nhwc_hwcf": "n h w f kh kw c : n h+kh w+kw c, kh kw c f, n h w f",
    "conv_2d_nhwc_fhwc": "n h w f kh kw c : n h+kh w+kw c, f kh kw c, n h w f",
    "conv_2d_nchw_fchw": "n f h w c kh kw : n c h+kh w+kw, f c kh kw, n f h w",
    "conv_2d_ngchw_fgchw": "n g f h w c kh kw : n g c h+kh w+kw, f g c kh kw, n g f h w",
    "conv_2d_ngchw_gfchw": "n g f h w c kh kw : n g c h+kh w+kw, g f c kh kw, n g f h w",
    "conv_2d_nhwgc_gfhwc": "n h w g f kh kw c : n h+kh w+kw g c, g f kh kw c, n h w g f",
    "conv_3d_ndhwc_dhwcf": "n d h w f kd kh kw c : n d+kd h+kh w+kw c, kd kh kw c f, n d h w f",
    "conv_3d_ncdhw_fcdhw": "n f d h w c kd kh kw : n c d+kd h+kh w+kw, f c kd kh kw, n f d h w",
    "depthwise_conv_1d_nwc_wc": "n w c kw : n w+kw c, kw c, n w c",
    "depthwise_conv_1d_ncw_cw": "n w c kw : n c w+kw, c kw, n c w",
    "depthwise_conv_1d_nwc_wcm": "n w c m kw : n w+kw c, kw c m, n w c m",
    "depthwise_conv_2d_nhwc_hwc": "n h w c kh kw : n h+kh w+kw c, kh kw c, n h w c",
    "depthwise_conv_2d_nchw_chw": "n h w c kh kw : n c h+kh w+kw, c kh kw, n c h w",
    "depthwise_conv_2d_nhwc_hwcm": "n h w c m kh kw : n h+kh w+kw c, kh kw c m, n h w c m",
    "depthwise_conv_3d_ndhwc_dhwc": "n d h w kd kh kw c : n d+kd h+kh w+kw c, kd kh kw c, n d h w c",
    "depthwise_conv_3d_ncdhw_cdhw": "n d h w kd kh kw c : n c d+kd h+kh w+kw, c kd kh kw, n c d h w",
    "depthwise_conv_3d_ndhwc_dhwcm": "n d h w m kd kh kw c : n d+kd h+kh w+kw c, kd kh kw c m, n d h w c m",
}

# These take two zero points after the operands of the op they are named for.
_QUANTIZED = {"quantized_matmul": "matmul", "quantized_batch_matmul": "batch_matmul"} | {
    f"{name}_q": name
    for name in (
        "conv_2d_nhwc_hwcf",
        "conv_2d_nhwc_fhwc",
        "conv_2d_nchw_fchw",
        "conv_2d_ngchw_gfchw",
        "conv_2d_nhwgc_gfhwc",
        "conv_3d_ndhwc_dhwcf",
        "depthwise_conv_2d_nhwc_hwc",
        "depthwise_conv_2d_nhwc_hwcm",
    )
}

_ALL_POOLINGS = "sum max min max_unsigned min_unsigned"
_POOLINGS = {  # the second input gives only the size of the window
    "nwc": ("n w c kw : n w+kw c, kw, n w c", _ALL_POOLINGS),
    "ncw": ("n c w kw : n c w+kw, kw, n c w", "sum max"),
    "nhwc": ("n h w c kh kw : n h+kh w+kw c, kh kw, n h w c", _ALL_POOLINGS),
    "nchw": ("n c h w kh kw : n c h+kh w+kw, kh kw, n c h w", "sum max"),
    "ndhwc": ("n d h w c kd kh kw : n d+kd h+kh w+kw c, kd kh kw, n d h w c", "sum max min"),
}


def _named(formula: str, pattern: str, is_unsigned: bool = False) -> NamedOp:
    loops, operands = pattern.split(":")
    subscripts = tuple(tuple(operand.replace("-", "").split()) for operand in operands.split(","))
    return NamedOp(formula, tuple(loops.split()), subscripts, is_unsigned)


def _with_zero_points(pattern: str) -> str:
    inputs, _, output = pattern.rpartition(",")
    return f"{inputs}, -, -, {output}"


NAMED_OPS: dict[str, NamedOp] = {
    **{f"linalg.{name}": _named("product", pattern) for name, pattern in _PRODUCTS.items()},
    **{
        f"linalg.{name}": _named("quantized_product", _with_zero_points(_PRODUCTS[plain]))
        for name, plain in _QUANTIZED.items()
    },
    **{
        f"linalg.pooling_{layout}_{kind}": _named(f"pool_{kind[:3]}", pattern, kind.endswith("unsigned"))
        for layout, (pattern, kinds) in _POOLINGS.items()
        for kind in kinds.split()
    },
    "linalg.fill_rng_2d": _named("random", "m n : -, -, -, m n"),
}

UNARY_KINDS = frozenset({
    "exp", "log", "abs", "ceil", "floor", "negf", "reciprocal", "round", "sqrt", "rsqrt", "square", "tanh", "erf",
    "sin", "cos", "tan", "acos", "acosh", "asin", "asinh", "atan", "atanh", "log10", "log1p", "log2",
})  # fmt: skip
BINARY_KINDS = frozenset({
    "add", "sub", "mul", "div", "div_unsigned", "max_signed", "min_signed", "max_unsigned", "min_unsigned", "powf",
})  # fmt: skip
ELEMENTWISE_ARITY = dict.fromkeys(UNARY_KINDS, 1) | dict.fromkeys(BINARY_KINDS, 2) | {"select": 3}

# Before `linalg.elementwise` took their place, most kinds were ops of their own.
ELEMENTWISE_OPS = {f"linalg.{kind}": kind for kind in ELEMENTWISE_ARITY} | {
    "linalg.max": "max_signed",
    "linalg.min": "min_signed",
}
