"""IREE's own code for a matmul, on each target, early and late in its pipeline."""

import functools
import re
import subprocess

import ml_dtypes
import numpy as np
import pytest

from halflow_compiler.iree_tools import iree_tool
from support.gpu import line_at
from support.running import call, run

pytestmark = pytest.mark.iree

MATMUL = """
func.func @main(%a: tensor<32x64x{0}>, %b: tensor<64x64x{0}>) -> tensor<32x64x{1}> {{
  %zero = arith.constant dense<{2}> : tensor<32x64x{1}>
  %c = linalg.matmul ins(%a, %b : tensor<32x64x{0}>, tensor<64x64x{0}>) outs(%zero : tensor<32x64x{1}>) -> tensor<32x64x{1}>
  return %c : tensor<32x64x{1}>
}}"""
TYPES = {"f16": (np.float16, "f32", "0.0"), "bf16": (ml_dtypes.bfloat16, "f32", "0.0"), "i8": (np.int8, "i32", "0")}
TARGETS = {
    "gfx942": ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942"],
    "gfx1100": ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx1100"],
    "sm_80": ["--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80"],
    "valhall4": ["--iree-hal-target-device=vulkan", "--iree-vulkan-target=valhall4"],
    "rdna3": ["--iree-hal-target-device=vulkan", "--iree-vulkan-target=rdna3"],
}
LOG = ["--mlir-print-ir-after-all", "--mlir-print-ir-after-change", "--mlir-print-ir-module-scope"]


@functools.cache
def dumps(target, model):
    command = [iree_tool("iree-compile"), "-", *TARGETS[target], *LOG, "--mlir-disable-threading"]
    done = subprocess.run(
        [*command, "--compile-to=executable-targets"], input=model, capture_output=True, text=True, check=True
    )
    return re.split(r"(?m)^(?=// -----// IR Dump )", done.stderr)


def last_with(op, target, element="f16"):
    model = MATMUL.format(element, *TYPES[element][1:])
    return next(dump for dump in reversed(dumps(target, model)) if op in dump and "spirv.func" not in dump)


def factors(element):
    generator = np.random.default_rng(0)
    return [generator.integers(-8, 9, (rows, 64)).astype(TYPES[element][0]) for rows in (32, 64)]


@pytest.mark.parametrize(
    ("target", "element", "op"),
    [
        ("gfx942", "f16", "iree_gpu.barrier_region"),
        ("gfx942", "f16", "iree_codegen.inner_tiled"),
        ("gfx942", "f16", "amdgpu.mfma"),
        ("gfx942", "f16", "rocdl.mfma"),
        ("gfx1100", "i8", "amdgpu.wmma"),
        ("gfx1100", "i8", "rocdl.wmma"),
        ("sm_80", "bf16", "nvgpu.mma.sync"),
        ("sm_80", "bf16", "nvvm.mma.sync"),
        ("valhall4", "i8", "spirv.SDotAccSat"),
        ("rdna3", "f16", "gpu.subgroup_mma_compute"),
    ],
)
def test_the_product_is_right_and_gets_no_report(target, element, op):
    a, b = factors(element)
    np.testing.assert_array_equal(call(last_with(op, target, element), "main", a, b), a.astype(int) @ b.astype(int))


@pytest.mark.parametrize("barrier", ["gpu.barrier ", "rocdl.s.barrier"])
def test_without_its_barrier_a_load_races_with_the_store_to_workgroup_memory(barrier):
    before, _, after = last_with(barrier, "gfx942").partition(barrier)
    text = f"{before}// {after}"
    report = run(text, "main", *factors("f16")).reports[-1]
    assert report.code == "run/race"
    lines = " ".join(line_at(text, each.location) for each in (report, report.related[0]))
    assert ".store " in lines
    assert ".load " in lines


def test_padding_that_other_workgroups_write_is_no_race():
    model = """func.func @main(%a: tensor<30x20xf32>) -> tensor<4x5x8x4xf32> {
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : tensor<4x5x8x4xf32>
      %r = linalg.pack %a padding_value(%zero : f32) inner_dims_pos = [0, 1] inner_tiles = [8, 4] into %empty : tensor<30x20xf32> -> tensor<4x5x8x4xf32>
      return %r : tensor<4x5x8x4xf32>
    }"""
    dump = next(dump for dump in reversed(dumps("sm_80", model)) if "iree_codegen.store_to_buffer" in dump)
    a = np.arange(1, 601, dtype="f4").reshape(30, 20)
    expected = np.pad(a, ((0, 2), (0, 0))).reshape(4, 8, 5, 4).transpose(0, 2, 1, 3)
    np.testing.assert_array_equal(call(dump, "main", a), expected)
