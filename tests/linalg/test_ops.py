"""Each op on tensors and buffers, against numpy."""

import numpy as np
import pytest

from support.tensors import check, failure, sample

X, LINE = sample(4, 6), sample(6)
both_speeds = pytest.mark.parametrize("optimize", [False, True], ids=["plain", "fast"])


def test_scalars_in_and_out_of_tensors():
    body = """
      %x = tensor.extract %a[%c1, %c2] : $a
      %which = util.optimization_barrier %c1 : index
      %n = tensor.dim %a, %which : $a
      %rank = tensor.rank %a : $a
      %sizes = tensor.from_elements %n, %rank : tensor<2xindex>
      %fixed = arith.index_cast %sizes : tensor<2xindex> to tensor<2xi64>
      %r = tensor.cast %fixed : tensor<2xi64> to $r
      %r1 = tensor.splat %x[%n] : $r1
    """
    check(body, [X], np.int64([6, 2]), np.full(6, X[1, 2]), dynamic=True)


def test_reshapes_of_a_strided_view():
    body = """
      %part = tensor.extract_slice %a[0, 1] [4, 4] [1, 1] : $a to tensor<4x4xf32>
      %r = tensor.expand_shape %part [[0], [1, 2]] output_shape [4, 2, 2] : tensor<4x4xf32> into $r
      %r1 = tensor.reshape %part(%b) : (tensor<4x4xf32>, $b) -> $r1
      %r2 = flow.tensor.bitcast %part : tensor<4x4xf32> -> $r2
    """
    part = X[:, 1:5].copy()
    check(body, [X, np.int32([2, 8])], part.reshape(4, 2, 2), part.reshape(2, 8), part.view("i2"))


def test_bits_and_nibbles_are_packed_lowest_first():
    packed = "tensor<16xi1, #iree_encoding.packed_storage>"
    body = f"""
      %bits = flow.tensor.bitcast %a : $a -> {packed}
      %plain = iree_encoding.unset_encoding %bits : {packed} -> tensor<16xi1>
      %r = arith.extui %plain : tensor<16xi1> to $r
      %r1 = flow.tensor.bitcast %bits : {packed} -> $r1
      %nibbles = flow.tensor.bitcast %a : $a -> tensor<4xi4>
      %middle = tensor.extract_slice %nibbles[1] [2] [1] : tensor<4xi4> to tensor<2xi4>
      %r2 = flow.tensor.bitcast %middle : tensor<2xi4> -> $r2
    """
    data = np.int8([0x1C, 0x4D])
    check(body, [data], np.unpackbits(data.view("u1"), bitorder="little").view("i1"), data, np.uint8([0xD1]).view("i1"))


def test_a_border_may_depend_on_its_place():
    body = """
      %r = tensor.pad %a low[%c2] high[1] {
      ^bb0(%i: index):
        %n = arith.index_cast %i : index to i32
        tensor.yield %n : i32
      } : $a to $r
    """
    check(body, [np.int32([7, 7])], np.int32([0, 1, 7, 7, 4]), dynamic=True)


@both_speeds
def test_pack_and_unpack_with_padding_and_dynamic_tiles(optimize):
    x = sample(21, 19)
    packed = np.ascontiguousarray(
        np.pad(x, [(0, 3), (0, 1)], constant_values=9).reshape(3, 8, 5, 4).transpose(2, 0, 3, 1)
    )
    tiling = "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [%c4, %c8]"
    body = f"""
      %nine = arith.constant 9.0 : f32
      %r = linalg.pack %a padding_value(%nine : f32) {tiling} into %b : $a -> $b
      %r1 = linalg.unpack %r {tiling} into %a : $b -> $a
    """
    check(body, [x, np.zeros_like(packed)], packed, x, dynamic=True, optimize=optimize)


