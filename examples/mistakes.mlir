// Five deliberate mistakes, each marked by a comment. IREE's verifier accepts this file.
#layout = #hal.pipeline.layout<constants = 1, bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>
]>

hal.executable.source private @kernels {
  hal.executable.export public @scale ordinal(0) layout(#layout) count(%device: !hal.device) -> (index, index, index) {
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    hal.return %c8, %c1, %c1 : index, index, index
  }
  // 1. The ordinal is taken.
  hal.executable.export public @shift ordinal(0) layout(#layout) count(%device: !hal.device) -> (index, index, index) {
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    hal.return %c8, %c1, %c1 : index, index, index
  }
  builtin.module {
    func.func @scale() {
      %factor = hal.interface.constant.load layout(#layout) ordinal(0) : i32
      %in = hal.interface.binding.subspan layout(#layout) binding(0) : memref<8xi32>
      %out = hal.interface.binding.subspan layout(#layout) binding(1) : memref<8xi32>
      %i = hal.interface.workgroup.id[0] : index
      %value = memref.load %in[%i] : memref<8xi32>
      %scaled = arith.muli %value, %factor : i32
      memref.store %scaled, %out[%i] : memref<8xi32>
      return
    }
    func.func @shift() {
      %amount = hal.interface.constant.load layout(#layout) ordinal(0) : i32
      %in = hal.interface.binding.subspan layout(#layout) binding(0) : memref<8xi32>
      %out = hal.interface.binding.subspan layout(#layout) binding(1) : memref<8xi32>
      %i = hal.interface.workgroup.id[0] : index
      %value = memref.load %in[%i] : memref<8xi32>
      %shifted = arith.addi %value, %amount : i32
      memref.store %shifted, %out[%i] : memref<8xi32>
      // 2. Binding 0 is ReadOnly.
      memref.store %shifted, %in[%i] : memref<8xi32>
      return
    }
  }
}

func.func @main(%x: tensor<8xi32>) -> tensor<8xi32> {
  %three = arith.constant 3 : i32
  %wide = arith.constant 3 : index
  // 3. The push constant is missing.
  %a = flow.dispatch @kernels::@scale(%x) : (tensor<8xi32>) -> tensor<8xi32>
  // 4. A push constant must be an i32.
  %b = flow.dispatch @kernels::@scale(%wide, %a) : (index, tensor<8xi32>) -> tensor<8xi32>
  // 5. The export's name is misspelt.
  %c = flow.dispatch @kernels::@shfit(%three, %b) : (i32, tensor<8xi32>) -> tensor<8xi32>
  return %c : tensor<8xi32>
}
