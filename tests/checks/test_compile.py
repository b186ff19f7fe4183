"""What passes IREE's verifier and fails later. Real IREE must fail on each mistake, and run each twin."""

import os
import subprocess

import pytest

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.iree_tools import iree_tool
from support.marks import codes

PROGRAM = """
#cpu = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {native_vector_size = 16 : index, target_triple = "x86_64-none-elf"}>
#l = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>
module attributes {hal.device.targets = [#hal.device.target<"local", [#cpu]> : !hal.device]} {
hal.executable private @e {
  hal.executable.variant public @v target(#cpu) {
    hal.executable.export public @k ordinal(0) layout(#l) count(%device: !hal.device) -> (index, index, index) {
      %one = arith.constant 1 : index
      hal.return %one, %one, %one : index, index, index
    }
    builtin.module {
      func.func @k() {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c4 = arith.constant 4 : index
        %in = hal.interface.binding.subspan layout(#l) binding(0) : memref<4xf32>
        %out = hal.interface.binding.subspan layout(#l) binding(1) : memref<4xf32>
        %m32 = hal.interface.constant.load layout(#l) ordinal(0) : i32
        %m = arith.index_castui %m32 : i32 to index
        %x = memref.load %in[%m] : memref<4xf32>
        BODY
        memref.store %y, %out[%c0] : memref<4xf32>
        return
      }
    }
  }
}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %m = util.unfoldable_constant 1 : i32
  %y = flow.dispatch @e::@v::@k(%m, %x) : (i32, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
}
"""
PLAIN = "%y = arith.addf %x, %x : f32"
LACKS, STACK, BLOCK = "compile/cpu-lacks-op", "compile/stack-limit", "compile/constant-block"
HOST, CONFIGURATION = "compile/host-lacks-op", "target/cpu-configuration"
LOCAL = "xf32, #iree_codegen.workgroup_local>"
CONSTANT = 'hal.executable.constant.block(%d: !hal.device) -> i32 as "s" {\n%c = arith.constant 2 : i32\nhal.return %c : i32\n}\n'


def kernel(*lines):
    return PROGRAM.replace("BODY", "\n".join(lines))


def scratch(op, size, dims=""):
    type_ = f"memref<{size}xf32>"
    return f"%t = memref.{op}({dims}) : {type_}\nmemref.store %x, %t[%c1] : {type_}\n%y = memref.load %t[%m] : {type_}"


def constant(key):
    text = kernel(f'%s = hal.executable.constant.load "{key}" : i32', "%y = arith.sitofp %s : i32 to f32")
    return text.replace("    hal.executable.export", f"{CONSTANT}hal.executable.export")


def host(body, result="tensor<4xf32>", argument="tensor<4xf32>"):
    module = PROGRAM[: PROGRAM.index("hal.executable private")]
    return f"{module}func.func @main(%x: {argument}) -> {result} {{\n{body}\nreturn %y : {result}\n}}\n}}"


def in_a_loop(body):
    inner = body.replace("%y", "%z")
    return f"%y = scf.for %j = %c0 to %m step %c1 iter_args(%s = %x) -> f32 {{\n{inner}\nscf.yield %z : f32\n}}"


def on_the_host(line):
    return host(f"%u = util.unfoldable_constant 1.0 : f32\n{line}\n%y = flow.tensor.splat %r : tensor<4xf32>")


def view(type_):
    return host(f"%y = hal.tensor.export %x : {type_} as tensor<4xf32> -> !hal.buffer_view", "!hal.buffer_view")


def sums(kind, rows=2):
    return f"""func.func @main(%x: tensor<2x{rows}xf32>, %zero: tensor<2xf32>) -> tensor<2xf32> {{
  %y = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "{kind}"]}}
      ins(%x : tensor<2x{rows}xf32>) outs(%zero : tensor<2xf32>) {{
  ^bb0(%a: f32, %b: f32):
    %s = arith.addf %a, %b : f32
    linalg.yield %s : f32
  }} -> tensor<2xf32>
  return %y : tensor<2xf32>
}}"""


