"""A tensor keeps its value, whatever is later done in place to the memory that it came from."""

import numpy as np
import pytest

from support.tensors import check, sample

X = sample(8)
NINE = "%nine = arith.constant 9.0 : f32\n"
DISPATCH = "!iree_tensor_ext.dispatch.tensor"


def with_nine(array, index):
    changed = array.copy()
    changed[index] = 9
    return changed


def test_an_insert_leaves_its_operand_alone():
    body = f"{NINE} %r = arith.negf %a : $a \n %r1 = tensor.insert %nine into %r[%c2] : $a"
    check(body, [X], -X, with_nine(-X, 2))


def test_an_insert_takes_over_a_tensor_that_is_no_longer_needed():
    body = f"{NINE} %t = tensor.insert %nine into %a[%c1] : $a \n %r = tensor.insert %nine into %t[%c2] : $a"
    assert check(body, [X], with_nine(X, [1, 2])).sizes == [X.nbytes]


@pytest.mark.parametrize(
    "reader", ["arith.negf %t : $a", "tensor.cast %t : $a to $a", "tensor.extract_slice %t[0] [8] [1] : $a to $a"]
)
def test_a_view_or_a_fused_reader_outlives_an_update(reader):
    body = f"""{NINE}
      %t = tensor.insert %nine into %a[%c1] : $a
      %early = {reader}
      %r = tensor.insert %nine into %t[%c2] : $a
      %r1 = math.absf %early : $a
    """
    check(body, [X], with_nine(X, [1, 2]), abs(with_nine(X, 1)))


def test_a_slice_may_be_inserted_over_itself():
    body = f"""{NINE}
      %t = tensor.insert %nine into %a[%c0] : $a
      %head = tensor.extract_slice %t[0] [6] [1] : $a to tensor<6xf32>
      %r = tensor.insert_slice %head into %t[2] [6] [1] : tensor<6xf32> into $a
    """
    first = with_nine(X, 0)
    check(body, [X], np.concatenate([first[:2], first[:6]]))


def test_a_loop_does_not_update_a_tensor_from_outside():
    body = f"""{NINE}
      %t = arith.negf %a : $a
      %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %t) -> $a {{
        %changed = tensor.insert %nine into %t[%i] : $a
        %next = arith.addf %sum, %changed : $a
        scf.yield %next : $a
      }}
    """
    check(body, [X], -X + sum(with_nine(-X, n) for n in range(3)))


def test_a_tensor_yielded_twice_becomes_two():
    body = f"""{NINE}
      %p:2 = scf.execute_region -> ($a, $a) {{
        %t = arith.negf %a : $a
        scf.yield %t, %t : $a, $a
      }}
      %r = tensor.insert %nine into %p#0[%c0] : $a
      %r1 = tensor.insert %nine into %p#1[%c1] : $a
    """
    check(body, [X], with_nine(-X, 0), with_nine(-X, 1))


def test_a_callee_does_not_change_its_argument():
    prelude = f"func.func private @set(%t: $a, %i: index) -> $a {{ {NINE} %u = tensor.insert %nine into %t[%i] : $a \n return %u : $a }}"
    body = "%r = arith.negf %a : $a \n %r1 = func.call @set(%r, %c3) : ($a, index) -> $a"
    check(body, [X], -X, with_nine(-X, 3), prelude=prelude)


def test_a_loaded_global_survives_a_store():
    body = f"""{NINE}
      util.global.store %a, @state : $a
      %before = util.global.load @state : $a
      %fused = arith.negf %before : $a
      %changed = tensor.insert %nine into %before[%c0] : $a
      util.global.store %changed, @state : $a
      %r = math.absf %fused : $a
      %r1 = util.global.load @state : $a
    """
    check(body, [X], abs(X), with_nine(X, 0), prelude="util.global private mutable @state : $a", kept=1)


def test_tensors_that_cross_blocks_are_released_on_every_path():
    body = """
      %step = math.absf %a : $a
      cf.br ^head(%c0, %a : index, $a)
    ^head(%i: index, %t: $a):
      %more = arith.cmpi slt, %i, %c8 : index
      %twice = arith.addf %t, %t : $a
      cf.cond_br %more, ^body, ^end(%twice : $a)
    ^body:
      %next = arith.addf %t, %step : $a
      %j = arith.addi %i, %c1 : index
      cf.br ^head(%j, %next : index, $a)
    ^end(%last: $a):
      %r = arith.subf %last, %t : $a
    """
    assert check(body, [X], X + 8 * abs(X)).peak <= 5 * X.nbytes


def test_a_tied_dispatch_leaves_a_live_operand_alone_and_reads_the_old_elements():
    body = f"""
      %r = arith.negf %a : $a
      %r1 = flow.dispatch.workgroups(%r) : ($a) -> %r = (%io: {DISPATCH}<readwrite:$a>) {{
        %old = iree_tensor_ext.dispatch.tensor.load %io, offsets = [0], sizes = [8], strides = [1] : {DISPATCH}<readwrite:$a> -> $a
        %reversed = tensor.generate {{
        ^bb0(%i: index):
          %last = arith.constant 7 : index
          %j = arith.subi %last, %i : index
          %x = tensor.extract %old[%j] : $a
          tensor.yield %x : f32
        }} : $a
        iree_tensor_ext.dispatch.tensor.store %reversed, %io, offsets = [0], sizes = [8], strides = [1] : $a -> {DISPATCH}<readwrite:$a>
        flow.return
      }}
    """
    check(body, [X], -X, -X[::-1])


def test_a_tensor_from_a_buffer_does_not_follow_later_stores():
    body = f"""{NINE}
      %m = memref.alloc() : memref<8xf32>
      iree_codegen.store_to_buffer %a, %m : $a into memref<8xf32>
      %t = iree_codegen.load_from_buffer %m : memref<8xf32> -> $a
      memref.store %nine, %m[%c0] : memref<8xf32>
      %r = arith.negf %t : $a
      %r1 = bufferization.to_tensor %m restrict : memref<8xf32> to $a
      memref.dealloc %m : memref<8xf32>
    """
    check(body, [X], -X, with_nine(X, 0))
