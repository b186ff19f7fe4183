"""Text to start from, in LSP's snippet syntax. The dispatches compile and run as they are."""

from __future__ import annotations

ATTRIBUTES = {
    "#hal.pipeline.layout": """<constants = ${1:0}, bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>$0
]>""",
    "#hal.pipeline.binding": "<storage_buffer${1:, ReadOnly}>",
    "#hal.executable.target": '<"${1:llvm-cpu}", "${2:embedded-elf-x86_64}", {target_triple = "${3:x86_64-none-elf}"}>',
    "#hal.executable.object": '<{path = "${1:kernel.o}"}>',
    "#hal.device.target": '<"${1:local}", [${2:#target}]> : !hal.device',
}

TYPES = {
    "!hal.device": "",
    "!hal.buffer_view": "",
    "!stream.binding": "",
    "!llvm.ptr": "",
    "!iree_tensor_ext.dispatch.tensor": "<${1|readonly,writeonly,readwrite|}:tensor<${2:?xf32}>>",
}

SCALAR_TYPES = (
    *("index", "f32", "i32", "i1", "i4", "i8", "i16", "i64", "f16", "bf16", "f64"),
    *("f8E4M3FN", "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ", "f8E8M0FNU", "f4E2M1FN"),
)
CONTAINER_TYPES = {
    "tensor": "<${1:?xf32}>",
    "memref": "<${1:?xf32}>",
    "vector": "<${1:4xf32}>",
    "complex": "<${1:f32}>",
}

_NAME = "${1:scale}"
_TILE = "${2:64}"

_PROGRAM = """\
#NAME_target = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {
  data_layout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
  native_vector_size = 16 : index,
  target_triple = "x86_64-none-elf"
}>
#NAME_layout = #hal.pipeline.layout<constants = 1, bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>
]>

hal.executable private @NAME_executable {
  hal.executable.variant public @x86_64 target(#NAME_target)OBJECTS {
    hal.executable.export public @NAME ordinal(0) layout(#NAME_layout)
        count(%device: !hal.device, %n: index) -> (index, index, index) {
      %c1 = arith.constant 1 : index
      %x = affine.apply affine_map<()[s0] -> (s0 ceildiv TILE)>()[%n]
      hal.return %x, %c1, %c1 : index, index, index
    }
    builtin.module {DECLARATION
      func.func @NAME() {
        %n_i32 = hal.interface.constant.load layout(#NAME_layout) ordinal(0) : i32
        %n = arith.index_castui %n_i32 : i32 to index
        %in = hal.interface.binding.subspan layout(#NAME_layout) binding(0) flags(ReadOnly) : memref<?xf32>{%n}
        %out = hal.interface.binding.subspan layout(#NAME_layout) binding(1) : memref<?xf32>{%n}
        %id = hal.interface.workgroup.id[0] : index
        %begin = affine.apply affine_map<()[s0] -> (s0 * TILE)>()[%id]
        %end = affine.min affine_map<()[s0, s1] -> (s0 + TILE, s1)>()[%begin, %n]
BODY
        return
      }
    }
  }
}

func.func @NAME(%input: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %input, %c0 : tensor<?xf32>
  %n_i32 = arith.index_cast %n : index to i32
  %output = flow.dispatch @NAME_executable::@x86_64::@NAME[%n](%n_i32, %input)
      : (i32, tensor<?xf32>{%n}) -> tensor<?xf32>{%n}
  return %output : tensor<?xf32>
}
"""

_LOOP = """\
        %c1 = arith.constant 1 : index
        scf.for %i = %begin to %end step %c1 {
          %x = memref.load %in[%i] : memref<?xf32>
          %y = ${0:arith.addf %x, %x} : f32
          memref.store %y, %out[%i] : memref<?xf32>
        }"""

_DECLARATION = """
      func.func private @NAME_tile(memref<?xf32>, memref<?xf32>, index, index) attributes {hal.import.static}"""

_CALL = "        func.call @NAME_tile(%in, %out, %begin, %end) : (memref<?xf32>, memref<?xf32>, index, index) -> ()$0"


def _program(body: str, objects: str = "", declaration: str = "") -> str:
    text = _PROGRAM.replace("BODY", body).replace("OBJECTS", objects).replace("DECLARATION", declaration)
    return text.replace("NAME", _NAME).replace("TILE", _TILE)


DISPATCH_TEMPLATES = {
    "dispatch": ("A whole dispatch: layout, executable, kernel in MLIR and host function", _program(_LOOP)),
    "dispatch-c": (
        "A whole dispatch whose kernel is a C function",
        _program(_CALL, ' objects([#hal.executable.object<{path = "NAME.o"}>])', _DECLARATION),
    ),
}
