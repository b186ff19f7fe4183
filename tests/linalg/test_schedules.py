"""Vectors, tiles, threads and matrix kernels give what plain loops give, at sizes that leave remainders."""

import ml_dtypes
import numpy as np
import pytest

from halflow_compiler.backend import optimize
from halflow_compiler.backend.optimize import Effort
from halflow_compiler.lower.entries import program as lowering
from support import running
from support.tensors import VECTORS, check, element_of, program, sample, type_of, watch

static_and_dynamic = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


def contraction(spec, operation="contract"):
    operands = spec.replace("->", ",").split(",")
    loops = ", ".join(dict.fromkeys("".join(operands)))
    maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(operand)})>" for operand in operands)
    return f"%r = linalg.{operation} indexing_maps = [{maps}] ins(%a, %b : $a, $b) outs(%c : $c) -> $r"


def operands_of(spec, sizes, dtype="f4", result=None):
    shapes = [[sizes[loop] for loop in operand] for operand in spec.replace("->", ",").split(",")]
    types = dtype, dtype, result or dtype
    return [sample(*shape, dtype=type_, seed=n) for n, (shape, type_) in enumerate(zip(shapes, types, strict=True))]


SIZES = {"m": 103, "n": 277, "k": 401, "b": 3, "p": 5, "q": 9}


@pytest.mark.parametrize(
    ("spec", "dynamic"),
    [
        ("mk,kn->mn", False),
        ("mk,kn->mn", True),
        ("km,nk->nm", True),
        ("bmq,bnq->bmn", False),
        ("mpq,qpbn->bnm", False),
        ("mk,k->m", True),
        ("k,kn->n", True),
    ],
)
def test_contractions(spec, dynamic):
    a, b, c = operands_of(spec, SIZES)
    check(contraction(spec), [a, b, c], c + np.einsum(spec, a, b), dynamic=dynamic, optimize=True)


@pytest.mark.parametrize(
    ("dtype", "result"), [("f8", "f8"), ("f2", "f4"), ("i1", "i4"), ("i1", "i1"), ("i4", "i4"), ("i4", "i8")]
)
def test_matrix_products_of_each_type(dtype, result):
    a, b, c = operands_of("mk,kn->mn", {"m": 13, "n": 35, "k": 801}, dtype, result)
    a, b = (a * 7, b * 7) if dtype == "i1" else (a, b)
    check(contraction("mk,kn->mn"), [a, b, c], c + a.astype(result) @ b.astype(result), optimize=True)


@pytest.mark.parametrize(
    ("kept", "added"),
    [(set(), set()), ({"avx", "avx2"}, set()), ({"avx", "avx2"}, {"avx512f"})],
    ids=["sse", "avx2", "avx512f"],
)
def test_schedules_for_other_vector_widths(kept, added, monkeypatch):
    """LLVM splits vectors that this CPU cannot hold."""
    claimed = (optimize.host_features() & kept) | added
    monkeypatch.setattr(optimize, "host_features", lambda: claimed)
    for dtype, result in [("f4", "f4"), ("i1", "i4")]:
        a, b, c = operands_of("mk,nk->mn", {"m": 13, "n": 75, "k": 70}, dtype, result)
        check(contraction("mk,nk->mn"), [a, b, c], c + a.astype(result) @ b.astype(result).T, optimize=True)


@pytest.mark.parametrize("dtype", ["f4", "i1"])
def test_each_mix_of_wide_and_narrow_tiles(dtype):
    for n in (8, 17, 48, 49, 64, 81):
        a, b, c = operands_of("mk,kn->mn", {"m": 23, "n": n, "k": 21}, dtype, "f4" if dtype == "f4" else "i4")
        check(contraction("mk,kn->mn"), [a, b, c], c + a.astype(c.dtype) @ b, dynamic=True, optimize=True)


