"""Each body breaks one rule, or looks as if it did. IREE's verifier must agree."""

import pytest

from support.marks import codes, judged_otherwise_by_iree

FUNCTION = """
#id = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>
util.global private @fixed = 1 : i32
memref.global "private" @table : memref<4xf32>
func.func @f(%i: index, %k: i32, %x: f32, %c: i1, %m: memref<4x8xf32>, %t: tensor<4xf32>, %u: tensor<5xf32>,
             %d: tensor<?xf32>, %a: tensor<4x8xf32>, %v: vector<4xf32>) {
  BODY
  return
}
"""


def generic(maps, iterators, ins, outs, body="^bb0(%p: f32, %q: f32): linalg.yield %p : f32", result="tensor<4xf32>"):
    return f"%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = {iterators}}} ins({ins}) outs({outs}) {{ {body} }} -> {result}"


T, U, A, PARALLEL = "%t : tensor<4xf32>", "%u : tensor<5xf32>", "%a : tensor<4x8xf32>", '["parallel"]'

CASES = [
    ("%r = arith.addi %x, %x : f32", "type/operand"),
    ("%r = memref.load %t[%i] : tensor<4xf32>", "type/operand"),
    ("%r = arith.extsi %i : index to i64", "type/operand"),
    ('%r = "arith.addf"(%x, %x) : (f32, f32) -> f16', "type/operand"),
    ("%r = arith.addf %t, %t : tensor<4xf32>", None),
    ("%r = arith.extsi %k : i32 to i16", "type/element"),
    ("%r = arith.truncf %x : f32 to f64", "type/element"),
    ("%r = arith.bitcast %x : f32 to i64", "type/element"),
    ("%r = arith.index_cast %k : i32 to i64", "type/element"),
    ("%r = tensor.cast %t : tensor<4xf32> to tensor<4xi32>", "type/element"),
    ("%r = tensor.cast %t : tensor<4xf32> to tensor<5xf32>", "type/shape"),
    ("%r = tensor.cast %t : tensor<4xf32> to tensor<?xf32>", None),
    ("%r = memref.load %m[%i] : memref<4x8xf32>", "type/rank"),
    ("%r = tensor.empty() : tensor<?xf32>", "type/dynamic-dims"),
    ("%r = flow.tensor.clone %d : tensor<?xf32>", "type/dynamic-dims"),
    ("%r = tensor.extract_slice %a[0] [2] [1] : tensor<4x8xf32> to tensor<2xf32>", "type/rank"),
    ("%r = tensor.extract_slice %t[0] [2] [1] : tensor<4xf32> to tensor<3xf32>", "type/shape"),
    ("%r = tensor.extract_slice %t[3] [2] [1] : tensor<4xf32> to tensor<2xf32>", "type/shape"),
    ("%r = tensor.extract_slice %a[1, 0] [1, %i] [1, 1] : tensor<4x8xf32> to tensor<?xf32>", None),
    ("%r = memref.subview %m[1, 0] [2, 8] [1, 1] : memref<4x8xf32> to memref<2x8xf32>", "type/shape"),
    (
        "%r = memref.subview %m[1, 0] [2, 8] [1, 1] : memref<4x8xf32> to memref<2x8xf32, strided<[8, 1], offset: 8>>",
        None,
    ),
    ("%r = memref.subview %m[0, 0] [2, 8] [1, 1] : memref<4x8xf32> to memref<2x8xf32>", None),
    ("%r = tensor.collapse_shape %a [[0, 1]] : tensor<4x8xf32> into tensor<30xf32>", "type/shape"),
    ("%r = tensor.collapse_shape %a [[0]] : tensor<4x8xf32> into tensor<32xf32>", "type/rank"),
    ("%r = vector.shape_cast %v : vector<4xf32> to vector<2x3xf32>", "type/shape"),
    ("%r = tensor.from_elements %x : tensor<2xf32>", "type/shape"),
    ("%r:3 = memref.extract_strided_metadata %m : memref<4x8xf32> -> memref<f32>, index, index", "type/rank"),
    ("%r = affine.apply #ij(%i, %i)", "type/rank"),
    ("%r = affine.apply #id(%i, %i)", "type/rank"),
    ("%r = arith.constant 1 : f32", "type/literal"),
    ("%r = arith.constant 1.5 : i32", "type/literal"),
    ("%r = arith.constant 300 : i8", "type/literal"),
    ("%r = arith.constant 255 : i8", None),
    ("%r = arith.constant 0x7FC00000 : f32", None),
    ("%r = arith.constant dense<[1, 2, 3]> : tensor<4xi32>", "type/literal"),
    ("%r = arith.constant dense<[1, 2, 3, 4]> : tensor<2x2xi32>", "type/literal"),
    ("%r = arith.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>", None),
    ("%r = scf.for %j = %i to %i step %i iter_args(%s = %x) -> f32 { scf.yield %k : i32 }", "type/yield"),
    ("%r = scf.for %j = %i to %i step %i iter_args(%s = %x) -> f32 { }", "type/terminator"),
    ("%r = scf.if %c -> f32 { scf.yield %x : f32 }", "type/terminator"),
    ("scf.for %j = %k to %k step %k : i32 { }", None),
    ("cf.br ^next(%x : f32)\n^next(%y: i32):", "type/yield"),
    ("return %x : f32\n^next:", "type/yield"),
    ("return\n%r = arith.addf %x, %x : f32", "type/terminator"),
    ("util.return\n^next:", "type/terminator"),
    ("%r = util.global.load @fixed : f32", "type/global"),
    ("%r = memref.get_global @table : memref<5xf32>", "type/global"),
    (generic("#id, #id", PARALLEL, T, T), None),
    (generic("#id, #id", '["paralel"]', T, T), "type/indexing-map"),
    (
        "%e = tensor.empty() : tensor<2x2xf32> %r = linalg.pack %t inner_dims_pos = [1] inner_tiles = [2] into %e : tensor<4xf32> -> tensor<2x2xf32>",
        "type/indexing-map",
    ),
    (generic("#id", PARALLEL, T, T), "type/indexing-map"),
    (generic("#id, #id", PARALLEL, A, T), "type/indexing-map"),
    (generic("#ij, #i", PARALLEL, A, T), "type/indexing-map"),
    (generic("#i, #i", '["parallel", "reduction"]', T, T), "type/indexing-map"),
    (generic("#id, #id", PARALLEL, U, T), "type/shape"),
    (generic("affine_map<(i) -> (i * 2)>, #id", PARALLEL, U, T), "type/shape"),
    (generic("#id, #id", PARALLEL, T, T, "^bb0(%p: f32): linalg.yield %p : f32"), "type/operand"),
    (generic("#id, #id", PARALLEL, T, T, "^bb0(%p: f16, %q: f32): linalg.yield %q : f32"), "type/operand"),
    (generic("#id, #id", PARALLEL, T, T, "^bb0(%p: f32, %q: f32): linalg.yield %k : i32"), "type/yield"),
    (
        generic(
            "#id, #id", PARALLEL, T, T, "^bb0(%p: f32, %q: f32): %j = linalg.index 1 : index linalg.yield %p : f32"
        ),
        "type/indexing-map",
    ),
    (generic("#id, #id", PARALLEL, T, T, result="tensor<?xf32>"), "type/operand"),
    (
        "%r = linalg.matmul ins(%a, %a : tensor<4x8xf32>, tensor<4x8xf32>) outs(%a : tensor<4x8xf32>) -> tensor<4x8xf32>",
        "type/shape",
    ),
]


@pytest.mark.parametrize(("body", "code"), CASES)
def test_rule(body, code):
    assert codes(FUNCTION.replace("BODY", body)) == ([code] if code else [])


@pytest.mark.iree
def test_iree_refuses_exactly_the_bodies_that_we_report():
    assert judged_otherwise_by_iree(FUNCTION, CASES) == []


def test_a_store_to_an_immutable_global():
    assert codes(FUNCTION.replace("BODY", "util.global.store %k, @fixed : i32")) == ["type/global"]
