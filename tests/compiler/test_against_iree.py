"""Hand-written and generated kernels give the numbers that real IREE gives."""

import numpy as np
import pytest

from halflow_compiler.lower.core.unit import Unit
from support.compiling import FLOATS, INTEGERS, kernel_program, load_in_iree
from support.kernel_generator import generate_body
from support.kernel_snippets import SNIPPETS
from support.running import call

pytestmark = pytest.mark.iree

PROGRAMS = {
    **{name: kernel_program(body, name) for name, body in SNIPPETS.items()},
    **{f"seed_{seed}": kernel_program(generate_body(seed), f"seed_{seed}", grid=(8, 1, 1)) for seed in range(12)},
}


@pytest.fixture(scope="module")
def iree():
    return load_in_iree("".join(PROGRAMS.values()))


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("guards", [True, False], ids=["guarded", "optimized"])
def test_kernel_gives_the_results_of_iree(iree, name, guards, monkeypatch):
    if not guards:
        monkeypatch.setattr(Unit, "wants_speed", lambda *_: True)
    floats, integers = call(PROGRAMS[name], name, FLOATS, INTEGERS, guards=guards)
    expected_floats, expected_integers = iree(name, FLOATS, INTEGERS)
    assert expected_floats.any() or expected_integers.any()
    np.testing.assert_array_equal(integers, expected_integers)
    np.testing.assert_allclose(floats, expected_floats, rtol=2e-5, atol=2e-6)
