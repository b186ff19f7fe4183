import pytest

from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.dispatches import dispatch_of, dispatches_in, dispatches_of
from halflow_compiler.model.executables import INLINE_DISPATCHES, Kind, executable_around, export_of, exports_running
from halflow_compiler.model.functions import reachable_functions
from halflow_compiler.model.interface import interface_of, subspans_behind
from halflow_compiler.model.spelling import binding_spellings, operand_type_spelling
from halflow_parser.incremental.source import SourceFile, parse
from support.model_programs import (
    BARE,
    COUNT,
    EXTERN,
    FLOW,
    HAL,
    OLD,
    READ_ONLY,
    REGION,
    SOURCE,
    STREAM,
    TWO_VARIANTS,
    VARIANT,
    WORKGROUPS,
    WRITABLE,
    changed,
    with_helper,
)


def first(text, name):
    return next(op for op in parse(text).walk() if op.name == name)


def only_dispatch(text):
    (dispatch,) = dispatches_in(parse(text))
    return dispatch


def exports_in(document):
    return [export for op in document.walk() if op.name not in INLINE_DISPATCHES and (export := export_of(op))]


def only_export(text):
    (export,) = exports_in(parse(text))
    return export


@pytest.mark.parametrize(
    ("program", "kind"),
    [
        (HAL, Kind.HAL),
        (SOURCE, Kind.SOURCE),
        (EXTERN, Kind.EXTERN),
        (STREAM, Kind.STREAM),
        (FLOW, Kind.FLOW),
        (WORKGROUPS, Kind.WORKGROUPS),
        (REGION, Kind.REGION),
    ],
)
def test_a_dispatch_and_its_export_find_each_other(program, kind):
    dispatch = only_dispatch(program)
    (export,) = dispatch.exports
    assert export.kind is kind
    assert [value.name for value in export.workload] == ["%items"]
    assert [found.op for found in dispatches_of(export)] == [dispatch.op]


def test_every_spelling_gives_one_layout():
    layout = only_export(HAL).layout
    assert (layout.constants, [binding.is_read_only for binding in layout.bindings]) == (2, [True, True, False])
    assert only_export(OLD).layout == only_export(BARE).layout == layout


def test_a_layout_with_a_part_that_cannot_be_read_is_not_known():
    assert only_export(changed(HAL, WRITABLE, "#undefined")).layout is None


def test_operands_are_bound_before_untied_results():
    dispatch = only_dispatch("""func.func @f(%a: tensor<?xf32>, %b: tensor<2x?xf32>, %k: i32, %m: index, %n: index) {
      %r:3 = flow.dispatch @e::@f(%a, %k, %b, %m) : (tensor<?xf32>{%m}, i32, tensor<2x?xf32>{%n}, index)
          -> (tensor<?xi8>{%n}, %b{%n}, tensor<f32>)
      return
    }""")
    assert [use.name for use in dispatch.constants] == ["%k", "%m"]
    slots = [
        (b.operand and b.operand.name, b.result and b.result.name, [d.name for d in b.dynamic_dims])
        for b in dispatch.bindings
    ]
    assert slots == [("%a", None, ["%m"]), ("%b", "%r#1", ["%n"]), (None, "%r#0", ["%n"]), (None, "%r#2", [])]
    assert [result.slot for result in dispatch.results] == [2, 1, 3]


@pytest.mark.parametrize(
    ("statement", "first_type"),
    [
        (
            "%r = stream.tensor.dispatch @e::@f(%a, %k) : (tensor<4xf32> in !stream.resource<*>{%n}, i32) -> tensor<4xf32> in !stream.resource<*>{%n}",
            "tensor<4xf32>",
        ),
        (
            "%r = stream.async.dispatch @e::@f(%a[%n to %n for %n], %k) : (!stream.resource<*>{%n}, i32) -> !stream.resource<*>{%n}",
            "!stream.resource<*>",
        ),
        (
            "stream.cmd.dispatch @e::@f(%k : i32) { ro %a[%n for %n] : !stream.resource<*>{%n}, wo %a[%n for %n] : !stream.resource<*>{%n} }",
            "!stream.resource<*>",
        ),
    ],
)
def test_stream_dispatches_have_the_same_slots(statement, first_type):
    dispatch = only_dispatch(f"func.func @f(%a: !stream.resource<*>, %k: i32, %n: index) {{\n{statement}\nreturn\n}}")
    assert [use.name for use in dispatch.constants] == ["%k"]
    assert (len(dispatch.bindings), str(dispatch.bindings[0].type)) == (2, first_type)


