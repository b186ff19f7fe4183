"""A broken promise is named with its value, and numbers follow IREE's where they differ from the obvious."""

import pytest

from support.kernels import each_element, program
from support.running import only_report, printed, run


def scalar(body, type_="i32"):
    return f"func.func @main(%x: {type_}) -> {type_} {{\n%two = arith.constant 2 : i32\n%y = {body}\nreturn %y : {type_}\n}}"


def judged(text, kept, broken):
    assert run(text, "main", kept).reports == ()
    return only_report(run(text, "main", broken), text)[0]


@pytest.mark.parametrize(
    ("assumption", "kept", "broken", "promise"),
    [
        ("<umin = 4>", 4, 3, "umin = 4"),
        ("<umin = 0, umax = 8>", 8, 9, "umax = 8"),
        ("<udiv = 4>", 0, 6, "udiv = 4"),
        ("[<umin = 8, umax = 8, udiv = 8>, <umin = 4, umax = 4, udiv = 4>]", 4, 6, "udiv = 4"),
        ("[<umax = 8>, <umin = 2, umax = 20>]", 1, 21, "umax = 20"),
    ],
)
def test_assumptions(assumption, kept, broken, promise):
    report = judged(scalar(f"util.assume.int %x{assumption} : index", "index"), kept, broken)
    assert (report.code, report.message) == ("run/promise", f"%x is {broken}, which breaks the promise `{promise}`")


@pytest.mark.parametrize(
    ("body", "kept", "broken", "words"),
    [
        ("arith.addi %x, %two overflow<nsw> : i32", -1, 2**31 - 1, "overflows on 2147483647 and 2"),
        ("arith.subi %x, %two overflow<nuw> : i32", 2, 1, "promise `nuw`"),
        ("arith.muli %x, %two overflow<nsw, nuw> : i32", 5, 2**30, "promise `nsw`"),
        ("arith.divsi %x, %two exact : i32", -4, 3, "leaves a remainder on 3 and 2"),
    ],
)
def test_integer_flags(body, kept, broken, words):
    report = judged(scalar(body), kept, broken)
    assert (report.code, report.severity) == ("run/poison", "warning") and words in report.message


def test_float_flags():
    text = scalar("arith.maxnumf %x, %x fastmath<nnan> : f32", "f32")
    assert "gets a NaN" in judged(text, "inf", "nan").message
    assert "gets an infinity" in judged(text.replace("nnan", "fast"), "1", "inf").message
    assert "makes a NaN" in run(text.replace("maxnumf", "divf"), "main", "0").reports[0].message


def in_kernel(body):
    """`%n` is the size of the input, of up to 8 elements."""
    return program(body, in_place=True)


VIEW = "memref<?xf32, strided<[1], offset: ?>>"
LAST_FOUR = f"""%c4 = arith.constant 4 : index
%at = arith.subi %n, %c4 : index
%tail = memref.subview %x[%at] [%c4] [1] : memref<?xf32> to {VIEW}
"""


@pytest.mark.parametrize(
    ("body", "kept", "words"),
    [
        (f"%v = memref.assume_alignment %tail, 16 : {VIEW}", 8, "byte offset 4 of its buffer, which breaks"),
        ("%v = vector.load %x[%at] {alignment = 16} : memref<?xf32>, vector<4xf32>", 8, "alignment of 16"),
        ("%v = memref.cast %x : memref<?xf32> to memref<8xf32>", 8, "size 0 of %x is 5, but the cast promises 8"),
        (f"%v = memref.cast %tail : {VIEW} to memref<4xf32>", 4, "the offset of %tail is 1, but the cast promises 0"),
        ("%v = hal.interface.constant.load layout(#layout) ordinal(0) alignment(4) : i32", 8, "`alignment = 4`"),
        ("%v = hal.interface.constant.load layout(#layout) ordinal(0) values([4 : i32, 8 : i32]) : i32", 8, "[4, 8]"),
        (
            "%zero = arith.constant 0.0 : f32\n"
            "%v = vector.transfer_read %x[%c0], %zero {in_bounds = [true]} : memref<?xf32>, vector<8xf32>",
            8,
            "reads %x[5], but %x (binding 0) has 5 elements, which breaks the promise `in_bounds`",
        ),
    ],
)
def test_promises_of_a_kernel(body, kept, words):
    assert words in judged(in_kernel(LAST_FOUR + body), f"{kept}xf32", "5xf32").message


def test_the_upper_bound_of_a_workgroup_id():
    text = in_kernel("%v = hal.interface.workgroup.id[0] upper_bound 2 : index")
    assert judged(text, "16xf32", "17xf32").message.startswith("%v is 2, which breaks the promise `upper_bound = 2`")


def test_a_workload_that_is_less_than_the_kernel_says():
    text = """func.func @main(%workload: index) -> tensor<?xf32> {
      %n = arith.constant 8 : index
      %y = flow.dispatch.workgroups[%workload](%n) : (index) -> tensor<?xf32>{%n} =
          (%size: index, %out: !iree_tensor_ext.dispatch.tensor<writeonly:tensor<?xf32>>) {
        %m = iree_tensor_ext.dispatch.workload.ordinal %size, 0 : index
        %one = arith.constant 1.0 : f32
        %ones = tensor.splat %one[%m] : tensor<?xf32>
        iree_tensor_ext.dispatch.tensor.store %ones, %out, offsets = [0], sizes = [%m], strides = [1]
            : tensor<?xf32> -> !iree_tensor_ext.dispatch.tensor<writeonly:tensor<?xf32>>{%m}
        flow.return
      } count(%w: index) -> (index, index, index) {
        %x, %y, %z = iree_tensor_ext.dispatch.workgroup_count_from_slice(%w)
        flow.return %x, %y, %z : index, index, index
      }
      return %y : tensor<?xf32>
    }"""
    message = judged(text, 8, 1).message
    assert message.startswith("workload 0 is 1, but ") and message.endswith("promises that it is %size, which is 8")


