"""Exports against PTX, SPIR-V and AMD code objects that real compilers make."""

import contextlib
import random

import pytest

from halflow_compiler.abi.binary import DamagedObjectError
from halflow_compiler.abi.gpu.kernels import Format, UnreadFormatError
from halflow_compiler.abi.gpu.reading import read_gpu_object
from support.abi import fixed, reports, verdicts
from support.gpu_objects import CUDA, GLSL, HIP, KERNEL, VULKAN, compiled, program

OPENCL = "__attribute__((reqd_work_group_size(64, 1, 1))) kernel void scale(global const float *in, global float *out, uint n) { out[n] = in[n]; }"
OPENCL_SPIRV = """OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %scale "scale"
%void = OpTypeVoid
%type = OpTypeFunction %void
%scale = OpFunction %void None %type
%entry = OpLabel
OpReturn
OpFunctionEnd"""
PARAMETERS, DESCRIPTORS, CONSTANTS, SIZE, ENTRY = (
    f"error abi/gpu-{name}" for name in ("parameters", "descriptors", "push-constants", "workgroup-size", "entry-point")
)
KERNELS = {
    "right": (KERNEL, None),
    "a size_t for a constant": (KERNEL.replace("unsigned n", "unsigned long n"), PARAMETERS),
    "one pointer more": (KERNEL.replace("unsigned n", "float *more, unsigned n"), PARAMETERS),
    "the constant first": (KERNEL.replace("const float *in, float *out, unsigned n", "unsigned n, const float *in, float *out"), PARAMETERS),
    "no constant": (KERNEL.replace(", unsigned n", "").replace("[n]", "[0]"), "warning abi/gpu-parameters"),
    "a C++ name": (KERNEL.replace('extern "C" ', ""), ENTRY),
    "small launch bounds": (KERNEL.replace("void", "BOUNDS(32) void"), SIZE),
}  # fmt: skip
SHADERS = {
    "right": (GLSL, None),
    "in a helper": (GLSL.replace("void main()", "void work()") + "void main() { work(); }", None),
    "another binding": (GLSL.replace("binding = 1", "binding = 2"), DESCRIPTORS),
    "another set": (GLSL.replace("set = 0, binding = 1", "set = 1, binding = 1"), DESCRIPTORS),
    "exchanged": (GLSL.replace("binding = 0", "binding = 9").replace("binding = 1", "binding = 0").replace("binding = 9", "binding = 1"), DESCRIPTORS),
    "a uniform buffer": (GLSL.replace("readonly buffer In { float x[]; }", "uniform In { float x[4]; }"), DESCRIPTORS),
    "the output is unused": (GLSL.replace("y[n] = ", "float z = "), "warning abi/gpu-descriptors"),
    "a placeholder": (GLSL.replace("y[n] = 2 * x[n];", ""), "information abi/gpu-descriptors"),
    "more push constants": (GLSL.replace("uint n;", "uint n; vec2 more;"), CONSTANTS),
    "no push constants": (GLSL.replace("[n]", "[0]"), "warning abi/gpu-push-constants"),
    "another size": (GLSL.replace("= 64", "= 8, local_size_y = 8"), "warning abi/gpu-workgroup-size"),
}  # fmt: skip


def judged(folder, content, target, **options):
    (folder / "kernel.bin").write_bytes(content)
    return verdicts(program(target, **options), folder)


@pytest.mark.parametrize(("language", "target"), [("cuda", CUDA), ("hip", HIP)], ids=["ptx", "hsaco"])
@pytest.mark.parametrize(("source", "expected"), KERNELS.values(), ids=KERNELS)
def test_a_kernel_against_its_export(source, expected, language, target, tmp_path):
    for is_extern in (False, True):
        assert judged(tmp_path, compiled(language, source), target, is_extern=is_extern) == [expected] * bool(expected)


