"""Offsets of subspans that do not reach C. `test_calls_against_iree` proves what IREE passes."""

import pytest

from support.abi import BARE, compile_c, fixed, program, reports

PLAIN, OPEN, FIXED = "memref<2xf32>", "memref<2xf32, strided<[1], offset: ?>>", "memref<2xf32, strided<[1], offset: 1>>"
DECLARATION = f"func.func private @f(memref<f32>, index) {BARE}"


def passing(type_, dialect, offset="%c8", passed="%at"):
    rest = ", %rest:2" * ("2x" in type_)
    body = f"""%c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    %part = hal.interface.binding.subspan layout(#layout) binding(1) offset({offset}) : {type_}
    %base, %at{rest} = {dialect}.extract_strided_metadata %part : {type_} -> memref<f32>, index{", index, index" * bool(rest)}
    func.call @f(%base, {passed}) : (memref<f32>, index) -> ()"""
    return program(DECLARATION, body)


@pytest.fixture
def losses(tmp_path):
    compile_c("void f(float *base, size_t at) {}", tmp_path / "kernel.o")
    return lambda text: [found for found in reports(text, tmp_path) if found.code == "abi/offset-lost"]


CASES = {
    "folded": (passing(PLAIN, "memref"), "loses the offset of 8 bytes"),
    "none to lose": (passing(PLAIN, "memref", offset="%c0"), None),
    "left open": (passing(OPEN, "memref"), None),
    "asked of the subspan": (passing(PLAIN, "iree_codegen"), None),
    "not passed on": (passing(OPEN, "memref", passed="%c0"), "nothing uses %at"),
    "in the type": (passing(FIXED, "iree_codegen", offset="%c0"), "leaves out the offset of 1 elements"),
    "rank 0 keeps it in the base": (passing("memref<f32>", "memref"), None),
    "rank 0 counts it twice": (passing("memref<f32>", "iree_codegen"), "gives the offset of 8 bytes twice"),
}


@pytest.mark.parametrize(("text", "words"), CASES.values(), ids=CASES)
def test_an_offset_on_its_way_to_c(losses, text, words):
    assert [words in found.message for found in losses(text)] == [True] * bool(words)


def test_the_fix_asks_the_subspan(losses):
    text = passing(PLAIN, "memref")
    assert fixed(text, *losses(text)) == passing(PLAIN, "iree_codegen")


def test_a_stream_kernel_gets_offsets_once_tensors_share_an_allocation(losses):
    body = """%base, %at, %rest:2 = memref.extract_strided_metadata %out : memref<4xf32> -> memref<f32>, index, index, index
    func.call @f(%base, %at) : (memref<f32>, index) -> ()"""
    once = program(DECLARATION, body, "stream")
    assert losses(once) == []
    twice = once.replace(
        "return %r :", "%s = flow.dispatch @e::@run(%r) : (tensor<4xf32>) -> tensor<4xf32>\nreturn %s :"
    )
    assert {(found.severity, found.message[:40]) for found in losses(twice)} == {("warning", "%out loses the offset that IREE gives it")}  # fmt: skip
