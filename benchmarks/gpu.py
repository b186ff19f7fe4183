"""IREE's gfx942 code for a matmul on the virtual GPU, with its matrix instructions, while races are looked for."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.processes import Cost, run_tool
from benchmarks.report import Row

_SIZE = 512
_TARGET = "--iree-hal-target-device=hip", "--iree-rocm-target=gfx942", "--compile-to=executable-targets"
MATMUL = """
func.func @main(%a: tensor<{m}x{n}xf16>, %b: tensor<{n}x{n}xf16>) -> tensor<{m}x{n}xf32> {{
  %zero = arith.constant dense<0.0> : tensor<{m}x{n}xf32>
  %c = linalg.matmul ins(%a, %b : tensor<{m}x{n}xf16>, tensor<{n}x{n}xf16>)
      outs(%zero : tensor<{m}x{n}xf32>) -> tensor<{m}x{n}xf32>
  return %c : tensor<{m}x{n}xf32>
}}
"""


def matmul(scratch: Path) -> Iterator[Row]:
    small, large = (_first_result(scratch, rows) for rows in (_SIZE, 10 * _SIZE))
    yield Row(f"First result of gfx942 code for a {_SIZE}³ f16 matmul, races watched", small.seconds, unit="s", most=5)
    yield Row("Its peak memory", small.megabytes, unit="MB", most=1000)
    yield Row("Its growth in time with ten times the rows", large.seconds / small.seconds, unit="times", most=12)


def _first_result(scratch: Path, rows: int) -> Cost:
    model, lowered, result = (scratch / f"gpu-{rows}{ending}" for ending in (".mlir", "-lowered.mlir", ".npy"))
    model.write_text(MATMUL.format(m=rows, n=_SIZE))
    run_tool("iree-compile", model, *_TARGET, "-o", lowered)
    if "rocdl.mfma" not in lowered.read_text():
        raise RuntimeError("IREE chose no matrix instruction")
    generator = np.random.default_rng(0)
    paths = [scratch / f"gpu-{name}.npy" for name in "ab"]
    factors = [generator.integers(-8, 9, (count, _SIZE)) / 8 for count in (rows, _SIZE)]
    for path, factor in zip(paths, factors, strict=True):
        np.save(path, factor.astype(np.float16))
    inputs = [f"--input=@{path}" for path in paths]
    cost = run_tool("halflow", "run", lowered, "--function=main", *inputs, f"--output=@{result}", "--timeout=120")
    if not np.array_equal(np.load(result), factors[0] @ factors[1]):  # eighths add up exactly
        raise RuntimeError("the virtual GPU's product is wrong")
    return cost
