"""Narrow floats, narrow integers and constants, against numpy."""

import math

import ml_dtypes
import numpy as np
import pytest

from halflow_compiler.lower.llvm import floats
from support.compiling import failure_of
from support.running import call

NARROW = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    **{name: getattr(ml_dtypes, f"float{name[1]}_{name[2:].lower()}") for name in floats.FORMATS if name != "f16"},
}


def _convert(source, steps, target):
    lines = "\n".join(
        f"%v{n + 1} = arith.{name} %v{n} : tensor<?x{before}> to tensor<?x{after}>"
        for n, (name, before, after) in enumerate(steps)
    )
    return f"func.func @main(%v0: tensor<?x{source}>) -> tensor<?x{target}> {{ {lines}\n return %v{len(steps)} : tensor<?x{target}> }}"


def _every_number(name):
    width = ml_dtypes.finfo(NARROW[name]).bits
    codes = np.arange(0, 2**width, 1 if width <= 8 else 31, dtype=np.int32)
    with np.errstate(invalid="ignore"):
        return width, codes, codes.astype(np.uint8 if width <= 8 else np.uint16).view(NARROW[name]).astype(np.float32)


@pytest.mark.parametrize("name", NARROW)
def test_each_narrow_float_widens_exactly(name):
    width, codes, expected = _every_number(name)
    text = _convert(
        "i32", [("trunci", "i32", f"i{width}"), ("bitcast", f"i{width}", name), ("extf", name, "f32")], "f32"
    )
    np.testing.assert_array_equal(call(text, "main", codes), expected)


@pytest.mark.parametrize("name", NARROW)
def test_narrowing_rounds_to_nearest_even(name):
    numbers = np.unique(_every_number(name)[2])
    numbers = numbers[np.isfinite(numbers)]
    ties = numbers[:-1] / 2 + numbers[1:] / 2
    samples = np.concatenate([numbers, ties, np.nextafter(ties, math.inf), np.float32([1e38, -1e38, -math.inf, 1e-44])])
    actual = call(_convert("f32", [("truncf", "f32", name), ("extf", name, "f32")], "f32"), "main", samples)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(actual, samples.astype(NARROW[name]).astype(np.float32))


def test_f64_is_rounded_to_f16_once():
    just_over_a_tie = np.array([1 + 2**-11 + 2**-40, -(1 + 2**-11), 65519.999999999])
    actual = call(_convert("f64", [("truncf", "f64", "f16")], "f16"), "main", just_over_a_tie)
    assert actual.tolist() == [1 + 2**-10, -1, 65504]


@pytest.mark.parametrize(
    ("base", "exponent", "power"), [(3, 5, 243), (-2, 7, -128), (7, 0, 1), (2, -1, 0), (-1, -3, -1)]
)
def test_integer_powers(base, exponent, power):
    text = "func.func @main(%a: i32, %b: i32) -> i32 { %p = math.ipowi %a, %b : i32\n return %p : i32 }"
    assert call(text, "main", str(base), str(exponent)) == power


def test_f64_functions_keep_their_precision():
    text = "func.func @main(%x: f64) -> f64 { %y = math.erfc %x : f64\n return %y : f64 }"
    assert call(text, "main", "3.5") == pytest.approx(math.erfc(3.5), rel=1e-15)


def _constant(literal, type_, trailer=""):
    return (
        f"func.func @main() -> {type_} {{\n%c = arith.constant {literal} : {type_}\nreturn %c : {type_} }}\n{trailer}"
    )


@pytest.mark.parametrize(
    ("literal", "type_", "expected"),
    [
        ("dense<[[1, -2], [0x10, 255]]>", "tensor<2x2xi8>", [[1, -2], [16, -1]]),
        ("dense<[0x7F800000, -1.5e0]>", "tensor<2xf32>", [math.inf, -1.5]),
        ('dense<"0x0000803F00000040">', "tensor<2xf32>", [1, 2]),
        ('dense<"0x0500">', "tensor<3xi16>", [5, 5, 5]),
        ("dense<[true, false]>", "tensor<2xi1>", [True, False]),
        ("dense<[(1.0, 2.0), (3.0, -4.0)]>", "tensor<2xcomplex<f32>>", [1 + 2j, 3 - 4j]),
        ("dense<[1, -8, 7]>", "tensor<3xi4>", [1, -8, 7]),
        ("dense<[0.5, 3.0]>", "vector<2xbf16>", [0.5, 3]),
        ("0xFFF0000000000000", "f64", -math.inf),
    ],
)
def test_constants(literal, type_, expected):
    assert call(_constant(literal, type_), "main").tolist() == expected


def test_a_resource_longer_than_what_llvm_sees():
    data = np.arange(1000, dtype=np.int32)
    trailer = f'{{-# dialect_resources: {{ builtin: {{ blob: "0x04000000{data.tobytes().hex()}" }} }} #-}}'
    np.testing.assert_array_equal(call(_constant("dense_resource<blob>", "tensor<1000xi32>", trailer), "main"), data)


def test_an_elided_resource_says_so():
    assert "elided" in failure_of(_constant("dense_resource<__elided__>", "tensor<4xf32>"))[2]


def test_index_ops_are_arith_ops_by_other_names():
    text = """func.func @main(%n: i32) -> (index, index, index, i1) {
      %a = index.casts %n : i32 to index
      %seven = index.constant 7
      %down = index.floordivs %a, %seven
      %up = index.ceildivs %a, %seven
      %larger = index.maxu %a, %seven
      %is_less = index.cmp slt(%down, %up)
      return %down, %up, %larger, %is_less : index, index, index, i1
    }"""
    assert [result.item() for result in call(text, "main", "-20")] == [-3, -2, -20, True]


WEIGHTS = np.arange(70_001, dtype=np.int32)


@pytest.mark.parametrize("is_resource", [False, True])
def test_weights_that_are_decoded_in_pieces(is_resource):
    digits = WEIGHTS.tobytes().hex()
    trailer = f'{{-# dialect_resources: {{ builtin: {{ blob: "0x04000000{digits}" }} }} #-}}' * is_resource
    text = _constant("dense_resource<blob>" if is_resource else f'dense<"0x{digits}">', "tensor<70001xi32>", trailer)
    np.testing.assert_array_equal(call(text, "main"), WEIGHTS)


@pytest.mark.parametrize("ending", ["0", "zz", "é0"])
def test_weights_that_end_badly(ending):
    text = _constant(f'dense<"0x{WEIGHTS.tobytes().hex()}{ending}">', "tensor<70001xi32>")
    assert "not hexadecimal" in failure_of(text)[2]
