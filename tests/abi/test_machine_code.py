"""What an object's code needs of the processor, of a worker's stack and of IREE's loader."""

import subprocess

import pytest

from support.abi import STATIC, X86, calling, compile_c, fixed, program, reports, verdicts

FLAGS = "-O2 -g -fPIC -ffreestanding -fno-stack-protector"
FMA = "volatile float sink; void f(float x) { sink = __builtin_fmaf(x, sink, x); }"
ASKS = FMA.replace("{ sink", '{ int a = 1; __asm__ volatile("cpuid" : "+a"(a) :: "ebx", "ecx", "edx"); if (a) sink')
FRAME = "__attribute__((noinline)) {} void {}(float x) {{ volatile float t[{}]; t[(int)x] = x; {} }}"
TWO_FRAMES = FRAME.format("static", "g", 20_000, "") + FRAME.format("", "f", 15_000, "g(x); t[1] = t[0];")
HASWELL = X86.replace("generic", "haswell")
NOT_LOADABLE = "error abi/object-not-loadable"

CASES = {
    "fma on any x86-64": (FMA, "-mfma", X86, "warning abi/object-instructions"),
    "fma on a cpu that has it": (FMA, "-mfma", HASWELL, None),
    "fma among the features": (FMA, "-mfma", X86.replace("{cpu", '{cpu_features = "+fma", cpu'), None),
    "fma after cpuid": (ASKS, "-mfma", X86, None),
    "a frame that fits": (FRAME.format("", "f", 20_000, ""), "", X86, None),
    "a large frame": (FRAME.format("", "f", 40_000, ""), "", X86, "warning abi/stack-frame"),
    "a probed frame": (FRAME.format("", "f", 40_000, ""), "-fstack-clash-protection", X86, "warning abi/stack-frame"),
    "two frames": (TWO_FRAMES, "", X86, "warning abi/stack-frame"),
    "a constructor": ("volatile int n; __attribute__((constructor)) void g(void) { n++; } void f(float x) {}", "", X86, NOT_LOADABLE),
    "a weak symbol": ("__attribute__((weak)) void g(void); void f(float x) { if (g) g(); }", "", X86, NOT_LOADABLE),
    "an ifunc": ('static void h(void) {} static void *r(void) { return h; } void g(void) __attribute__((ifunc("r"))); void f(float x) { g(); }', "", X86, NOT_LOADABLE),
}  # fmt: skip


@pytest.mark.parametrize(("source", "flags", "target", "expected"), CASES.values(), ids=CASES)
def test_an_object_against_its_target(source, flags, target, expected, tmp_path):
    compile_c(source, tmp_path / "kernel.o", f"{FLAGS} {flags}")
    assert verdicts(calling("%x", target=target), tmp_path) == [expected] * bool(expected)


def test_a_wide_vector_needs_wide_registers_at_both_ends(tmp_path):
    source = "typedef float v8 __attribute__((vector_size(32))); volatile v8 sink; void f(v8 v) { sink = v + v; }"
    vector = {"before": "%v = arith.constant dense<1.0> : vector<8xf32>", "types": {"%v": "vector<8xf32>"}}
    compile_c(source, tmp_path / "kernel.o", f"{FLAGS} -mavx")
    assert verdicts(calling("%v", target=HASWELL, **vector), tmp_path) == []
    assert "error abi/prototype" in verdicts(calling("%v", **vector), tmp_path)
    compile_c(source, tmp_path / "kernel.o", FLAGS)
    assert verdicts(calling("%v", target=HASWELL, **vector), tmp_path) == ["error abi/object-instructions"]


def test_a_source_is_compiled_for_the_targets_cpu(tmp_path):
    (tmp_path / "kernel.c").write_text("#ifdef __AVX2__\nvoid f(float x) {}\n#endif\n")
    assert verdicts(calling("%x", target=HASWELL), tmp_path) == ["hint abi/object-not-built"]
    assert "error abi/symbol-missing" in verdicts(calling("%x"), tmp_path)


def test_a_bool_needs_its_register_cleared(tmp_path):
    compile_c("void f(_Bool b) {}", tmp_path / "kernel.o")
    body = "%k = arith.index_cast %n : index to i32\n%b = arith.trunci %k : i32 to i1\nfunc.call @f(%b) : (i1) -> ()"
    text = program(f"func.func private @f(i1) {STATIC}", body)
    (found,) = reports(text, tmp_path)
    assert found.code == "abi/narrow-argument" and "(i1 {llvm.zeroext})" in fixed(text, found)
    assert verdicts(fixed(text, found), tmp_path) == []


@pytest.mark.parametrize(("features", "expected"), [("+m,+a,+f,+d,+c", []), ("+m,+a,+c", ["warning abi/object-instructions"])])  # fmt: skip
def test_a_riscv_object_lists_its_extensions(features, expected, tmp_path):
    command = [
        "clang",
        "--target=riscv64-none-elf",
        "-march=rv64imafdc",
        "-g",
        "-fPIC",
        "-x",
        "c",
        "-c",
        "-",
        "-o",
        "kernel.o",
    ]
    subprocess.run(command, input=b"void f(int i) {}", cwd=tmp_path, check=True)
    target = X86.replace("x86_64-none", "riscv64-none").replace("x86_64", "riscv_64").replace("{cpu", f'{{cpu_features = "{features}", cpu')  # fmt: skip
    assert verdicts(calling("%i", target=target), tmp_path) == expected