@pytest.mark.parametrize(
    ("spec", "sizes", "dtype"),
    [
        ("mk,kn->mn", {"m": 157, "n": 336, "k": 1100}, "f4"),
        ("mk,kn->mn", {"m": 5, "n": 80, "k": 33}, "i1"),
        ("bmk,bkn->bmn", {"b": 3, "m": 13, "n": 16, "k": 9}, "f8"),
        ("mk,pkn->mpn", {"m": 7, "p": 2, "n": 136, "k": 9}, "f4"),
    ],
)
def test_a_product_that_is_written_where_it_belongs_leaves_its_neighbours_alone(spec, sizes, dtype):
    a, b, part = operands_of(spec, sizes, dtype, "i4" if dtype == "i1" else dtype)
    whole, type_, element = np.pad(part, 1, constant_values=7), type_of(part), element_of(part)
    ones = [1] * part.ndim
    body = f"""%zero = arith.constant {"0" if dtype == "i1" else "0.0"} : {element}
    %empty = tensor.empty() : {type_}
    %zeros = linalg.fill ins(%zero : {element}) outs(%empty : {type_}) -> {type_}
    {contraction(spec).replace("%r", "%p").replace("%c", "%zeros").replace("$c", type_).replace("$r", type_)}
    %r = tensor.insert_slice %p into %c{ones} {list(part.shape)} {ones} : {type_} into $c"""
    check(body, [a, b, whole], np.pad(np.einsum(spec, a.astype(part.dtype), b), 1, constant_values=7), optimize=True)


@static_and_dynamic
def test_a_left_factor_that_is_read_where_it_lies(dynamic):
    a, b, c = sample(2, 700, 45), sample(37, 40), sample(300, 40)
    body = f"""%s = tensor.extract_slice %a[1, 5, 3] [1, 300, 37] [1, 2, 1] : $a to tensor<300x37xf32>
    {contraction("mk,kn->mn").replace("%a", "%s").replace("$a", "tensor<300x37xf32>")}"""
    check(body, [a, b, c], c + a[1, 5:605:2, 3:40] @ b, dynamic=dynamic, optimize=True)


@pytest.mark.parametrize(("stride", "dtype"), [(2, "f4"), (3, "i1"), (4, "f2"), (2, "f8"), (5, "f4")])
def test_lanes_that_lie_a_few_elements_apart(stride, dtype):
    x = sample(9, 255 * stride + 1, dtype=dtype)
    picked = np.ascontiguousarray(x[:, ::stride])
    body = f"""%r = linalg.generic {{iterator_types = ["parallel", "parallel"],
      indexing_maps = [affine_map<(i, j) -> (i, {stride} * j)>, affine_map<(i, j) -> (i, j)>]}}
      ins(%a : $a) outs(%b : $b) {{
    ^bb0(%x: {element_of(x)}, %y: {element_of(x)}):
      linalg.yield %x : {element_of(x)}
    }} -> $r"""
    check(body, [x, np.zeros_like(picked)], picked, optimize=True)


@pytest.mark.parametrize("size", [2, 3, 5])
def test_pooling_along_the_innermost_dimension(size):
    image, window = sample(1, 3, 41, 141), np.zeros((size, size), "f4")
    image[0, 1, 7, 20] = np.nan
    largest = np.lib.stride_tricks.sliding_window_view(image, window.shape, (2, 3))[:, :, ::2, ::2].max((4, 5))
    steps = "{strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}"
    body = f"%r = linalg.pooling_nchw_max {steps} ins(%a, %b : $a, $b) outs(%c : $c) -> $r"
    check(body, [image, window, np.full_like(largest, -np.inf)], largest, optimize=True, guards=False)


def test_unsigned_bytes_are_not_taken_for_negative():
    a, b, c = operands_of("mk,kn->mn", {"m": 8, "n": 16, "k": 9}, "i1", "i4")
    body = "%r = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : $a, $b) outs(%c : $c) -> $r"
    check(body, [a, b, c], c + a.view("u1").astype("i4") @ b.view("u1").astype("i4"), optimize=True)


@pytest.mark.parametrize(("dtype", "limit"), [("f2", 2048), (ml_dtypes.bfloat16, 256)])
def test_a_sum_of_narrow_floats_rounds_at_each_step(dtype, limit):
    a, b, c = np.ones((6, 3000), dtype), np.ones((3000, 16), dtype), np.zeros((6, 16), dtype)
    check(contraction("mk,kn->mn"), [a, b, c], np.full_like(c, limit), optimize=True)


def test_one_dynamic_program_serves_empty_and_tiny_operands():
    for m, n, k in [(0, 9, 9), (9, 0, 9), (9, 9, 0), (1, 1, 1)]:
        a, b, c = operands_of("mk,kn->mn", {"m": m, "n": n, "k": k})
        check(contraction("mk,kn->mn"), [a, b, c], c + a @ b, dynamic=True, optimize=True)


