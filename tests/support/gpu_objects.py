"""GPU objects from clang, glslang and spirv-as, none of which needs a GPU, and programs that dispatch them."""

import functools
import struct
import subprocess
import tempfile
from pathlib import Path

CUDA = '#hal.executable.target<"cuda", "cuda-nvptx-fb", {target_arch = "sm_80"}>'
HIP = '#hal.executable.target<"rocm", "rocm-hsaco-fb", {target_arch = "gfx90a"}>'
VULKAN = '#hal.executable.target<"vulkan-spirv", "vulkan-spirv-fb">'
KERNEL = (
    'extern "C" __attribute__((global)) void scale(const float *in, float *out, unsigned n) { out[n] = 2 * in[n]; }'
)
GLSL = """#version 450
layout(local_size_x = 64) in;
layout(set = 0, binding = 0) readonly buffer In { float x[]; };
layout(set = 0, binding = 1) buffer Out { float y[]; };
layout(push_constant) uniform Constants { uint n; };
void main() { y[n] = 2 * x[n]; }
"""
_HIP = "clang -x hip -O1 --offload-arch=gfx90a -nogpulib -nogpuinc -DBOUNDS(n)=__attribute__((amdgpu_flat_work_group_size(1,n)))"
_GLSL = "glslangValidator -V -S comp -e scale --source-entrypoint main"
_COMMANDS = {
    "cuda": "clang -x cuda -O1 --cuda-device-only --cuda-gpu-arch=sm_70 -nocudainc -nocudalib -S -DBOUNDS(n)=__attribute__((launch_bounds(n)))",
    "hip": f"{_HIP} --cuda-device-only --no-gpu-bundle-output",
    "opencl unlinked": "clang -x cl -O1 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -Xclang -finclude-default-header -c",
    "opencl": "clang -x cl -O1 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -Xclang -finclude-default-header",
    "glsl": _GLSL,
    "glsl 1.3": f"{_GLSL} --target-env vulkan1.3 -g0",
    "spvasm": "spirv-as",
}


@functools.cache
def compiled(language, source):
    if language == "hip bundle":
        return bundled({b"host-x86_64-unknown-linux": b"", b"hipv4-amdgcn-amd-amdhsa--gfx90a": compiled("hip", source)})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "source").write_text(source)
        subprocess.run([*_COMMANDS[language].split(), "source", "-o", "object"], cwd=folder, check=True)
        return Path(folder, "object").read_bytes()


def bundled(members):
    """As `clang-offload-bundler` writes it, which Debian's clang does not bring."""
    header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(members))
    start = len(header) + sum(24 + len(name) for name in members)
    for name, content in members.items():
        header += struct.pack("<QQQ", start, len(content), len(name)) + name
        start += len(content)
    return header + b"".join(members.values())


def program(target, *, name="scale", size=64, is_extern=False, copies=1):
    objects = ", ".join(['#hal.executable.object<{path = "kernel.bin"}>'] * copies)
    count = "count(%device: !hal.device) -> (index, index, index) {\n%c1 = arith.constant 1 : index\nhal.return %c1, %c1, %c1 : index, index, index\n}"
    sizes = f"<workgroup_size = [{size} : index, 1 : index, 1 : index]>" if size else ""
    operands = "(%n, %x) : (i32, tensor<4xf32>) -> tensor<4xf32>"
    export = f"hal.executable.export public @{name} ordinal(0) layout(#layout) {count} {sizes}"
    executable = (
        f"hal.executable.source private @e <objects = #hal.executable.objects<{{#gpu = [{objects}]}}>> {{\n{export}\n}}"
    )
    dispatch = f"flow.dispatch @e::@{name}{operands}"
    if is_extern:
        executable = ""
        dispatch = f'hal.dispatch.extern "{name}"{operands} {count} layout(#layout) objects({{#gpu ordinal(0) = [{objects}]}}) {sizes}'
    device = {"cuda": "cuda", "rocm": "hip", "vulkan-spirv": "vulkan"}[target.split('"')[1]]
    return f"""#gpu = {target}
#layout = #hal.pipeline.layout<constants = 1, bindings = [#hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>
module attributes {{hal.device.targets = [#hal.device.target<"{device}", [#gpu]> : !hal.device]}} {{
{executable}
func.func @main(%x: tensor<4xf32>, %i: index) -> tensor<4xf32> {{
%n = arith.index_cast %i : index to i32
%y = {dispatch}
return %y : tensor<4xf32>
}}
}}
"""