@both_speeds
def test_linalg_on_strided_buffers(optimize):
    a, b = sample(20, 30), sample(30, 16)
    window = "memref<20x16xf32, strided<[40, 2], offset: 41>>"
    body = f"""
      %zero = arith.constant 0.0 : f32
      %left = bufferization.to_buffer %a : $a to memref<20x30xf32>
      %right = bufferization.to_buffer %b : $b to memref<30x16xf32>
      %all = memref.alloc() : memref<22x40xf32>
      %part = memref.subview %all[1, 1] [20, 16] [1, 2] : memref<22x40xf32> to {window}
      linalg.fill ins(%zero : f32) outs(%all : memref<22x40xf32>)
      linalg.matmul ins(%left, %right : memref<20x30xf32>, memref<30x16xf32>) outs(%part : {window})
      linalg.elementwise <square> ins(%part : {window}) outs(%part : {window})
      %r = bufferization.to_tensor %all restrict : memref<22x40xf32> to $r
      memref.dealloc %all : memref<22x40xf32>
    """
    expected = np.zeros((22, 40), "f4")
    expected[1:21, 1:33:2] = (a @ b) ** 2
    check(body, [a, b], expected, optimize=optimize, kept=2)


def test_an_output_map_may_meet_an_element_several_times():
    body = """
      %r = linalg.generic {
        indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i + j)>], iterator_types = ["reduction", "reduction"]
      } ins(%a : $a) outs(%b : $b) {
      ^bb0(%x: f32, %sum: f32):
        %next = arith.addf %sum, %x : f32
        linalg.yield %next : f32
      } -> $b
    """
    expected = (start := sample(9)).copy()
    np.add.at(expected, np.indices(X.shape).sum(0), X)
    check(body, [X, start], expected)


@both_speeds
def test_a_body_with_control_flow_reads_only_what_its_branch_reads(optimize):
    body = """
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%b : $b) {
      ^bb0(%old: f32):
        %i = linalg.index 0 : index
        %inside = arith.cmpi slt, %i, %c6 : index
        %x = scf.if %inside -> f32 {
          %element = tensor.extract %a[%i] : $a
          scf.yield %element : f32
        } else {
          scf.yield %old : f32
        }
        linalg.yield %x : f32
      } -> $b
    """
    long = sample(400)
    check(body, [LINE, long], np.concatenate([LINE, long[6:]]), optimize=optimize)


@both_speeds
def test_complex_numbers(optimize):
    a, b = ((sample(*shape) + 1j * sample(*shape, seed=1)).astype("c8") for shape in [(9, 10), (10, 9)])
    body = """
      %zeros = arith.constant dense<(0.0, 0.0)> : $r
      %product = linalg.matmul ins(%a, %b : $a, $b) outs(%zeros : $r) -> $r
      %r = linalg.map { complex.conj } ins(%product : $r) outs(%zeros : $r)
    """
    check(body, [a, b], (a @ b).conj(), optimize=optimize)


def test_a_scalar_condition_selects_whole_tensors():
    body = "%no = arith.constant false \n %r = arith.select %no, %a, %b : $a \n %r1 = arith.cmpf olt, %a, %b : $a"
    check(body, [X, -X], -X, X < -X)


@both_speeds
def test_forall_writes_each_tile(optimize):
    x = sample(130, 64)
    body = """
      %r = scf.forall (%i, %j) = (0, 0) to (130, 64) step (8, 32) shared_outs(%out = %b) -> ($b) {
        %n = affine.min affine_map<(d0) -> (8, 130 - d0)>(%i)
        %tile = tensor.extract_slice %a[%i, %j] [%n, 32] [1, 1] : $a to tensor<?x32xf32>
        %old = tensor.extract_slice %out[%i, %j] [%n, 32] [1, 1] : $b to tensor<?x32xf32>
        %new = arith.mulf %tile, %old : tensor<?x32xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %new into %out[%i, %j] [%n, 32] [1, 1] : tensor<?x32xf32> into $b
        }
      }
    """
    check(body, [x, x + 1], x * (x + 1), optimize=optimize)


