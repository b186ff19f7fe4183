"""Each approximation keeps the bound that its docstring states, over all of f32."""

import ctypes
import math
import re

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from halflow_compiler.lower import approximations
from halflow_compiler.lower.builder import Builder
from halflow_compiler.lower.values import FLOAT, POINTER, VOID, WORD

LANES = 8
STEP = 4099  # a prime, so that the sweep meets all patterns of low bits
EDGES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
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
EXACT = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sin": np.sin,
    "cos": np.cos,
    "exp_of_negative": np.exp,
}


def evaluate(approximation, values, cpu, lanes):
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(VOID, [POINTER, WORD]), "apply")
    b = Builder(function)
    type_ = ir.VectorType(FLOAT, lanes) if lanes > 1 else FLOAT
    with b.loop(0, function.args[1], lanes) as loop:
        place = b.advance(function.args[0], FLOAT, loop.index)
        b.store(approximation(b, b.load(place, typ=type_, align=4)), place, align=4)
    b.ret_void()

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten() if cpu == "host" else ""
    machine = llvm.Target.from_default_triple().create_target_machine(features=features)
    with llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine) as engine:
        engine.finalize_object()
        results = values.copy()
        apply = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(engine.get_function_address("apply"))
        apply(results.ctypes.data, len(results))
    return results


def sweep():
    values = np.concatenate(
        [
            np.float32(EDGES),
            np.float32(np.arange(30000) * np.pi / 2),
            np.arange(0, 2**32, STEP, dtype=np.int64).astype(np.uint32).view(np.float32),
        ]
    )
    return values[: len(values) // LANES * LANES]


def errors_in_ulps(results, exact):
    with np.errstate(all="ignore"):
        rounded = exact.astype(np.float32)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(results[~finite], rounded[~finite])
        ulp = np.maximum(np.ldexp(1.0, np.frexp(exact[finite])[1] - 24), 2.0**-149)
        return np.abs(results[finite] - exact[finite]) / np.where(exact[finite] == 0, 2.0**-149, ulp)


@pytest.mark.parametrize(("cpu", "lanes"), [("host", LANES), ("baseline", 1)])
@pytest.mark.parametrize("name", EXACT)
def test_stays_within_its_stated_bound(name, cpu, lanes):
    approximation, values = getattr(approximations, name), sweep()
    if name == "exp_of_negative":
        values = -np.abs(values)
    with np.errstate(all="ignore"):
        exact = EXACT[name](values.astype(np.float64))
    results = evaluate(approximation, values, cpu, lanes)
    if name == "exp_of_negative":
        exact[(exact < 1.2e-38) & (results == 0)] = 0
    bound = float(re.search(r"within ([\d.]+) ulp", approximation.__doc__)[1])
    assert errors_in_ulps(results, exact).max() <= bound


@pytest.mark.parametrize("name", ["tanh", "erf"])
def test_odd_functions_keep_the_sign_of_zero_and_end_at_one(name):
    values = np.float32([0.0, -0.0, 20.0, -20.0, 1e30, -1e30, math.inf, -math.inf])
    results = evaluate(getattr(approximations, name), values, "host", LANES)
    assert results.tobytes() == np.float32([0.0, -0.0, 1, -1, 1, -1, 1, -1]).tobytes()
