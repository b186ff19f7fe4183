"""Each kind of executable, the choice among variants, and one export run alone."""

import numpy as np
import pytest

from support.compiling import FLOATS, INTEGERS, TARGET, failure_of, kernel_program, layout
from support.running import arrays_of, assert_clean, call, printed, run, run_export

OUT = layout("")
GRID = "count(%device: !hal.device) -> (index, index, index) { %c1 = arith.constant 1 : index\n hal.return %c1, %c1, %c1 : index, index, index }"
ARM = '#hal.executable.target<"llvm-cpu", "embedded-elf-arm_64", {target_triple = "aarch64-none-elf"}>'


def _variant(name, value, target=TARGET, prelude=""):
    return f"""hal.executable.variant public @{name} target({target}) {{
      {prelude}
      hal.executable.export public @f layout({OUT}) {GRID}
      builtin.module {{ func.func @f() {{
        %out = hal.interface.binding.subspan layout({OUT}) binding(0) : memref<i32>
        %v = {value} : i32
        memref.store %v, %out[] : memref<i32>
        return
      }} }}
    }}"""


def _needs(feature):
    return f"""hal.executable.condition(%device: !hal.device) -> i1 {{
      %ok, %has = hal.device.query<%device : !hal.device> key("hal.cpu" :: "{feature}") : i1, i1 = false
      hal.return %has : i1
    }}"""


def _with_variants(**variants):
    references = ", ".join(f"@e::@{name}::@f" for name in variants)
    return f"""hal.executable private @e {{ {"".join(_variant(name, *rest) for name, rest in variants.items())} }}
    func.func @main() -> tensor<i32> {{
      %r = flow.dispatch {{{references}}}() : () -> tensor<i32>
      return %r : tensor<i32>
    }}"""


def test_the_first_variant_that_loads_and_whose_condition_holds_runs():
    text = _with_variants(
        arm=("arith.constant 1", ARM),
        exotic=("arith.constant 2", TARGET, _needs("no_such_feature")),
        usual=("arith.constant 3", TARGET, _needs("sse3")),
        plain=("arith.constant 4",),
    )
    assert call(text, "main") == 3


def test_no_condition_holds():
    text = _with_variants(exotic=("arith.constant 2", TARGET, _needs("no_such_feature")))
    assert "condition of every variant" in failure_of(text)[2]


def test_a_variant_for_another_machine_runs_here_and_says_so():
    outcome = run(_with_variants(arm=("arith.constant 1", ARM)), "main")
    assert outcome.results[0].text == "i32=1"
    assert "embedded-elf-arm_64" in outcome.reports[0].message


def test_constant_blocks():
    block = """hal.executable.constant.block(%device: !hal.device) -> (i32, i32) as ("rows", "columns") {
      %rows = arith.constant 5 : i32
      %columns = arith.muli %rows, %rows : i32
      hal.return %rows, %columns : i32, i32
    }"""
    assert call(_with_variants(cpu=('hal.executable.constant.load "columns"', TARGET, block)), "main") == 25


def test_each_workgroup_of_a_3d_grid_runs_once():
    body = """%x = hal.interface.workgroup.id[0] : index
    %y = hal.interface.workgroup.id[1] : index
    %z = hal.interface.workgroup.id[2] : index
    %columns = hal.interface.workgroup.count[0] : index
    %column = affine.apply affine_map<(x, y)[n] -> (x + y * n)>(%x, %y)[%columns]
    %v = memref.load %io[%z, %column] : memref<8x8xi32>
    %w = memref.load %i[%z, %column] : memref<8x8xi32>
    %sum = arith.addi %v, %w : i32
    memref.store %sum, %io[%z, %column] : memref<8x8xi32>"""
    np.testing.assert_array_equal(call(kernel_program(body, grid=(4, 2, 8)), "main", FLOATS, INTEGERS)[1], INTEGERS)