@pytest.mark.parametrize("language", ["glsl", "glsl 1.3"])
@pytest.mark.parametrize(("source", "expected"), SHADERS.values(), ids=SHADERS)
def test_a_shader_against_its_export(source, expected, language, tmp_path):
    assert judged(tmp_path, compiled(language, source), VULKAN) == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("language", "source", "target", "options", "expected"),
    [
        ("opencl", OPENCL, HIP, {}, None),
        ("opencl", OPENCL, HIP, {"size": 32}, SIZE),
        ("hip bundle", KERNEL, HIP, {}, None),
        ("hip bundle", KERNEL, HIP, {"name": "other"}, ENTRY),
        ("hip", KERNEL, HIP.replace("gfx90a", "gfx1100"), {}, "error abi/object-architecture"),
        ("opencl unlinked", OPENCL, HIP, {}, "error abi/object-damaged"),
        ("cuda", KERNEL, CUDA.replace("sm_80", "sm_90"), {}, None),
        ("cuda", KERNEL, CUDA.replace("sm_80", "sm_52"), {}, "error abi/object-architecture"),
        ("cuda", KERNEL, CUDA, {"size": None}, SIZE),
        ("cuda", KERNEL, CUDA, {"size": 2048}, SIZE),
        ("cuda", KERNEL, CUDA, {"size": None, "is_extern": True}, SIZE),
        ("cuda", KERNEL, CUDA, {"copies": 2}, "error abi/gpu-object-count"),
        ("cuda", KERNEL, VULKAN, {}, "error abi/object-architecture"),
        ("cuda", KERNEL.replace("unsigned n", "float f").replace("[n]", "[(int)f]"), CUDA, {}, "warning abi/constant-meaning"),
        ("glsl", GLSL, VULKAN, {"size": None}, None),
        ("glsl", GLSL, VULKAN, {"name": "main"}, ENTRY),
        ("spvasm", OPENCL_SPIRV, VULKAN, {}, "error abi/gpu-kernel-capability"),
    ],
    ids=lambda value: str(value)[:24],
)  # fmt: skip
def test_an_object_against_its_target(language, source, target, options, expected, tmp_path):
    assert judged(tmp_path, compiled(language, source), target, **options) == [expected] * bool(expected)


def test_the_report_names_both_ends(tmp_path):
    content = compiled("cuda", KERNELS["a size_t for a constant"][0])
    (tmp_path / "kernel.bin").write_bytes(content)
    (found,) = reports(program(CUDA), tmp_path)
    assert found.message == (
        "@scale does not fit kernel.bin: constant 0, of 32 bits, goes to parameter 2 of `scale`, "
        "`.u64 scale_param_2`, which is a 64-bit value"
    )
    assert ".entry scale" in content.decode().splitlines()[found.related[-1].location.line - 1]


def test_the_fix_takes_the_name_of_the_only_kernel(tmp_path):
    (tmp_path / "kernel.bin").write_bytes(compiled("glsl", GLSL))
    text = program(VULKAN, name="main", is_extern=True)
    (found,) = reports(text, tmp_path)
    assert verdicts(fixed(text, found), tmp_path) == []


OBJECTS = [("cuda", KERNEL, CUDA), ("hip", KERNEL, HIP), ("hip bundle", KERNEL, HIP), ("glsl", GLSL, VULKAN)]


@pytest.mark.parametrize(("language", "source", "target"), OBJECTS, ids=[each[0] for each in OBJECTS])
def test_a_damaged_object_is_one_report(language, source, target, tmp_path):
    content = compiled(language, source)
    for damaged in (b"", b"int main;", content[: len(content) * 3 // 4 & ~3]):
        assert judged(tmp_path, damaged, target) == ["error abi/object-damaged"]
    chance, read = random.Random(1), 0
    for _ in range(60):
        mutant = bytearray(content)
        for _ in range(3):
            mutant[chance.randrange(len(mutant))] = chance.randrange(256)
        with contextlib.suppress(DamagedObjectError, UnreadFormatError):
            read += len(read_gpu_object(bytes(mutant), Format.PTX).kernels)
    assert read > 5


def test_a_format_that_is_not_read_is_a_warning(tmp_path):
    assert judged(tmp_path, b"CCOB" + bytes(60), HIP) == ["warning abi/unchecked"]
