"""Which tensors get memory, and for how long."""

import numpy as np
import pytest

from support import running
from support.tensors import check, program, sample

X, ROW = sample(4, 6), sample(6)
ADD_ROW = """
  %e = tensor.empty() : $a
  %spread = linalg.broadcast ins(%b : $b) outs(%e : $a) dimensions = [0]
  %sum = linalg.elementwise <add> ins(%a, %spread : $a, $a) outs(%e : $a) -> $a
"""


@pytest.mark.parametrize("optimize", [False, True])
def test_a_chain_with_a_broadcast_allocates_its_result_alone(optimize):
    body = f"""{ADD_ROW}
      %half = arith.constant dense<0.5> : $a
      %scaled = arith.mulf %sum, %half : $a
      %r = linalg.map {{ math.exp }} ins(%scaled : $a) outs(%e : $a)
    """
    assert check(body, [X, ROW], np.exp((X + ROW) * 0.5), optimize=optimize).sizes == [X.nbytes]


def test_a_value_with_several_uses_in_one_chain_is_fused():
    body = f"{ADD_ROW} %t = math.tanh %sum : $a \n %u = arith.mulf %t, %t : $a \n %r = arith.addf %u, %sum : $a"
    assert check(body, [X, ROW], np.tanh(X + ROW) ** 2 + (X + ROW)).sizes == [X.nbytes]


def test_producers_and_consumers_fuse_with_a_reduction():
    body = f"""{ADD_ROW}
      %zero = arith.constant dense<0.0> : $r
      %total = linalg.reduce {{ arith.addf }} ins(%sum : $a) outs(%zero : $r) dimensions = [1]
      %r = math.absf %total : $r
    """
    assert check(body, [X, ROW], abs((X + ROW).sum(1))).sizes == [4 * 4]


def test_slices_and_transposes_fuse():
    body = """
      %e = tensor.empty() : tensor<6x4xf32>
      %n = arith.negf %a : $a
      %t = linalg.transpose ins(%n : $a) outs(%e : tensor<6x4xf32>) permutation = [1, 0]
      %r = tensor.extract_slice %t[1, 2] [3, 1] [2, 1] : tensor<6x4xf32> to $r
    """
    assert check(body, [X], -X.T[1::2, 2]).sizes == [3 * 4]


def test_the_parts_of_a_concatenation_are_computed_in_place():
    body = "%n = arith.negf %a : $a \n %m = math.absf %a : $a \n %r = tensor.concat dim(1) %n, %m : ($a, $a) -> $r"
    assert check(body, [X], np.hstack([-X, abs(X)])).sizes == [2 * X.nbytes]


def test_a_dear_producer_is_not_repeated_for_a_broadcast():
    body = """
      %e = tensor.empty() : $a
      %power = math.exp %b : $b
      %spread = linalg.broadcast ins(%power : $b) outs(%e : $a) dimensions = [0]
      %r = arith.addf %a, %spread : $a
    """
    assert check(body, [X, ROW], X + np.exp(ROW)).sizes == [ROW.nbytes, X.nbytes]


def test_a_value_that_two_results_need_is_computed_once():
    body = "%t = math.tanh %a : $a \n %r = arith.negf %t : $a \n %r1 = math.absf %t : $a"
    assert check(body, [X], -np.tanh(X), abs(np.tanh(X))).sizes == [X.nbytes] * 3


def test_reads_at_different_places_do_not_multiply_the_code():
    size, lines = 2**16, ["%v0 = arith.negf %a : $a"]
    for level in range(16):
        whole, half = (f"tensor<{size >> n}xf32>" for n in (level, level + 1))
        lines.append(f"%same{level} = tensor.cast %v{level} : {whole} to {whole}")
        lines += [
            f"%half{level}_{n} = tensor.extract_slice %same{level}[{n}] [{size >> level + 1}] [2] : {whole} to {half}"
            for n in (0, 1)
        ]
        lines.append(f"%v{level + 1} = arith.addf %half{level}_0, %half{level}_1 : {half}")
    x = sample(size)
    assert len(check("\n".join(lines).replace("%v16", "%r"), [x], -x.sum(keepdims=True)).sizes) == 17


def test_a_long_chain_runs_in_two_buffers():
    steps = "\n".join(f"%v{n + 1} = arith.addf %v{n}, %a : $a" for n in range(1500))
    memory = check(f"%v0 = arith.negf %a : $a \n {steps} \n %r = math.absf %v1500 : $a", [X], abs(X * 1499))
    assert memory.peak == 2 * X.nbytes


def test_a_long_body_does_not_recurse():
    steps = "\n".join(f"%v{n + 1} = arith.addf %v{n}, %v0 : f32" for n in range(3000))
    body = (
        f"%r = linalg.map ins(%a : $a) outs(%a : $a) (%v0: f32, %out: f32) {{ {steps} \n linalg.yield %v3000 : f32 }}"
    )
    check(body, [X], X * 3001)


def test_a_tiled_loop_updates_its_tensor_in_place():
    body = """
      %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %a) -> $a {
        %row = tensor.extract_slice %t[%i, 0] [1, 6] [1, 1] : $a to tensor<6xf32>
        %new = arith.addf %row, %b : $b
        %next = tensor.insert_slice %new into %t[%i, 0] [1, 6] [1, 1] : tensor<6xf32> into $a
        scf.yield %next : $a
      }
    """
    assert check(body, [X, ROW], X + ROW).sizes.count(X.nbytes) == 1


def test_a_fused_value_is_traced_on_request():
    text = program("%n = arith.negf %a : $a \n %r = math.absf %n : $a", [ROW], [ROW])

    def traced(**fields):
        outcome = running.run(text, "main", "6xf32=2", trace=True, **fields)
        return {value.name: value.value and value.value.text for value in outcome.values}

    assert traced()["%n"] is None
    assert traced(materialize=(text.index("%n"),))["%n"] == "6xf32=-2 -2 -2 -2 -2 -2"
