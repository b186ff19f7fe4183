"""The verifier rules of MLIR's own dialects that kernels use. IREE's verifier must agree on each body."""

import pytest

from support.marks import codes, judged_otherwise_by_iree

FUNCTION = """
!a = !gpu.mma_matrix<16x16xf16, "AOp">
!b = !gpu.mma_matrix<16x16xf16, "BOp">
!c = !gpu.mma_matrix<16x16xf16, "COp">
func.func @f(%i: index, %k: i32, %ui: ui32, %x: f32, %h: f16, %m: memref<4x8xf32>, %n: memref<8xf32>, %b: memref<64xi8>,
             %t: tensor<4xf32>, %u: tensor<8xf32>, %ti: tensor<4xi32>, %a: tensor<4x8xf32>, %s: tensor<f32>,
             %v: vector<4xf32>, %w: vector<4x8xf32>, %vi: vector<4xi32>, %mk: vector<4xi1>, %m8: vector<8xi1>,
             %h4: vector<4xf16>, %h8: vector<8xf16>, %A: !a, %B: !b, %C: !c) {
  BODY
  return
}
"""

CASES = [
    ("%r = linalg.softmax dimension(1) ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>) -> tensor<4xf32>", "type/rank"),
    ("%r = linalg.softmax dimension(0) ins(%t : tensor<4xf32>) outs(%u : tensor<8xf32>) -> tensor<8xf32>", "type/shape"),
    ("%r = linalg.reduce {arith.addf} ins(%a : tensor<4x8xf32>) outs(%t : tensor<4xf32>) dimensions = [2]", "type/indexing-map"),
    ("%r = linalg.reduce {arith.addf} ins(%a : tensor<4x8xf32>) outs(%s : tensor<f32>) dimensions = [1, 0]", "type/rank"),
    ("%r = linalg.reduce {arith.addi} ins(%a : tensor<4x8xf32>) outs(%t : tensor<4xf32>) dimensions = [1]", "type/element"),
    ("%r = linalg.reduce {arith.adf} ins(%a : tensor<4x8xf32>) outs(%t : tensor<4xf32>) dimensions = [1]", "syntax/unknown-op"),
    ("%r = linalg.map {arith.addf} ins(%t : tensor<4xf32>) outs(%t : tensor<4xf32>)", "type/operand"),
    ("linalg.copy ins(%u : tensor<8xf32>) outs(%n : memref<8xf32>)", "type/operand"),
    ("%r = linalg.index 0 : index", "type/parent"),
    ("%r = tensor.dim %s, %i : tensor<f32>", "type/rank"),
    ("%r = tensor.reshape %t(%ti) : (tensor<4xf32>, tensor<4xi32>) -> tensor<2x2xf32>", "type/shape"),
    ("%r = tensor.reshape %t(%t) : (tensor<4xf32>, tensor<4xf32>) -> tensor<1x1x2x2xf32>", "type/element"),
    ("%r = tensor.collapse_shape %a [] : tensor<4x8xf32> into tensor<f32>", "type/shape"),
    ("%r = memref.collapse_shape %m [[0, 1]] : memref<4x8xf32> into memref<32xf32, strided<[2]>>", "type/shape"),
    ("%q = memref.subview %m[0, 0] [4, 4] [1, 1] : memref<4x8xf32> to memref<4x4xf32, strided<[8, 1]>> %r = memref.collapse_shape %q [[0, 1]] : memref<4x4xf32, strided<[8, 1]>> into memref<16xf32>", "type/shape"),
    ("%q = memref.subview %n[4] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 4>> %r = memref.expand_shape %q [[0, 1]] output_shape [2, 2] : memref<4xf32, strided<[1], offset: 4>> into memref<2x2xf32>", "type/shape"),
    ("%r = memref.subview %n[0] [4] [1] : memref<8xf32> to memref<4xf32, 3>", "type/shape"),
    ("%r = memref.subview %m[0, 0] [4, 1] [1, 1] : memref<4x8xf32> to memref<4xf32>", "type/shape"),
    ("%r = memref.view %n[%i][] : memref<8xf32> to memref<2xf32>", "type/shape"),
    ("%r = memref.view %b[%i][] : memref<64xi8> to memref<?xf32>", "type/dynamic-dims"),
    ("%r = memref.view %b[%i][] : memref<64xi8> to memref<2xf32, 3>", "type/shape"),
    ("%r = memref.alloc() : memref<4xf32, strided<[1], offset: ?>>", "type/rank"),
    ("%r = memref.transpose %m (i, j) -> (j, i) : memref<4x8xf32> to memref<8x4xf32>", "type/shape"),
    ("%r = memref.atomic_rmw addi %x, %n[%i] : (f32, memref<8xf32>) -> f32", "type/element"),
    ("%r:4 = memref.extract_strided_metadata %n : memref<8xf32> -> memref<i32>, index, index, index", "type/shape"),
    ("%r:4 = memref.extract_strided_metadata %n : memref<8xf32> -> memref<8xf32>, index, index, index", "type/shape"),
    ("%r = memref.realloc %n : memref<8xf32> to memref<4xi32>", "type/element"),
    ("%r = arith.select %mk, %x, %x : vector<4xi1>, f32", "type/shape"),
    ("%r = arith.select %m8, %v, %v : vector<8xi1>, vector<4xf32>", "type/shape"),
    ("%r = arith.addi %ui, %ui : ui32", "type/operand"),
    ("%r = vector.reduction <maxsi>, %v : vector<4xf32> into f32", "type/element"),
    ("%r = vector.reduction <maximumf>, %vi : vector<4xi32> into i32", "type/element"),
    ("%r = vector.multi_reduction <and>, %w, %v [1] : vector<4x8xf32> to vector<4xf32>", None),
    ("%r = vector.multi_reduction <add>, %w, %w [2] : vector<4x8xf32> to vector<4x8xf32>", "type/rank"),
    ("%r = vector.transfer_read %n[%i], %x, %m8 : memref<8xf32>, vector<4xf32>", "type/shape"),
    ("vector.transfer_write %v, %n[%i] {permutation_map = affine_map<(d) -> (0)>} : vector<4xf32>, memref<8xf32>", "type/rank"),
    ("%r = vector.outerproduct %w, %v : vector<4x8xf32>, vector<4xf32>", "type/rank"),
    ("%r = vector.step : vector<4xf32>", "type/element"),
    ("%r = vector.step : vector<4x4xindex>", "type/rank"),
    ("%r = vector.constant_mask [5] : vector<4xi1>", "type/shape"),
    ("%r = vector.extract_strided_slice %v offsets = [0], sizes = [2], strides = [2] : vector<4xf32> to vector<2xf32>", "type/shape"),
    ("%r = vector.gather %n[%i][%v], %mk, %v : memref<8xf32>, vector<4xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>", "type/element"),
    ("%r:2 = vector.scan <add>, %w, %v reduction_dim = 0, inclusive = true : vector<4x8xf32>, vector<4xf32>", "type/shape"),
    ("%r = vector.transpose %w, [1, 0] : vector<4x8xf32> to vector<8x4xf16>", "type/element"),
    ("%r = vector.broadcast %x : f32 to vector<0xf32>", "syntax/invalid"),
    ("%r = scf.forall (%j) in (4) shared_outs(%o = %t) -> tensor<4xf32> { scf.forall.in_parallel { tensor.parallel_insert_slice %t into %t[0] [4] [1] : tensor<4xf32> into tensor<4xf32> } }", "type/operand"),
    ("scf.forall (%j) in (4) { scf.forall.in_parallel { %q = arith.addi %i, %i : index } }", "type/parent"),
    ("scf.forall (%j, %p) in (4, 4) { } {mapping = [#gpu.thread<x>]}", "type/rank"),
    ("scf.forall (%j, %p) in (4, 4) { } {mapping = [#iree_codegen.workgroup_mapping<x>, #iree_codegen.workgroup_mapping<x>]}", None),
    ("tensor.parallel_insert_slice %t into %t[0] [4] [1] : tensor<4xf32> into tensor<4xf32>", "type/parent"),
    ("scf.parallel (%j, %p) = (%i) to (%i) step (%i) { }", "type/rank"),
    ("%r = scf.parallel (%j) = (%i) to (%i) step (%i) init (%x) -> f32 { }", "type/operand"),
    ("scf.index_switch %i case 1 { scf.yield } case 1 { scf.yield } default { }", "type/operand"),
    ("%r:2 = affine.delinearize_index %i into (2, 3, 4, 5) : index, index", "type/rank"),
    ("%r:2 = affine.delinearize_index %i into (2, 0) : index, index", "type/shape"),
    ("%r = affine.linearize_index [%i] by (2, 3, 4) : index", "type/rank"),
    ("%r = affine.apply affine_map<(a, b) -> (a * b)>(%i, %i)", "syntax/invalid"),
    ("%r = affine.apply affine_map<(a, b) -> (a mod b)>(%i, %i)", "syntax/invalid"),
    ("%r = affine.load %m[%i] : memref<4x8xf32>", "type/rank"),
    ("affine.for %j = 0 to 4 step 0 { }", "type/shape"),
    ("%r = gpu.subgroup_mma_compute %B, %A, %C : !b, !a -> !c", "type/operand"),
    ("gpu.subgroup_mma_store_matrix %A, %m[%i, %i] leadDimension 8 : !a, memref<4x8xf32>", "type/operand"),
    ("%r = gpu.subgroup_mma_constant_matrix %x : !c", "type/element"),
    ("%r = gpu.subgroup_reduce maxsi %x : (f32) -> f32", "type/element"),
    ("%r = gpu.subgroup_reduce add %i : (index) -> index", "type/operand"),
    ("%r = gpu.subgroup_reduce add %w : (vector<4x8xf32>) -> vector<4x8xf32>", "type/operand"),
    ("%r:2 = gpu.shuffle xor %i, %k, %k : index", "type/operand"),
    ("%r = gpu.subgroup_broadcast %x, specific_lane : f32", "type/operand"),
    ("%r = amdgpu.mfma 16x16x16 %h4 * %h8 + %v : vector<4xf16>, vector<8xf16>, vector<4xf32>", "type/shape"),
    ("%r = amdgpu.mfma 16x16x16 %h8 * %h8 + %v : vector<8xf16>, vector<8xf16>, vector<4xf32>", "type/shape"),
    ("%r = amdgpu.mfma 32x32x8 %h4 * %h4 + %v : vector<4xf16>, vector<4xf16>, vector<4xf32>", "type/shape"),
    ("%r = amdgpu.wmma 16x16x16 %h4 * %h8 + %v : vector<4xf16>, vector<8xf16>, vector<4xf32>", "type/shape"),
    ("%r = amdgpu.fat_raw_buffer_cast %n : memref<8xf32> to memref<8xf32>", "type/operand"),
    ("%r = amdgpu.transpose_load %n[%i] : memref<8xf32> -> vector<4xf32>", "type/operand"),
    ("%r = iree_codegen.inner_tiled ins(%h8, %h4) outs(%v) <indexing_maps = [affine_map<() -> ()>, affine_map<() -> ()>, affine_map<() -> ()>], iterator_types = [], kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>, semantics = #iree_gpu.mma_semantics<distributed = true, opaque = false>> : vector<8xf16>, vector<4xf16> into vector<4xf32>", "type/shape"),
    ("%r = hal.encoding_type<dnse_row_major> : i32", "syntax/invalid"),
    ("%r = flow.tensor.encode %t : tensor<4xf32> -> tensor<8xf32>", "type/shape"),
    ("%r = flow.dispatch.region -> (f32) { flow.return %x : f32 }", "type/operand"),
    ("%r = bufferization.to_tensor %n : memref<8xf32> to tensor<4xf32>", "type/shape"),
    ("%r = bufferization.to_buffer %t : tensor<4xf32> to memref<4xi32>", "type/element"),
    ("%r = tensor.empty() : tensor<4xtensor<4xf32>>", "syntax/invalid"),
    ("%r = ub.poison : vector<4xvector<4xf32>>", "syntax/invalid"),
    ("%r = memref.subview %m[0, 0] [4, 1] [1, 1] : memref<4x8xf32> to memref<4xf32, strided<[8]>>", None),
    ("%r = memref.subview %m[0, 0] [1, 1] [1, 1] : memref<4x8xf32> to memref<1xf32>", None),
    ("%r = memref.transpose %m (i, j) -> (j, i) : memref<4x8xf32> to memref<8x4xf32, strided<[1, 8]>>", None),
    ("%q = memref.subview %n[4] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 4>> %r = memref.expand_shape %q [[0, 1]] output_shape [2, 2] : memref<4xf32, strided<[1], offset: 4>> into memref<2x2xf32, strided<[2, 1], offset: 4>>", None),
    ("%r = memref.alloc()[%i] : memref<4xf32, strided<[1], offset: ?>>", None),
    ("%r = memref.realloc %n(%i) : memref<8xf32> to memref<?xf32>", None),
    ("%r = linalg.map {arith.addf} ins(%t, %t : tensor<4xf32>, tensor<4xf32>) outs(%t : tensor<4xf32>)", None),
    ("%r = vector.reduction <maxnumf>, %v : vector<4xf32> into f32", None),
    ("%r = affine.apply affine_map<(a)[s] -> (s * a + a mod s)>(%i)[%i]", None),
    ("%r:3 = affine.delinearize_index %i into (2, 3) : index, index, index", None),
    ("%r = amdgpu.mfma 16x16x16 %h4 * %h4 + %v : vector<4xf16>, vector<4xf16>, vector<4xf32>", None),
    ("%r = gpu.subgroup_mma_compute %A, %B, %C : !a, !b -> !c", None),
]  # fmt: skip


@pytest.mark.parametrize(("body", "code"), CASES)
def test_rule(body, code):
    assert codes(FUNCTION.replace("BODY", body)) == ([code] if code else [])


@pytest.mark.iree
def test_iree_refuses_exactly_the_bodies_that_we_report():
    assert judged_otherwise_by_iree(FUNCTION, CASES) == []
