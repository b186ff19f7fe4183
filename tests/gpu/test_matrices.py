"""Each layout is proved by a whole product, for which IREE has dealt the operands to the lanes."""

import functools
import math
import re
import subprocess

import numpy as np
import pytest

from halflow_compiler.iree_tools import iree_tool
from halflow_compiler.model.matrix_layouts import instruction_named
from halflow_parser.ops.vocabulary import enum_cases
from halflow_runner.values import arrays
from support.gpu import kernel, run_kernel
from support.running import arrays_of, assert_clean, run_export

_KERNEL = """
func.func @kernel() attributes {{translation_info = #iree_codegen.translation_info<
    pipeline = #iree_gpu.pipeline<TileAndFuse> workgroup_size = [{lanes}, 1, 1] subgroup_size = {lanes}>}} {{
  %a = hal.interface.binding.subspan layout(#layout) binding(0) : memref<{0}>
  %b = hal.interface.binding.subspan layout(#layout) binding(1) : memref<{1}>
  %c = hal.interface.binding.subspan layout(#layout) binding(2) : memref<{2}>
  %ta = iree_codegen.load_from_buffer %a : memref<{0}> -> tensor<{0}>
  %tb = iree_codegen.load_from_buffer %b : memref<{1}> -> tensor<{1}>
  %tc = iree_codegen.load_from_buffer %c : memref<{2}> -> tensor<{2}>
  %r = iree_codegen.inner_tiled ins(%ta, %tb) outs(%tc) <indexing_maps = [#none, #none, #none], iterator_types = [],
      kind = #iree_gpu.{kind}, semantics = #iree_gpu.mma_semantics<distributed = false, opaque = true>>
      : tensor<{0}>, tensor<{1}> into tensor<{2}>
  iree_codegen.store_to_buffer %r, %c : tensor<{2}> into memref<{2}>
  return
}}"""
_ALIASES = """
#none = affine_map<() -> ()>
#in = #hal.pipeline.binding<storage_buffer, ReadOnly>
#layout = #hal.pipeline.layout<bindings = [#in, #in, #hal.pipeline.binding<storage_buffer>]>
"""
# iree-opt must have loaded the dialects that its passes produce.
_DIALECTS = """
func.func @other(%v: vector<2xf32>) {
  rocdl.s.barrier
  amdgpu.lds_barrier
  gpu.barrier
  util.optimization_barrier %v : vector<2xf32>
  nvgpu.device_async_create_group
  return
}"""
_TO_LANES = "iree-gpu-expand-undistributed-inner-tiles,iree-gpu-distribute-inner-tiled-to-lanes"
_STAGES = {
    "lanes": _TO_LANES,
    "hardware": f"{_TO_LANES},iree-codegen-generic-vectorization,iree-gpu-unroll-to-intrinsics,iree-gpu-lower-ops",
}


def one_of_each_layout():
    named = (instruction_named(name) for kind in ("", "Virtual") for name in enum_cases(f"iree_gpu.{kind}MMAIntrinsic"))
    by_layout = {(each.layouts, each.name[:6], each.types[2].width): each for each in named if each}
    return [each.name for each in by_layout.values()]


KINDS = [*one_of_each_layout(), "MFMA_F32_32x32x8_F16, col_major = true", "WMMAR3_F32_16x16x16_F16, col_major = true"]


def instruction_in(kind):
    return instruction_named(kind.partition(",")[0])


def tile_shapes(kind):
    """IREE splits off the outer runs of a real instruction's tiles itself, but expects that done for a virtual one."""

    def split(axis):
        size, runs = math.prod(digit.size for digit in axis), axis[0].size
        return [runs, size // runs] if kind.startswith("V") and runs > 1 and not axis[0].is_of_lane else [size]

    return [[size for axis in layout.axes for size in split(axis)] for layout in instruction_in(kind).layouts]


def undistributed(kind):
    instruction = instruction_in(kind)
    types = (
        "x".join(map(str, (*shape, type_))) for shape, type_ in zip(tile_shapes(kind), instruction.types, strict=True)
    )
    attribute = f"{'virtual_' * kind.startswith('V')}mma_layout<{kind}>"
    return _ALIASES + _KERNEL.format(*types, lanes=instruction.lanes, kind=attribute)


@functools.cache
def distributed(stage):
    command = [
        iree_tool("iree-opt"),
        "--split-input-file",
        f"--pass-pipeline=builtin.module(func.func({_STAGES[stage]}))",
    ]
    text = "\n// -----\n".join(undistributed(kind) + _DIALECTS for kind in KINDS)
    printed = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    assert ("inner_tiled" in printed) == (stage == "lanes")
    return dict(zip(KINDS, printed.split("// -----"), strict=True))


def assert_multiplies(text, kind):
    instruction, generator = instruction_in(kind), np.random.default_rng(0)
    a, b, c = numbers = [generator.integers(-2, 3, each.shape) for each in instruction.layouts]
    operands = zip(numbers, instruction.types, tile_shapes(kind), strict=True)
    bindings = [each.astype(arrays.dtype_of(type_)).reshape(shape) for each, type_, shape in operands]
    outcome = assert_clean(run_export(text, "kernel", bindings=bindings, max_result_bytes=None))
    np.testing.assert_array_equal(arrays_of(outcome)[-1].astype(float).reshape(c.shape), a @ b + c)


@pytest.mark.iree
@pytest.mark.parametrize("kind", KINDS)
def test_the_hardware_s_op_gives_the_product(kind):
    assert_multiplies(distributed("hardware")[kind], kind)


@pytest.mark.iree
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.startswith(("V", "NV")) or "col_major" in kind])
def test_a_layout_that_only_inner_tiled_has_gives_the_product(kind):
    assert_multiplies(distributed("lanes")[kind], kind)


@pytest.mark.parametrize("kind", ["MFMA_F32_16x16x4x4B_F16", "NV_MMA_SYNC_F32_16x8x16_BF16", "WMMAR3_I32_16x16x16_I8"])
def test_a_product_runs_before_it_is_dealt_to_the_lanes(kind):
    assert_multiplies(undistributed(kind), kind)


@pytest.mark.parametrize(
    ("op", "lanes", "reason"),
    [
        ("mfma 16x16x16 %a * %a + %c cbsz(1)", 64, "with `cbsz`"),
        ("mfma blocks(4) 8x8x8 %a * %a + %c", 64, "on f16 and f32, whose layout is not modelled"),
        ("mfma 16x16x16 %a * %a + %c", 32, "needs whole subgroups of 64 lanes, but these have 32"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(op, lanes, reason):
    body = f"""
    %a = arith.constant dense<1.0> : vector<4xf16>
    %c = arith.constant dense<1.0> : vector<4xf32>
    %d = amdgpu.{op} : vector<4xf16>, vector<4xf16>, vector<4xf32>"""
    report = run_kernel(kernel(body, threads=64, lanes=lanes), np.zeros(64, "i4")).reports[-1]
    assert report.code == "run/unsupported"
    assert re.fullmatch(f"halflow cannot run `amdgpu.mfma` .*{reason}.*", report.message)