AGAINST_IREE = {
    "heap": (kernel(scratch("alloc", 16)), LACKS),
    "heap that nothing reads": (kernel("%t = memref.alloc() : memref<4xf32>", "memref.store %x, %t[%m] : memref<4xf32>", PLAIN), None),
    "stack freed": (kernel(scratch("alloca", 4), "memref.dealloc %t : memref<4xf32>"), LACKS),
    "stack at the limit": (kernel(scratch("alloca", 8192)), None),
    "stack past the limit": (kernel(scratch("alloca", 8193)), STACK),
    "stack under the target's own limit": (kernel(scratch("alloca", 8193)).replace("{native", "{max_stack_allocation_size = 65536, native"), None),
    "stack with a bound": (kernel("%n = arith.minui %m, %c4 : index", scratch("alloca", "?", "%n")), None),
    "stack with no bound": (kernel("%n = arith.addi %m, %c4 : index", scratch("alloca", "?", "%n")), STACK),
    "stack with a promise": (kernel("%n = util.assume.int %m<umin = 1, umax = 16> : index", scratch("alloca", "?", "%n")), STACK),
    "assert": (kernel("%t = arith.cmpi ne, %m, %c0 : index", 'cf.assert %t, "zero"', PLAIN), LACKS),
    "assert of true": (kernel("%t = arith.constant true", 'cf.assert %t, "never"', PLAIN), None),
    "print": (kernel("vector.print %x : f32", PLAIN), LACKS),
    "gpu op": (kernel("%i = gpu.block_id x", "%y = memref.load %in[%i] : memref<4xf32>"), LACKS),
    "unused gpu op": (kernel("%i = gpu.block_id x", PLAIN), None),
    "erfc of f64": (kernel("%a = arith.extf %x : f32 to f64", "%b = math.erfc %a : f64", "%y = arith.truncf %b : f64 to f32"), LACKS),
    "hal.return": (kernel(PLAIN).replace("        return\n", "        hal.return\n"), "compile/foreign-return"),
    "constant of a block": (constant("s"), BLOCK),
    "constant of no block": (constant("typo"), BLOCK),
    "private function": (host("%y = arith.addf %x, %x : tensor<4xf32>").replace("@main", "private @main"), "compile/nothing-public"),
    "larger view": (view("tensor<8xf32>"), "compile/view-too-large"),
    "view of one size": (view("tensor<2x2xi32>"), None),
    "wide conversion": (kernel("%a = arith.fptosi %x : f32 to i128", "%b = arith.trunci %a : i128 to i32", "%y = arith.sitofp %b : i32 to f32"), LACKS),
    "cast that no pass removes": (kernel("%i = builtin.unrealized_conversion_cast %x : f32 to i32", "%y = arith.sitofp %i : i32 to f32"), LACKS),
    "dynamic stack in a loop": (kernel("%n = arith.minui %m, %c4 : index", in_a_loop(scratch("alloca", "?", "%n"))), STACK),
    "static stack in a loop": (kernel(in_a_loop(scratch("alloca", 4))), None),
    "workgroup-local heap": (kernel(scratch("alloc", 4).replace("xf32>", LOCAL)), None),
    "workgroup-local stack": (kernel(scratch("alloca", 4).replace("xf32>", LOCAL)), LACKS),
    "index dialect": (kernel("%i = index.add %m, %c1", "%y = memref.load %in[%i] : memref<4xf32>"), "compile/missing-dialect"),
    "misspelt backend": (kernel(PLAIN).replace("llvm-cpu", "llvm_cpu"), "target/misspelt"),
    "misspelt device": (kernel(PLAIN).replace('"local"', '"locl"'), "target/misspelt"),
    "misspelt triple": (kernel(PLAIN).replace("x86_64-none", "x68_64-none"), "target/misspelt"),
    "feature without a sign": (kernel(PLAIN).replace("{native", '{cpu_features = "+avx,fma", native'), CONFIGURATION),
    "features without a triple": (kernel(PLAIN).replace('target_triple = "x86_64-none-elf"', 'cpu_features = "+avx"'), CONFIGURATION),
    "splat on the host": (on_the_host("%r = arith.addf %u, %u : f32").replace("flow.tensor.splat %r", "tensor.splat %u"), HOST),
    "tangent on the host": (on_the_host("%r = math.tan %u : f32"), HOST),
    "sine on the host": (on_the_host("%r = math.sin %u : f32"), None),
    "vector on the host": (on_the_host("%v = vector.broadcast %u : f32 to vector<4xf32>\n%r = vector.reduction <add>, %v : vector<4xf32> into f32"), HOST),
    "C from the host": (on_the_host("%r = func.call @c(%u) : (f32) -> f32").replace("func.func @main", "func.func private @c(f32) -> f32\nfunc.func @main"), "compile/unscoped-import"),
    "unranked argument": (host("%y = tensor.cast %x : tensor<*xf32> to tensor<4xf32>", argument="tensor<*xf32>"), "compile/entry-argument"),
    "number as storage": (host("%y = arith.addf %x, %x : tensor<4xf32>", argument="tensor<4xf32>, %o: i32 {iree.abi.output = 0 : index}"), "compile/entry-argument"),
}  # fmt: skip


