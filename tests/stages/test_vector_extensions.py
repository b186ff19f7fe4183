"""The ops of iree_vector_ext that vectorization makes of gathers, scatters and searches."""

import numpy as np

from support.tensors import check, failure, sample

ROWS = """
  %pad = arith.constant -7.0 : f32
  %words = vector.transfer_read %b[%c0], %none : $b, vector<3xi32>
  %rows = arith.index_cast %words : vector<3xi32> to vector<3xindex>
  %mask = vector.constant_mask [2] : vector<3xi1>"""
MAPS = "indexing_maps = [affine_map<(i, j)[s] -> (s, j)>, affine_map<(i, j)[s] -> (i)>, affine_map<(i, j)[s] -> (i)>]"
NONE = "%none = arith.constant 0 : i32"
GATHER = f"""{NONE} {ROWS}
  %v = iree_vector_ext.transfer_gather %a[%c0, %c1] [%rows : vector<3xindex>], %pad, %mask <{MAPS}> : $a, vector<3x2xf32>, vector<3xi1>
  %r = vector.transfer_write %v, %c[%c0, %c0] : vector<3x2xf32>, $c"""


def test_a_gather_pads_what_its_mask_turns_off():
    table = sample(5, 3)
    expected = np.float32([table[4, 1:], table[0, 1:], [-7, -7]])
    check(GATHER, [table, np.int32([4, 0, 99]), sample(3, 2)], expected)


def test_a_gather_is_guarded():
    line, message = failure(GATHER, [sample(5, 3), np.int32([4, 5, 0]), sample(3, 2)], sample(3, 2))
    assert "transfer_gather" in line and "[5, 1]" in message


def test_a_scatter():
    body = f"""{NONE} {ROWS}
      %v = vector.transfer_read %c[%c0, %c0], %pad : $c, vector<3x2xf32>
      %r = iree_vector_ext.transfer_scatter %v into %a[%c0, %c1] [%rows : vector<3xindex>], %mask <{MAPS}>
        : vector<3x2xf32>, $a, vector<3xi1> -> $a"""
    table, rows = sample(5, 3), sample(3, 2, seed=1)
    expected = table.copy()
    expected[[4, 0], 1:] = rows[:2]
    check(body, [table, np.int32([4, 0, 99]), rows], expected)


def test_a_search_takes_the_first_of_equals_and_counts_from_its_base():
    body = """
      %low = arith.constant dense<-9.0> : vector<2xf32>
      %none = arith.constant dense<0> : vector<2xi32>
      %pad = arith.constant 0.0 : f32
      %v = vector.transfer_read %a[%c0, %c0], %pad : $a, vector<2x3xf32>
      %best, %where = iree_vector_ext.arg_compare dimension(1) ins(%v : vector<2x3xf32>)
        inits(%low, %none : vector<2xf32>, vector<2xi32>) index_base(%c5 : index) {
      ^bb0(%x: f32, %y: f32):
        %greater = arith.cmpf ogt, %x, %y : f32
        iree_vector_ext.yield %greater : i1
      } -> vector<2xf32>, vector<2xi32>
      %r = vector.transfer_write %where, %b[%c0] : vector<2xi32>, $b"""
    check(body, [np.float32([[1, 3, 3], [4, 2, 0]]), np.int32([0, 0])], np.int32([6, 5]))
