"""The kernels that are timed, each with numpy's answer."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec import Struct

PROGRAMS = Path(__file__).with_name("programs")
Shape = tuple[int, ...]


class Workload(Struct, frozen=True):
    name: str
    title: str
    text: str
    function: str
    shapes: tuple[Shape, ...]
    reference: Callable[..., np.ndarray]

    def inputs(self) -> list[np.ndarray]:
        chance = np.random.default_rng(0)
        return [chance.standard_normal(shape, dtype=np.float32) for shape in self.shapes]


def program(name: str) -> str:
    return (PROGRAMS / f"{name}.mlir").read_text()


def _softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def _convolution(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(image, weights.shape[:2], axis=(1, 2))
    return np.asarray(np.einsum("nhwcij,ijcf->nhwf", windows, weights, optimize=True))


def _stored(
    name: str, title: str, function: str, shapes: list[Shape], reference: Callable[..., np.ndarray]
) -> Workload:
    return Workload(name, title, program(name), function, tuple(shapes), reference)


def _accumulating(
    name: str, title: str, op: str, shapes: list[Shape], reference: Callable[..., np.ndarray], result: Shape
) -> Workload:
    """One linalg op that adds to zeros. `op` has `{}` where its `ins` and `outs` go."""
    *types, output = (f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in (*shapes, result))
    names = [f"%in{position}" for position in range(len(types))]
    operands = f"ins({', '.join(names)} : {', '.join(types)}) outs(%zeros : {output})"
    text = f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))}) -> {output} {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {output}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {output}) -> {output}
  %result = {op.replace("{}", operands).replace("RESULT", output)}
  return %result : {output}
}}"""
    return Workload(name, title, text, "main", tuple(shapes), reference)


_SQUARE = (4096, 4096)
CORE = [
    _stored(
        "elementwise-chain",
        "Three fused elementwise ops, 4096x4096",
        "chain",
        [_SQUARE, (4096,), (4096,)],
        lambda x, row, column: np.maximum((x + row) * column[:, None] - 1, 0),
    ),
    _stored("hal-saxpy", "Hand-written saxpy, 16M", "saxpy", [(1 << 24,)] * 2, lambda x, y: 2.5 * x + y),
    _stored("matmul-512", "Matmul 512x512x512", "matmul", [(512, 512)] * 2, np.matmul),
    _stored("row-reduction", "Row sums, 4096x4096", "row_sums", [_SQUARE], lambda x: x.sum(axis=1)),
    _stored("softmax", "Softmax, 4096x1024", "softmax", [(4096, 1024)], _softmax),
    _stored("transpose-4096", "Transpose, 4096x4096", "transpose", [_SQUARE], np.transpose),
]

_TRANSPOSED_B = ", ".join(f"affine_map<(m, n, k) -> ({dims})>" for dims in ("m, k", "n, k", "m, n"))
_ONES = "dense<1> : tensor<2xi64>"
OTHER_SHAPES = [
    _accumulating(
        "matmul-odd",
        "Matmul 333x517x259",
        "linalg.matmul {} -> RESULT",
        [(333, 259), (259, 517)],
        np.matmul,
        (333, 517),
    ),
    _stored("matmul-dynamic", "Dynamic matmul, 384x400x500", "matmul", [(384, 500), (500, 400)], np.matmul),
    _accumulating(
        "matmul-transposed",
        "Matmul with B transposed, 256x768x512",
        f"linalg.matmul indexing_maps = [{_TRANSPOSED_B}] {{}} -> RESULT",
        [(256, 512), (768, 512)],
        lambda a, b: a @ b.T,
        (256, 768),
    ),
    _accumulating(
        "matmul-batched",
        "Batched matmul, 48 of 128x128x64",
        "linalg.batch_matmul {} -> RESULT",
        [(48, 128, 64), (48, 64, 128)],
        np.matmul,
        (48, 128, 128),
    ),
    _accumulating(
        "matvec",
        "Matrix times vector, 4096x2048",
        "linalg.matvec {} -> RESULT",
        [(4096, 2048), (2048,)],
        np.matmul,
        (4096,),
    ),
    _accumulating(
        "convolution",
        "3x3 convolution, 56x56, 64 channels",
        f"linalg.conv_2d_nhwc_hwcf {{dilations = {_ONES}, strides = {_ONES}}} {{}} -> RESULT",
        [(1, 58, 58, 64), (3, 3, 64, 64)],
        _convolution,
        (1, 56, 56, 64),
    ),
    _accumulating(
        "column-sums",
        "Column sums, 3001x2003",
        "linalg.reduce { arith.addf } {} dimensions = [0]",
        [(3001, 2003)],
        lambda x: x.sum(axis=0),
        (2003,),
    ),
]
ALL = CORE + OTHER_SHAPES
