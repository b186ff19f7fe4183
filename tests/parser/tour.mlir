// Every kind of syntax that has a directive of its own. IREE 3.14 accepts this file.
#cpu = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {target_triple = "x86_64-none-elf"}>
#layout = #hal.pipeline.layout<constants = 1, bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>,
  #hal.pipeline.binding<storage_buffer>
]>
#rows = affine_map<(i, j) -> (i)>
#all = affine_map<(i, j) -> (i, j)>
!matrix = tensor<4x8xf32>

util.global private mutable @calls = 0 : i32

hal.executable private @kernels {
  hal.executable.variant public @cpu target(#cpu) {
    hal.executable.condition(%device: !hal.device) -> i1 {
      %ok, %has = hal.device.query<%device : !hal.device> key("hal.cpu" :: "avx2") : i1, i1 = false
      hal.return %has : i1
    }
    hal.executable.export public @scale ordinal(0) layout(#layout) count(%device: !hal.device, %n: index) -> (index, index, index) {
      %c1 = arith.constant 1 : index
      %x = affine.apply affine_map<()[s0] -> (s0 ceildiv 4)>()[%n]
      hal.return %x, %c1, %c1 : index, index, index
    } <workgroup_size = [1 : index, 1 : index, 1 : index]>
    builtin.module {
      func.func @scale() {
        %c0 = arith.constant 0 : index
        %n32 = hal.interface.constant.load layout(#layout) ordinal(0) : i32
        %n = arith.index_castui %n32 : i32 to index
        %x = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) offset(%c0) flags(ReadOnly) : memref<?xf32>{%n}
        %y = hal.interface.binding.subspan layout(#layout) binding(1) : memref<?xf32>{%n}
        %z = hal.interface.binding.subspan layout(#layout) binding(2) : memref<4xi32>
        %i = hal.interface.workgroup.id[0] : index
        %v = memref.load %x[%i] : memref<?xf32>
        memref.store %v, %y[%i] : memref<?xf32>
        memref.store %n32, %z[%c0] : memref<4xi32>
        return
      }
    }
  }
}

stream.executable private @streams {
  stream.executable.export public @copy workgroups() -> (index, index, index) {
    %x, %y, %z = iree_tensor_ext.dispatch.workgroup_count_from_slice()
    stream.return %x, %y, %z : index, index, index
  }
  builtin.module {
    func.func @copy(%binding: !stream.binding) {
      %c0 = arith.constant 0 : index
      %io = stream.binding.subspan %binding[%c0] : !stream.binding -> !iree_tensor_ext.dispatch.tensor<readwrite:tensor<4xf32>>
      %t = iree_tensor_ext.dispatch.tensor.load %io, offsets = [0], sizes = [4], strides = [1] : !iree_tensor_ext.dispatch.tensor<readwrite:tensor<4xf32>> -> tensor<4xf32>
      iree_tensor_ext.dispatch.tensor.store %t, %io, offsets = [0], sizes = [4], strides = [1] : tensor<4xf32> -> !iree_tensor_ext.dispatch.tensor<readwrite:tensor<4xf32>>
      return
    }
  }
}

util.func public @host(%x: tensor<?xf32>, %y: tensor<?xf32>) -> (tensor<?xf32>, tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %n32 = arith.index_cast %n : index to i32
  util.global.store %n32, @calls : i32
  %r:2 = flow.dispatch @kernels::@cpu::@scale[%n](%n32, %x, %y) : (i32, tensor<?xf32>{%n}, tensor<?xf32>{%n}) -> (%y{%n}, tensor<4xi32>)
  %patched = flow.tensor.update %r#1, %r#1[%c0] : tensor<4xi32> -> %r#1 as tensor<4xi32>
  %promised = util.assume.int %n<umin = 1, udiv = 4> : index
  util.return %r#0, %patched : tensor<?xf32>, tensor<4xi32>
}

func.func @tensors(%m: !matrix, %sums: tensor<4xf32>) -> (tensor<4xf32>, !matrix) {
  %zero = arith.constant 0.0 : f32
  %init = linalg.fill ins(%zero : f32) outs(%sums : tensor<4xf32>) -> tensor<4xf32>
  %total = linalg.generic {indexing_maps = [#all, #rows], iterator_types = ["parallel", "reduction"]}
      ins(%m : !matrix) outs(%init : tensor<4xf32>) {
  ^bb0(%v: f32, %acc: f32):
    %sum = arith.addf %v, %acc fastmath<reassoc> : f32
    linalg.yield %sum : f32
  } -> tensor<4xf32>
  %again = linalg.reduce { arith.addf } ins(%m : !matrix) outs(%total : tensor<4xf32>) dimensions = [1]
  %filled = scf.forall (%i) in (4) shared_outs(%out = %m) -> (!matrix) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %again into %out[%i, 0] [1, 4] [1, 1] : tensor<4xf32> into !matrix
    }
  }
  return %again, %filled : tensor<4xf32>, !matrix
}

func.func @control(%buffer: memref<4x8xf32>, %k: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %looped = scf.for %i = %c0 to %c1 step %c1 iter_args(%acc = %k) -> (i32) {
    %row = memref.subview %buffer[%i, 1] [1, 4] [1, 1] : memref<4x8xf32> to memref<4xf32, strided<[1], offset: ?>>
    %is_small = arith.cmpi slt, %acc, %one : i32
    %next = scf.if %is_small -> i32 {
      scf.yield %one : i32
    } else {
      scf.yield %acc : i32
    }
    scf.yield %next : i32
  }
  %halved = scf.while (%v = %looped) : (i32) -> i32 {
    %more = arith.cmpi sgt, %v, %one : i32
    scf.condition(%more) %v : i32
  } do {
  ^bb0(%v: i32):
    %half = arith.shrsi %v, %one : i32
    scf.yield %half : i32
  }
  affine.for %j = 0 to 4 step 2 {
    %v = affine.load %buffer[%j + 1, symbol(%c0)] : memref<4x8xf32>
    %lanes = vector.transfer_read %buffer[%j, %c0], %v {in_bounds = [true]} : memref<4x8xf32>, vector<8xf32>
    %sum = vector.reduction <add>, %lanes : vector<8xf32> into f32
  }
  cf.switch %halved : i32, [
    default: ^done(%one : i32),
    7: ^seven
  ]
^seven:
  cf.br ^done(%k : i32)
^done(%result: i32):
  return %result : i32
}
