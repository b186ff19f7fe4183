"""The meaning of named ops and of iree_linalg_ext, with real IREE as the oracle."""

import numpy as np
import pytest

from halflow_compiler.model.structured import structured_form
from halflow_compiler.model.structured_names import ELEMENTWISE_ARITY, NAMED_OPS
from halflow_parser.incremental.source import parse
from support import running
from support.compiling import load_in_iree
from support.tensors import assert_same, check, element_of, program, sample, type_of

pytestmark = pytest.mark.iree


def named_case(name):
    """A call of a named op with a different size for each loop, and windows with strides and dilations."""
    named = NAMED_OPS[name]
    sizes = {loop: 2 + position % 3 for position, loop in enumerate(named.loops)}
    windows = [subscript for subscript in named.subscripts[0] if "+" in subscript]
    has_steps = windows and not name.endswith(("conv_1d", "conv_2d", "conv_3d"))
    strides, dilations = ([2, 1, 3], [1, 3, 2]) if has_steps else ([1] * 3, [1] * 3)
    for window, stride, dilation in zip(windows, strides, dilations, strict=False):
        place, tap = window.split("+")
        sizes[window] = (sizes[place] - 1) * stride + (sizes[tap] - 1) * dilation + 1
    count = len(named.subscripts)
    arrays = [
        sample(*(sizes[s] for s in operand), dtype="i4" if n == count - 1 or not operand else "i1", seed=n)
        for n, operand in enumerate(named.subscripts)
    ]
    steps = {"strides": strides, "dilations": dilations} if has_steps else {}
    attributes = ", ".join(
        f"{key} = dense<{n[: len(windows)]}> : tensor<{len(windows)}xi64>" for key, n in steps.items()
    )
    return f"{name} {{{attributes}}}", arrays


def function(name, call, arrays):
    """Rank-0 inputs are passed as scalars."""
    *inputs, output = arrays
    lines, names, types = [], [], []
    for n, array in enumerate(inputs):
        names.append(f"%x{n}" if array.ndim else f"%s{n}")
        types.append(type_of(array) if array.ndim else element_of(array))
        lines += [] if array.ndim else [f"%s{n} = tensor.extract %x{n}[] : {type_of(array)}"]
    result = type_of(output)
    lines.append(
        f"%r = {call} ins({', '.join(names)} : {', '.join(types)}) outs(%x{len(inputs)} : {result}) -> {result}"
    )
    parameters = ", ".join(f"%x{n}: {type_of(array)}" for n, array in enumerate(arrays))
    return f"func.func @{name}({parameters}) -> {result} {{\n" + "\n".join(lines) + f"\nreturn %r : {result}\n}}\n"


def generalized(text):
    """IREE's own spelling of the named ops as linalg.generic."""
    from iree.compiler import ir, passmanager

    with ir.Context():
        module = ir.Module.parse(text)
        passmanager.PassManager.parse("builtin.module(func.func(linalg-generalize-named-ops))").run(module.operation)
        return str(module)


def forms_of(text):
    return [form for op in parse(text).walk() if (form := structured_form(op))]


def assert_means_the_same(call, arrays):
    text = function("main", call, arrays)
    theirs = generalized(text)
    (named,), (generic,) = forms_of(text), forms_of(theirs)
    assert generic.op.name == "linalg.generic"
    assert (named.iterators, named.maps) == (generic.iterators, generic.maps)
    assert_same(running.call(text, "main", *arrays), running.call(theirs, "main", *arrays))


@pytest.mark.parametrize("name", [name for name in NAMED_OPS if "transpose" not in name and "rng" not in name])
def test_a_named_op_is_the_generic_that_iree_makes_of_it(name):
    assert_means_the_same(*named_case(name))


def test_random_fill():
    assert_means_the_same("linalg.fill_rng_2d", [np.array(-1.0), np.array(2.0), np.array(7, "i4"), sample(3, 4)])


@pytest.mark.parametrize("kind", sorted(ELEMENTWISE_ARITY))
def test_an_elementwise_kind_is_the_generic_that_iree_makes_of_it(kind):
    if "unsigned" in kind:
        inputs = [sample(7, dtype="i4", seed=n) | 1 for n in range(2)]
    else:
        inputs = [
            (abs(sample(7, seed=n)) + 1) / (0.5 if kind == "acosh" else 4) for n in range(ELEMENTWISE_ARITY[kind])
        ]
    if kind == "select":
        inputs[0] = inputs[0] > 0.5
    assert_means_the_same(f"linalg.elementwise <{kind}>", [*inputs, inputs[-1]])


