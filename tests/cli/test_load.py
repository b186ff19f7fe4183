"""`halflow.load`."""

import ml_dtypes
import numpy as np
import pytest

import halflow
from support.kernels import DOUBLE_IN_C, each_element, write_c_program

SWAP = """func.func @swap.two(%x: tensor<?x2xbf16>, %k: index) -> (index, tensor<?x2xbf16>) {
  return %k, %x : index, tensor<?x2xbf16>
}"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "k.mlir").write_text(text)
        return halflow.load(tmp_path / "k.mlir")

    return load


def test_arrays_of_any_layout(load):
    module, x = load(each_element(in_place=True)), np.arange(40, dtype=">f4")[::-2]
    result = module.main(x)
    np.testing.assert_array_equal(result, 2 * x)
    assert result.flags.writeable and x[0] == 39
    assert module.main([1, 2.5]).tolist() == [2, 5]


def test_several_results_and_odd_names(load):
    x = np.asfortranarray(np.arange(6).reshape(3, 2).astype(ml_dtypes.bfloat16))
    k, same = load(SWAP)["swap.two"](x, -3)
    assert k == -3 and same.dtype == x.dtype and same.tolist() == x.tolist()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((np.ones(2),), r"input 0 of @main \(%x: \?xf32\): 2xf64 is given"),
        ((), "takes 1 input"),
        (("text",), "input 0 of @main: an array of str"),
    ],
)
def test_a_wrong_argument_is_named(load, arguments, words):
    with pytest.raises(halflow.RunError, match=words):
        load(each_element()).main(*arguments)


def test_a_missing_function(load):
    with pytest.raises(AttributeError, match="no function @other; it has main"):
        load(each_element()).other()


def test_a_crash_raises_and_the_next_call_works(tmp_path):
    _, path = write_c_program(tmp_path, "if (x[0] < 0) *(volatile int *)8 = 1;" + DOUBLE_IN_C)
    module = halflow.load(path)
    with pytest.raises(halflow.RunError, match="null pointer") as raised:
        module.main(np.float32([-1]))
    assert raised.value.reports[0].code == "run/crash"
    assert module.main(np.float32([1])).tolist() == [2]


def test_a_guard_warns_at_the_call(load):
    with pytest.warns(halflow.RunWarning, match="run/unwritten") as caught:
        load(each_element(rounding="floordiv")).main(np.ones(9, "f4"))
    assert caught[0].filename == __file__
