import pytest

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.fixes import fix_all
from halflow_compiler.analysis.verifier import run_verifier

OLD = """
#cpu = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {target_triple = "x86_64-none-elf"}>
#device = #hal.device.target<"llvm-cpu", {executable_targets = [#cpu]}>
#layout = #hal.pipeline.layout<push_constants = 1, sets = [ // one set
  #hal.descriptor_set.layout<0, bindings = [
    #hal.descriptor_set.binding<0, storage_buffer, ReadOnly>, // the input
    <1, storage_buffer>
  ]>
]>
module attributes {hal.device.targets = [#device]} {
  hal.executable private @e {
    hal.executable.variant public @v, target = #cpu {
      hal.executable.export public @copy ordinal(0) layout(#layout) attributes {workgroup_size = [1 : index, 1 : index, 1 : index], my.note} {
      ^bb0(%device: !hal.device, %n: index): // the workload
        %x, %y, %z = flow.dispatch.workgroup_count_from_slice %n
        hal.return %x, %y, %z : index, index, index
      }
      builtin.module {
        func.func @copy() {
          %k = hal.interface.constant.load[0] : i32
          %in = hal.interface.binding.subspan set(0) binding(0) type(storage_buffer) alignment(64) : !flow.dispatch.tensor<readonly:tensor<4xi32>>
          %out = hal.interface.binding.subspan layout(#layout) set(0) binding(1) : memref<4xi32>
          %t = flow.dispatch.tensor.load %in, offsets = [0], sizes = [4], strides = [1] : !flow.dispatch.tensor<readonly:tensor<4xi32>> -> tensor<4xi32>
          %scratch = memref.alloca() {alignment = 64 : i64} : memref<2x2xi32>
          %c0 = arith.constant 0 : index
          memref.store %k, %out[%c0] {nontemporal = true} : memref<4xi32>
          return
        }
      }
    }
  }
  func.func @main(%k: i32, %n: index, %x: tensor<4xi32>) -> tensor<4xi32> {
    %r = flow.dispatch @e::@v::@copy[%n](%k, %x) {hal.interface.bindings = [#hal.interface.binding<0, 0>, #hal.interface.binding<0, 1>]} : (i32, tensor<4xi32>) -> tensor<4xi32>
    return %r : tensor<4xi32>
  }
}
// -----
#gpu = #hal.executable.target<"cuda", "cuda-nvptx-fb", {iree.gpu.target = "sm_80"}>
func.func @micro(%a: memref<2x3x4xf32>, %b: memref<8xf32>, %n: index) {
  iree_codegen.ukernel.generic "f" ins(%a : memref<2x3x4xf32>) outs(%b : memref<8xf32>) (%n : index) strided_outer_dims(1)
  return
}
"""


def legacy_codes(analysis):
    return {report.code for report in analysis.diagnostics() if report.code.startswith("legacy/")}


def upgraded(text):
    return fix_all(Analysis(text))[0]


def test_old_spellings_are_information_and_nothing_worse():
    analysis = Analysis(OLD)
    kinds = "count-region descriptor-sets device-target properties renamed strided-outer-dims variant-clauses"
    assert legacy_codes(analysis) == {f"legacy/{kind}" for kind in kinds.split()}
    assert [report.code for report in analysis.diagnostics() if report.severity in ("error", "warning")] == []


def test_the_rewrite_is_complete_and_keeps_comments():
    new = upgraded(OLD)
    assert legacy_codes(new) == set()
    for piece in (
        '#hal.device.target<"local", [#cpu]> : !hal.device',
        "hal.interface.constant.load layout(#layout) ordinal(0) : i32",
        "subspan layout(#layout) binding(0) alignment(64)",
        "<workgroup_size = [1 : index, 1 : index, 1 : index]> attributes {my.note}",
        "memref.alloca() alignment = 64 :",
        "strided_dims([[0], [0]])",
        "iree_codegen.target_info",
        "(%k, %x) : (i32",
        "// one set",
        "// the input",
        "// the workload",
    ):
        assert piece in new.file.text


def test_the_rewrite_keeps_crlf():
    text = upgraded(OLD.replace("\n", "\r\n")).file.text
    assert text == upgraded(OLD).file.text.replace("\n", "\r\n")


@pytest.mark.iree
def test_iree_accepts_the_rewrite():
    assert run_verifier(OLD) != []
    assert run_verifier(upgraded(OLD).file.text) == []


def test_sparse_bindings_are_left_alone():
    sparse = (
        OLD.replace("<1, storage_buffer>", "<5, storage_buffer>")
        .replace("binding(1)", "binding(5)")
        .replace("<0, 1>", "<0, 5>")
    )
    text = upgraded(sparse).file.text
    for piece in ("push_constants = 1, sets", "set(0) binding(5)", "constant.load[0]", "hal.interface.bindings"):
        assert piece in text


@pytest.mark.parametrize(
    "line",
    [
        "%r = linalg.fill ins(%k : i32) outs(%t : tensor<4xf32>) -> tensor<4xf32>",
        "%r = iree_linalg_ext.sort dimension(0) outs(%t : tensor<4xf32>) { ^bb0(%a: f32, %b: f32): "
        "%c = arith.cmpf olt, %a, %b : f32 iree_linalg_ext.yield %c : i1 } -> tensor<4xf32>",
    ],
)
def test_a_form_that_only_earlier_releases_take_gets_a_note(line):
    found = Analysis(f"func.func @f(%k: i32, %t: tensor<4xf32>) {{ {line} return }}").diagnostics()
    assert [(report.code, report.severity) for report in found] == [("legacy/removed", "information")]
