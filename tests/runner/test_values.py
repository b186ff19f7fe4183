"""Reading, printing and comparing values."""

import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halflow_parser.ir.types import F32, I32, TensorType
from halflow_runner.discovery.runnables import Parameter
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.values import arrays
from halflow_runner.values.arguments import read_arguments
from halflow_runner.values.comparing import first_difference, tolerance_for
from halflow_runner.values.reading import ValueReader
from halflow_runner.values.showing import measure, spell, summarize


def read(text, folder=Path()):
    return ValueReader(folder).read(text, F32)


# What iree-run-module 3.14 prints for each input.
@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("2x2x2xf32=1 2 3 4 5 6 7 8e10", "2x2x2xf32=[[1 2][3 4]][[5 6][7 8E+10]]"),
        ("2x2xi32=[[1 2][3 4]]", "2x2xi32=[1 2][3 4]"),
        ("f32=2.5", "f32=2.5"),
        ("f32", "f32=0"),
        ("3xf32=1", "3xf32=1 1 1"),
        ("2xf32", "2xf32=0 0"),
        ("2xf32=", "2xf32=0 0"),
        ("0xf32", "0xf32="),
        ("2x0xf32", "2x0xf32=[][]"),
        ("0x2xf32", "0x2xf32="),
        ("3xf16=nan -inf -nan", "3xf16=NAN -INF -NAN"),
        ("2xbf16=1.1,2", "2xbf16=1.10156 2"),
        ("2xi1=01 00", "2xi1=01 00"),
        ("2xi8=200 -3", "2xi8=-56 -3"),
        ("2xui8=200 3", "2xui8=200 3"),
        ("2xsi16=-1 0x10", "2xsi16=-1 16"),
        ("2xi32=010 0xffffffff", "2xi32=8 -1"),
        ("2xf8E4M3FN=1 2.5", "2xf8E4M3FN=1 2.5"),
        ("2xf64=0x1p3 -0", "2xf64=8 -0"),
        ("2xf32=0.00001 123456789", "2xf32=1E-05 1.23457E+08"),
    ],
)
def test_values_print_as_in_iree(text, printed):
    assert spell(read(text), 1024) == printed


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("6xf32=1", "6xf32=1 1 1 1..."),
        ("3x3xf32=1", "3x3xf32=[1 1 1][1...][...]"),
        ("2x2x2xi32=1", "2x2x2xi32=[[1 1][1 1]][[...][...]]"),
        ("4xf32=1", "4xf32=1 1 1 1"),
    ],
)
def test_long_values_are_cut_as_in_iree(text, printed):
    assert spell(read(text), 4) == printed


def test_rows_past_the_cut_do_not_flood():
    assert len(spell(read("1000x1000x100x2xi8"), 1024)) < 30_000


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        (' "2x2xf32 = [[1, 2],\n [3., +4E0]]" ', "2x2xf32=[1 2][3 4]"),
        ("2xf32='NaN Infinity'", "2xf32=NAN INF"),
        ("3xi1=true 0 1", "3xi1=01 00 01"),
        ("2xi32=1e3 2.0", "2xi32=1000 2"),
        ("2xindex=1 -2", "2xi64=1 -2"),
        ("2xcomplex<f32>=(1,2) (3,-4)", "2xcf64=(1,2) (3,-4)"),
        ("3xi4=7 -8 15", "3xi4=7 -8 -1"),
        ("2xi64=9223372036854775807 -9223372036854775808", "2xi64=9223372036854775807 -9223372036854775808"),
        ("-1e-3", "f32=-0.001"),
        ("0x10", "f32=16"),
        ("inf", "f32=inf"),
        ("2e6", "f32=2e+06"),
        ("2xcf64=0000004000004040 0000803F00004040", "2xcf64=(2,3) (1,3)"),
        ("2xf32=+1 +2", "2xf32=1 2"),
        ("(null)", "f32=0"),
    ],
)
def test_rough_spellings(text, printed):
    assert spell(read(text), 1024) == printed


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("3xf32=1 2", "3xf32 has 3 elements, but 2 are given"),
        ("2xf32=1 two", "`two` is not a number"),
        ("2xi32=1.5", "`1.5` is not a whole number"),
        ("2xi8=300", "`300` does not fit in i8"),
        ("2xsi8=200", "`200` does not fit in si8"),
        ("2xf32=1 1e40", "`1e40` does not fit in f32"),
        ("2xf16=inf 70000", "`70000` does not fit in f16"),
        ("2xf8E4M3FN=500", "`500` does not fit in f8E4M3FN"),
        ("2xf4E2M1FN=100", "`100` does not fit in f4E2M1FN"),
        ("x.npy", "did you mean `@x.npy`?"),
        ("2xui8=-1", "does not fit in ui8"),
        ("2xfloat=1", "`float` is not an element type"),
        ("?xf32=1", "each size must be a number"),
        ("-2xf32=1", "each size must be a number"),
        ("1 2 3", "neither one number nor a typed value"),
        ("", "neither one number nor a typed value"),
        ("1000000x1000000xf32=1", "takes 4 TB, but the buffers of a run are limited to"),
        ("@missing.npy", "there is no file"),
        ("@data.bin", "4xf32=@data.bin"),
    ],
)
def test_mistakes_are_named(text, words):
    with pytest.raises(RunRefusal) as raised:
        read(text)
    assert words in str(raised.value)


