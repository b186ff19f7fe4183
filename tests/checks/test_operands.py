import pytest

from support.model_programs import (
    BARE,
    EXTERN,
    FLOW,
    HAL,
    SOURCE,
    STORE,
    STREAM,
    VULKAN,
    WORKGROUPS,
    assert_fault,
    assert_quiet,
    changed,
    fixed,
    problems,
)

WORD = "%word = hal.interface.constant.load layout(#layout) ordinal(1) : i32"


def passing(program, type_):
    return changed(
        program, "%gain: f32", f"%gain: f32, %k: {type_}", "%bits, %x", "%k, %x", "(i32, i32,", f"(i32, {type_},"
    )


@pytest.mark.parametrize("program", [HAL, SOURCE, EXTERN])
@pytest.mark.parametrize(
    ("type_", "cast"),
    [
        ("f32", "bitcast %k : f32 to i32"),
        ("i64", "trunci %k : i64 to i32"),
        ("i8", "extui %k : i8 to i32"),
        ("f16", "extui %k_i16 : i16 to i32"),
    ],
)
def test_push_constants_are_i32(program, type_, cast):
    report = assert_fault(passing(program, type_), "abi/push-constant-type", "%k", f"%k is {type_}")
    assert f"    %k_i32 = arith.{cast}\n    %r = " in fixed(report)


def test_the_cast_gets_a_name_that_is_free():
    text = changed(HAL, "%size", "%d_i32", "(%d_i32,", "(%d,", "(i32, i32,", "(index, i32,")
    assert "%d_i32_1 = arith.index_cast %d" in fixed(assert_fault(text, "abi/push-constant-type", "%d"))


def test_a_double_has_no_cast_to_one_word():
    assert assert_fault(passing(HAL, "f64"), "abi/push-constant-type", "%k").fixes == ()


@pytest.mark.parametrize("program", [HAL, VULKAN, BARE])
def test_a_constant_cannot_be_loaded_as_a_float(program):
    text = changed(
        program, WORD, changed(WORD, "%word", "%alpha", "i32", "f32"), "%alpha = arith.bitcast %word : i32 to f32", ""
    )
    report = assert_fault(text, "abi/constant-load-type", "hal.interface.constant.load", "arith.bitcast")
    assert "%alpha = arith.bitcast %alpha_i32 : i32 to f32" in fixed(report)


@pytest.mark.parametrize("type_", ["index", "i64"])
def test_a_constant_may_be_loaded_wider(type_):
    assert_quiet(changed(HAL, STORE, f"{changed(WORD, '%word', '%wide', 'i32', type_)}\n{STORE}"))


def test_a_size_and_the_bits_of_a_float_exchanged():
    text = changed(HAL, "(%size, %bits,", "(%bits, %size,")
    assert fixed(assert_fault(text, "abi/constant-meaning", "%bits", "reads constant 0 as an integer")) == HAL


def test_a_float_that_is_converted_on_one_side_and_bitcast_on_the_other():
    assert_fault(changed(HAL, "bitcast %gain", "fptosi %gain"), "abi/constant-meaning", "%bits")
    assert_quiet(changed(HAL, "bitcast %gain", "fptosi %gain", "bitcast %word", "sitofp %word"))


def with_table(type_):
    return changed(HAL, "tensor<4xi32>", f"tensor<{type_}>")


@pytest.mark.parametrize(("type_", "severity"), [("4xf32", "warning"), ("4xi8", "error"), ("4xi64", "error")])
def test_element_types_differ(type_, severity):
    assert assert_fault(with_table(type_), "abi/element-type", "%y", "sees binding 1 as i32").severity == severity


@pytest.mark.parametrize("type_", ["4xui32", "2x2xi32", "2xi64", "16xi8", "40xi32", "32xi4"])
def test_tensors_that_hold_the_bytes_of_the_subspan(type_):
    assert_quiet(with_table(type_))


