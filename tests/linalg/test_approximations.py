"""Each approximation keeps the bound that its docstring states, over all of f32."""

import ctypes
import math
import re
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from halflow_compiler.lower.llvm.approximations import APPROXIMATIONS
from halflow_compiler.lower.llvm.approximations.exponentials import exp_of_negative
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import FLOAT, POINTER, VOID, WORD

LANES = 8
STEP = 4099  # a prime, so that the sweep meets all patterns of low bits
EDGES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    1.0000001,
    0.99999994,
    -0.99999994,
    89.41598,
    89.41599,
    math.inf,
    -math.inf,
    math.nan,
    88.72283,
    88.72284,
    -87.33655,
    -103.97,
    -103.98,
    1e-45,
    3.4e38,
]
FUNCTIONS = {name.removeprefix("math."): function for name, function in APPROXIMATIONS.items()}
FUNCTIONS["exp_of_negative"] = exp_of_negative
_ARCS = ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
EXACT = {
    **{name: getattr(np, f"arc{name[1:]}" if name in _ARCS else name, None) for name in FUNCTIONS},
    "erf": np.vectorize(math.erf),
    "exp_of_negative": np.exp,
    "powf": np.power,
}
BINARY = ["atan2", "powf"]
on_each_cpu = pytest.mark.parametrize(("cpu", "lanes"), [("host", LANES), ("baseline", 1)])


def evaluate(name, *operands, cpu="host", lanes=LANES):
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(VOID, [POINTER, WORD]), "apply")
    b = Builder(function)
    rows, length = function.args
    type_ = ir.VectorType(FLOAT, lanes) if lanes > 1 else FLOAT
    with b.loop(0, length, lanes) as loop:
        places = [b.advance(rows, FLOAT, b.plus(loop.index, b.times(length, n))) for n in range(len(operands))]
        b.store(FUNCTIONS[name](b, *(b.load(place, typ=type_, align=4) for place in places)), places[0], align=4)
    b.ret_void()

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten() if cpu == "host" else ""
    machine = llvm.Target.from_default_triple().create_target_machine(features=features)
    with llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine) as engine:
        engine.finalize_object()
        count = len(operands[0])
        results = np.pad(np.float32(operands), ((0, 0), (0, -count % lanes)))
        apply = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(engine.get_function_address("apply"))
        apply(results.ctypes.data, results.shape[1])
    return results[0, :count]


def sweep():
    return np.concatenate(
        [
            np.float32(EDGES),
            np.float32(np.arange(30000) * np.pi / 2),
            np.arange(0, 2**32, STEP, dtype=np.int64).astype(np.uint32).view(np.float32),
        ]
    )


def pairs():
    """All edges with each other, any floats, and those whose power or angle is neither 0, 1 nor infinite."""
    chance, count = np.random.default_rng(0), 100_000
    edges = np.reshape(np.meshgrid(*[[*EDGES, -1e-45, 0.5, -0.5, 2, -2, 3, -3, 2**24 - 1, 2**24]] * 2), (2, -1))
    anything = chance.integers(0, 2**32, (2, count), dtype=np.uint32).view(np.float32)
    bases = np.float32(np.exp2(chance.uniform(-1, 1, count) * np.exp2(chance.uniform(-20, 7, count))))
    with np.errstate(all="ignore"):
        telling = [bases, chance.uniform(-150, 130, count) / np.log2(bases)]
        whole = [chance.normal(size=count), chance.integers(-30, 30, count)]
        return np.concatenate([edges, anything, telling, whole, chance.normal(size=(2, count))], 1, dtype=np.float32)


def bound_of(function):
    return float(re.search(r"within ([\d.]+) ulp", function.__doc__)[1])


def errors_in_ulps(results, exact):
    with np.errstate(all="ignore"):
        rounded = exact.astype(np.float32)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(results[~finite], rounded[~finite])
        ulp = np.maximum(np.ldexp(1.0, np.frexp(exact[finite])[1] - 24), 2.0**-149)
        return np.abs(results[finite] - exact[finite]) / np.where(exact[finite] == 0, 2.0**-149, ulp)


@on_each_cpu
@pytest.mark.parametrize("name", FUNCTIONS)
def test_stays_within_its_stated_bound(name, cpu, lanes):
    operands = pairs() if name in BINARY else [-np.abs(sweep()) if name == "exp_of_negative" else sweep()]
    with np.errstate(all="ignore"):
        # Times 1, since numpy would take a signalling NaN to the power 0 for a NaN.
        exact = EXACT[name](*np.float64(operands) * 1)
    results = evaluate(name, *operands, cpu=cpu, lanes=lanes)
    if name == "exp_of_negative":
        exact[(exact < 1.2e-38) & (results == 0)] = 0
    assert errors_in_ulps(results, exact).max() <= bound_of(FUNCTIONS[name])
    np.testing.assert_array_equal(np.signbit(results[exact == 0]), np.signbit(exact[exact == 0]))


@pytest.mark.parametrize("name", ["tanh", "erf"])
def test_odd_functions_end_at_one(name):
    assert evaluate(name, [20.0, -20.0, 1e30, -1e30, math.inf, -math.inf]).tolist() == [1, -1] * 3


@on_each_cpu
def test_whole_results_are_exact(cpu, lanes):
    def compute(name, *operands):
        return evaluate(name, *operands, cpu=cpu, lanes=lanes).tolist()

    exponents = list(range(-149, 128))
    assert compute("exp2", exponents) == [2.0**n for n in exponents]
    assert compute("log2", [2.0**n for n in exponents]) == exponents
    assert compute("log10", [10**n for n in range(11)]) == list(range(11))
    assert compute("cbrt", [n**3 for n in range(-256, 257)]) == list(range(-256, 257))
    powers = [(base, n) for base in range(-300, 301) for n in range(25) if abs(base**n) <= 2**24]
    assert compute("powf", *zip(*powers, strict=True)) == [base**n for base, n in powers]
    assert compute("powf", [n * n for n in range(4096)], [0.5] * 4096) == list(range(4096))


def test_the_manual_gives_the_same_bounds():
    manual = (Path(__file__).parents[2] / "docs/performance.md").read_text().partition("## Math approximations")[2]
    rows = re.findall(r"^\| (`.*) \| ([\d.]+) \|$", manual, re.MULTILINE)
    stated = {f"math.{name}": float(bound) for names, bound in rows for name in re.findall(r"`(\w+)`", names)}
    assert stated == {name: bound_of(function) for name, function in APPROXIMATIONS.items()}
