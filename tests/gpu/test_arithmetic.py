"""The instructions of GPUs that need no other thread."""

import numpy as np
import pytest

from support.gpu import kernel, output

CONSTANTS = """
%a = arith.constant dense<[-2, 3, 1, 1]> : vector<4xi8>
%b = arith.constant dense<[5, -6, 7, 8]> : vector<4xi8>
%five = arith.constant 5 : i32
%most = arith.constant 2147483640 : i32
%half = arith.constant 0.5 : f32
%three = arith.constant 3.1 : f32
%four = arith.constant 4.0 : f32
%bytes = arith.constant 0x48C04C40 : i32
%floats = arith.constant dense<[1.0, 3.0, -1.0, 2.0]> : vector<4xf8E4M3FNUZ>
"""
SECOND = "\n%r = vector.extract %pair[1] : f32 from vector<2xf32>"


def result_of(body, element):
    text = kernel(f"{CONSTANTS}{body}\nmemref.store %r, %out[%t] : !all", threads=1, element=element, is_gfx942=True)
    return output(text, np.zeros(1, {"i32": "i4", "f32": "f4"}[element]))[0]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = spirv.SDot %a, %b : vector<4xi8> -> i32", -2 * 5 + 3 * -6 + 7 + 8),
        ("%r = spirv.UDot %a, %b : vector<4xi8> -> i32", 254 * 5 + 3 * 250 + 7 + 8),
        ("%r = spirv.SUDotAccSat %a, %b, %five : vector<4xi8> -> i32", -2 * 5 + 3 * 250 + 7 + 8 + 5),
        ("%r = spirv.SDotAccSat %a, %a, %most : vector<4xi8> -> i32", 2**31 - 1),
        ("%r = amdgpu.dot %a * %b + %five : vector<4xi8>, vector<4xi8>, i32", -2 * 5 + 3 * -6 + 7 + 8 + 5),
        ("%r = rocdl.cvt.pk.fp8.f32 %half, %three -> %five[true] : i32", 0x4C380005),
        ("%r = rocdl.cvt.pk.bf8.f32 %half, %three -> %bytes[false] : i32", 0x48C0463C),
    ],
)
def test_integers(body, expected):
    assert result_of(body, "i32") == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = rocdl.rcp %four f32 -> f32", 0.25),
        ("%r = rocdl.rsq %four f32 -> f32", 0.5),
        ("%r = rocdl.exp2 %four f32 -> f32", 16),
        ("%r = nvvm.rcp.approx.ftz.f %half : f32", 2),
        ("%r = rocdl.fmed3 %four, %half, %three : f32", np.float32(3.1)),
        ("%r = rocdl.cvt.f32.fp8 %bytes[1] : f32", 3),
        ("%pair = rocdl.cvt.pk.f32.bf8 %bytes[true] : vector<2xf32>" + SECOND, 4),
        ("%pair = amdgpu.ext_packed_fp8 %floats[1] : vector<4xf8E4M3FNUZ> to vector<2xf32>" + SECOND, 2),
        (
            "%new = amdgpu.packed_trunc_2xfp8 %three, undef into %floats[word 1] : f32 to vector<4xf8E4M3FNUZ> "
            "into vector<4xf8E4M3FNUZ>\n%r = amdgpu.ext_packed_fp8 %new[2] : vector<4xf8E4M3FNUZ> to f32",
            3,
        ),
    ],
)
def test_floats(body, expected):
    assert result_of(body, "f32") == expected


@pytest.mark.parametrize(
    ("function", "number", "expected"),
    [
        ("abs", "-7 : i32", 7),
        ("isnanf", "0x7FC00000 : f32", 1),
        ("isinff", "0xFF800000 : f32", 1),
        ("finitef", "0x7F800000 : f32", 0),
    ],
)
def test_nvidia_s_library(function, number, expected):
    signature = f"({number.split()[-1]}) -> i32"
    body = f"%n = arith.constant {number}\n%r = llvm.call @__nv_{function}(%n) : {signature}\nmemref.store %r, %out[%t] : !all"
    text = kernel(body, threads=1).replace("func.func", f"llvm.func @__nv_{function}{signature}\nfunc.func")
    assert output(text, np.zeros(1, "i4"))[0] == expected
