"""Small programs around one kernel body, in MLIR or in C.

Each has `@main(%x) -> out`, on vectors of one dynamic length, with eight elements to a workgroup.
"""

import subprocess

_PROGRAM = """\
#target = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {{target_triple = "x86_64-none-elf"}}>
#layout = #hal.pipeline.layout<constants = 1, bindings = [
  #hal.pipeline.binding<storage_buffer{flags}>{second_binding}
]>
module attributes {{hal.device.targets = [#hal.device.target<"local", [#target]> : !hal.device]}} {{
  hal.executable private @kernels {{
    hal.executable.variant public @cpu target(#target) {objects} {{
      hal.executable.export public @kernel ordinal(0) layout(#layout) count(%device: !hal.device, %n: index) -> (index, index, index) {{
        %c1 = arith.constant 1 : index
        %count = affine.apply affine_map<()[s0] -> (s0 {rounding} 8)>()[%n]
        hal.return %count, %c1, %c1 : index, index, index
      }}
      builtin.module {{
        {declarations}
        func.func @kernel() {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c8 = arith.constant 8 : index
          %word = hal.interface.constant.load layout(#layout) ordinal(0) : i32
          %n = arith.index_castui %word : i32 to index
          %x = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) offset(%c0) : memref<?x{element}>{{%n}}
          %out = hal.interface.binding.subspan layout(#layout) binding({out}) alignment(64) offset(%c0) : memref<?x{element}>{{%n}}
          %id = hal.interface.workgroup.id[0] : index
          %begin = arith.muli %id, %c8 : index
          %full = arith.addi %begin, %c8 : index
          %end = arith.minui %full, %n : index
{body}
          return
        }}
      }}
    }}
  }}
  func.func @main(%x: tensor<?x{element}>) -> tensor<?x{element}> {{
    %c0 = arith.constant 0 : index
    %n = tensor.dim %x, %c0 : tensor<?x{element}>
    %word = arith.index_cast %n : index to i32
    %result = flow.dispatch @kernels::@cpu::@kernel[%n](%word, %x) : (i32, tensor<?x{element}>{{%n}}) -> {result}{{%n}}
    return %result : tensor<?x{element}>
  }}
}}
"""

_CALL = """\
%x_base, %x_at, %x_size, %x_step = iree_codegen.extract_strided_metadata %x : memref<?x{0}> -> memref<{0}>, index, index, index
%out_base, %out_at, %out_size, %out_step = iree_codegen.extract_strided_metadata %out : memref<?x{0}> -> memref<{0}>, index, index, index
func.call @tile(%x_base, %out_base, %begin, %end) : (memref<{0}>, memref<{0}>, index, index) -> ()"""

_C_TYPES = {"f32": "float", "i32": "int32_t", "i8": "int8_t"}
C_BODY_LINE = 4


def program(body, *, element="f32", rounding="ceildiv", in_place=False, objects=(), declarations=""):
    listed = ", ".join(f"#hal.executable.object<{{{each}}}>" for each in objects)
    return _PROGRAM.format(
        body=body,
        element=element,
        rounding=rounding,
        flags="" if in_place else ", ReadOnly",
        second_binding="" if in_place else ", #hal.pipeline.binding<storage_buffer>",
        out=0 if in_place else 1,
        result="%x" if in_place else f"tensor<?x{element}>",
        objects=f"objects([{listed}])" if objects else "",
        declarations=declarations,
    )


def each_element(compute="%y = arith.addf %v, %v : f32", *, begin="%begin", end="%end", element="f32", **options):
    """`compute` makes `%y` from `%v`."""
    body = f"""\
scf.for %i = {begin} to {end} step %c1 {{
  %v = memref.load %x[%i] : memref<?x{element}>
  {compute}
  memref.store %y, %out[%i] : memref<?x{element}>
}}"""
    return program(body, element=element, **options)


def calling_c(*, element="f32", objects=('path = "tile.o"',), attributes="hal.import.static, llvm.bareptr", **options):
    declaration = (
        f"func.func private @tile(memref<{element}>, memref<{element}>, index, index) attributes {{{attributes}}}"
    )
    return program(_CALL.format(element), element=element, objects=objects, declarations=declaration, **options)


def on_a_constant(text):
    """Makes `@main()` pass the constant 1 to 9, in a binding that is not marked ReadOnly."""
    constant = """@main() -> tensor<?xf32> {
    %nine = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]> : tensor<9xf32>
    %x = tensor.cast %nine : tensor<9xf32> to tensor<?xf32>"""
    return text.replace(", ReadOnly", "").replace("@main(%x: tensor<?xf32>) -> tensor<?xf32> {", constant)


def c_source(body, *, element="f32", before=""):
    """The body starts on C_BODY_LINE."""
    scalar = _C_TYPES[element]
    return (
        f"#include <stddef.h>\n#include <stdint.h>\n"
        f"{before} void tile({scalar} *x, {scalar} *out, size_t begin, size_t end) {{\n{body}\n}}\n"
    )


DOUBLE_IN_C = "for (size_t i = begin; i < end; i++) out[i] = 2 * x[i];"


def write_c_program(folder, body, *, element="f32", before="", **options):
    """Gives the text and the path of the MLIR file. A run builds the object from the source beside it."""
    (folder / "tile.c").write_text(c_source(body, element=element, before=before))
    path = folder / "program.mlir"
    path.write_text(calling_c(element=element, **options))
    return path.read_text(), path


def compile_c(source, output, *flags):
    command = ["cc", "-O2", "-g", "-fPIC", *(flags or ["-c"]), "-x", "c", "-", "-o", output]
    subprocess.run(command, input=source.encode(), check=True)
    return output
