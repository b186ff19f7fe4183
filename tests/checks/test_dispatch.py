import pytest

from support.model_programs import (
    ARM,
    COUNT,
    EXTERN,
    FLOW,
    HAL,
    KERNEL,
    LAYOUT,
    REGION,
    SOURCE,
    STREAM,
    TWO_VARIANTS,
    TYPED_OPERANDS,
    WORKGROUPS,
    assert_fault,
    assert_quiet,
    changed,
    fixed,
    problems,
    with_helper,
)

NAMED = "@kernels::@x86::@blend"


@pytest.mark.parametrize(
    ("program", "right", "wrong", "code", "says"),
    [
        (HAL, NAMED, "@kernel::@x86::@blend", "unknown-executable", "no executable @kernel"),
        (HAL, NAMED, "@kernels::@x64::@blend", "unknown-variant", "no variant @x64"),
        (HAL, NAMED, "@kernels::@blend", "unknown-variant", "its variant must be named"),
        (HAL, NAMED, "@kernels::@x86::@blent", "unknown-export", "@kernels::@x86 has no export @blent"),
        (HAL, NAMED, "@kernels::@x86", "unknown-export", "is not an export"),
        (SOURCE, "@kernels::@blend", NAMED, "unknown-variant", "has no variants"),
        (STREAM, "@kernels::@blend", "@kernels::@mix", "unknown-export", "did you mean @kernels::@blend?"),
        (FLOW, "@kernels::@blend", "@kernels", "unknown-export", "is not an export"),
        (FLOW, "@kernels::@blend", "@main::@blend", "unknown-executable", "@main is a func.func"),
    ],
)
def test_a_path_that_leads_to_no_export(program, right, wrong, code, says):
    assert fixed(assert_fault(changed(program, right, wrong), f"dispatch/{code}", wrong, says)) == program


def test_only_the_wrong_one_of_several_paths_is_reported():
    text = changed(TWO_VARIANTS, NAMED, f"{{@kernels::@arm::@blend2, {NAMED}}}")
    assert "{@kernels::@arm::@blend, " in fixed(
        assert_fault(text, "dispatch/unknown-export", "@kernels::@arm::@blend2")
    )


def test_a_renamed_export_goes_by_its_new_name():
    renamed = changed(FLOW, "public @blend", 'public @blend as("mix")')
    text = fixed(assert_fault(renamed, "dispatch/unknown-export", "@kernels::@blend"))
    assert "@kernels::@mix" in text


def test_a_renamed_stream_export_crashes_iree():
    text = changed(STREAM, "public @blend", 'public @blend as("mix")', "::@blend", "::@mix")
    assert [report.code for report in problems(text)] == ["dispatch/renamed-stream-export"]


@pytest.mark.parametrize("op", ["export", "variant"])
def test_a_private_export_or_variant(op):
    assert (
        fixed(assert_fault(changed(HAL, f"{op} public", f"{op} private"), "dispatch/private-export", NAMED, op)) == HAL
    )


def test_an_export_that_another_variant_lacks():
    text = TWO_VARIANTS.replace("@blend", "@mix", 2)
    assert_fault(text, "dispatch/missing-from-variant", NAMED, "@arm has no export @blend")
    assert_quiet(changed(text, "[#arm, #target]", "[#target]"))


def test_variants_that_take_different_layouts():
    arm, x86 = TWO_VARIANTS.split("hal.executable.variant public @x86")
    arm = changed(
        arm, "layout(#layout)", "layout(#three)", "#layout =", f"#three = {changed(LAYOUT, '= 2', '= 3')}\n#layout ="
    )
    text = f"{arm}hal.executable.variant public @x86{x86}"
    assert_fault(text, "layout/differs-between-variants", NAMED, "takes 3 constants")


def test_a_mistake_against_several_variants_is_reported_once():
    both = f"{{@kernels::@arm::@blend, {NAMED}}}"
    assert_fault(changed(TWO_VARIANTS, f"{NAMED}[%d]", both), "dispatch/workload-count", both)


@pytest.mark.parametrize("program", [HAL, SOURCE, STREAM, FLOW])
class TestEntryFunction:
    def test_absent(self, program):
        text = changed(program, "func.func @blend", "func.func @blend_f32")
        assert fixed(assert_fault(text, "dispatch/export-without-function", "@blend", "@blend_f32?")) == program

    def test_private(self, program):
        text = changed(program, "func.func @blend", "func.func private @blend")
        assert fixed(assert_fault(text, "dispatch/entry-function", "@blend", "private")) == program

    def test_util_func(self, program):
        text = changed(program, "func.func @blend", "util.func @blend", " return\n", " util.return\n")
        assert_fault(text, "dispatch/entry-function", "util.func")