@pytest.mark.parametrize("name", AGAINST_IREE)
def test_the_report(name):
    text, code = AGAINST_IREE[name]
    assert codes(text) == ([code] if code else [])


@pytest.mark.iree
@pytest.mark.parametrize("name", AGAINST_IREE)
def test_iree_agrees(name):
    text, code = AGAINST_IREE[name]
    quick_crash = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    command = [iree_tool("iree-compile"), "-"]
    built = subprocess.run(command, input=text.encode(), capture_output=True, timeout=120, env=quick_crash)
    run = [iree_tool("iree-run-module"), "--module=-", "--device=local-sync", "--function=main", "--input=4xf32=1"]
    fails = built.returncode or subprocess.run(run, input=built.stdout, capture_output=True, timeout=120).returncode
    assert bool(fails) == bool(code)


SLICE = "%c0 = arith.constant 0 : index\n%r = arith.constant {0} : index\n%c = arith.constant {1} : index\n%y = flow.tensor.slice %x[%c0, %c0 for %r, %c] : tensor<4x4xf32> -> tensor<{0}x{1}xf32>"
FORALL = "scf.forall (%j) in (4) {\nmemref.store %x, %out[%j] : memref<4xf32>\n} {mapping = [#iree_codegen.workgroup_mapping<x>]}"
WITH_WRONG_NUMBERS = {
    "parallel sum": (sums("parallel"), "compile/parallel-reduction"),
    "reduction": (sums("reduction"), None),
    "reduction of nothing": (sums("reduction").replace('["parallel"', '["reduction"'), "compile/indexed-reduction"),
    "parallel sum of one": (sums("parallel", 1), None),
    "index at the size": (kernel("%y = memref.load %in[%c4] : memref<4xf32>"), "compile/index-out-of-bounds"),
    "vector over the end": (kernel("%v = vector.load %in[%c1] : memref<4xf32>, vector<4xf32>", "%y = vector.extract %v[3] : f32 from vector<4xf32>"), "compile/index-out-of-bounds"),
    "index inside": (kernel("%y = memref.load %in[%c1] : memref<4xf32>"), None),
    "rectangle": (host(SLICE.format(2, 2), "tensor<2x2xf32>", "tensor<4x4xf32>"), "compile/slice-not-contiguous"),
    "rows": (host(SLICE.format(2, 4), "tensor<2x4xf32>", "tensor<4x4xf32>"), None),
    "part of a row": (host(SLICE.format(1, 2), "tensor<1x2xf32>", "tensor<4x4xf32>"), None),
    "store beside the grid's loop": (kernel(FORALL, PLAIN), "compile/store-outside-forall"),
    "tie on an argument": (host("%y = arith.addf %x, %x : tensor<4xf32>", argument="tensor<4xf32> {iree.abi.tied = 0 : index}"), "compile/ignored-tie"),
    "recursion": (kernel("%y = func.call @h(%x) : (f32) -> f32").replace("func.func @k", "func.func private @h(%a: f32) -> f32 {\n%b = func.call @h(%a) : (f32) -> f32\nreturn %b : f32\n}\nfunc.func @k"), "compile/recursion"),
}  # fmt: skip


