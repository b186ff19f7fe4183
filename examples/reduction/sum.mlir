// The sum of eight numbers on a GPU, with a race: one barrier is missing. The comment in the loop says where.
#layout = #hal.pipeline.layout<bindings = [
  #hal.pipeline.binding<storage_buffer, ReadOnly>,
  #hal.pipeline.binding<storage_buffer>
]>
#cuda = #hal.executable.target<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info = #iree_gpu.target<
  arch = "sm_80", features = "+ptx76", wgp = <compute = fp32, storage = b32, subgroup = none,
  subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024,
  max_workgroup_memory_bytes = 49152, max_workgroup_counts = [65535, 65535, 65535]>>}>
#eight_threads = #iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline workgroup_size = [8, 1, 1]>
!shared = memref<8xf32, #gpu.address_space<workgroup>>

// RUN: --function=sum --input="8xf32=1 2 3 4 5 6 7 8"
// CHECK: 1xf32=36
func.func @sum(%x: tensor<8xf32>) -> tensor<1xf32> {
  %total = flow.dispatch @kernels::@cuda::@sum(%x) : (tensor<8xf32>) -> tensor<1xf32>
  return %total : tensor<1xf32>
}

hal.executable private @kernels {
  hal.executable.variant public @cuda target(#cuda) {
    hal.executable.export public @sum ordinal(0) layout(#layout) count(%device: !hal.device) -> (index, index, index) {
      %c1 = arith.constant 1 : index
      hal.return %c1, %c1, %c1 : index, index, index
    }
    builtin.module {
      func.func @sum() attributes {translation_info = #eight_threads} {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c3 = arith.constant 3 : index
        %c4 = arith.constant 4 : index
        %x = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) flags(ReadOnly) : memref<8xf32>
        %out = hal.interface.binding.subspan layout(#layout) binding(1) alignment(64) : memref<1xf32>
        %partial = memref.alloc() : !shared
        %thread = gpu.thread_id x
        %mine = memref.load %x[%thread] : memref<8xf32>
        memref.store %mine, %partial[%thread] : !shared
        gpu.barrier
        scf.for %round = %c0 to %c3 step %c1 {
          %half = arith.shrui %c4, %round : index
          %is_active = arith.cmpi ult, %thread, %half : index
          scf.if %is_active {
            %other = arith.addi %thread, %half : index
            %left = memref.load %partial[%thread] : !shared
            %right = memref.load %partial[%other] : !shared
            %both = arith.addf %left, %right : f32
            memref.store %both, %partial[%thread] : !shared
          }
          // gpu.barrier
        }
        %is_first = arith.cmpi eq, %thread, %c0 : index
        scf.if %is_first {
          %total = memref.load %partial[%c0] : !shared
          memref.store %total, %out[%c0] : memref<1xf32>
        }
        return
      }
    }
  }
}