def test_an_entry_function_that_is_only_declared():
    text = changed(HAL, KERNEL, "func.func private @blend() attributes {hal.import.static}")
    assert_fault(text, "dispatch/export-without-function", "@blend", "only declared")


def test_entry_signatures():
    assert_fault(changed(HAL, "@blend()", "@blend(%a: index)"), "dispatch/entry-signature", "%a", "no arguments")
    returning = changed(HAL, "@blend()", "@blend() -> f32", " return\n", " return %v : f32\n")
    assert_fault(returning, "dispatch/entry-signature", "@blend", "returns f32")
    text = changed(STREAM, "%n: index,", "%m: memref<4xf32>, %n: index,")
    assert_fault(text, "dispatch/entry-signature", "%m", "!stream.binding")


@pytest.mark.parametrize("program", [HAL, SOURCE, EXTERN, STREAM, FLOW, WORKGROUPS, REGION])
class TestCountRegion:
    def test_surplus_workload(self, program):
        assert_fault(
            changed(program, "[%d]", "[%d, %zero]"), "dispatch/workload-count", "%zero", "takes 1 workload value"
        )

    def test_missing_workload(self, program):
        (report,) = problems(changed(program, "%items: index", "%items: index, %rows: index"))
        assert (report.code, report.help) == ("dispatch/workload-count", "pass a value for %rows in `[...]`")

    def test_two_results(self, program):
        text = program.replace(", %one : index, index", " : index").replace(", %gz : index, index", " : index")
        assert [report.code for report in problems(text)] == ["dispatch/count-results"]

    def test_two_declared_results(self, program):
        text = changed(program, "(index, index, index)", "(index, index)")
        assert_fault(text, "dispatch/count-results", "(index, index)")


def test_a_hal_export_needs_no_count_region():
    assert_quiet(changed(HAL, COUNT, ""))


def test_count_region_arguments():
    assert_fault(changed(HAL, "%device: !hal.device, ", ""), "dispatch/count-arguments", "%items", "device first")
    assert_fault(changed(HAL, "%items: index", "%items: index, %k: i32"), "dispatch/count-arguments", "%k")
    assert_quiet(changed(STREAM, "%items: index", "%device: !hal.device, %items: index"))


def test_a_grid_that_is_always_empty():
    assert_fault(changed(HAL, "%one = arith.constant 1", "%one = arith.constant 0"), "dispatch/empty-grid", "%one")


@pytest.mark.parametrize(
    ("program", "op"),
    [
        (HAL, "hal.interface.workgroup.size[0]"),
        (HAL, "hal.interface.constant.load layout(#layout) ordinal(0)"),
        (EXTERN, "hal.interface.workgroup.id[0]"),
        (STREAM, "stream.dispatch.workgroup.count[0]"),
    ],
)
def test_kernel_ops_in_a_count_region(program, op):
    name = op.split()[0].removesuffix("[0]")
    assert_fault(changed(program, "arith.constant 1", op), "dispatch/kernel-op-in-count-region", name)


def test_interface_ops_need_their_function_inlined():
    helpers = """func.func private @inner() -> index {
      %id = hal.interface.workgroup.id[0] : index
      return %id : index
    }
    func.func private @outer() -> index attributes {no_inline} {
      %id = func.call @inner() : () -> index
      return %id : index
    }"""
    text = with_helper(HAL, helpers, "%id = func.call @outer() : () -> index")
    assert_fault(text, "dispatch/interface-not-inlined", "@outer", "hal.interface.workgroup.id")
    assert_quiet(changed(text, " attributes {no_inline}", ""))


@pytest.mark.parametrize(
    ("program", "own", "other"),
    [(HAL, "hal.interface", "stream.dispatch"), (STREAM, "stream.dispatch", "flow.dispatch")],
)
def test_a_workgroup_query_of_an_earlier_dialect(program, own, other):
    text = changed(program, f"{own}.workgroup", f"{other}.workgroup")
    assert fixed(assert_fault(text, "dispatch/foreign-query", f"{other}.workgroup.id")) == program


def test_a_stream_kernel_may_use_the_hal_query():
    assert_quiet(changed(STREAM, "stream.dispatch.workgroup", "hal.interface.workgroup"))


