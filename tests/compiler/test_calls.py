"""What C receives and returns under each calling convention."""

import pytest

from support.compiling import FLOATS, INTEGERS, kernel_program, layout
from support.running import call

M = "memref<8x8xi32>"
WINDOW = "memref<2x3xi32, strided<[8, 2], offset: 9>>"
TAKE_WINDOW = f"%w = memref.subview %i[1, 1] [2, 3] [1, 2] : {M} to {WINDOW}\n"
DESCRIPTOR = "typedef struct { int *allocated, *data; long offset, sizes[2], strides[2]; } D;\n"
LAST_OF_WINDOW = INTEGERS[2, 5]


@pytest.fixture
def result_of(tmp_path):
    """The i32 %r that a body leaves, with one C function declared."""

    def run(source, declaration, body, attributes=""):
        (tmp_path / "k.c").write_text(source)
        text = kernel_program(
            f"{body}\nmemref.store %r, %io[%c0, %c0] : {M}",
            helpers=f"func.func private @f{declaration} attributes {{hal.import.static{attributes}}}",
            objects='objects([#hal.executable.object<{path = "k.o"}>])',
        )
        return call(text, "main", FLOATS, INTEGERS, path=tmp_path / "k.mlir")[1][0, 0]

    return run


def test_expanded_descriptor(result_of):
    source = (
        "int f(int *a, int *d, long o, long m, long n, long s, long t) { return d[o + (m - 1) * s + (n - 1) * t]; }"
    )
    body = f"{TAKE_WINDOW}%r = func.call @f(%w) : ({WINDOW}) -> i32"
    assert result_of(source, f"({WINDOW}) -> i32", body) == LAST_OF_WINDOW


def test_c_interface_that_returns_a_buffer(result_of):
    source = f"{DESCRIPTOR}void _mlir_ciface_f(D *result, D *in) {{ *result = *in; result->offset += 1; }}"
    open_ = "memref<?x?xi32, strided<[?, ?], offset: ?>>"
    body = f"{TAKE_WINDOW}%v = func.call @f(%w) : ({WINDOW}) -> {open_}\n%r = memref.load %v[%c1, %c2] : {open_}"
    assert result_of(source, f"({WINDOW}) -> {open_}", body, ", llvm.emit_c_interface") == INTEGERS[2, 6]


def test_unranked_buffer(result_of):
    source = f"{DESCRIPTOR}int f(long rank, D *d) {{ return rank * d->data[d->offset + d->strides[0] + 2 * d->strides[1]]; }}"
    body = (
        f"{TAKE_WINDOW}%u = memref.cast %w : {WINDOW} to memref<*xi32>\n%r = func.call @f(%u) : (memref<*xi32>) -> i32"
    )
    assert result_of(source, "(memref<*xi32>) -> i32", body) == 2 * LAST_OF_WINDOW


def test_a_bare_pointer_includes_the_byte_offset_of_a_plain_subspan(result_of):
    body = f"""%s = hal.interface.binding.subspan layout({layout("ReadOnly", "ReadOnly", "", "")}) binding(1) offset(%c8) : memref<4xi32>
    %r = func.call @f(%s) : (memref<4xi32>) -> i32"""
    assert result_of("int f(int *p) { return *p; }", "(memref<4xi32>) -> i32", body, ", llvm.bareptr") == INTEGERS[0, 2]


def test_narrow_scalars(result_of):
    source = "_Float16 f(_Bool yes, signed char small, _Float16 other, _Float16 half) { if (yes && small == -6) return half; return other; }"
    body = """%yes = arith.constant true
    %small = arith.constant -6 : i8
    %other = arith.constant 1.0 : f16
    %half = arith.constant -15.0 : f16
    %v = func.call @f(%yes, %small, %other, %half) : (i1, i8, f16, f16) -> f16
    %r = arith.fptosi %v : f16 to i32"""
    assert result_of(source, "(i1, i8, f16, f16) -> f16", body) == -15
