"""Wraps snippets of MLIR into programs, and runs them in real IREE."""

import numpy as np

from support.running import run

TARGET = '#hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {cpu = "generic", target_triple = "x86_64-none-elf", native_vector_size = 16 : index}>'
FLOATS = (np.random.default_rng(1).integers(-400, 400, (8, 8)) / 16 + 1 / 32).astype(np.float32)
INTEGERS = np.random.default_rng(2).integers(-1000, 1000, (8, 8), dtype=np.int32)


def layout(*flags, constants=0):
    bindings = ", ".join(f"#hal.pipeline.binding<storage_buffer{f', {flag}' if flag else ''}>" for flag in flags)
    return f"#hal.pipeline.layout<constants = {constants}, bindings = [{bindings}]>"


def kernel_program(body, name="main", grid=(1, 1, 1), helpers="", objects=""):
    """A dispatch of `body`, which reads the 8x8 memrefs %f and %i and updates %fo and %io, which start as zeros.

    `%c0` to `%c8` are index constants.
    """
    bound = layout("ReadOnly", "ReadOnly", "", "")
    buffers = zip(("f", "i", "fo", "io"), ("f32", "i32") * 2, strict=True)
    prologue = [f"%c{n} = arith.constant {n} : index" for n in range(9)] + [
        f"%{buffer} = hal.interface.binding.subspan layout({bound}) binding({slot}) : memref<8x8x{element}>"
        for slot, (buffer, element) in enumerate(buffers)
    ]
    counts = "\n".join(f"%n{axis} = arith.constant {count} : index" for axis, count in enumerate(grid))
    newline, pair = "\n", "tensor<8x8xf32>, tensor<8x8xi32>"
    return f"""
hal.executable private @{name}_kernels {{
  hal.executable.variant public @cpu target({TARGET}) {objects} {{
    hal.executable.export public @{name}_kernel layout({bound}) count(%device: !hal.device) -> (index, index, index) {{
      {counts}
      hal.return %n0, %n1, %n2 : index, index, index
    }}
    builtin.module {{
      {helpers}
      func.func @{name}_kernel() {{
        {newline.join(prologue)}
        {body}
        return
      }}
    }}
  }}
}}
func.func @{name}(%f: tensor<8x8xf32>, %i: tensor<8x8xi32>) -> ({pair}) {{
  %f2 = arith.constant dense<0.0> : tensor<8x8xf32>
  %i2 = arith.constant dense<0> : tensor<8x8xi32>
  %fo, %io = flow.dispatch @{name}_kernels::@cpu::@{name}_kernel(%f, %i, %f2, %i2) : ({pair}, {pair}) -> (%f2, %i2)
  return %fo, %io : {pair}
}}
"""


def failure_of(text, *inputs, **options):
    """The code, the source line and the message of the last report of a run of @main."""
    report = run(text, "main", *inputs, **options).reports[-1]
    return report.code, text.splitlines()[text.count("\n", 0, report.location.start)].strip(), report.message


def load_in_iree(text):
    """A function that calls a function of the program, by name, in real IREE."""
    from iree import compiler, runtime

    device = f'#hal.device.target<"local", [{TARGET}]> : !hal.device'
    source = f"module attributes {{hal.device.targets = [{device}]}} {{{text}}}"
    binary = compiler.compile_str(source, extra_args=["--iree-input-demote-f64-to-f32=false"])
    module = runtime.load_vm_flatbuffer(binary, driver="local-sync")

    def call(name, *inputs):
        results = module[name](*inputs)
        return [np.array(result.to_host()) for result in (results if isinstance(results, tuple) else [results])]

    return call