@pytest.mark.parametrize("layout", ["nhwc_hwcf", "nchw_fchw"])
def test_convolutions(layout):
    image, kernel, start = sample(2, 21, 25, 5), sample(3, 3, 5, 18), sample(2, 9, 11, 18)
    windows = np.lib.stride_tricks.sliding_window_view(image, (5, 5), (1, 2))[:, ::2, ::2, :, ::2, ::2]
    arrays = [image, kernel, start, start + np.einsum("nhwcyx,yxcf->nhwf", windows, kernel)]
    if layout == "nchw_fchw":
        orders = [(0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2), (0, 3, 1, 2)]
        arrays = [np.ascontiguousarray(array.transpose(order)) for array, order in zip(arrays, orders, strict=True)]
    window = "{strides = dense<2> : tensor<2xi64>, dilations = dense<2> : tensor<2xi64>}"
    body = f"%r = linalg.conv_2d_{layout} {window} ins(%a, %b : $a, $b) outs(%c : $c) -> $r"
    check(body, arrays[:3], arrays[3], optimize=True)


@pytest.mark.parametrize(("dtype", "dynamic"), [("i1", False), ("f2", False), ("f4", True), ("f8", False)])
def test_transposes(dtype, dynamic):
    x = sample(3, 139, 77, dtype=dtype)
    turned = np.ascontiguousarray(x.transpose(2, 0, 1))
    body = "%r = linalg.transpose ins(%a : $a) outs(%b : $b) permutation = [2, 0, 1]"
    check(body, [x, np.zeros_like(turned)], turned, dynamic=dynamic, optimize=True)


@static_and_dynamic
@pytest.mark.parametrize("dimensions", [[0], [1], [0, 1]])
def test_reductions(dimensions, dynamic):
    x = sample(67, 2349)
    start = sample(*np.delete(x.shape, dimensions))
    body = f"""
      %r = linalg.reduce {{ arith.addf }} ins(%a : $a) outs(%b : $b) dimensions = {dimensions}
      %r1 = linalg.reduce {{ arith.minimumf }} ins(%a : $a) outs(%b : $b) dimensions = {dimensions}
    """
    axes = tuple(dimensions)
    check(body, [x, start], start + x.sum(axes), np.minimum(start, x.min(axes)), dynamic=dynamic, optimize=True)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_reduction_whose_order_matters_keeps_it(axis):
    x = sample(300, 301)
    lowest, zeros = np.full(x.shape[1 - axis], -np.inf, "f4"), np.zeros(x.shape[1 - axis], "i4")
    body = f"""
      %r, %r1 = linalg.reduce ins(%a, %a : $a, $a) outs(%b, %c : $b, $c) dimensions = [{axis}]
      (%x: f32, %unused: f32, %best: f32, %place: i32) {{
        %i = linalg.index {axis} : index
        %n = arith.index_cast %i : index to i32
        %wins = arith.cmpf ogt, %x, %best : f32
        %value = arith.select %wins, %x, %best : f32
        %at = arith.select %wins, %n, %place : i32
        linalg.yield %value, %at : f32, i32
      }}
    """
    check(body, [x, lowest, zeros], x.max(axis), x.argmax(axis).astype("i4"), optimize=True)


@pytest.mark.parametrize(("axis", "dynamic", "optimize"), [(2, True, True), (1, False, True), (0, False, False)])
def test_softmax(axis, dynamic, optimize):
    x = sample(5, 37, 45) * 40
    x[1, 2, 3] = -np.inf
    powers = np.exp(x - x.max(axis, keepdims=True))
    body = f"%r = linalg.softmax dimension({axis}) ins(%a : $a) outs(%a : $a) -> $a"
    check(body, [x], powers / powers.sum(axis, keepdims=True), dynamic=dynamic, optimize=optimize)


def test_a_nan_spoils_its_row_of_a_softmax():
    x, expected = np.zeros((2, 64), "f4"), np.full((2, 64), 1 / 64, "f4")
    x[1, 5] = expected[1] = np.nan
    check(
        "%r = linalg.softmax dimension(1) ins(%a : $a) outs(%a : $a) -> $a", [x], expected, optimize=True, guards=False
    )


def test_rows_of_a_large_result_are_streamed_only_where_aligned():
    x, column = sample(1030, 2050), sample(1030)
    body = "%s = linalg.broadcast ins(%b : $b) outs(%a : $a) dimensions = [1] \n %r = arith.addf %a, %s : $a"
    check(body, [x, column], x + column[:, None], optimize=True)