@pytest.mark.parametrize("program", [STREAM, FLOW, WORKGROUPS])
def test_element_types_are_compared_without_a_layout(program):
    text = changed(
        program,
        "%x: tensor<?xf32>",
        "%x: tensor<?xf16>",
        "%zero : tensor<?xf32>",
        "%zero : tensor<?xf16>",
        ": (tensor<?xf32>",
        ": (tensor<?xf16>",
    )
    assert_fault(text, "abi/element-type", "%x", "holds f16")


def test_bytes_may_be_viewed_as_anything():
    view = "%raw = hal.interface.binding.subspan layout(#layout) binding(1) : memref<8xi8>\n%table = memref.view %raw[%c0][] : memref<8xi8> to memref<2xi32>"
    assert_quiet(
        changed(
            HAL,
            "%table = hal.interface.binding.subspan layout(#layout) binding(1) : memref<4xi32>",
            view,
            "memref<4xi32>",
            "memref<2xi32>",
        )
    )


def test_a_tensor_smaller_than_its_subspan():
    assert_fault(
        with_table("3xi32"), "abi/buffer-too-small", "%y", "has 12 bytes, but @blend sees binding 1 up to byte 16"
    )


def test_the_byte_offset_counts():
    text = changed(HAL, "%table =", "%c4 = arith.constant 4 : index\n%table =", "binding(1)", "binding(1) offset(%c4)")
    assert_fault(text, "abi/buffer-too-small", "%y", "up to byte 20")


@pytest.mark.parametrize("program", [HAL, STREAM, FLOW])
def test_sizes_that_follow_from_one_unknown_value_are_compared(program):
    def with_result_size(expression):
        return changed(
            program,
            "%r =",
            f"%m = affine.apply affine_map<(n) -> ({expression})>(%d)\n%r =",
            "-> tensor<?xf32>{%d}",
            "-> tensor<?xf32>{%m}",
        )

    assert_fault(
        with_result_size("n floordiv 2"), "abi/buffer-too-small", "%r", "with %d = 256, the result %r has 512 bytes"
    )
    assert_fault(with_result_size("n * 2"), "abi/buffer-too-large", "%r", "only the first 1024")
    assert_quiet(with_result_size("(n ceildiv 8) * 8"))


def test_sizes_that_follow_from_different_values_are_not():
    assert_quiet(changed(HAL, "arith.index_cast %d : index to i32", "arith.constant 8 : i32"))
    assert_quiet(changed(HAL, "%gain: f32", "%gain: f32, %m: index", "index_cast %d", "index_cast %m"))


def test_a_size_passed_as_a_constant_counts():
    text = changed(
        HAL,
        "arith.index_cast %d : index to i32",
        "arith.constant 8 : i32",
        "tensor.dim %x, %zero : tensor<?xf32>",
        "arith.constant 8 : index",
    )
    assert_quiet(text)
    text = changed(text, "%r =", "%m = arith.constant 7 : index\n%r =", "-> tensor<?xf32>{%d}", "-> tensor<?xf32>{%m}")
    assert_fault(text, "abi/buffer-too-small", "%r", "has 28 bytes")


def test_exchanged_tensors_are_one_mistake():
    text = changed(HAL, "%x, %y)", "%y, %x)", "tensor<?xf32>{%d}, tensor<4xi32>", "tensor<4xi32>, tensor<?xf32>{%d}")
    assert fixed(assert_fault(text, "layout/operand-order", "%y", "fits %x")) == HAL


def test_independent_mistakes_around_one_dispatch_each_get_a_report():
    text = changed(
        with_table("4xi8"),
        *("@blend ordinal(0)", "@blend ordinal(3)"),
        *("id[0]", "id[4]"),
        *("%out[%i]", "%in[%i]"),
        *("[%d]", "[%d, %d]"),
        *("(%size, %bits,", "(%size, %gain,", "(i32, i32,", "(i32, f32,"),
    )
    assert [report.code for report in problems(text)] == [
        "ordinal/export-out-of-range",
        "ordinal/grid-dimension",
        "layout/write-to-read-only",
        "dispatch/workload-count",
        "abi/push-constant-type",
        "abi/element-type",
    ]