STREAM = """
stream.executable private @e {
  stream.executable.export public @scale workgroups(%n: index) -> (index, index, index) {
    %c1 = arith.constant 1 : index
    stream.return %n, %c1, %c1 : index, index, index
  }
  builtin.module {
    func.func @scale(%factor: f16, %data: !stream.binding, %n: index, %shift: i8) {
      %c0 = arith.constant 0 : index
      %x = stream.binding.subspan %data[%c0] : !stream.binding -> memref<?xf32>{%n}
      %id = stream.dispatch.workgroup.id[0] : index
      %v = memref.load %x[%id] : memref<?xf32>
      %a = arith.extf %factor : f16 to f32
      %b = arith.sitofp %shift : i8 to f32
      %r = math.fma %v, %a, %b : f32
      memref.store %r, %x[%id] : memref<?xf32>
      return
    }
  }
}
func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %factor = arith.constant 1.5 : f16
  %shift = arith.constant -1 : i8
  %once = flow.dispatch @e::@scale[%n](%factor, %x, %n, %shift) : (f16, tensor<?xf32>{%n}, index, i8) -> %x{%n}
  %twice = flow.dispatch @e::@scale[%n](%factor, %once, %n, %shift) : (f16, tensor<?xf32>{%n}, index, i8) -> %once{%n}
  return %once, %twice : tensor<?xf32>, tensor<?xf32>
}
"""


def test_a_tied_operand_that_is_read_later_keeps_its_value():
    assert [result.tolist() for result in call(STREAM, "main", "2xf32=2 4")] == [[2, 5], [2, 6.5]]


def test_an_empty_grid_runs_nothing():
    assert [result.tolist() for result in call(STREAM, "main", "0xf32=")] == [[], []]


def test_a_dynamic_export_alone_says_which_constants_it_needs():
    outcome = run_export(STREAM, "scale")
    assert "constant 1 (%n)" in outcome.message


def test_an_export_alone_says_that_it_needs_a_workload():
    outcome = run_export(STREAM, "scale", constants=("2", "3", "1"))
    assert "workload: %n" in outcome.message


def test_an_export_alone_takes_its_sizes_from_its_constants():
    outcome = run_export(STREAM, "scale", workload=(3,), constants=("2", "3", "1"))
    assert arrays_of(assert_clean(outcome))[0].tolist() == [3, 5, 7]


def test_a_bare_function_gives_the_subspan_that_it_writes():
    text = f"""func.func @bare() {{
      %c8 = arith.constant 8 : index
      %c1 = arith.constant 1 : index
      %tail = hal.interface.binding.subspan layout({OUT}) binding(0) offset(%c8) : memref<2xi32>
      %v = arith.constant 42 : i32
      memref.store %v, %tail[%c1] : memref<2xi32>
      return
    }}"""
    (result,) = arrays_of(run_export(text, "bare"))
    assert (result.shape, result[1]) == ((2,), 42)
    (whole,) = arrays_of(run_export(text, "bare", bindings=("5xi32=1",)))
    assert whole.tolist() == [1, 1, 1, 42, 1]


WRAPPED = """
util.global private mutable @total = dense<[1.0, 2.0]> : tensor<2xf32>
util.global private @scale : f32
util.initializer {
  %three = arith.constant 3.0 : f32
  util.global.store %three, @scale : f32
  util.return
}
util.func private @add(%view: !hal.buffer_view, %wait: !hal.fence) -> !hal.buffer_view {
  %x = hal.tensor.import wait(%wait) => %view : !hal.buffer_view -> tensor<2xf32>
  %old = util.global.load @total : tensor<2xf32>
  %scale = util.global.load immutable @scale : f32
  %scales = flow.tensor.splat %scale : tensor<2xf32>
  %new = math.fma %x, %scales, %old : tensor<2xf32>
  util.global.store %new, @total : tensor<2xf32>
  %result = hal.tensor.export %old : tensor<2xf32> -> !hal.buffer_view
  util.return %result : !hal.buffer_view
}
util.func public @main(%view: !hal.buffer_view) -> (!hal.buffer_view, !hal.buffer_view) {
  %none = util.null : !hal.fence
  %first = util.call @add(%view, %none) : (!hal.buffer_view, !hal.fence) -> !hal.buffer_view
  %second = util.call @add(%view, %none) : (!hal.buffer_view, !hal.fence) -> !hal.buffer_view
  util.return %first, %second : !hal.buffer_view, !hal.buffer_view
}
"""