@pytest.mark.parametrize("predicate", ["olt", "ole"])
def test_sort_is_stable(predicate):
    keys = sample(37, 3)
    places = np.ascontiguousarray(np.indices(keys.shape, "i4")[0])
    body = f"""
      %r, %r1 = iree_linalg_ext.sort dimension(0) outs(%a, %b : $a, $b) {{
      ^bb0(%x: f32, %y: f32, %i: i32, %j: i32):
        %before = arith.cmpf {predicate}, %x, %y : f32
        iree_linalg_ext.yield %before : i1
      }} -> $a, $b
    """
    check(body, [keys, places], np.sort(keys, 0), np.argsort(keys, 0, kind="stable").astype("i4"))


def test_the_stages_of_an_fft_without_tables():
    signal = sample(2, 8)
    stages = "\n".join(
        f"%re{n}, %im{n} = iree_linalg_ext.fft ins(%c{n} : index) outs(%re{n - 1}, %im{n - 1} : $a, $a) : $a, $a"
        for n in (1, 2, 3)
    )
    body = stages.replace("%re0", "%a").replace("%im0", "%b").replace("%re3", "%r").replace("%im3", "%r1")
    spectrum = np.fft.fft(signal).astype("c8")
    check(body, [signal[:, [0, 4, 2, 6, 1, 5, 3, 7]].copy(), signal * 0], spectrum.real, spectrum.imag, tolerance=1e-5)


def test_maps_move_elements_by_a_region():
    body = """
      %nine = arith.constant 9.0 : f32
      %r = iree_linalg_ext.map_load %a into %a {
      ^bb0(%i: index):
        %j = arith.subi %i, %c2 : index
        iree_linalg_ext.yield %j, %nine : index, f32
      } : $a into $a -> $a
      %r1 = iree_linalg_ext.map_store %a into %a {
      ^bb0(%i: index):
        %j = arith.addi %i, %c2 : index
        %fits = arith.cmpi slt, %j, %c6 : index
        iree_linalg_ext.yield %j, %fits : index, i1
      } : $a into $a -> $a
    """
    check(body, [LINE], np.float32([9, 9, *LINE[:4]]), np.float32([*LINE[:2], *LINE[:4]]))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%r = arith.addf %a, %b : $a", "sizes must agree, but dimension 0 of %a is 6 and dimension 0 of %b is 4"),
        ("%r = linalg.conv_1d ins(%a, %b : $a, $b) outs(%b : $b) -> $b", "the loops need 7 elements in dimension 0 of %a, but it has 6"),
        ("%r = tensor.extract_slice %a[%c3] [%c4] [1] : $a to $r", "reads %a[3 to 6], but %a has 6 elements"),
        ("%r = tensor.insert_slice %b into %a[%c3] [%c4] [1] : $b into $a", "writes %a[3 to 6], but %a has 6 elements"),
        ("%r = flow.tensor.reshape %a : $a{%c6} -> $r{%c8}", "the new shape has 8 elements, but the old has 6"),
        ("%r = tensor.generate %c8 { ^bb0(%i: index): %x = tensor.extract %a[%i] : $a tensor.yield %x : f32 } : $r", "reads %a[6], but %a has 6 elements"),
    ],
)  # fmt: skip
def test_sizes_that_do_not_fit_end_the_run_at_the_op(body, message):
    line, reported = failure(body, [LINE, sample(4)], LINE, dynamic=True)
    assert line.startswith("%r = ") and reported == message


def test_a_scatter_outside_its_target_is_reported():
    body = """
      %r = iree_linalg_ext.scatter dimension_map = [0] unique_indices(true) ins(%b, %c : $b, $c) outs(%a : $a) {
      ^bb0(%new: f32, %old: f32):
        iree_linalg_ext.yield %new : f32
      } -> $a
    """
    assert failure(body, [LINE, sample(2), np.int32([1, -1])], LINE)[1] == "writes %a[-1], but %a has 6 elements"


def test_an_op_without_a_lowering_is_named():
    body = "%r = iree_tensor_ext.linearize_ragged_dims %a : $a -> $a"
    assert failure(body, [X], X)[1] == "halflow cannot run `iree_tensor_ext.linearize_ragged_dims`"
