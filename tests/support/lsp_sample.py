"""The file on which the editor features are tested.

It has a syntax error in `@broken`. Each `§` becomes an op with a non-ASCII name, so that on its line the columns
differ between UTF-8, UTF-16 and Python.
"""

from pathlib import Path

import pytest_asyncio

WIDE_OP = '"test.é😀"() : () -> () '

KERNEL_C = """\
#include <stddef.h>

// Adds one to a tile.
void bump_tile(float *data, size_t offset, size_t count) {
  for (size_t i = 0; i < count; i++) data[offset + i] += 1;
}
"""

SAMPLE = """\
// Naïve saxpy 😀, and a kernel in C.
// Two lines of comment.
#x86_64 = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {
  note = "é😀", target_triple = "x86_64-none-elf"
}>
#arm_64 = #hal.executable.target<"llvm-cpu", "embedded-elf-arm_64", {target_triple = "aarch64-none-elf"}>
#device = #hal.device.target<"local", [#x86_64, #arm_64]> : !hal.device
#layout = #hal.pipeline.layout<constants = 2, bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>
]>
!vector = tensor<?xf32>

module attributes {hal.device.targets = [#device]} {
  func.func @broken(%a: i32) -> i32 {
    %b = arith.addi %a, : i32
    return %a : i32
  }

  hal.executable private @kernels {
    hal.executable.variant public @x86_64 target(#x86_64) {
      §hal.executable.export public @scale ordinal(0) layout(#layout) count(%device: !hal.device, %size: index) -> (index, index, index) {
        %c1 = arith.constant 1 : index
        %groups = affine.apply affine_map<()[s0] -> (s0 ceildiv 8)>()[%size]
        hal.return %groups, %c1, %c1 : index, index, index
      }
      builtin.module {
        §func.func @scale() {
          %c0 = arith.constant 0 : index
          §%n_i32 = hal.interface.constant.load layout(#layout) ordinal(0) : i32
          §%alpha_bits = hal.interface.constant.load layout(#layout) ordinal(1) : i32
          %n = arith.index_castui %n_i32 : i32 to index
          %alpha = arith.bitcast %alpha_bits : i32 to f32
          §%in = hal.interface.binding.subspan layout(#layout) binding(0) offset(%c0) flags(ReadOnly) : memref<?xf32>{%n}
          §%out = hal.interface.binding.subspan layout(#layout) binding(1) offset(%c0) : memref<?xf32>{%n}
          %id = hal.interface.workgroup.id[0] : index
          §%element = memref.load %in[%id] : memref<?xf32>
          §%scaled = arith.mulf %alpha, %element : f32
          §memref.store %scaled, %out[%id] : memref<?xf32>
          return
        }
      }
    }
    hal.executable.variant public @arm_64 target(#arm_64) {
      hal.executable.export public @scale ordinal(0) layout(#layout)
      builtin.module {
        func.func @scale() {
          return
        }
      }
    }
  }

  hal.executable private @native {
    §hal.executable.variant public @cpu target(#x86_64) objects([#hal.executable.object<{path = "kernel.o"}>]) {
      §hal.executable.export public @bump ordinal(0) layout(<bindings = [<storage_buffer>]>)
      builtin.module {
        §func.func private @bump_tile(memref<f32>, index, index) attributes {hal.import.static, llvm.bareptr = true}
        func.func @bump() {
          %c16 = arith.constant 16 : index
          §%data = hal.interface.binding.subspan layout(#hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>) binding(0) : memref<16xf32>
          %meta:4 = iree_codegen.extract_strided_metadata %data : memref<16xf32> -> memref<f32>, index, index, index
          §func.call @bump_tile(%meta#0, %meta#1, %c16) : (memref<f32>, index, index) -> ()
          return
        }
      }
    }
  }

  func.func @scale(%x: !vector, %small: tensor<16xf32>) -> (!vector, tensor<16xf32>) {
    %c0 = arith.constant 0 : index
    %length = tensor.dim %x, %c0 : !vector
    %length_i32 = arith.index_cast %length : index to i32
    %bits = arith.constant 1075838976 : i32
    §%r = flow.dispatch @kernels::@x86_64::@scale[%length](%length_i32, %x, %bits) : (i32, tensor<?xf32>{%length}, i32) -> tensor<?xf32>{%length}
    §%bumped = flow.dispatch @native::@cpu::@bump(%small) : (tensor<16xf32>) -> %small
    return %r, %bumped : !vector, tensor<16xf32>
  }

  func.func @branches(%flag: i1, %start: i32) -> i32 {
    §cf.cond_br %flag, ^done(%start : i32), ^again
  ^again:
    §cf.br ^done(%start : i32)
  ^done(%last: i32):
    return %last : i32
  }
}
""".replace("§", WIDE_OP)

SYNTAX_ERROR_LINE = "%b = arith.addi %a, : i32"


async def open_sample(editor, folder: Path, text=SAMPLE):
    (folder / "kernel.c").write_text(KERNEL_C)
    return await editor.open(folder / "sample.mlir", text)


def sample_fixture():
    """The sample, opened afresh for each test. All share one folder, so that the C is compiled once."""

    @pytest_asyncio.fixture(loop_scope="module")
    async def file(editor, tmp_path_factory):
        folder = tmp_path_factory.getbasetemp() / "sample"
        if not folder.exists():
            folder.mkdir()
            (folder / "kernel.c").write_text(KERNEL_C)
        opened = await editor.open(folder / "sample.mlir", SAMPLE)
        yield opened
        opened.close()

    return file


def table_rows(markdown):
    """The cells of all tables in a hover, without the rules and backticks."""
    lines = [line for line in markdown.splitlines() if line.startswith("|") and not line.startswith("| :-")]
    return [[cell.strip().replace("`", "").replace("\xa0", " ") for cell in line.split("|")[1:-1]] for line in lines]


def plain(line):
    return line.removeprefix(WIDE_OP)