@pytest.mark.parametrize(
    ("program", "at"),
    [(STREAM, "@kernels::@blend"), (FLOW, "@kernels::@blend"), (WORKGROUPS, "flow.dispatch.workgroups")],
)
class TestArguments:
    def test_missing_scalar(self, program, at):
        text = changed(program, "%d, %gain) :", "%d) :", "index, f32) ->", "index) ->")
        assert_fault(text, "dispatch/argument-count", at, "takes 2 scalars")

    def test_surplus_tensor(self, program, at):
        text = changed(program, "%gain) :", "%gain, %y) :", "index, f32) ->", "index, f32, tensor<4xi32>) ->")
        assert_fault(text, "dispatch/argument-count", at, "takes 2 bindings")

    def test_scalar_type(self, program, at):
        text = changed(program, "%d, %gain) :", "%d, %bits) :", "index, f32) ->", "index, i32) ->")
        assert_fault(text, "dispatch/argument-type", "%bits", "cast it to f32")


def test_scalars_in_the_wrong_order_are_one_mistake():
    text = changed(STREAM, "%d, %gain) :", "%gain, %d) :", "index, f32) ->", "f32, index) ->")
    assert fixed(assert_fault(text, "dispatch/argument-type", "%gain", "in the order")) == STREAM


def test_a_stream_kernel_takes_scalars_of_any_type_in_any_place():
    assert_quiet(
        changed(STREAM, TYPED_OPERANDS, "(%d, %gain, %x) : (index, f32, tensor<?xf32>{%d}) -> tensor<?xf32>{%d}")
    )


def with_second_result(result):
    text = changed(EXTERN, "-> tensor<?xf32>{%d}", f"-> (tensor<?xf32>{{%d}}, {result})", "%r =", "%r, %s =")
    return changed(text, ", ReadOnly", "")


def test_tied_results_keep_their_size():
    assert_quiet(with_second_result("%y as tensor<2x2xf32>"))
    assert_fault(with_second_result("%y as tensor<5xi32>"), "dispatch/tied-result", "%s", "has 20 bytes")
    assert_fault(with_second_result("%x as tensor<?x2xf32>{%d}"), "dispatch/tied-result", "%s", "2 times as large")
    assert_quiet(with_second_result("%x as tensor<?x2xf16>{%d}"))


def test_results_are_tensors():
    assert_fault(with_second_result("%bits"), "dispatch/scalar-result", "%s")
    assert_fault(with_second_result("i32"), "dispatch/scalar-result", "%s")
    assert_fault(with_second_result("%bits as tensor<i32>"), "dispatch/tied-result", "%s", "no buffer")


def test_a_half_typed_export_does_not_blame_its_dispatch():
    assert {
        report.code.partition("/")[0] for report in problems(changed(HAL, "public @blend ordinal(0)", "public "))
    } == {"syntax"}


def test_an_export_with_neither_module_nor_objects():
    text = changed(SOURCE, f"builtin.module {{\n        {KERNEL}\n      }}", "")
    assert_fault(text, "dispatch/export-without-function", "@blend", "neither a module nor objects")


def test_a_source_of_objects_needs_one_for_the_device():
    def with_objects(target):
        objects = f'#hal.executable.objects<{{{target} = [#hal.executable.object<{{path = "a.o", data = dense<0> : vector<4xi8>}}>]}}>'
        text = changed(
            SOURCE,
            f"builtin.module {{\n        {KERNEL}\n      }}",
            "",
            "@kernels {",
            f"@kernels <objects = {objects}> {{",
        )
        return [report.code for report in problems(text) if not report.code.startswith("abi/")]

    assert with_objects("#target") == []
    assert with_objects(ARM) == ["target/not-on-device"]


def test_an_export_outside_any_variant():
    text = changed(SOURCE, "hal.executable.source", "hal.executable")
    assert_fault(text, "dispatch/misplaced-export", "hal.executable.export", "hal.executable.variant")


def test_an_export_of_another_dialect():
    text = changed(STREAM, "stream.executable.export", "flow.executable.export")
    assert_fault(text, "dispatch/misplaced-export", "flow.executable.export", "belongs in a flow.executable")


def test_the_nearest_name_is_found_among_many():
    others = "\n".join(f"flow.executable private @{letter}_{n} {{}}" for letter in "az" for n in range(80))
    text = changed(FLOW, "func.func @main", f"{others}\nfunc.func @main")
    assert (
        fixed(
            assert_fault(changed(text, "@kernels::", "@kernals::"), "dispatch/unknown-executable", "@kernals::@blend")
        )
        == text
    )


def test_the_function_may_be_in_a_second_module():
    assert_quiet(changed(HAL, "builtin.module {", "builtin.module {}\nbuiltin.module {"))
