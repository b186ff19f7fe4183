"""The kernels that are timed, each with numpy's answer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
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
    takes_bytes: bool = False  # and gives i32; else all is f32

    def inputs(self) -> list[np.ndarray]:
        chance = np.random.default_rng(0)
        if self.takes_bytes:
            return [chance.integers(-128, 128, shape, dtype=np.int8) for shape in self.shapes]
        return [chance.standard_normal(shape, dtype=np.float32) for shape in self.shapes]


def program(name: str) -> str:
    return (PROGRAMS / f"{name}.mlir").read_text()


def _softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def _windows(image: np.ndarray, size: Shape, stride: int = 1) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(image, size[:2], axis=(1, 2))[:, ::stride, ::stride]


def _convolution(image: np.ndarray, weights: np.ndarray, stride: int = 1) -> np.ndarray:
    windows = _windows(image, weights.shape, stride)
    return np.asarray(np.einsum("nhwcij,ijcf->nhwf", windows, weights, optimize=True))


def _stored(
    name: str, title: str, function: str, shapes: list[Shape], reference: Callable[..., np.ndarray]
) -> Workload:
    return Workload(name, title, program(name), function, tuple(shapes), reference)


def _accumulating(
    name: str,
    title: str,
    op: str,
    shapes: list[Shape],
    reference: Callable[..., np.ndarray],
    result: Shape,
    takes_bytes: bool = False,
) -> Workload:
    """One linalg op that adds to zeros. `op` has `{}` where its `ins` and `outs` go."""
    given, element, zero = ("i8", "i32", "0") if takes_bytes else ("f32", "f32", "0.0")
    types, output = [_tensor(shape, given) for shape in shapes], _tensor(result, element)
    names = [f"%in{position}" for position in range(len(types))]
    operands = f"ins({', '.join(names)} : {', '.join(types)}) outs(%zeros : {output})"
    text = f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))}) -> {output} {{
  %zero = arith.constant {zero} : {element}
  %empty = tensor.empty() : {output}
  %zeros = linalg.fill ins(%zero : {element}) outs(%empty : {output}) -> {output}
  %result = {op.replace("{}", operands).replace("RESULT", output)}
  return %result : {output}
}}"""
    return Workload(name, title, text, "main", tuple(shapes), reference, takes_bytes)


def _of_sizes(name: str, reference: Callable[..., np.ndarray], operands: int = 1) -> Workload:
    """A math op on the size of the first input, and on the others as they are."""
    shape = 1024, 1024
    type_, names = _tensor(shape, "f32"), [f"%in{position}" for position in range(operands)]
    text = f"""func.func @main({", ".join(f"{each}: {type_}" for each in names)}) -> {type_} {{
  %size = math.absf %in0 : {type_}
  %result = math.{name} {", ".join(["%size", *names[1:]])} : {type_}
  return %result : {type_}
}}"""
    return Workload(
        name, f"`{name}`, 1024x1024", text, "main", (shape,) * operands, lambda x, *rest: reference(abs(x), *rest)
    )


def _tensor(shape: Shape, element: str) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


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
_ONES, _TWOS = (f"dense<{number}> : tensor<2xi64>" for number in (1, 2))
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
        "matmul-narrow",
        "Matmul 4096x16x256",
        "linalg.matmul {} -> RESULT",
        [(4096, 256), (256, 16)],
        np.matmul,
        (4096, 16),
    ),
    _accumulating(
        "matmul-bytes",
        "`i8` matmul 512x512x512",
        "linalg.matmul {} -> RESULT",
        [(512, 512)] * 2,
        lambda a, b: a.astype(float) @ b,
        (512, 512),
        takes_bytes=True,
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
        "convolution-rgb",
        "3x3 convolution with stride 2, 3 to 32 channels",
        f"linalg.conv_2d_nhwc_hwcf {{dilations = {_ONES}, strides = {_TWOS}}} {{}} -> RESULT",
        [(1, 225, 225, 3), (3, 3, 3, 32)],
        partial(_convolution, stride=2),
        (1, 112, 112, 32),
    ),
    _accumulating(
        "convolution-depthwise",
        "3x3 depthwise convolution, 112x112, 96 channels",
        f"linalg.depthwise_conv_2d_nhwc_hwc {{dilations = {_ONES}, strides = {_ONES}}} {{}} -> RESULT",
        [(1, 114, 114, 96), (3, 3, 96)],
        lambda image, weights: np.einsum("nhwcij,ijc->nhwc", _windows(image, weights.shape), weights),
        (1, 112, 112, 96),
    ),
    _accumulating(
        "pooling",
        "3x3 max pooling with stride 2, 64 channels",
        f"linalg.pooling_nhwc_max {{dilations = {_ONES}, strides = {_TWOS}}} {{}} -> RESULT",
        [(1, 113, 113, 64), (3, 3)],
        lambda image, window: _windows(image, window.shape, 2).max(axis=(4, 5), initial=0),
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
    _of_sizes("exp", np.exp),
    _of_sizes("sin", np.sin),
    _of_sizes("log1p", np.log1p),
    _of_sizes("powf", np.power, operands=2),
]
ALL = CORE + OTHER_SHAPES
