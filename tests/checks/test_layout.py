import pytest

from halflow_compiler.analysis.file import Analysis
from support.model_programs import (
    BARE,
    EXTERN,
    FLOW,
    HAL,
    LAYOUT,
    OLD,
    OPERANDS,
    PROGRAMS,
    READ_ONLY,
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
    reports,
    with_helper,
)

WIDE = changed(LAYOUT, "]>", f", {WRITABLE}]>")
TABLE = "layout(#layout) binding(1)"


def with_wide(program, *pairs):
    return f"#wide = {WIDE}\n" + changed(program, *pairs)


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_kind_of_correct_program_is_quiet(name):
    assert [report.code for report in reports(PROGRAMS[name]) if "legacy" not in report.code] == []


@pytest.mark.parametrize("program", [HAL, SOURCE, BARE])
def test_an_op_with_another_layout(program):
    text = with_wide(program, TABLE, "layout(#wide) binding(1)")
    report = assert_fault(text, "layout/differs-from-export", "#wide", "it has 2 constants and 4 bindings")
    assert report.severity == "warning"
    assert fixed(report) == with_wide(program)


def test_another_layout_in_a_callee_reads_past_the_table():
    helper = "func.func private @peek() {\n%b = hal.interface.binding.subspan layout(#wide) binding(3) : memref<f32>\nreturn }"
    text = with_wide(with_helper(HAL, helper, "func.call @peek() : () -> ()"))
    report = assert_fault(text, "layout/differs-from-export", "#wide", "binding 3 lies past")
    assert (report.severity, report.fixes) == ("error", ())


def test_an_export_that_disagrees_with_its_whole_kernel_is_one_mistake():
    text = with_wide(HAL, "ordinal(0) layout(#layout)", "ordinal(0) layout(#wide)")
    report = assert_fault(text, "layout/differs-from-export", "#wide", "the one that its kernel uses")
    assert fixed(report) == with_wide(HAL)


def test_a_whole_kernel_that_disagrees_with_its_export_is_one_mistake():
    text = with_wide(
        HAL, "load layout(#layout)", "load layout(#wide)", "subspan layout(#layout)", "subspan layout(#wide)"
    )
    report = assert_fault(text, "layout/differs-from-export", "#wide", "is not that of @blend")
    assert fixed(report) == with_wide(HAL)


def test_layouts_are_compared_by_meaning():
    stripped = (
        '<constants = 2, bindings = [<storage_buffer, "ReadOnly">, <storage_buffer, ReadOnly>, <storage_buffer>]>'
    )
    assert_quiet(changed(HAL, TABLE, f"layout({stripped}) binding(1)"))


def test_a_helper_of_two_exports_may_name_the_layout_of_either():
    helper = """func.func private @size() -> i32 {
      %s = hal.interface.constant.load layout(#layout) ordinal(0) : i32
      return %s : i32
    }
    func.func @other() {
      %s = func.call @size() : () -> i32
      return
    }"""
    text = with_helper(HAL, helper, "%s = func.call @size() : () -> i32")
    assert_quiet(with_wide(text, "builtin.module", "hal.executable.export public @other layout(#wide)\nbuiltin.module"))


@pytest.mark.parametrize(
    ("program", "at"), [(HAL, "@kernels::@x86::@blend"), (SOURCE, "@kernels::@blend"), (EXTERN, "hal.dispatch.extern")]
)
class TestCounts:
    def test_too_few_constants(self, program, at):
        assert_fault(
            changed(program, "%size, %bits,", "%size,", "(i32, i32,", "(i32,"), "layout/constant-count", at, "passes 1"
        )

    def test_too_many_constants(self, program, at):
        text = changed(program, "%bits, %x", "%bits, %size, %x", "(i32, i32,", "(i32, i32, i32,")
        report = assert_fault(text, "layout/constant-count", at, "takes 2 push constants")
        assert "constants = 3" in fixed(report, "constants = 3")

    def test_too_few_bindings(self, program, at):
        assert_fault(
            changed(program, "%x, %y)", "%x)", ", tensor<4xi32>) ->", ") ->"), "layout/binding-count", at, "1 more"
        )

    def test_too_many_bindings(self, program, at):
        text = changed(program, "%x, %y)", "%x, %y, %y)", "tensor<4xi32>) ->", "tensor<4xi32>, tensor<4xi32>) ->")
        assert_fault(text, "layout/binding-count", at, "binds 4 (3 operands and 1 untied result)")

    def test_a_tied_result_adds_no_binding(self, program, at):
        assert_fault(
            changed(program, "-> tensor<?xf32>{%d}", "-> %x{%d}"), "layout/binding-count", at, "tied result adds no"
        )