def test_unique_indices():
    text = """func.func @main(%at: tensor<2xi32>) -> tensor<4xf32> {
      %ones = arith.constant dense<1.0> : tensor<2xf32>
      %zeros = arith.constant dense<0.0> : tensor<4xf32>
      %y = iree_linalg_ext.scatter dimension_map = [0] unique_indices(true)
          ins(%ones, %at : tensor<2xf32>, tensor<2xi32>) outs(%zeros : tensor<4xf32>) {
      ^bb0(%new: f32, %old: f32):
        iree_linalg_ext.yield %new : f32
      } -> tensor<4xf32>
      return %y : tensor<4xf32>
    }"""
    assert judged(text, "2xi32=3 1", "2xi32=3 3").message.startswith("updates element [3] twice")
    assert printed(text.replace("(true)", "(false)"), "main", "2xi32=3 3") == ["4xf32=0 0 0 1"]


def test_kernels_flush_denormals_but_the_host_keeps_them():
    assert printed(scalar("arith.mulf %x, %x : tensor<1xf32>", "tensor<1xf32>"), "main", "1xf32=1e-20") == ["1xf32=0"]
    assert printed(scalar("arith.mulf %x, %x : f32", "f32"), "main", "1e-20") == ["f32=9.99995e-41"]


FLOW = """func.func @main(%x: tensor<3x4xf32>, %u: tensor<2x2xf32>) -> tensor<{}xf32> {{
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %y = {}
  return %y : tensor<{}xf32>
}}"""


@pytest.mark.parametrize(
    ("op", "shape", "result"),
    [
        ("flow.tensor.slice %x[%c1, %c1 for %c2, %c2] : tensor<3x4xf32> -> tensor<2x2xf32>", "2x2", "[5 6][7 8]"),
        (
            "flow.tensor.update %u, %x[%c1, %c1] : tensor<2x2xf32> -> %x as tensor<3x4xf32>",
            "3x4",
            "[0 1 2 3][4 -1 -1 -1][-1 9 10 11]",
        ),
    ],
)
def test_flow_copies_one_range(op, shape, result):
    text = FLOW.format(shape, op, shape)
    outcome = run(text, "main", "3x4xf32=" + " ".join(map(str, range(12))), "2x2xf32=-1")
    assert outcome.results[0].text == f"{shape}xf32={result}"
    assert "copies the 4 elements from element 5 on" in only_report(outcome, text)[0].message


def test_two_results_tied_to_one_operand_each_own_their_memory():
    text = (
        each_element(in_place=True)
        .replace("%result =", "%first, %second =")
        .replace("-> %x{%n}", "-> (%x{%n}, %x{%n})")
    )
    text = text.replace("return %result", "%sum = arith.addf %first, %second : tensor<?xf32>\nreturn %sum")
    assert printed(text, "main", "3xf32=1 2 3") == ["3xf32=4 8 12"]


@pytest.mark.parametrize(
    "op",
    [
        "flow.tensor.clone %x : tensor<?xf32>{%two}",
        "flow.tensor.tie_shape %x : tensor<?xf32>{%two}",
        "flow.tensor.reshape %x : tensor<?xf32>{%two} -> tensor<?xf32>{%n}",
    ],
)
def test_the_size_that_an_op_states_for_its_operand(op):
    text = f"""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
      %c0 = arith.constant 0 : index
      %two = arith.constant 2 : index
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      %y = {op}
      return %y : tensor<?xf32>
    }}"""
    assert judged(text, "2xf32", "3xf32").message == "dimension 0 of %x is 3, but the op promises that it is %two, or 2"


def test_the_size_that_a_dispatch_states_for_its_operand():
    text = each_element().replace("tensor<?xf32>{%n}) ->", "tensor<?xf32>{%c0}) ->")
    assert judged(text, "0xf32", "3xf32").message.startswith("dimension 0 of %x is 3")


@pytest.mark.iree
def test_the_host_rounds_a_float_in_iree():
    text = "func.func @main(%x: f32) -> i32 {\n%y = arith.fptosi %x : f32 to i32\nreturn %y : i32\n}"
    assert judged(text, "2.4", "2.5").code == "run/host-rounding"
    assert [each.theirs.text for each in run(text, "main", "2.5", compare_iree=True).comparisons] == ["i32=3"]


@pytest.mark.iree
@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize(
    ("base", "exponent", "is_constant", "is_nan_in_iree"),
    [(-2, 3, True, False), (-2, -2, True, False), (-2, 4, True, True), (-2, -3, True, True), (0, 0, True, False),
     (-2, 2, False, True), (0, 0, False, True), (0, 2, False, False), (2, 5, False, False)],
)  # fmt: skip
def test_a_power_that_is_nan_in_iree(base, exponent, is_constant, is_nan_in_iree, element):
    type_ = f"tensor<2x{element}>"
    text = f"""func.func @main(%x: {type_}, %y: {type_}) -> {type_} {{
      %c = arith.constant dense<{exponent}.0> : {type_}
      %r = math.powf %x, {"%c" if is_constant else "%y"} : {type_}
      return %r : {type_}
    }}"""
    outcome = run(text, "main", f"2x{element}={base}", f"2x{element}={exponent}", compare_iree=True)
    assert ("NAN" in outcome.comparisons[0].theirs.text) == is_nan_in_iree
    assert ("run/power-base" in [report.code for report in outcome.reports]) == is_nan_in_iree
