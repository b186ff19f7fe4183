// Blends two signals with a kernel written in C, four elements to a workgroup.
// halflow builds blend.o from blend.c when you run this.
#cpu = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {
  cpu = "generic", native_vector_size = 16 : index, target_triple = "x86_64-none-elf"
}>
#device = #hal.device.target<"local", [#cpu]> : !hal.device
#layout = #hal.pipeline.layout<constants = 2, bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>
]>

module attributes {hal.device.targets = [#device]} {
  // RUN: --function=main --input="6xf32=0 4 8 12 16 20" --input=6xf32=40
  // CHECK: 6xf32=20 26 32 38 44 50
  func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
    %c0 = arith.constant 0 : index
    %n = tensor.dim %a, %c0 : tensor<?xf32>
    %n_i32 = arith.index_cast %n : index to i32
    %alpha = arith.constant 0.25 : f32
    %alpha_bits = arith.bitcast %alpha : f32 to i32
    %mixed = flow.dispatch @kernels::@x86_64::@blend[%n](%n_i32, %alpha_bits, %a, %b)
        : (i32, i32, tensor<?xf32>{%n}, tensor<?xf32>{%n}) -> tensor<?xf32>{%n}
    %doubled = arith.addf %mixed, %mixed : tensor<?xf32>
    return %doubled : tensor<?xf32>
  }

  hal.executable private @kernels {
    hal.executable.variant public @x86_64 target(#cpu) objects([#hal.executable.object<{path = "blend.o"}>]) {
      hal.executable.export public @blend ordinal(0) layout(#layout)
          count(%device: !hal.device, %n: index) -> (index, index, index) {
        %c1 = arith.constant 1 : index
        %tiles = affine.apply affine_map<()[s0] -> (s0 ceildiv 4)>()[%n]
        hal.return %tiles, %c1, %c1 : index, index, index
      }
      builtin.module {
        func.func private @blend_tile(
            %a: memref<f32>, %a_offset: index, %b: memref<f32>, %b_offset: index,
            %out: memref<f32>, %out_offset: index, %begin: index, %end: index, %alpha: f32)
            attributes {hal.import.static, llvm.bareptr = true}

        func.func @blend() {
          %n_i32 = hal.interface.constant.load layout(#layout) ordinal(0) : i32
          %alpha_bits = hal.interface.constant.load layout(#layout) ordinal(1) : i32
          %n = arith.index_castui %n_i32 : i32 to index
          %alpha = arith.bitcast %alpha_bits : i32 to f32

          %a = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) : memref<?xf32>{%n}
          %b = hal.interface.binding.subspan layout(#layout) binding(1) alignment(64) : memref<?xf32>{%n}
          %out = hal.interface.binding.subspan layout(#layout) binding(2) alignment(64) : memref<?xf32>{%n}
          %a_base, %a_offset, %a_size, %a_stride = iree_codegen.extract_strided_metadata %a
              : memref<?xf32> -> memref<f32>, index, index, index
          %b_base, %b_offset, %b_size, %b_stride = iree_codegen.extract_strided_metadata %b
              : memref<?xf32> -> memref<f32>, index, index, index
          %out_base, %out_offset, %out_size, %out_stride = iree_codegen.extract_strided_metadata %out
              : memref<?xf32> -> memref<f32>, index, index, index

          %tile = hal.interface.workgroup.id[0] : index
          %begin = affine.apply affine_map<(d0) -> (d0 * 4)>(%tile)
          %end = affine.min affine_map<(d0)[s0] -> (d0 + 4, s0)>(%begin)[%n]
          func.call @blend_tile(%a_base, %a_offset, %b_base, %b_offset, %out_base, %out_offset, %begin, %end, %alpha)
              : (memref<f32>, index, memref<f32>, index, memref<f32>, index, index, index, f32) -> ()
          return
        }
      }
    }
  }
}