def test_a_missing_constant_is_named_as_the_kernel_reads_it():
    text = changed(HAL, "%size, %bits,", "%size,", "(i32, i32,", "(i32,")
    report = assert_fault(text, "layout/constant-count", "@kernels::@x86::@blend", "read as %alpha: f32")
    assert fixed(report, "Pass %bits") == HAL


def test_scalars_and_tensors_may_interleave():
    assert_quiet(
        changed(
            HAL, OPERANDS, "(%x, %size, %y, %bits) : (tensor<?xf32>{%d}, i32, tensor<4xi32>, i32) -> tensor<?xf32>{%d}"
        )
    )


TILE = "memref<1xf32, strided<[1], offset: ?>>"
WRITES = {
    "an atomic region": (
        "%old = memref.generic_atomic_rmw %in[%i] : memref<?xf32> {\n^bb0(%c: f32):\nmemref.atomic_yield %c : f32 }",
        "%in",
    ),
    "store": ("memref.store %v, %in[%i] : memref<?xf32>", "%in"),
    "affine": ("affine.store %v, %in[0] : memref<?xf32>", "%in"),
    "atomic": ("%o = memref.atomic_rmw addf %v, %in[%i] : (f32, memref<?xf32>) -> f32", "%in"),
    "copy": ("memref.copy %out, %in : memref<?xf32> to memref<?xf32>", "%in"),
    "fill": ("linalg.fill ins(%v : f32) outs(%in : memref<?xf32>)", "%in"),
    "vector": (
        "%w = vector.broadcast %v : f32 to vector<1xf32>\nvector.store %w, %in[%i] : memref<?xf32>, vector<1xf32>",
        "%in",
    ),
    "transfer": (
        "%w = vector.broadcast %v : f32 to vector<1xf32>\nvector.transfer_write %w, %in[%i] : vector<1xf32>, memref<?xf32>",
        "%in",
    ),
    "subview": (
        f"%s = memref.subview %in[%i] [1] [1] : memref<?xf32> to {TILE}\nmemref.store %v, %s[%c0] : {TILE}",
        "%s",
    ),
    "cast": ("%s = memref.cast %in : memref<?xf32> to memref<1xf32>\nmemref.store %v, %s[%c0] : memref<1xf32>", "%s"),
    "base": (
        "%s:4 = iree_codegen.extract_strided_metadata %in : memref<?xf32> -> memref<f32>, index, index, index\nmemref.store %v, %s#0[] : memref<f32>",
        "%s#0",
    ),
    "ukernel": ('iree_codegen.ukernel.generic "f" ins(%out : memref<?xf32>) outs(%in : memref<?xf32>)', "%in"),
    "branch": (
        "cf.br ^next(%in : memref<?xf32>)\n^next(%s: memref<?xf32>):\nmemref.store %v, %s[%i] : memref<?xf32>",
        "%s",
    ),
    "ping-pong loop": (
        """%l:2 = scf.for %k = %c0 to %n step %n iter_args(%a = %in, %b = %out) -> (memref<?xf32>, memref<?xf32>) {
          memref.store %v, %b[%i] : memref<?xf32>
          scf.yield %b, %a : memref<?xf32>, memref<?xf32>
        }""",
        "%b",
    ),
    "pointer": (
        """%a = memref.extract_aligned_pointer_as_index %in : memref<?xf32> -> index
        %b = arith.index_cast %a : index to i64
        %p = llvm.inttoptr %b : i64 to !llvm.ptr
        llvm.store %v, %p : f32, !llvm.ptr""",
        "%p",
    ),
}


@pytest.mark.parametrize("name", WRITES)
def test_any_write_to_a_read_only_binding(name):
    statement, at = WRITES[name]
    assert_fault(changed(HAL, STORE, f"{statement}\n{STORE}"), "layout/write-to-read-only", at, "binding 0")


