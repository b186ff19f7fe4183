"""Ops that threads run together, against what the vendors' manuals say of them."""

import numpy as np
import pytest

from support.gpu import kernel, output

LANE = np.arange(64, dtype="i4")
X = LANE * 3 + 100
NUMBERS = "".join(f"%i{n} = arith.constant {n} : i32\n" for n in (-1, 0, 1, 3, 5, 16, 31, 64))
SCAN = """{} = iree_gpu.subgroup_scan {} {{
^bb0(%left: i32, %right: i32):
  %sum = arith.addi %left, %right : i32
  iree_gpu.yield %sum : i32
}} : i32"""


def lanes_give(body, lanes=64, x=X):
    text = kernel(f"{NUMBERS}{body}\nmemref.store %r, %out[%t] : !all", threads=len(x), lanes=lanes)
    return output(text, x).tolist()


def read_or(lanes, is_valid, otherwise):
    return np.where(is_valid, X[lanes % 64], otherwise)


def cast(op):
    return f"%n = {op}\n%r = arith.index_cast %n : index to i32"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r, %ok = gpu.shuffle xor %v, %i5, %i64 : i32", X[LANE ^ 5]),
        ("%r, %ok = gpu.shuffle down %v, %i3, %i64 : i32", read_or(LANE + 3, LANE < 61, X)),
        (
            "%s, %ok = gpu.shuffle up %v, %i3, %i64 : i32\n%r = arith.select %ok, %s, %i0 : i32",
            read_or(LANE - 3, LANE > 2, 0),
        ),
        ("%r, %ok = gpu.shuffle idx %v, %i3, %i16 : i32", X[LANE // 16 * 16 + 3]),
        ("%r, %ok = gpu.rotate %v, 5, 64 : i32", np.roll(X, -5)),
        ("%r = gpu.subgroup_broadcast %v, specific_lane %i5 : i32", [X[5]] * 64),
        ("%r = rocdl.readfirstlane %v : i32", [X[0]] * 64),
        ("%r = rocdl.readlane %v, %i31 : (i32, i32) -> i32", [X[31]] * 64),
        ("%r = rocdl.ds_bpermute %v, %v : (i32, i32) -> i32", X[X // 4 % 64]),
        ("%r = amdgpu.swizzle_bitmode %v 28 1 16 : i32", X[LANE & 32 | (LANE & 28 | 1) ^ 16]),
        ("%o = arith.constant 0x401F : i32\n%r = rocdl.ds_swizzle %v, %o : (i32, i32) -> i32", X[LANE ^ 16]),
        ("%r = amdgpu.permlane_swap %v 32 : i32", X[LANE ^ 32]),
        ("%r = rocdl.permlanex16 %v, %v, %i-1, %i-1, true, false : i32, i32", X[(LANE ^ 16) | 15]),
        ("%r = amdgpu.dpp %i5 %v quad_perm([3 : i32, 2 : i32, 1 : i32, 0 : i32]) : i32", X[LANE ^ 3]),
        ("%r = amdgpu.dpp %i5 %v row_shr(2 : i32) : i32", read_or(LANE - 2, LANE % 16 > 1, 5)),
        ("%r = amdgpu.dpp %i5 %v row_shl(2 : i32) bound_ctrl(true) : i32", read_or(LANE + 2, LANE % 16 < 14, 0)),
        ("%r = amdgpu.dpp %i5 %v row_bcast_15(unit) row_mask(10) : i32", read_or(LANE // 16 * 16 - 1, LANE & 16, 5)),
        ("%r = rocdl.update.dpp %i5, %v with 320, 15, 1, true : i32", read_or(LANE ^ 15, LANE % 16 < 4, 5)),
        ("%r = rocdl.update.dpp %i5, %v with 304, 15, 15, true : i32", read_or(LANE + 1, LANE < 63, 0)),
        ("%r = gpu.subgroup_reduce add %v : (i32) -> i32", [X.sum()] * 64),
        ("%r = gpu.subgroup_reduce maxsi %v cluster(size = 4) : (i32) -> i32", X[LANE | 3]),
        (
            "%r = gpu.subgroup_reduce add %v cluster(size = 4, stride = 16) : (i32) -> i32",
            np.tile(X.reshape(4, 16).sum(0), 4),
        ),
        (
            "%low = rocdl.mbcnt.lo %i-1, %i0 : (i32, i32) -> i32\n%r = rocdl.mbcnt.hi %i-1, %low : (i32, i32) -> i32",
            LANE,
        ),
        ("%odd = arith.trunci %v : i32 to i1\n%r = gpu.ballot %odd : i32", [-0x55555556] * 64),
    ],
)
def test_a_subgroup_of_64(body, expected):
    assert lanes_give(body) == list(expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = nvvm.shfl.sync bfly %i-1, %v, %i5, %i31 : i32 -> i32", X[LANE ^ 5]),
        ("%r = nvvm.shfl.sync down %i-1, %v, %i3, %i31 : i32 -> i32", read_or(LANE + 3, LANE % 32 < 29, X)),
        ("%r = nvvm.shfl.sync up %i-1, %v, %i3, %i0 : i32 -> i32", read_or(LANE - 3, LANE % 32 > 2, X)),
        ("%c = arith.constant 0x181F : i32\n%r = nvvm.shfl.sync idx %i-1, %v, %i3, %c : i32 -> i32", X[LANE & ~7 | 3]),
        (
            "%is = arith.cmpi eq, %t, %last : index\n%a = nvvm.vote.sync any %i-1, %is -> i1\n%r = arith.extui %a : i1 to i32",
            LANE // 32,
        ),
        ("%r = nvvm.redux.sync add %v, %i-1 : i32 -> i32", X.reshape(2, 32).sum(1).repeat(32)),
        (SCAN.format("%r, %all", "inclusive (%v)"), X.reshape(2, 32).cumsum(1).ravel()),
        (
            SCAN.format("%r, %all", "(%v, identity = %i0 : i32) cluster(size = 2, stride = 4)"),
            read_or(LANE - 4, LANE & 4, 0),
        ),
        (SCAN.format("%own, %r", "inclusive (%v) cluster(size = 4)"), X.reshape(16, 4).sum(1).repeat(4)),
        ("%r = gpu.all_reduce add %v {} : (i32) -> i32", [X.sum()] * 64),
        (cast("gpu.lane_id"), LANE % 32),
        (cast("gpu.subgroup_id : index"), LANE // 32),
        (cast("gpu.num_subgroups : index"), [2] * 64),
    ],
)
def test_two_subgroups_of_32(body, expected):
    assert lanes_give(body, lanes=32) == list(expected)


def test_the_last_subgroup_may_be_short():
    assert lanes_give("%r = gpu.subgroup_reduce add %v : (i32) -> i32", lanes=4, x=X[:7]) == [418] * 4 + [345] * 3


def test_a_cluster_may_reduce_while_the_others_wait_further_on():
    body = """
    %is_late = arith.cmpi uge, %t, %c2 : index
    %part = scf.if %is_late -> i32 {
      %pair = gpu.subgroup_reduce add %v cluster(size = 2) : (i32) -> i32
      scf.yield %pair : i32
    } else {
      scf.yield %i0 : i32
    }
    %r = gpu.subgroup_reduce maxsi %part : (i32) -> i32"""
    assert lanes_give(body, lanes=4, x=X[:4]) == [X[2] + X[3]] * 4


def test_a_buffer_resource_gives_zeros_and_drops_stores_past_its_end():
    body = """
    %bytes = arith.constant 24 : i64
    %from = amdgpu.fat_raw_buffer_cast %x : !all to memref<8xi32, #amdgpu.address_space<fat_raw_buffer>>
    %to = amdgpu.fat_raw_buffer_cast %out validBytes(%bytes) : !all to memref<8xi32, #amdgpu.address_space<fat_raw_buffer>>
    %far = arith.addi %t, %t : index
    %w = memref.load %from[%far] : memref<8xi32, #amdgpu.address_space<fat_raw_buffer>>
    memref.store %w, %to[%t] : memref<8xi32, #amdgpu.address_space<fat_raw_buffer>>"""
    assert output(kernel(body), X[:8]).tolist() == [*X[:8:2], 0, 0, -1, -1]


def test_the_raw_ops_of_a_buffer_resource_keep_to_its_bounds():
    body = """
    %n = arith.index_cast %t : index to i32
    %w = amdgpu.raw_buffer_load boundsCheck(true) %x[%n] indexOffset(2) : !all, i32 -> i32
    amdgpu.raw_buffer_store boundsCheck(true) %w -> %out[%n] indexOffset(1) : i32 -> !all, i32
    gpu.barrier
    %old = amdgpu.raw_buffer_atomic_smax boundsCheck(true) %n -> %out[%n] indexOffset(7) : i32 -> !all, i32"""
    assert output(kernel(body), X[:8]).tolist() == [-1, *X[2:8], 0]


def test_a_gather_puts_the_lanes_side_by_side():
    body = """
    %s = memref.alloc() : !shared
    amdgpu.gather_to_lds %x[%mirror], %s[%c0] : i32, !all, !shared
    amdgpu.lds_barrier
    %w = memref.load %s[%t] : !shared
    memref.store %w, %out[%t] : !all"""
    assert output(kernel(body, lanes=8), X[:8]).tolist() == X[7::-1].tolist()


WHO = """
%at = affine.linearize_index [%i, %j] by (3, 4) : index
%tx = gpu.thread_id x
%ty = gpu.thread_id y
%who = affine.linearize_index [%ty, %tx] by (2, 4) : index
%n = arith.index_cast %who : index to i32
memref.store %n, %out[%at] : !all
"""


@pytest.mark.parametrize(
    ("loops", "expected"),
    [
        (
            "scf.forall (%i, %j) in (3, 4) {WHO} {mapping = [#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>]}",
            [0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3],
        ),
        (
            "scf.forall (%i, %j) in (3, 4) {WHO} {mapping = [#gpu.thread<x>, #gpu.thread<y>]}",
            [0, 4, 0, 4, 1, 5, 1, 5, 2, 6, 2, 6],
        ),
        (
            "scf.forall (%i) in (3) {\nscf.forall (%j) in (4) {WHO} {mapping = [#iree_gpu.lane_id<0>]}\n"
            "} {mapping = [#gpu.warp<linear_dim_0>]}",
            [0, 1, 0, 1, 2, 3, 2, 3, 4, 5, 4, 5],
        ),
    ],
)
def test_who_gets_each_turn_of_a_loop(loops, expected):
    text = kernel(loops.replace("WHO", WHO), threads=(4, 2), lanes=2, size=12, per_thread=False)
    assert output(text, X[:12]).tolist() == expected


def test_a_barrier_region_joins_the_parts_of_all_threads():
    body = """
    %given = iree_codegen.load_from_buffer %x : !all -> tensor<8xi32>
    %empty = tensor.empty() : tensor<8xi32>
    %all = scf.forall (%t) in (8) shared_outs(%to = %empty) -> tensor<8xi32> {
      %joined = iree_gpu.barrier_region ins(%given : tensor<8xi32>) {
      ^bb0(%shared: tensor<8xi32>):
        %v = tensor.extract %given[%t] : tensor<8xi32>
        %mirror = arith.subi %last, %t : index
        %changed = tensor.insert %v into %shared[%mirror] : tensor<8xi32>
        iree_gpu.yield %changed : tensor<8xi32>
      } : tensor<8xi32>
      %own = tensor.extract_slice %joined[%t] [1] [1] : tensor<8xi32> to tensor<1xi32>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %own into %to[%t] [1] [1] : tensor<1xi32> into tensor<8xi32>
      }
    } {mapping = [#gpu.thread<linear_dim_0>]}
    iree_codegen.store_to_buffer %all, %out : tensor<8xi32> into !all"""
    assert output(kernel(body, per_thread=False), X[:8]).tolist() == X[7::-1].tolist()
