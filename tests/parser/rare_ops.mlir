// The ops of IREE's dialects that few dumps hold, each with and without its optional clauses.
#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
#gather = affine_map<(i, j)[s] -> (s, j)>
#row = affine_map<(i, j)[s] -> (i)>
#all = affine_map<(i, j)[s] -> (i, j)>
#each = affine_map<(i) -> (i)>
#none = affine_map<(i) -> ()>
!shared = memref<4x64xf16, #gpu.address_space<workgroup>>
!global = memref<4x64xf16, #gpu.address_space<global>>
!fp4 = vector<8xf4E2M1FN>
!fp8 = vector<4xf8E4M3FNUZ>

hal.executable private @kernels {
  hal.executable.variant @cpu target(<"llvm-cpu", "embedded-elf-x86_64">) {
    hal.executable.export @add layout(#layout)
    builtin.module {
      func.func @add() {
        return
      }
    }
  }
}

func.func @vector_ext(%t: tensor<4x4xf32>, %m: memref<4x4xf32>, %x: f32, %i: index, %rows: vector<4xindex>,
                      %mask: vector<4x4xi1>, %best: vector<4xf32>, %at: vector<4xi32>, %places: vector<4x4xi32>) {
  %0 = iree_vector_ext.transfer_gather %t[%i, %i] [%rows : vector<4xindex>], %x <indexing_maps = [#gather, #row]> : tensor<4x4xf32>, vector<4x4xf32>
  %1 = iree_vector_ext.transfer_gather %m[%i, %i] [%rows : vector<4xindex>], %x, %mask <indexing_maps = [#gather, #row, #all]> : memref<4x4xf32>, vector<4x4xf32>, vector<4x4xi1>
  %2 = iree_vector_ext.transfer_scatter %0 into %t[%i, %i] [%rows : vector<4xindex>] <indexing_maps = [#gather, #row]> : vector<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  iree_vector_ext.transfer_scatter %0 into %m[%i, %i] [%rows : vector<4xindex>], %mask <indexing_maps = [#gather, #row, #all]> : vector<4x4xf32>, memref<4x4xf32>, vector<4x4xi1>
  %3:2 = iree_vector_ext.arg_compare dimension(1) ins(%0 : vector<4x4xf32>) inits(%best, %at : vector<4xf32>, vector<4xi32>) index_base(%i : index) {
  ^bb0(%a: f32, %b: f32):
    %wins = arith.cmpf ogt, %a, %b : f32
    iree_vector_ext.yield %wins : i1
  } -> vector<4xf32>, vector<4xi32>
  %4:2 = iree_vector_ext.arg_compare dimension(0) ins(%0, %places : vector<4x4xf32>, vector<4x4xi32>) inits(%best, %at : vector<4xf32>, vector<4xi32>) {
  ^bb0(%a: f32, %b: f32):
    %wins = arith.cmpf olt, %a, %b : f32
    iree_vector_ext.yield %wins : i1
  } -> vector<4xf32>, vector<4xi32>
  %5 = iree_vector_ext.to_simt %0 : vector<4x4xf32> -> vector<1x4xf32>
  %6 = iree_vector_ext.to_simd %5 : vector<1x4xf32> -> vector<4x4xf32>
  return
}

func.func @iree_gpu(%x: f32, %i: index, %t: tensor<4x64xf16>, %g: !global, %s: !shared, %rows: vector<4xindex>) {
  %0:2 = iree_gpu.subgroup_scan inclusive(%x) {
  ^bb0(%a: f32, %b: f32):
    iree_gpu.yield %a : f32
  } : f32
  %1:2 = iree_gpu.subgroup_scan(%x, identity = %x : f32) cluster(size = 4, stride = 2) {
  ^bb0(%a: f32, %b: f32):
    iree_gpu.yield %b : f32
  } : f32
  %2 = iree_gpu.coalesced_gather_dma %t into %t lane(%i) : tensor<4x64xf16>, tensor<4x64xf16>, index -> tensor<4x64xf16>
  iree_gpu.coalesced_gather_dma %g[%rows] into %s lane(%i) in_bounds [true, false] : !global, vector<4xindex>, !shared, index
  %3 = iree_gpu.async_dma %t[%i, %i] to %t[%i, %i], vector<1x64xf16> : tensor<4x64xf16>, tensor<4x64xf16> -> tensor<4x64xf16>
  iree_gpu.async_dma %g[%rows, %i] to %s[%i, %i], vector<4x64xf16> permutation_map affine_map<(i, j) -> (i, j)> in_bounds [true, false] : !global [vector<4xindex>, index], !shared
  gpu.printf "start"
  gpu.printf "%f at %d", %x, %i : f32, index
  %4 = gpu.subgroup_mma_constant_matrix %x : !gpu.mma_matrix<16x16xf32, "COp">
  %5 = gpu.subgroup_mma_extract_thread_local %4[%i] : !gpu.mma_matrix<16x16xf32, "COp"> -> f32
  %6 = gpu.subgroup_mma_insert_thread_local %5, %4[%i] : f32, !gpu.mma_matrix<16x16xf32, "COp"> -> !gpu.mma_matrix<16x16xf32, "COp">
  %7 = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
  return
}

func.func @amdgpu(%m: memref<4xf32>, %n: memref<4xi32>, %k: i32, %x: f32, %i: index, %g: !global, %s: !shared, %p: !fp4, %q: !fp8,
                  %two: vector<2xf32>, %halves: vector<2xf16>, %wide: vector<32xf4E2M1FN>, %scale: f8E8M0FNU,
                  %scales: vector<4xf8E8M0FNU>, %c4: vector<4xf32>, %c8: vector<8xf32>, %bytes: vector<64xf8E4M3FN>,
                  %h8: vector<8xf16>, %h16: vector<16xf16>, %where: vector<4xi8>) {
  %0 = amdgpu.raw_buffer_load boundsCheck(true) %m[%k] indexOffset(1) sgprOffset(%k) : memref<4xf32>, i32 -> f32
  %1 = amdgpu.raw_buffer_load boundsCheck(false) %n[%k] : memref<4xi32>, i32 -> i32
  amdgpu.raw_buffer_store boundsCheck(false) %x -> %m[%k] : f32 -> memref<4xf32>, i32
  %2 = amdgpu.raw_buffer_atomic_fadd boundsCheck(true) %x -> %m[%k] : f32 -> memref<4xf32>, i32
  %3 = amdgpu.raw_buffer_atomic_fmax boundsCheck(true) %x -> %m[%k] : f32 -> memref<4xf32>, i32
  %4 = amdgpu.raw_buffer_atomic_smax boundsCheck(true) %k -> %n[%k] : i32 -> memref<4xi32>, i32
  %5 = amdgpu.raw_buffer_atomic_umin boundsCheck(true) %k -> %n[%k] : i32 -> memref<4xi32>, i32
  %6 = amdgpu.raw_buffer_atomic_cmpswap boundsCheck(true) %x, %x -> %m[%k] : f32 -> memref<4xf32>, i32
  %7 = amdgpu.scaled_mfma 16x16x128 (%scale[0] * %wide) * (%scales[1] * %wide) + %c4 : f8E8M0FNU, vector<32xf4E2M1FN>, vector<4xf8E8M0FNU>, vector<32xf4E2M1FN>, vector<4xf32>
  %8 = amdgpu.scaled_wmma 16x16x128 (%scales * %bytes) * (%scales * %bytes) + %c8 a_first_scale_lane = 0 b_first_scale_lane = 16 : vector<4xf8E8M0FNU>, vector<64xf8E4M3FN>, vector<4xf8E8M0FNU>, vector<64xf8E4M3FN>, vector<8xf32>
  %9 = amdgpu.sparse_wmma 16x16x32 %h8 * %h16 + %c8 sparse(%where : vector<4xi8>) : vector<8xf16>, vector<16xf16>, vector<8xf32>
  %10 = amdgpu.scaled_ext_packed %p[1], %x : !fp4 to vector<2xf32>
  %11 = amdgpu.scaled_ext_packed_matrix %p scale(%scales) blockSize(32) firstScaleLane(0) firstScaleByte(0) : !fp4, vector<4xf8E8M0FNU> -> vector<8xf32>
  %12 = amdgpu.packed_scaled_trunc %two into %p[1], %x : vector<2xf32> to !fp4 into !fp4
  %13 = amdgpu.packed_scaled_trunc %two into undef[0], %x : vector<2xf32> to !fp4
  %14 = amdgpu.packed_stoch_round_fp8 %x + %k into %q[1] : f32 to !fp8 into !fp8
  %15 = amdgpu.dot %halves * %halves + %x clamp : vector<2xf16>, vector<2xf16>, f32
  %16 = amdgpu.permlane_var %x, %k cross(true) fetch_inactive(true) bound_ctrl(false) : f32
  %17 = amdgpu.transpose_load %s[%i, %i] : !shared -> vector<4xf16>
  %18 = amdgpu.global_transpose_load %g[%i, %i] : !global -> vector<8xf16>
  return
}

func.func @quantized(%t: tensor<4xf32>, %q: tensor<4xi8>, %scale: tensor<f32>, %zero: tensor<i8>) {
  %0 = iree_linalg_ext.quantize_affine <indexing_maps = [#each, #none, #none, #each], quant_min = -128, quant_max = 127> ins(%t, %scale, %zero : tensor<4xf32>, tensor<f32>, tensor<i8>) outs(%q : tensor<4xi8>) -> tensor<4xi8>
  %1 = iree_linalg_ext.dequantize_affine <indexing_maps = [#each, #none, #each]> ins(%q, %scale : tensor<4xi8>, tensor<f32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>
  return
}

func.func @grouped(%rows: tensor<8x4xf32>, %weights: tensor<2x4x4xf32>, %starts: tensor<2xi64>, %i: index) {
  %0 = iree_linalg_ext.group_matmul ins(%rows, %weights, %starts, %i : tensor<8x4xf32>, tensor<2x4x4xf32>, tensor<2xi64>, index) outs(%rows : tensor<8x4xf32>) -> tensor<8x4xf32>
  return
}

func.func @tuning(%n: index) {
  iree_codegen.smt.constraints target = <set = 0>, pipeline = #iree_gpu.pipeline<VectorDistribute>,
      knobs = {tile = #iree_codegen.smt.int_knob<"tile">} dims(%n) {
  ^bb0(%size: !smt.int):
    %tile = iree_codegen.smt.knob "tile" : !smt.int
    %threads = iree_codegen.smt.lookup %tile [1, 2] -> [32, 64] : !smt.int
    %fits = builtin.unrealized_conversion_cast %threads, %size : !smt.int, !smt.int to !smt.bool
    iree_codegen.smt.assert %fits, "too many" : !smt.bool
    iree_codegen.smt.assert %fits, "{} is too many", %threads : !smt.bool, !smt.int
  }
  return
}

func.func @instruments(%log: memref<?xi8>, %m: memref<4xf32>, %id: i32, %i: index, %x: f32) {
  %key = hal.instrument.workgroup[%log : memref<?xi8>] dispatch(%id) : index
  hal.instrument.print[%log : memref<?xi8> for %key] "here"
  hal.instrument.print[%log : memref<?xi8> for %key] "%f" *(%x : f32)
  %0 = hal.instrument.value[%log : memref<?xi8> for %key] 3 : i8 = %x : f32
  %1 = hal.instrument.memory.load[%log : memref<?xi8> for %key] %m[%i], %x : memref<4xf32>, f32
  %2 = hal.instrument.memory.store[%log : memref<?xi8> for %key] %m[%i], %x : memref<4xf32>, f32
  return
}

util.func @inline(%bytes: !util.buffer, %view: !hal.buffer_view, %i: index, %k: i32) {
  %0 = hal_loader.executable.query_support format("embedded-elf-x86_64") : i1
  %1 = hal_loader.executable.load format("embedded-elf-x86_64") data(%bytes) constants([%k]) : !hal.executable
  %2 = hal_loader.executable.lookup executable(@kernels) : !hal.executable
  %3 = hal_loader.executable.lookup.function target(%2 : !hal.executable) function(@kernels::@cpu::@add) : i64
  %4 = hal_loader.executable.export.ordinal target(@kernels::@cpu::@add) : index
  hal_loader.executable.dispatch executable(%2 : !hal.executable)[%3] workgroups([%i, %i, %i]) constants([%k]) bindings([
    (%bytes : !util.buffer)[%i, %i]
  ])
  %5:2 = hal_inline.device.query key("hal.cpu" :: "avx2") : i1, i32 = 0 : i32
  %6:2 = hal_inline.buffer.allocate.initialized source(%bytes : !util.buffer)[%i, %i] alignment(%i) : !hal.buffer{%i} in !util.buffer
  hal_inline.buffer_view.trace "result" = %view : !hal.buffer_view
  %7 = vmvx.get_raw_interface_binding_buffer layout(#layout) binding(0)
  %8 = stream.resource.pack slices({}) : index
  util.return
}