@pytest.mark.parametrize("name", WITH_WRONG_NUMBERS)
def test_what_iree_compiles_to_something_else(name):
    text, code = WITH_WRONG_NUMBERS[name]
    assert codes(text) == ([code] if code else [])


def test_an_f64_entry_point_gets_a_note():
    text = host("%y = arith.addf %x, %x : tensor<4xf64>", "tensor<4xf64>", "tensor<4xf64>")
    assert [(it.code, it.severity) for it in Analysis(text).diagnostics()] == [("compile/f64-entry", "information")]


def test_code_that_a_pipeline_is_working_on_is_left_alone():
    info = "attributes {translation_info = #iree_codegen.translation_info<pipeline = #iree_cpu.pipeline<Default>>}"
    assert codes(kernel(scratch("alloc", 16)).replace("@k() {", f"@k() {info} {{")) == []


GPU = PROGRAM.replace(
    PROGRAM.splitlines()[1],
    '#cpu = #hal.executable.target<"rocm", "rocm-hsaco-fb", {iree_codegen.target_info = #iree_gpu.target<arch = "gfx942", features = "", '
    "wgp = <compute = fp32, storage = b32, subgroup = none, subgroup_size_choices = [64], max_workgroup_sizes = [128, 128, 64], "
    "max_thread_count_per_workgroup = 128, max_workgroup_memory_bytes = 1024, max_workgroup_counts = [100, 100, 100]>>}>",
).replace('"local"', '"hip"')


@pytest.mark.parametrize(("count", "expected"), [(100, []), (101, ["target/grid-past-limit"])])
def test_a_grid_past_the_targets_limit(count, expected):
    text = GPU.replace("BODY", PLAIN)
    assert codes(text.replace("%one = arith.constant 1", f"%one = arith.constant {count}").replace("%one, %one, %one", "%one, %c, %c").replace("      hal.return", "%c = arith.constant 1 : index\nhal.return")) == expected  # fmt: skip
    from_workload = text.replace("!hal.device) ->", "!hal.device, %n: index) ->").replace("return %one", "return %n")
    dispatch = f"%n = arith.constant {count} : index\n%y = flow.dispatch @e::@v::@k[%n]"
    assert codes(from_workload.replace("%y = flow.dispatch @e::@v::@k", dispatch)) == expected


@pytest.mark.parametrize(("size", "expected"), [(256, []), (257, ["target/memory-past-limit"])])
def test_workgroup_memory_past_the_targets_limit(size, expected):
    body = scratch("alloc", size).replace("xf32>", "xf32, #gpu.address_space<workgroup>>")
    assert codes(GPU.replace("BODY", body)) == expected


def test_a_workload_value_that_the_count_region_ignores_is_only_a_warning():
    text = kernel(PLAIN).replace("!hal.device) ->", "!hal.device, %n: index) ->")
    for program, severity in ((text, "warning"), (text.replace("return %one", "return %n"), "error")):
        found = [
            (it.code, it.severity) for it in Analysis(program).diagnostics() if it.severity in ("error", "warning")
        ]
        assert found == [("dispatch/workload-count", severity)]
