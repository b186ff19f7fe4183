import pytest

from support.model_programs import (
    ARM,
    COUNT,
    EXTERN,
    HAL,
    SOURCE,
    STREAM,
    TWO_VARIANTS,
    VARIANT,
    VULKAN,
    X86,
    assert_fault,
    assert_quiet,
    changed,
    fixed,
    problems,
    with_helper,
)

FEATURES = "spirv:v1.3,cap:Shader"


def info(sizes):
    return f"translation_info = #iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline {sizes}>"


def launched(program, sizes):
    return changed(program, "@blend() {", f"@blend() attributes {{{info(sizes)}}} {{")


@pytest.mark.parametrize("program", [HAL, SOURCE, STREAM, TWO_VARIANTS])
def test_a_triple_for_another_architecture(program):
    text = changed(program, "x86_64-none-elf", "riscv64-none-elf")
    assert_fault(text, "target/triple-differs-from-format", "riscv64-none-elf", "is for riscv_64")


def test_a_target_of_two_executables_is_reported_once():
    second = f"hal.executable private @more {{ {VARIANT} }}\nfunc.func @main"
    text = changed(HAL, "func.func @main", second, "x86_64-none-elf", "aarch64-none-elf")
    assert_fault(text, "target/triple-differs-from-format", "aarch64-none-elf")


@pytest.mark.parametrize("triple", ["x86_64-unknown-linux-gnu", "amd64-pc-windows", "vendor-specific"])
def test_triples_that_fit_or_are_not_known(triple):
    assert_quiet(changed(HAL, "x86_64-none-elf", triple))


def test_a_format_that_no_loader_knows():
    assert (
        fixed(assert_fault(changed(HAL, "elf-x86_64", "elf-x86-64"), "target/unknown-format", "embedded-elf-x86-64"))
        == HAL
    )


def test_no_variant_for_the_device():
    assert_fault(
        changed(HAL, "target(#target)", f"target({ARM})"), "target/not-on-device", ARM, "loads embedded-elf-x86_64"
    )
    assert_fault(changed(HAL, '"local"', '"vulkan"'), "target/not-on-device", "#target", 'a "vulkan" device cannot')


def test_a_dispatch_that_names_only_a_variant_for_another_device():
    text = changed(TWO_VARIANTS, "::@x86::", "::@arm::")
    assert_quiet(text)
    assert_fault(changed(text, "[#arm, #target]", "[#target]"), "target/not-on-device", "@kernels::@arm::@blend")


def test_devices_in_globals_all_count():
    text = changed(
        HAL,
        "target(#target)",
        f"target({ARM})",
        " attributes {hal.device.targets = [#device]} {",
        " {\nutil.global private @a = #device",
    )
    assert_fault(text, "target/not-on-device", ARM)
    for other in (f'#hal.device.target<"local", [{ARM}]> : !hal.device', '#hal.device.alias<"local"> : !hal.device'):
        assert_quiet(changed(text, "func.func @main", f"util.global private @b = {other}\nfunc.func @main"))


def test_objects_for_no_target_of_the_device():
    assert_fault(
        changed(EXTERN, '"vulkan", [#target]', f'"local", [{X86}]'), "target/not-on-device", "hal.dispatch.extern"
    )


@pytest.mark.parametrize(
    ("own", "says"),
    [
        (f", {info('workgroup_size = [4, 1, 1]')}", "workgroup_size = [4, 1, 1]"),
        (f", {info('workgroup_size = [1]')}", "workgroup_size = [1],"),
        (f", {info('workgroup_size = [1, 1, 1] subgroup_size = 32')}", "has no subgroup_size"),
        ("", "@helper has no workgroup_size"),
    ],
)
def test_functions_that_stay_apart_need_one_size(own, says):
    helper = f"func.func private @helper() attributes {{no_inline{own}}} {{ return }}"
    text = launched(with_helper(HAL, helper, "func.call @helper() : () -> ()"), "workgroup_size = [1, 1, 1]")
    (report,) = problems(text)
    assert report.code == "target/sizes-between-functions"
    assert says in report.message
    assert_quiet(changed(text, "no_inline", "inlined"))


def sized_export(properties):
    return launched(changed(VULKAN, COUNT, f"{COUNT} <{properties}>"), "workgroup_size = [64] subgroup_size = 32")


def test_the_function_overrides_the_sizes_of_its_export():
    written = "[32 : index, 1 : index, 1 : index]"
    assert_fault(sized_export(f"workgroup_size = {written}"), "target/size-differs-from-export", written, "[64]")
    assert_fault(sized_export("subgroup_size = 64"), "target/size-differs-from-export", "64")
    assert_quiet(sized_export("workgroup_size = [64 : index, 1 : index, 1 : index], subgroup_size = 32"))
    unsized = changed(sized_export(f"workgroup_size = {written}"), "workgroup_size = [64] subgroup_size = 32", "")
    assert_fault(unsized, "target/size-differs-from-export", written, "[1, 1, 1]")


@pytest.mark.parametrize(
    ("sizes", "code", "at"),
    [
        ("workgroup_size = [1, 1, 128]", "size-past-limit", "[1, 1, 128]"),
        ("workgroup_size = [64, 4, 1]", "size-past-limit", "[64, 4, 1]"),
        ("workgroup_size = [64] subgroup_size = 16", "size-past-limit", "16"),
        ("workgroup_size = [0, 1, 1]", "invalid-size", "[0, 1, 1]"),
        ("workgroup_size = [1, 1, 1, 1]", "invalid-size", "[1, 1, 1, 1]"),
    ],
)
def test_sizes_that_the_target_does_not_offer(sizes, code, at):
    assert_fault(launched(VULKAN, sizes), f"target/{code}", at)


@pytest.mark.parametrize(
    ("features", "code", "mended"),
    [
        ("cap:Shader", "version", FEATURES),
        ("spirv:v1.7,cap:Shader", "version", FEATURES),
        ("spirv:v1.3", "capability", FEATURES),
        ("spirv:v1.3, cap:Shader", "capability", FEATURES),
        ("spirv:v1.3,cap:Kernel", "capability", FEATURES),
        ("spirv:v1.3,cap:Shader,cap:Kernel", "capability", FEATURES),
        ("spirv:v1.0,cap:Shader", "storage-buffer", "spirv:v1.0,cap:Shader,ext:SPV_KHR_storage_buffer_storage_class"),
    ],
)
def test_spirv_features(features, code, mended):
    report = assert_fault(changed(VULKAN, FEATURES, features), f"target/spirv-{code}", features)
    assert fixed(report) == changed(VULKAN, FEATURES, mended)


def test_a_ready_made_shader_needs_no_features():
    assert_quiet(changed(EXTERN, FEATURES, "cap:Kernel"))


def test_the_older_spelling_of_a_spirv_target():
    def older(features):
        environment = f"#spirv.target_env<#spirv.vce<{features}>, #spirv.resource_limits<>>"
        return changed(VULKAN, "iree_codegen.target_info = #gpu", f"spirv.target_env = {environment}")

    assert_quiet(older("v1.0, [Shader], [SPV_KHR_storage_buffer_storage_class]"))
    assert_fault(older("v1.0, [Shader], []"), "target/spirv-storage-buffer", "v1.0, [Shader], []")
    assert_fault(older("v1.3, [Kernel], []"), "target/spirv-capability", "v1.3, [Kernel], []")
