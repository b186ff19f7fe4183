import pytest

from support.model_programs import (
    BARE,
    EXTERN,
    FLOW,
    HAL,
    LAYOUT,
    OLD,
    SOURCE,
    STORE,
    STREAM,
    WORKGROUPS,
    WRITABLE,
    assert_fault,
    assert_quiet,
    changed,
    fixed,
    problems,
)

SECOND = "hal.executable.export public @other ordinal({}) layout(#layout)\nbuiltin.module {{\nfunc.func @other() {{ return }}"


def two_exports(program, first, second):
    return changed(program, "@blend ordinal(0)", f"@blend ordinal({first})", "builtin.module {", SECOND.format(second))


@pytest.mark.parametrize("program", [HAL, SOURCE])
def test_duplicate_export_ordinals_are_renumbered(program):
    report = assert_fault(two_exports(program, 0, 0), "ordinal/duplicate-export", "0", "@other and @blend both claim")
    assert report.fixes[0].keeps_meaning
    assert fixed(report) == two_exports(program, 0, 1)


def test_the_duplicate_that_is_out_of_place_is_blamed():
    assert_fault(two_exports(HAL, 1, 1), "ordinal/duplicate-export", "1", "@blend and @other both claim")


@pytest.mark.parametrize("ordinal", ["2", "-1"])
def test_export_ordinal_out_of_range(ordinal):
    report = assert_fault(two_exports(HAL, 0, ordinal), "ordinal/export-out-of-range", ordinal, "has 2 exports")
    assert fixed(report) == two_exports(HAL, 0, 1)


def test_ordinals_may_be_absent_or_out_of_order():
    assert_quiet(two_exports(HAL, 1, 0))
    assert_quiet(changed(HAL, "@blend ordinal(0)", "@blend"))
    assert_quiet(changed(EXTERN, "ordinal(0)", "ordinal(7)"))


@pytest.mark.parametrize("program", [HAL, SOURCE, BARE])
def test_constant_past_the_layout(program):
    report = assert_fault(
        changed(program, "ordinal(1)", "ordinal(2)"), "ordinal/constant-past-layout", "2", "constant 1"
    )
    assert fixed(report) == program


@pytest.mark.parametrize("program", [HAL, SOURCE, BARE, OLD])
def test_binding_past_the_layout(program):
    report = assert_fault(
        changed(program, "binding(2)", "binding(3)"), "ordinal/binding-past-layout", "3", "3 bindings"
    )
    assert fixed(report) == program


def test_an_older_constant_load_is_held_to_the_layout_of_its_export():
    assert_fault(changed(OLD, "load[1]", "load[5]"), "ordinal/constant-past-layout", "5")


def test_an_older_layout_may_number_its_bindings_sparsely():
    assert_quiet(changed(OLD, "<2, storage_buffer>", "<7, storage_buffer>", "binding(2)", "binding(7)"))


@pytest.mark.parametrize(("written", "first"), [("constants = 1, ", "1"), ("", "0")])
def test_a_layout_with_too_few_constants_is_one_mistake(written, first):
    report = assert_fault(changed(HAL, "constants = 2, ", written), "ordinal/constant-past-layout", first)
    assert fixed(report) == HAL


def test_the_count_changes_in_every_inline_copy_of_the_layout():
    inline = changed(HAL, f"#layout = {LAYOUT}", "", "#layout", LAYOUT.removeprefix("#hal.pipeline.layout"))
    assert fixed(problems(changed(inline, "constants = 2", "constants = 1"))[0]) == inline


def test_a_layout_with_too_few_bindings_is_one_mistake():
    assert_fault(changed(HAL, f", {WRITABLE}", ""), "ordinal/binding-past-layout", "2")


@pytest.mark.parametrize(
    ("old", "new"), [("ordinal(1)", "ordinal(0)"), ("binding(1)", "binding(0)"), ("binding(2)", "binding(0)")]
)
def test_a_slot_taken_twice_while_another_is_idle(old, new):
    assert fixed(assert_fault(changed(HAL, old, new), "ordinal/repeated-slot", "0", "never uses")) == HAL


def test_a_slot_may_be_taken_twice_when_none_is_idle():
    assert_quiet(changed(HAL, STORE, f"%again = hal.interface.constant.load layout(#layout) ordinal(0) : i32\n{STORE}"))


@pytest.mark.parametrize("program", [HAL, BARE, STREAM])
def test_grid_dimension(program):
    assert_fault(changed(program, "id[0]", "count[3]"), "ordinal/grid-dimension", "3")
    assert_quiet(changed(program, "id[0]", "count[2]"))


@pytest.mark.parametrize("program", [HAL, SOURCE, STREAM])
def test_the_id_of_a_dimension_that_the_grid_does_not_use(program):
    text = changed(program, "id[0]", "id[1]")
    assert fixed(assert_fault(text, "ordinal/idle-dimension", "1", "spreads its workgroups over x")) == program
    assert_quiet(changed(text, "%items, %one, %one", "%one, %items, %one"))
    assert_quiet(changed(text, "%items, %one, %one", "%one, %one, %one"))
    assert_quiet(changed(text, STORE, f"%gx = hal.interface.workgroup.id[0] : index\n{STORE}"))


@pytest.mark.parametrize("program", [FLOW, WORKGROUPS])
def test_workload_ordinal_past_the_count_region(program):
    assert_fault(changed(program, "%length, 0", "%length, 1"), "ordinal/workload-past-count-region", "1", "has 1 value")