@pytest.mark.parametrize("program", [HAL, SOURCE, BARE, OLD])
def test_a_store_to_the_wrong_buffer_is_one_mistake(program):
    report = assert_fault(changed(program, "%out[%i]", "%in[%i]"), "layout/write-to-read-only", "%in", "mean %out?")
    assert fixed(report) == program


@pytest.mark.parametrize("program", [HAL, BARE])
def test_a_write_in_a_callee_is_reported_at_the_call(program):
    helper = "func.func private @put(%v: f32, %to: memref<?xf32>, %i: index) {\nmemref.store %v, %to[%i] : memref<?xf32>\nreturn }"
    text = with_helper(program, helper, "func.call @put(%v, %in, %i) : (f32, memref<?xf32>, index) -> ()")
    report = assert_fault(text, "layout/write-to-read-only", "%in", "@put writes it")
    assert "%to" in [note.location.text for note in report.related]


def test_a_helper_gives_a_view_back_only_to_the_call_that_passed_it():
    helper = "func.func private @same(%m: memref<?xf32>) -> memref<?xf32> { return %m : memref<?xf32> }"
    calls = """%a = func.call @same(%in) : (memref<?xf32>) -> memref<?xf32>
      %b = func.call @same(%out) : (memref<?xf32>) -> memref<?xf32>
      memref.copy {} : memref<?xf32> to memref<?xf32>"""
    assert_quiet(with_helper(HAL, helper, calls.format("%a, %b")))
    assert_fault(with_helper(HAL, helper, calls.format("%b, %a")), "layout/write-to-read-only", "%a")


@pytest.mark.parametrize("program", [FLOW, WORKGROUPS])
def test_a_store_to_a_readonly_dispatch_tensor(program):
    assert_fault(changed(program, "writeonly", "readonly"), "layout/write-to-read-only", "%out", "`readwrite`")


@pytest.mark.parametrize(("flag", "rest"), [("ReadOnly", ""), ('"ReadOnly|Indirect"', ', "Indirect"')])
def test_dropping_read_only_from_layout_and_subspan(flag, rest):
    text = changed(
        HAL, WRITABLE, f"#hal.pipeline.binding<storage_buffer, {flag}>", "binding(2)", "binding(2) flags(ReadOnly)"
    )
    report = assert_fault(text, "layout/write-to-read-only", "%out")
    assert fixed(report) == changed(HAL, WRITABLE, f"#hal.pipeline.binding<storage_buffer{rest}>")


def test_a_binding_alias_is_not_edited():
    text = f"#input = {READ_ONLY}\n" + changed(HAL, READ_ONLY, "#input", WRITABLE, "#input")
    assert assert_fault(text, "layout/write-to-read-only", "%out").fixes == ()


def test_inputs_need_not_be_marked_read_only():
    assert_quiet(changed(HAL, ", ReadOnly", ""))


def test_an_output_bound_first():
    text = changed(HAL, f"{READ_ONLY}, {READ_ONLY}, {WRITABLE}", f"{WRITABLE}, {READ_ONLY}, {READ_ONLY}")
    text = changed(text, "binding(0)", "binding(x)", "binding(2)", "binding(0)", "binding(x)", "binding(2)")
    assert_fault(text, "layout/result-read-only", "%r", "untied results last")
    assert_fault(changed(text, ", ReadOnly", ""), "layout/input-written", "%x", "`-> %x`")


def test_a_result_tied_to_a_read_only_binding_of_an_object():
    text = changed(EXTERN, "-> tensor<?xf32>{%d}", "-> %x{%d}", f", {WRITABLE}", "")
    assert_fault(text, "layout/result-read-only", "%r", "tied to %x")


def test_a_stream_kernel_that_writes_its_input():
    assert_fault(changed(STREAM, "%out[%i]", "%in[%i]"), "layout/input-written", "%x")


def test_a_kernel_may_work_in_place_on_a_tied_operand():
    text = changed(STREAM, ", %sink: !stream.binding", "", "%sink[", "%source[")
    assert_fault(text, "dispatch/argument-count", "@kernels::@blend", "tie the result to its operand: `-> %x`")
    assert_quiet(changed(text, "-> tensor<?xf32>{%d}", "-> %x{%d}"))


