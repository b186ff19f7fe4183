"""A CPU kernel between the passes of code generation runs on the grid that its dump states."""

import subprocess

import numpy as np
import pytest

from halflow_compiler.iree_tools import iree_tool
from halflow_runner.discovery.dumps import split_log
from support.compiling import layout
from support.running import assert_clean, call, run_export
from support.tensors import assert_same, sample

HEADER = "// -----// IR Dump After SomePass: some-pass //----- //\n"
LAYOUT = layout("", constants=1)


def dump(body, after=""):
    """The body sets %i, and the kernel writes it to that element."""
    return f"""{HEADER}module {{
  func.func @k() {{
    %n = hal.interface.constant.load layout({LAYOUT}) ordinal(0) : index
    %out = hal.interface.binding.subspan layout({LAYOUT}) binding(0) : memref<4xindex>
    {body}
    return
  }}
  {after}
}}"""


def config(count):
    return f"""iree_codegen.dispatch_config @k workgroup_size = [1, 1, 1] {{
  ^bb0(%device: !hal.device, %size: index, %unused: index):
    {count}
    iree_codegen.yield %x, %y, %z : index, index, index
  }}"""


OWN_ID = "%i = hal.interface.workgroup.id[0] : index\n memref.store %i, %out[%i] : memref<4xindex>"
FROM_WORKLOAD = "%x = arith.addi %size, %size : index\n %y = arith.constant 1 : index\n %z = arith.constant 1 : index"
FROM_HINT = "%x, %y, %z = iree_tensor_ext.dispatch.workgroup_count_from_slice(%size, %unused)"
HINT = "%size = iree_tensor_ext.dispatch.workload.ordinal %n, 0 : index\n iree_codegen.workgroup_count_hint(%size)\n"
FORALL = """scf.forall (%i) in (%n) {
      memref.store %i, %out[%i] : memref<4xindex>
    } {mapping = [#iree_codegen.workgroup_mapping<x>]}"""


def written(text, **fields):
    outcome = assert_clean(run_export(text, "k", constants=("3",), bindings=("4xi64=9",), **fields))
    return outcome.results[0].text.partition("=")[2]


def test_the_grid_of_a_dispatch_config_needs_only_the_workload_that_it_uses():
    assert written(dump(OWN_ID, config(FROM_WORKLOAD)), workload=(1,)) == "0 1 9 9"


def test_the_grid_of_a_hint_follows_from_the_constants():
    assert written(dump(HINT + OWN_ID, config(FROM_HINT))) == "0 1 2 9"


def test_a_loop_over_workgroups_is_its_own_grid():
    assert written(dump(FORALL)) == "0 1 2 9"


def test_a_dump_that_has_lost_its_grid_is_not_run_as_one_workgroup():
    outcome = run_export(dump(OWN_ID), "k", constants=("3",))
    assert outcome.status == "refused" and "does not say how many workgroups" in outcome.message
    assert written(dump(OWN_ID), workgroup_count=(4, 1, 1)) == "0 1 2 3"


PRODUCT = """func.func @main(%a: tensor<?x5xf32>, %b: tensor<5x3xf32>, %c: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x5xf32>, tensor<5x3xf32>) outs(%c : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}"""
PASSES = [
    "iree-codegen-tile-and-distribute-to-workgroups-using-forall-op",
    "iree-codegen-generic-vectorization",
    "iree-codegen-iree-comprehensive-bufferize",
    "iree-codegen-reconcile-translation-info",
    "iree-convert-to-llvm",
]


@pytest.mark.iree
def test_irees_own_dumps_give_the_product():
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    flags += ["--iree-llvmcpu-target-cpu=x86-64", "--compile-to=executable-targets", "--mlir-disable-threading"]
    flags += ["--mlir-print-ir-module-scope", f"--mlir-print-ir-after={','.join(PASSES)}"]
    command = [iree_tool("iree-compile"), "-", *flags]
    log = subprocess.run(command, input=PRODUCT, capture_output=True, text=True, check=True).stderr
    dumps, (a, b, c) = split_log(log), (sample(70, 5), sample(5, 3), sample(70, 3))
    assert len(dumps) >= len(PASSES)
    for each in dumps:
        assert_same(call(log[slice(*each.span)], "main", a, b, c), np.asarray(a @ b + c))
