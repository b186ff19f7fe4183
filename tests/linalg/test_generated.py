"""Seeded tensor programs, against numpy and against real IREE."""

import pytest

from support.compiling import load_in_iree
from support.tensor_generator import Program
from support.tensors import VECTORS, watch


@pytest.mark.parametrize("seed", range(40))
def test_plain_loops_match_numpy(seed):
    program = Program(seed)
    program.assert_matches(watch(program.text, *program.inputs)[0])


@pytest.mark.parametrize("seed", range(100, 112))
@pytest.mark.parametrize("optimize", [True, VECTORS])
def test_fast_schedules_match_numpy(seed, optimize):
    program = Program(seed)
    program.assert_matches(watch(program.text, *program.inputs, optimize=optimize)[0])


@pytest.mark.iree
@pytest.mark.parametrize("seed", range(200, 206))
def test_results_match_iree(seed):
    program = Program(seed, steps=6, dynamic=False, dtypes=("f4", "f4", "i4"))  # IREE cannot link an f64 tanh
    program.expected = load_in_iree(program.text)("main", *program.inputs)
    program.assert_matches(watch(program.text, *program.inputs, optimize=seed % 2 == 1)[0])