@pytest.mark.parametrize("program", [HAL, STREAM])
def test_a_result_that_nothing_writes(program):
    assert_fault(changed(program, STORE, ""), "layout/result-not-written", "%r")
    assert_quiet(changed(program, STORE, '"other.consume"(%out) : (memref<?xf32>) -> ()'))


@pytest.mark.parametrize(
    ("program", "at"), [(HAL, "hal.interface.binding.subspan"), (STREAM, "stream.binding.subspan")]
)
@pytest.mark.parametrize("sizes", ["", "{%n, %n}"])
def test_one_size_for_each_dynamic_dimension(program, at, sizes):
    assert_fault(program.replace("memref<?xf32>{%n}", f"memref<?xf32>{sizes}", 1), "layout/dynamic-dims", at)


def skipping(bytes_):
    return changed(HAL, "%in = ", f"%skip = arith.constant {bytes_} : index\n%in = ", "offset(%c0)", "offset(%skip)")


def test_byte_offsets():
    assert_fault(skipping(6), "layout/byte-offset", "%skip", "to skip 6 elements, write 24")
    assert_fault(skipping(-4), "layout/byte-offset", "%skip", "before the binding")
    assert_quiet(skipping(16))


def test_a_static_offset_in_the_type_is_added_to_the_byte_offset():
    shifted = "memref<?xf32, strided<[1], offset: 4>>"
    text = changed(
        skipping(16),
        "(%skip) : memref<?xf32>",
        f"(%skip) : {shifted}",
        "%in[%i] : memref<?xf32>",
        f"%in[%i] : {shifted}",
    )
    assert_fault(text, "layout/offset-counted-twice", "%skip", "byte 32")
    assert_quiet(changed(text, "offset: 4", "offset: ?"))


def test_alignment_is_a_power_of_two():
    assert_fault(changed(HAL, "alignment(64)", "alignment(48)"), "layout/alignment", "48")


def test_the_cpu_takes_64_constants():
    executable = HAL[: HAL.index("  func.func @main")] + "}"
    assert_fault(changed(executable, "constants = 2", "constants = 65"), "layout/too-large", "#layout", "at most 64")
    assert_quiet(changed(executable, "constants = 2", "constants = 64"))


def hints(text):
    return [(report.code, report.message) for report in Analysis(text).diagnostics() if report.severity == "hint"]


def test_unused_slots_are_hints():
    text = changed(HAL, "hal.interface.constant.load layout(#layout) ordinal(1) : i32", "arith.constant 0 : i32")
    assert hints(text) == [("layout/unused-constant", "@blend never uses constant 1 of its layout")]
    text = changed(HAL, f"hal.interface.binding.subspan {TABLE}", "memref.alloca()")
    assert hints(text) == [("layout/unused-binding", "@blend never uses binding 1 of its layout")]
    assert hints(changed(STREAM, "%v, %alpha", "%v, %v")) == [
        ("layout/unused-constant", "@blend never uses constant 1, %alpha")
    ]


def test_a_half_typed_subspan_brings_out_nothing_else():
    found = Analysis(changed(HAL, "binding(2)", "binding(")).diagnostics()
    assert {report.code.partition("/")[0] for report in found} == {"syntax"}


def test_a_number_of_elements_as_the_byte_offset():
    assert_fault(changed(HAL, "offset(%c0)", "offset(%n)"), "layout/byte-offset", "%n", "multiply it by 4")


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("%out[%i]", "%uot[%i]", "ssa/undefined-value"),
        ("(1) : memref<4xi32>", "(1) : memref<5xi32>", "ssa/type-mismatch"),
    ],
)
def test_a_slip_in_the_kernel_does_not_blame_the_dispatch(old, new, code):
    assert [report.code for report in problems(changed(HAL, old, new))] == [code]


def test_a_subspan_cannot_be_a_tensor():
    text = changed(HAL, "memref<4xi32>", "tensor<4xi32>", "memref.load %table", "tensor.extract %table")
    assert_fault(text, "layout/subspan-type", "%table", "memref<4xi32>")


def test_a_stream_kernel_that_reaches_a_binding_through_the_hal_interface():
    hal_subspan = "hal.interface.binding.subspan layout(#layout) binding(1) :"
    assert_quiet(changed(STREAM, "stream.binding.subspan %sink[%c0] : !stream.binding ->", hal_subspan))