def test_the_variants_that_x86_64_can_load():
    executable = executable_around(first(TWO_VARIANTS, "hal.executable.export"))
    assert [variant.name for variant in executable.variants] == ["arm", "x86"]
    assert [variant.name for variant in executable.x86_64_variants] == ["x86"]


def test_the_size_of_the_function_replaces_that_of_the_export():
    sized = changed(HAL, COUNT, f"{COUNT} <workgroup_size = [2 : index, 3 : index, 4 : index]>")
    assert only_export(sized).workgroup_size == (2, 3, 4)
    info = "attributes {translation_info = #iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline workgroup_size = [8]>}"
    assert only_export(changed(sized, "@blend() {", f"@blend() {info} {{")).workgroup_size == (8, 1, 1)


@pytest.mark.parametrize("program", [HAL, OLD, BARE, STREAM])
def test_constants_are_known_by_what_they_become(program):
    reads = interface_of(only_export(program)).constants
    assert [(read.slot, repr(read.meaning)) for read in reads] == [(0, "%n: index"), (1, "%alpha: f32")]


def test_a_buffer_is_followed_into_a_callee():
    helper = """func.func private @c(memref<?xf32>)
      func.func private @pass(%m: memref<?xf32>) {
        func.call @c(%m) : (memref<?xf32>) -> ()
        return
      }"""
    call = first(with_helper(HAL, helper, "func.call @pass(%out) : (memref<?xf32>) -> ()"), "func.call")
    ((export, subspan),) = subspans_behind(call.operands()[0])
    assert (export.name, subspan.slot) == ("blend", 2)
    assert [use.op for use in subspan.trace.having(Effect.EXTERNAL)] == [call]
    assert exports_running(call) == [export]


def test_a_long_cycle_of_calls_needs_no_recursion():
    length = 1500
    helpers = "\n".join(
        f"func.func private @f{n}(%m: memref<?xf32>) {{ func.call @f{(n + 1) % length}(%m) : (memref<?xf32>) -> () return }}"
        for n in range(length)
    )
    export = only_export(with_helper(HAL, helpers, "func.call @f0(%in) : (memref<?xf32>) -> ()"))
    assert len(reachable_functions(export.function)) == length + 1
    assert len(interface_of(export).subspans[0].trace.views) == length + 1


def test_facts_follow_an_edit_and_are_kept_for_other_executables():
    text = changed(HAL, "func.func @main", f"hal.executable private @more {{ {VARIANT} }}\nfunc.func @main")
    file = SourceFile(text)
    _, untouched = map(interface_of, exports_in(file.documents[0]))
    start = text.index("binding(2)") + len("binding(")
    file.edit(start, start + 1, "7")
    edited, other = map(interface_of, exports_in(file.documents[0]))
    assert [subspan.slot for subspan in edited.subspans] == [0, 1, 7]
    assert other is untouched


def test_parts_of_a_layout_are_found_through_aliases_and_comments():
    text = f"#output = {WRITABLE}\n" + changed(HAL, f", {WRITABLE}", ", // the result, [last]\n #output")
    assert [place.text for place in binding_spellings(only_export(text).op)] == [READ_ONLY, READ_ONLY, WRITABLE]


def test_the_type_of_an_operand_is_found():
    operands = dispatch_of(first(EXTERN, "hal.dispatch.extern")).operands
    assert [operand_type_spelling(use).text for use in operands] == ["i32", "i32", "tensor<?xf32>{%d}", "tensor<4xi32>"]
