"""Hal host code: command buffers, fences and buffer views; and the ABI of a function's arguments."""

import pytest

from support.host_programs import BARRIER, hal_program, hidden, scale
from support.marks import codes
from support.running import only_report, printed, run

X = "4xf32=1 2 3 4"
SPARE = "%t : !hal.buffer"


def diagnose(text, *inputs):
    return only_report(run(text, "main", *(inputs or [X])), text)


@pytest.mark.parametrize("guards", [True, False])
def test_a_command_buffer_runs_when_it_is_executed(guards):
    text = hal_program(scale(target=SPARE), BARRIER, scale(source=SPARE))
    assert printed(text, "main", X, guards=guards) == ["4xf32=9 18 27 36"]


def test_slots_come_from_the_binding_table():
    table = "(%y : !hal.buffer)[%c0, %c16], (%x : !hal.buffer)[%c0, %c16]"
    assert printed(hal_program(scale("%c1 : index", "%c0 : index"), table=table), "main", X) == ["4xf32=3 6 9 12"]
    report, _ = diagnose(hal_program(scale("%c2 : index", "%c0 : index"), table=table))
    assert report.message == "binds 16 bytes at offset 0 of slot 2 of the binding table, which is not bound"


def test_a_missing_barrier():
    copy = """hal.command_buffer.copy_buffer<%commands : !hal.command_buffer>
      source(%t : !hal.buffer)[%c0] target(%y : !hal.buffer)[%c0] length(%c16) flags("None")"""
    assert printed(hal_program(scale(target=SPARE), BARRIER, copy), "main", X) == ["4xf32=3 6 9 12"]
    report, _ = diagnose(hal_program(scale(target=SPARE), copy))
    assert report.code == "run/unordered" and "barrier" in report.help


def test_a_binding_that_is_too_short_for_the_kernel():
    assert diagnose(hal_program(scale(length=12)))[0].code == "abi/buffer-too-small"
    report, line = diagnose(hidden(hal_program(scale(length=12)), 12))
    assert report.code == "run/out-of-bounds" and "memref.store" in line


def test_a_dispatch_is_compared_with_its_layout():
    assert codes(hal_program(scale())) == []
    assert codes(hal_program(scale(constants="%three, %three"))) == ["layout/constant-count"]
    assert codes(hal_program(scale().replace("(%x : !hal.buffer)[%c0, %c16], ", ""))) == ["layout/binding-count"]
    assert codes(hal_program(scale()).replace("::@scale)", "::@scales)")) == ["dispatch/unknown-export"]
    assert codes(hal_program(scale(length=32))) == ["dispatch/range-outside-resource"]


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("signal(%done)", "signal(%none)", "run/assert", "nothing has signalled %done"),
        ("wait(%none)", "wait(%done)", "dispatch/same-fence", "%done"),
        ("hal.command_buffer.finalize", "hal.command_buffer.end_debug_group", "run/assert", "not yet finalized"),
        ("until([%done])", "until([%none])", "run/unordered", "nothing makes it wait"),
    ],
)
def test_mistakes_in_the_order_of_work(old, new, code, words):
    report, _ = diagnose(hal_program(scale()).replace(old, new))
    assert report.code == code and words in report.message


def test_an_assertion_about_a_view_names_both_shapes():
    second = (
        'hal.buffer_view.assert<%view : !hal.buffer_view> message("again") shape([%c8]) type(%f32) encoding(%dense)'
    )
    report, _ = diagnose(hal_program(second, scale()))
    assert report.message == "again: %view is 4xf32, but must be 8xf32"


STORED = """
func.func @main(%x: tensor<4xf32>, %storage: !hal.buffer {iree.abi.output = 0 : index}) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}"""


def test_output_storage_takes_any_buffer_that_is_large_enough():
    assert printed(STORED, "main", X, "&4xf32") == printed(STORED, "main", X, "&64xi8") == ["4xf32=2 4 6 8"]
    assert printed(STORED.replace("!hal.buffer", "tensor<4xf32>"), "main", X, X) == ["4xf32=2 4 6 8"]
    report, _ = diagnose(STORED, X, "&3xf32")
    assert report.message == "writes 16 bytes at offset 0 of %storage, which has 12 bytes"


def test_abi_encodings_say_what_the_caller_sees():
    text = """
    func.func @main(%x: tensor<4xi8> {iree.abi.encoding = tensor<2x2xui8>})
        -> (tensor<4xi8> {iree.abi.encoding = tensor<4xui8>}) {
      %y = arith.addi %x, %x : tensor<4xi8>
      return %y : tensor<4xi8>
    }"""
    assert printed(text, "main", "2x2xui8=100 3 0 1") == ["4xui8=200 6 0 2"]


def test_the_device_does_not_know_the_features_of_another_architecture():
    text = """
    func.func @main() -> (i1, i32) {
      %c0 = arith.constant 0 : index
      %device = hal.devices.get %c0 : !hal.device
      %known, %value = hal.device.query<%device : !hal.device> key("hal.cpu" :: "dotprod") : i1, i32 = 7 : i32
      return %known, %value : i1, i32
    }"""
    assert printed(text, "main")[1] == "i32=7"
    assert printed(text.replace("dotprod", "sse3"), "main")[1] == "i32=1"


def test_two_results_may_be_tied_to_one_operand():
    text = """
    func.func @main(%a: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
      %r:2 = flow.dispatch.workgroups(%a) : (tensor<4xf32>) -> (%a, %a) =
          (%io: !iree_tensor_ext.dispatch.tensor<readwrite:tensor<4xf32>>) {
        flow.return
      }
      return %r#0, %r#1 : tensor<4xf32>, tensor<4xf32>
    }"""
    assert printed(text, "main", X) == [X, X]
