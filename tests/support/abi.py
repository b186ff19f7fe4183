"""Small programs that call C, in each kind of executable, and their objects."""

import subprocess

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.settings import Settings

KINDS = ("variant", "source", "stream", "flow")
STATIC = "attributes {hal.import.static}"
BARE = "attributes {hal.import.static, llvm.bareptr = true}"
INTERFACE = "attributes {hal.import.static, llvm.emit_c_interface}"
X86 = '#hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {cpu = "generic", target_triple = "x86_64-none-elf", native_vector_size = 16 : index}>'
ARM = '#hal.executable.target<"llvm-cpu", "embedded-elf-arm_64", {target_triple = "aarch64-none-elf", native_vector_size = 16 : index}>'

# What a kernel has to pass: a ReadOnly %in, a writable %out, their bases and offsets, and scalars.
TYPES = {
    "%in": "memref<4xf32>",
    "%out": "memref<4xf32>",
    "%in_base": "memref<f32>",
    "%out_base": "memref<f32>",
    "%in_at": "index",
    "%out_at": "index",
    "%n": "index",
    "%i": "i32",
    "%x": "f32",
}
_VALUES = """
%in_base, %in_at, %n, %in_step = iree_codegen.extract_strided_metadata %in : memref<4xf32> -> memref<f32>, index, index, index
%out_base, %out_at, %m, %out_step = iree_codegen.extract_strided_metadata %out : memref<4xf32> -> memref<f32>, index, index, index
%i = arith.constant 3 : i32
%x = arith.constant 1.5 : f32
"""
_HAL_ENTRY = """func.func @run() {
%in = hal.interface.binding.subspan layout(#layout) binding(0) : memref<4xf32>
%out = hal.interface.binding.subspan layout(#layout) binding(1) : memref<4xf32>"""
_STREAM_ENTRY = """func.func @run(%a: !stream.binding, %b: !stream.binding) {
%c0 = arith.constant 0 : index
%in = stream.binding.subspan %a[%c0] : !stream.binding -> memref<4xf32>
%out = stream.binding.subspan %b[%c0] : !stream.binding -> memref<4xf32>"""
_FLOW_ENTRY = """func.func @run(%a: !iree_tensor_ext.dispatch.tensor<readonly:tensor<4xf32>>, %b: !iree_tensor_ext.dispatch.tensor<writeonly:tensor<4xf32>>) {
%in = memref.alloca() : memref<4xf32>
%out = memref.alloca() : memref<4xf32>"""


def listing(*paths):
    return "[" + ", ".join(f'#hal.executable.object<{{path = "{path}"}}>' for path in paths) + "]"


def program(declaration, body, kind="variant", objects=None, target=X86, key="#cpu"):
    objects = listing("kernel.o") if objects is None else objects
    keyed = f"#hal.executable.objects<{{{key} = {objects}}}>"
    hal_export = "hal.executable.export public @run ordinal(0) layout(#layout)"
    head, entry, reference = {
        "variant": (f"hal.executable private @e {{ hal.executable.variant public @v target(#cpu) objects({objects}) {{\n{hal_export}", _HAL_ENTRY, "@e::@v::@run"),
        "source": (f"hal.executable.source private @e <objects = {keyed}> {{\n{hal_export}", _HAL_ENTRY, "@e::@run"),
        "stream": (f"stream.executable private @e attributes {{hal.executable.objects = {keyed}}} {{\nstream.executable.export public @run", _STREAM_ENTRY, "@e::@run"),
        "flow": (f"flow.executable private @e attributes {{hal.executable.objects = {keyed}}} {{\nflow.executable.export public @run", _FLOW_ENTRY, "@e::@run"),
    }[kind]  # fmt: skip
    return f"""#cpu = {target}
#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>
module attributes {{hal.device.targets = [#hal.device.target<"local", [#cpu]> : !hal.device]}} {{
{head}
builtin.module {{
{declaration}
{entry}{_VALUES}{body}
return
}}
}}
}}{" }" if kind == "variant" else ""}
func.func @main(%p: tensor<4xf32>) -> tensor<4xf32> {{
%r = flow.dispatch {reference}(%p) : (tensor<4xf32>) -> tensor<4xf32>
return %r : tensor<4xf32>
}}
}}
"""


def calling(arguments, attributes=STATIC, result="()", *, before="", types=None, **options):
    """A program that declares @f to fit the named arguments, and calls it."""
    names = arguments.split()
    signature = f"({', '.join({**TYPES, **(types or {})}[name] for name in names)}) -> {result}"
    count = 0 if result == "()" else result.count(",") + 1
    call = f"{f'%y:{count} = ' if count else ''}func.call @f({', '.join(names)}) : {signature}"
    return program(f"func.func private @f{signature} {attributes}", f"{before}\n{call}", **options)


def compile_c(source, output, flags="-O1 -g -fPIC -ffreestanding"):
    """From standard input, so that no source lies beside the object."""
    text = f"#include <stddef.h>\n#include <stdint.h>\n{source}"
    subprocess.run(["cc", *flags.split(), "-w", "-x", "c", "-c", "-", "-o", output], input=text.encode(), check=True)
    return output


def reports(text, folder, settings=None):
    """Without those about bindings that the small kernels leave alone."""
    analysis = Analysis(text, folder / "program.mlir", settings or Settings())
    idle = ("layout/unused", "layout/result-not-written")
    return [found for found in analysis.diagnostics() if not found.code.startswith(idle)]


def verdicts(text, folder, settings=None):
    return [f"{found.severity} {found.code}" for found in reports(text, folder, settings)]


def fixed(text, diagnostic):
    for edit in sorted(diagnostic.fixes[0].edits, key=lambda edit: edit.location.span, reverse=True):
        start, end = edit.location.span
        text = text[:start] + edit.text + text[end:]
    return text