def test_globals_and_initializers_behind_the_wrappers_of_a_flow_dump():
    assert [result.tolist() for result in call(WRAPPED, "main", "2xf32=10 20")] == [[1, 2], [31, 62]]


@pytest.mark.parametrize("form", ["llvm", "asm"])
def test_emitted_code_of_a_large_loop_is_vectorized(form):
    big = layout("ReadOnly", "")
    text = f"""func.func @bare() {{
      %x = hal.interface.binding.subspan layout({big}) binding(0) : memref<1000000xf32>
      %y = hal.interface.binding.subspan layout({big}) binding(1) : memref<1000000xf32>
      affine.for %i = 0 to 1000000 {{
        %v = affine.load %x[%i] : memref<1000000xf32>
        %w = arith.mulf %v, %v : f32
        affine.store %w, %y[%i] : memref<1000000xf32>
      }}
      return
    }}"""
    assert {"llvm": "fmul <", "asm": "mulps"}[form] in run_export(text, "bare", emit=form).code


def test_the_threads_of_a_gpu_workgroup_take_turns():
    body = """%row = gpu.block_id x
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %width = gpu.block_dim x
    %column = affine.apply affine_map<(x, y)[n] -> (x + y * n)>(%x, %y)[%width]
    %v = memref.load %i[%row, %column] : memref<8x8xi32>
    memref.store %v, %io[%column, %row] : memref<8x8xi32>"""
    text = kernel_program(body, grid=(8, 1, 1)).replace(TARGET, '#hal.executable.target<"cuda", "cuda-nvptx-fb">')
    text = text.replace(
        "index, index\n    }", "index, index\n    } <workgroup_size = [4 : index, 2 : index, 1 : index]>"
    )
    np.testing.assert_array_equal(call(text, "main", FLOATS, INTEGERS)[1], INTEGERS.T)


def test_a_wrapper_shows_the_outer_types_and_may_return_an_argument():
    declaration = "sync func @main(%input0: tensor<4xi8>, %input1: tensor<?xf32>) -> (%output0: tensor<4xi8>)"
    text = f"""util.func public @main(%a: !hal.buffer_view, %b: !hal.buffer_view) -> (!hal.buffer_view, !hal.buffer_view)
        attributes {{iree.reflection = {{iree.abi.declaration = "{declaration}"}}}} {{
      %t = hal.tensor.import %a : !hal.buffer_view -> tensor<4xui8> as tensor<4xi8>
      %r = hal.tensor.export %t : tensor<2x2xui8> as tensor<4xi8> -> !hal.buffer_view
      util.return %r, %b : !hal.buffer_view, !hal.buffer_view
    }}"""
    assert printed(text, "main", "4xui8=1 2 3 255", "1xf32=7") == ["2x2xui8=[1 2][3 255]", "1xf32=7"]


def test_a_forall_over_the_workgroups_runs_each_iteration_once():
    body = """scf.forall (%row) in (8) {
      %v = memref.load %i[%row, %c0] : memref<8x8xi32>
      %old = memref.load %io[%row, %c0] : memref<8x8xi32>
      %sum = arith.addi %old, %v : i32
      memref.store %sum, %io[%row, %c0] : memref<8x8xi32>
    } {mapping = [#iree_codegen.workgroup_mapping<x>]}"""
    _, integers = call(kernel_program(body, grid=(8, 1, 1)), "main", FLOATS, INTEGERS)
    np.testing.assert_array_equal(integers[:, 0], INTEGERS[:, 0])