def test_gathers_in_a_body():
    table, picks = sample(50, 40), abs(sample(33, 40, dtype="i4"))
    body = """
      %r = tensor.generate {
      ^bb0(%i: index, %j: index):
        %pick = tensor.extract %b[%i, %j] : $b
        %row = arith.index_cast %pick : i32 to index
        %mirrored = affine.apply affine_map<(d0) -> (39 - d0)>(%j)
        %x = tensor.extract %a[%row, %j] : $a
        %y = tensor.extract %a[%i, %mirrored] : $a
        %sum = arith.addf %x, %y : f32
        tensor.yield %sum : f32
      } : $r
    """
    check(body, [table, picks], np.take_along_axis(table, picks, 0) + table[:33, ::-1], optimize=True)


@pytest.mark.parametrize(("spec", "dynamic"), [("bmk,kn->bmn", False), ("bkm,bnk->bmn", True)])
def test_a_contraction_uses_the_matrix_kernel_and_threads(spec, dynamic):
    operands = operands_of(spec, SIZES)
    text = program(contraction(spec), operands, operands[2:], dynamic)
    code = running.run(text, "main", *operands, emit="llvm").code
    assert "@halflow.multiply.f32" in code and "@halflow.parallel" in code


@pytest.fixture
def efforts(monkeypatch):
    """Of the modules that are compiled, in their order."""
    found = []
    monkeypatch.setattr(lowering, "compile_all", lambda sources, _: found.extend(it.effort for it in sources) or {})
    return found


@pytest.mark.parametrize(
    ("size", "guards", "expected"),
    [
        (8, True, [Effort.NONE]),
        (128, True, [Effort.NONE, Effort.LIGHT]),
        (128, False, [Effort.LIGHT, Effort.LIGHT]),
        (512, True, [Effort.LIGHT, Effort.LIGHT]),
    ],
)
def test_effort_follows_the_work_and_two_products_share_one_routine(size, guards, expected, efforts):
    a = np.eye(size, dtype="f4")
    body = contraction("mk,kn->mn").replace("%r", "%p") + "\n" + contraction("mk,kn->mn").replace("%a, ", "%p, ")
    result = running.call(program(body, [a, a, a], [a], False, ""), "main", a, a, a, guards=guards)
    np.testing.assert_array_equal(result, 3 * a)
    assert efforts == expected


def test_of_two_dynamic_reductions_the_one_that_outgrows_its_data_is_optimized(efforts):
    image, window, sums = np.ones((600, 600), "f4"), np.ones((3, 3), "f4"), np.zeros((598, 598), "f4")
    for body, inputs in [
        ("%r = linalg.reduce { arith.addf } ins(%a : $a) outs(%b : $b) dimensions = [1]", [image, image[0]]),
        ("%r = linalg.conv_2d ins(%a, %b : $a, $b) outs(%c : $c) -> $r", [image, window, sums]),
    ]:
        running.call(program(body, inputs, inputs[-1:], dynamic=True), "main", *inputs)
    assert efforts == [Effort.NONE, Effort.LIGHT]


def test_a_kernel_that_is_dispatched_in_a_loop_is_optimized(efforts):
    x, tensor = np.ones((600, 600), "f4"), "!iree_tensor_ext.dispatch.tensor<readwrite:$a>"
    whole = "offsets = [0, 0], sizes = [600, 600], strides = [1, 1]"
    double = f"""flow.dispatch.workgroups(%x) : ($a) -> %x = (%t: {tensor}) {{
      %old = iree_tensor_ext.dispatch.tensor.load %t, {whole} : {tensor} -> $a
      %new = arith.addf %old, %old : $a
      iree_tensor_ext.dispatch.tensor.store %new, %t, {whole} : $a -> {tensor}
      flow.return
    }}"""
    loop = f"%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %a) -> $a {{\n%y = {double}\nscf.yield %y : $a\n}}"
    for body, factor, effort in [(f"%r = {double.replace('%x', '%a')}", 2, Effort.NONE), (loop, 8, Effort.LIGHT)]:
        np.testing.assert_array_equal(running.call(program(body, [x], [x]), "main", x), factor * x)
        assert efforts[-1] is effort


def test_the_tiles_of_many_nests_share_the_stack():
    """Unoptimized code has a place for each slot, and 300 tiles would be more than the stack holds."""
    x = sample(48, 48, dtype="f8")
    turn = "%t{0} = linalg.transpose ins(%u{1} : $a) outs(%a : $a) permutation = [1, 0]\n"
    keep = "%u{0} = util.optimization_barrier %t{0} : $a\n"
    body = "".join((turn + keep).format(n + 1, n) for n in range(301)).replace("%u0", "%a").replace("%u301", "%r")
    (result,), _ = watch(program(body, [x], [x], False, ""), x, optimize=VECTORS)
    np.testing.assert_array_equal(result, x.T)