ADD = "{ ^bb0(%x: f32, %y: f32): %s = arith.addf %x, %y : f32 \n iree_linalg_ext.yield %s : f32 }"
GREATER = "{ ^bb0(%x: f32, %y: f32): %g = arith.cmpf ogt, %x, %y : f32 \n iree_linalg_ext.yield %g : i1 }"
LOWEST, PLACES = np.full((3, 4), -np.inf, "f4"), np.zeros((3, 4), "i4")
CORNERS = np.int32([[1, 0], [3, 2], [1, 0]])
ATTENTION_MAPS = ", ".join(
    f"affine_map<(b, m, f, k, n) -> ({loops})>" for loops in ("b, m, f", "b, k, f", "b, k, n", "", "b, m, k", "b, m, n")
)
BY_ROW = f"indexing_maps = [{', '.join(f'affine_map<(i, j) -> ({at})>' for at in ('i, j', 'i', '', 'i, j'))}]"
EXTENSIONS = {  # the body, the inputs, and how many of the last give the results' types
    "inclusive_scan": (
        f"%r, %r1 = iree_linalg_ext.scan dimension(1) inclusive(true) ins(%a : $a) outs(%b, %c : $b, $c) {ADD} -> $b, $c",
        [sample(3, 5), sample(3, 5, seed=1), sample(3) * 0],
        2,
    ),
    "exclusive_scan": (
        f"%r, %r1 = iree_linalg_ext.scan dimension(0) inclusive(false) ins(%a : $a) outs(%b, %c : $b, $c) {ADD} -> $b, $c",
        [sample(3, 5), sample(3, 5, seed=1), sample(5)],
        2,
    ),
    "scatter": (
        f"%r = iree_linalg_ext.scatter dimension_map = [1, 0] unique_indices(false) ins(%a, %b : $a, $b) outs(%c : $c) {ADD} -> $c",
        [sample(3, 2), CORNERS, sample(3, 4, 2)],
        1,
    ),
    "gather": (
        "%r = iree_linalg_ext.gather dimension_map = [0, 1] ins(%a, %b : $a, $b) outs(%c : $c) -> $c",
        [sample(4, 3, 2), CORNERS, sample(3, 2)],
        1,
    ),
    "topk": (
        f"%r, %r1 = iree_linalg_ext.topk dimension(1) ins(%a : $a) outs(%b, %c : $b, $c) {GREATER} -> $b, $c",
        [sample(3, 40), LOWEST, PLACES],
        2,
    ),
    "topk_v2": (
        f"%r, %r1 = iree_linalg_ext.topk_v2 dimension(1) is_sorted ins(%a : $a) outs(%b, %c : $b, $c) {GREATER} -> $b, $c",
        [np.random.default_rng(0).permutation(60).reshape(3, 20).astype("f4"), LOWEST, PLACES],
        2,
    ),
    "arg_compare": (
        f"%r, %r1 = iree_linalg_ext.arg_compare dimension(1) ins(%a : $a) outs(%b, %c : $b, $c) index_base(%c5 : index) {GREATER} -> $b, $c",
        [sample(3, 40, 4), LOWEST, PLACES],
        2,
    ),
    "attention": (
        f"""%scale = arith.constant 0.5 : f32
        %r = iree_linalg_ext.attention <indexing_maps = [{ATTENTION_MAPS}]> ins(%a, %b, %c, %scale, %d : $a, $b, $c, f32, $d)
          outs(%e : $e) {{ ^bb0(%score: f32): iree_linalg_ext.yield %score : f32 }} -> $e""",
        [sample(2, 3, 4), sample(2, 5, 4), sample(2, 5, 6), sample(2, 3, 5) > -1, sample(2, 3, 6)],
        1,
    ),
    "quantize": (
        f"""%zero = arith.constant 200 : i8
        %r = iree_linalg_ext.quantize_affine <{BY_ROW}, quant_min = 190, quant_max = 255, storage_unsigned, zp_unsigned>
          ins(%a, %b, %zero : $a, $b, i8) outs(%c : $c) -> $c""",
        [sample(2, 9), np.float32([0.25, 1 / 64]), sample(2, 9, dtype="i1")],
        1,
    ),
    "dequantize": (
        f"""%zero = arith.constant -3 : i8
        %r = iree_linalg_ext.dequantize_affine <{BY_ROW}, input_unsigned> ins(%a, %b, %zero : $a, $b, i8) outs(%c : $c) -> $c""",
        [sample(2, 9, dtype="i1"), np.float16([0.3, 2]), sample(2, 9)],
        1,
    ),
    "group_mmt4d": (
        "%r = iree_linalg_ext.group_mmt4d <transposed = true> ins(%a, %b, %c, %c1, %c2 : $a, $b, $c, index, index) outs(%d : $d) -> $d",
        [sample(3, 2, 2, 1), sample(2, 2, 2, 4, 1), np.int32([2, 6]), sample(2, 3, 4, 2)],
        1,
    ),
}


@pytest.fixture(scope="module")
def iree():
    texts = (program(body, inputs, inputs[-count:]) for body, inputs, count in EXTENSIONS.values())
    return load_in_iree(
        "".join(text.replace("@main", f"@{name}") for name, text in zip(EXTENSIONS, texts, strict=True))
    )


@pytest.mark.parametrize("name", EXTENSIONS)
def test_an_extension_op_gives_what_iree_gives(name, iree):
    body, inputs, count = EXTENSIONS[name]
    ours = running.arrays_of(running.assert_clean(running.run(program(body, inputs, inputs[-count:]), "main", *inputs)))
    for actual, expected in zip(ours, iree(name, *(array.copy() for array in inputs)), strict=True):
        assert_same(actual, expected, 1e-5)


def test_a_grouped_product_replaces_only_the_rows_that_an_expert_covers():
    """IREE compiles this form only by making the tiled one of it."""
    body = "%r = iree_linalg_ext.group_matmul ins(%a, %b, %c, %c1 : $a, $b, $c, index) outs(%d : $d) -> $d"
    rows, weights, old = sample(7, 3), sample(3, 3, 4), sample(7, 4)
    expected = np.concatenate([rows[:2] @ weights[0], rows[2:6] @ weights[2], old[6:]])
    check(body, [rows, weights, np.int64([3, 3, 7]), old], expected)