@given(
    st.lists(
        st.sampled_from([*"0129x=@+-.e[], \0é&<>", "f32", "i1", "ui4", "bf16", "cf64", "f8E", "nan", ".npy", "9" * 30])
    )
)
def test_any_text_is_read_or_refused(parts):
    try:
        assert spell(read("".join(parts)), 8)
    except RunRefusal as error:
        assert str(error)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">i2", "?", "<c8", ">f8", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_order(tmp_path, dtype, order):
    data = np.arange(6).reshape(2, 3).astype(dtype, order=order)
    np.save(tmp_path / "é x.npy", data)
    tensor = read("@é x.npy", tmp_path).to_tensor()
    np.testing.assert_array_equal(np.load(io.BytesIO(arrays.npy_bytes(arrays.from_tensor(tensor)))), data)


def test_npy_is_never_unpickled(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}], object))
    with pytest.raises(RunRefusal, match="never unpickled"):
        read("@x.npy", tmp_path)


@pytest.mark.parametrize("length", [0, 7, 60, 130])
def test_truncated_npy(tmp_path, length):
    np.save(tmp_path / "x.npy", np.ones(4))
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:length])
    with pytest.raises(RunRefusal, match=r"x\.npy is not a usable"):
        read("@x.npy", tmp_path)


def test_several_arrays_in_one_npy(tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        np.save(file, np.int32([1]))
        np.save(file, np.int32([2, 3]))
    reader = ValueReader(tmp_path)
    assert [spell(reader.read(text, F32), 8) for text in ("@x.npy", "+x.npy")] == ["1xi32=1", "2xi32=2 3"]


def test_raw_file(tmp_path):
    np.float32([1, 2, 3, 4]).tofile(tmp_path / "x.bin")
    assert spell(read("2x2xf32=@x.bin", tmp_path), 8) == "2x2xf32=[1 2][3 4]"
    with pytest.raises(RunRefusal, match="has 16 bytes, but 5xf32 takes 20"):
        read("5xf32=@x.bin", tmp_path)


@pytest.mark.parametrize("text", ["3xi4=7 -8 1", "5xui2=0 1 2 3 1", "3xi1=1 0 1", "2x2xbf16=1 2 3 4", "2xi24=-1 5"])
def test_storing_and_loading(text):
    array = read(text)
    memory = np.empty(array.byte_size, np.uint8)
    arrays.store(array, memory)
    assert spell(arrays.load(memory, array.element, array.data.shape), 8) == spell(array, 8)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["4xf32"], "@f takes 2 inputs (%x: ?x2xf32, %k: i32), but 1 is given"),
        (["4xf32", "1"], "input 0 of @f (%x: ?x2xf32): 4xf32 is given, which has another shape"),
        (["4x2xf64", "1"], "input 0 of @f (%x: ?x2xf32): 4x2xf64 is given, which has another element type"),
        (
            ["1", "1"],
            "input 0 of @f (%x: ?x2xf32): a bare number is given; a tensor needs its shape and type, as in 8x2xf32=1",
        ),
        (["4x2xf32", "2.5"], "input 1 of @f (%k: i32): `2.5` is not a whole number, as i32 needs"),
    ],
)
def test_a_wrong_argument_is_named(inputs, message):
    parameters = [Parameter("%x", TensorType((None, 2), F32)), Parameter("%k", I32)]
    with pytest.raises(RunRefusal) as raised:
        read_arguments("f", parameters, inputs, ValueReader(Path()))
    assert str(raised.value) == message


@pytest.mark.parametrize(
    ("text", "summary"),
    [
        ("8xf32=96", "8xf32=96 96 96 96 96 96 96 96"),
        ("64x64xf32=2", "64x64xf32=2 (all)"),
        ("20xf32=nan", "20xf32 20 NaN"),
        ("20xf32=nan 1 " + "2 " * 18, "20xf32 1 NaN, 1..2 mean 1.95"),
    ],
)
def test_summaries(text, summary):
    assert summarize(read(text)) == summary


def test_statistics_leave_out_what_is_not_finite():
    data = np.tile(np.float32([1, 3, np.nan, -np.inf]), 100_000)
    found = measure(arrays.Array(data, F32))
    assert (found.minimum, found.maximum, found.mean) == (1, 3, 2)
    assert (found.nan_count, found.infinity_count) == (100_000, 100_000)


@pytest.mark.parametrize(
    ("actual", "expected", "difference"),
    [
        ("2xf32=1.00005 nan", "2xf32=1 nan", None),
        ("2xf32=1000.005 inf", "2xf32=1000 inf", None),
        ("1xbf16=1.0078125", "1xbf16=1", None),
        ("2x2xf32=1 2 3.001 5", "2x2xf32=1 2 3 4", "element [1, 0] is 3.001, expected 3 (2 of 4 elements differ)"),
        ("1xf32=nan", "1xf32=1", "element 0 is NAN, expected 1"),
        ("1xf32=1", "1xf32=inf", "element 0 is 1, expected INF"),
        ("1xi32=1000001", "1xi32=1000000", "element 0 is 1000001, expected 1000000"),
    ],
)
def test_comparing(actual, expected, difference):
    actual, expected = read(actual), read(expected)
    assert first_difference(actual, expected, tolerance_for(actual.element)) == difference
