"""Each run diagnostic, from a kernel that is broken in C."""

import re

import numpy as np
import pytest

from halflow_compiler.settings import Settings
from halflow_runner.process.client import Runner
from halflow_runner.protocol.requests import FunctionCall, RunRequest
from support.kernels import C_BODY_LINE, DOUBLE_IN_C, c_source, on_a_constant, program, write_c_program
from support.running import arrays_of, assert_clean, only_report

X = "19xf32=" + " ".join(map(str, range(1, 20)))
DOUBLED = list(range(2, 40, 2))
COUNTER = "static volatile int calls;"
ONCE, GETPID = "getpid();", "int getpid(void);"  # a kernel that calls the C library must not be run twice


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


@pytest.fixture
def run_c(runner, tmp_path):
    def run_c(body, x=X, timeout=10, guards=True, **options):
        text, path = write_c_program(tmp_path, body, **options)
        call, settings = FunctionCall("main", (x,)), Settings(timeout=timeout)
        return runner.run(RunRequest(text=text, call=call, path=path, settings=settings, guards=guards)), text

    return run_c


@pytest.fixture
def diagnose(run_c):
    def diagnose(body, **options):
        outcome, text = run_c(body, **options)
        reports = tuple(report for report in outcome.reports if report.code.startswith("run/"))
        report, line = only_report(type(outcome)(status="ok", message=outcome.message, reports=reports), text)
        assert "func.call @tile" in line or report.code == "run/unwritten"
        return report

    return diagnose


@pytest.mark.parametrize("in_place", [False, True])
def test_a_correct_kernel_gets_no_report(run_c, in_place):
    outcome, _ = run_c(DOUBLE_IN_C, in_place=in_place)
    assert outcome.reports == () and arrays_of(outcome)[0].tolist() == DOUBLED


@pytest.mark.parametrize(("statement", "codes"), [("", []), ("x[begin] = 0;", ["run/readonly"])])
def test_a_constant_in_a_writable_binding(runner, tmp_path, statement, codes):
    text, path = write_c_program(tmp_path, DOUBLE_IN_C + statement)
    outcome = runner.run(RunRequest(text=on_a_constant(text), call=FunctionCall("main"), path=path))
    assert [report.code for report in outcome.reports] == codes and outcome.finished == (not codes)


def test_a_kernel_cannot_change_the_weights_of_later_runs(runner, tmp_path):
    text, path = write_c_program(tmp_path, DOUBLE_IN_C + "x[begin] = 0;")
    weights = f'dense<"0x{"0000803F" * 20_000}"> : tensor<20000xf32>'
    text = re.sub(r"dense<\[.*?> : tensor<9xf32>", weights, on_a_constant(text)).replace("<9x", "<20000x")
    outcome = runner.run(RunRequest(text=text, call=FunctionCall("main"), path=path))
    assert [report.code for report in outcome.reports] == ["run/readonly"]


def test_read_one_past_the_end(diagnose, tmp_path):
    report = diagnose("for (size_t i = begin; i < end; i++)\n  out[i] = ((volatile float *)x)[i + 1];")
    assert report.code == "run/out-of-bounds"
    assert report.message == (
        f"`tile` (tile.c:{C_BODY_LINE + 1}) reads element 19 (byte offset 76) of binding 0, "
        "which has 19 elements (76 bytes), in workgroup (2, 0, 0) of @kernel"
    )
    position = report.related[0].location
    assert (position.path, position.line) == (tmp_path / "tile.c", C_BODY_LINE + 1)


def test_write_one_past_the_end(diagnose):
    report = diagnose(DOUBLE_IN_C + "if (end - begin < 8) out[end] = 0;")
    assert report.code == "run/out-of-bounds" and "writes element 19 (byte offset 76) of binding 1" in report.message


@pytest.mark.parametrize(("access", "verb"), [("out[0] = x[-1];", "reads"), ("out[-1] = 1;", "writes")])
def test_one_before_the_start(diagnose, access, verb):
    report = diagnose(DOUBLE_IN_C + f"if (!begin) {access}")
    assert report.code == "run/out-of-bounds" and f"{verb} element -1 (byte offset -4)" in report.message
    assert "workgroup (0, 0, 0)" in report.message


def test_a_canary_finds_an_underrun_of_a_kernel_that_runs_once(diagnose):
    report = diagnose(DOUBLE_IN_C + ONCE + "out[-2] = 1;", before=GETPID)
    assert report.code == "run/out-of-bounds" and "writes element -2" in report.message


def test_overrun_inside_the_c_library(diagnose):
    report = diagnose(
        "memcpy(out + begin, x + begin, (end - begin + 1) * 4);", before="void *memcpy(void *, const void *, size_t);"
    )
    assert report.code == "run/out-of-bounds" and "workgroup (2, 0, 0)" in report.message


def test_write_to_read_only(diagnose):
    report = diagnose(DOUBLE_IN_C + "if (begin) x[begin] = 0;")
    assert report.code == "run/readonly"
    assert "writes element 8 (byte offset 32) of binding 0, which is ReadOnly, in workgroup (1, 0, 0)" in report.message


ALIGNED = """\
typedef float four __attribute__((vector_size(16)));
size_t i = begin;
for (; i + 4 <= end; i += 4) *(volatile four *)(out + i) = *(volatile four *)(x + i) * 2;
for (; i < end; i++) out[i] = 2 * x[i];"""


@pytest.mark.parametrize("effect", ["", ONCE])
def test_a_kernel_may_rely_on_alignment(run_c, effect):
    outcome, _ = run_c(ALIGNED + effect, before=GETPID)
    assert [each.code for each in outcome.reports if each.code.startswith("run/")] == ["run/unguarded"] * bool(effect)
    assert arrays_of(outcome)[0].tolist() == DOUBLED


def test_overrun_of_a_kernel_that_relies_on_alignment(diagnose):
    assert "writes element 19" in diagnose(ALIGNED + "if (end - begin < 8) out[end] = 0;").message


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("*(volatile int *)(begin - 8) = 1;", "writes through a null pointer"),
        ("*(volatile int *)0x1234560 = 1;", "writes address 0x1234560"),
        ("{ volatile int zero = 0; out[0] = (int)end / zero; }", "division by zero"),
        ("__builtin_trap();", "a trap"),
        ("abort();", "`abort`"),
    ],
)
def test_crash(diagnose, statement, words):
    report = diagnose(
        f"{DOUBLE_IN_C}\nif (begin == 8) {statement}", before="void abort(void) __attribute__((noreturn, cold));"
    )
    assert report.code == "run/crash" and words in report.message
    assert f"`tile` (tile.c:{C_BODY_LINE + 1}), in workgroup (1, 0, 0) of @kernel" in report.message


def test_stack_overflow_names_the_static_function(diagnose):
    before = (
        "static __attribute__((noinline)) int down(volatile int n) { volatile int m = n < 0 ? 0 : down(n); return m; }"
    )
    report = diagnose("out[0] = down(1);", before=before)
    assert report.code == "run/crash" and "a stack overflow, in `down`" in report.message


def test_crash_without_guards(diagnose):
    report = diagnose("*(volatile int *)8 = 1;", guards=False)
    assert report.code == "run/crash" and "`tile`" in report.message


def test_assert(run_c):
    outcome, _ = run_c("assert(begin < 16);" + DOUBLE_IN_C, before="\n#include <assert.h>\n")
    assert outcome.reports[-1].code == "run/assert" and "workgroup (2, 0, 0)" in outcome.message
    assert outcome.output.count("begin < 16") == 1


def test_timeout(diagnose):
    report = diagnose(f'{DOUBLE_IN_C}\nwhile (begin == 16) __asm__ volatile("nop");', timeout=0.2)
    assert report.code == "run/timeout"
    assert f"`tile` (tile.c:{C_BODY_LINE + 1}), in workgroup (2, 0, 0)" in report.message


@pytest.mark.parametrize("effect", ["", ONCE])
def test_unwritten(diagnose, effect):
    report = diagnose(effect + "if (end - begin == 8)" + DOUBLE_IN_C, before=GETPID)
    assert report.message == "elements 16 to 18 of binding 1 were never written by @kernel"


def test_overlap(diagnose):
    report = diagnose("if (begin) begin--;" + DOUBLE_IN_C)
    assert report.code == "run/overlap" and "both write element 7 of binding 1" in report.message


def test_atomics_are_not_an_overlap(run_c):
    outcome, _ = run_c("__atomic_fetch_add(out, 1, __ATOMIC_RELAXED);", "19xi32", element="i32", in_place=True)
    assert arrays_of(assert_clean(outcome))[0][0] == 3


def test_a_variable_behind_a_spin_lock_is_no_race(run_c):
    body = "while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE)); calls++; __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);"
    outcome, _ = run_c(body + DOUBLE_IN_C, before=COUNTER + "static int lock;")
    assert [report.code for report in outcome.reports] == ["run/unguarded"]


def test_first_infinity(diagnose):
    report = diagnose("for (size_t i = begin; i < end; i++) out[i] = 1 / (x[i] - 10);")
    assert report.code == "run/non-finite"
    assert report.message.startswith("workgroup (1, 0, 0) of @kernel writes INF to element 9 of binding 1")


@pytest.mark.parametrize("storage", ["static", ""])
def test_workgroups_share_a_variable(diagnose, storage):
    body = "for (size_t i = begin; i < end; i++) scratch[0] = x[i], out[i] = scratch[0];"
    report = diagnose(body, x="19xf32=1", before=f"{storage} volatile float scratch[8];")
    assert (
        report.message == "workgroup (0, 0, 0) and workgroup (1, 0, 0) of @kernel both write the C variable `scratch`"
    )


def test_a_variable_that_is_only_read_or_is_divided_is_no_race(run_c):
    body = "for (size_t i = begin; i < end; i++) rows[i] = two * x[i], out[i] = rows[i];"
    outcome, _ = run_c(body, before="float two = 2; static volatile float rows[19];")
    assert outcome.reports == () and arrays_of(outcome)[0].tolist() == DOUBLED


def test_a_workgroup_reads_what_another_writes(diagnose):
    report = diagnose("for (size_t i = begin; i < end; i++) out[i] += x[i % 8];", in_place=True)
    assert report.code == "run/race" and "reads what workgroup (0, 0, 0) writes" in report.message


def test_a_kernel_that_runs_once_says_so(run_c):
    outcome, _ = run_c(ONCE + DOUBLE_IN_C, before=GETPID)
    assert outcome.reports[-1].message.startswith("@kernel calls `getpid`, and ran only once")


@pytest.mark.parametrize("element", ["f32", "i32", "i8"])
def test_c_accumulates_into_a_fresh_result(diagnose, element):
    report = diagnose("for (size_t i = begin; i < end; i++) out[i] += x[i];", x=f"19x{element}=1", element=element)
    assert report.code == "run/unwritten" and "binding 1" in report.message


def with_memory(tmp_path, body, definition):
    """C gets `%small` as `x`, in a kernel of one workgroup."""
    text, path = write_c_program(tmp_path, body)
    base = "%small_base, %a, %b, %c = iree_codegen.extract_strided_metadata %small : memref<4xf32> -> memref<f32>, index, index, index"
    if "subspan" in definition:
        text = re.sub(r"%x(_base, %x_at.*| = hal.interface.*)", "", text)
    text = text.replace(
        "func.call @tile(%x_base", f"%small = {definition} : memref<4xf32>\n{base}\nfunc.call @tile(%small_base"
    )
    return RunRequest(text=text, call=FunctionCall("main", ("8xf32=1",)), path=path)


TILE, SUBSPAN = "memref.alloca()", "hal.interface.binding.subspan layout(#layout) binding(0)"
CLEAR = "for (size_t i = 0; i < 8; i++) out[i] = 0;"


@pytest.mark.parametrize(
    ("definition", "access", "words"),
    [
        (TILE, "x[4] = 1;", "writes element 4 (byte offset 16) of %small, which has 4 elements"),
        (TILE, "out[0] = x[-1];", "reads element -1 (byte offset -4) of %small"),
        (TILE, "out[0] = x[3];", "%small is read before it is written"),
        (SUBSPAN, "out[0] = x[4];", "reads element 4 (byte offset 16) of %small (bytes 0 to 15 of binding 0)"),
    ],
)
def test_c_leaves_a_tile_or_a_subspan(runner, tmp_path, definition, access, words):
    request = with_memory(tmp_path, CLEAR + access, definition)
    assert words in only_report(runner.run(request), request.text)[0].message


@pytest.mark.parametrize(("definition", "setup"), [(TILE, "((volatile float *)x)[3] = 1;"), (SUBSPAN, "")])
def test_c_stays_in_a_tile_or_a_subspan(runner, tmp_path, definition, setup):
    outcome = runner.run(with_memory(tmp_path, f"{CLEAR} {setup} out[0] = x[3];", definition))
    assert outcome.reports == () and arrays_of(outcome)[0][0] == 1


TWO_HALVES = """%c16 = arith.constant 16 : index
%low = hal.interface.binding.subspan layout(#layout) binding(0) : memref<4xf32>
%high = hal.interface.binding.subspan layout(#layout) binding(0) offset(%c16) : memref<4xf32>
func.call @tile(%low, %high, %begin, %end) : (memref<4xf32>, memref<4xf32>, index, index) -> ()"""


@pytest.mark.parametrize(
    ("slip", "words"),
    [("", None), ("x[4] = 0;", "writes element 4 (byte offset 16) of %low"), ("*x = out[-1];", "reads element -1 (byte offset -4) of %high")],
)  # fmt: skip
def test_c_steps_from_one_subspan_into_the_next(runner, tmp_path, slip, words):
    (tmp_path / "tile.c").write_text(c_source(f"for (int i = 0; i < 4; i++) out[i] += x[i]++; {slip}"))
    declaration = "func.func private @tile(memref<4xf32>, memref<4xf32>, index, index) attributes {hal.import.static, llvm.bareptr}"
    text = program(TWO_HALVES, in_place=True, objects=['path = "tile.o"'], declarations=declaration)
    text = re.sub(r"%(x|out) = hal.interface.*", "", text)
    call = FunctionCall("main", ("8xf32=1 2 3 4 50 60 70 80",))
    outcome = runner.run(RunRequest(text=text, call=call, path=tmp_path / "program.mlir"))
    if words:
        assert words in only_report(outcome, text)[0].message
    else:
        assert outcome.reports == () and arrays_of(outcome)[0].tolist() == [2, 3, 4, 5, 51, 62, 73, 84]


UKERNEL = """%raw = tensor.empty(%n) : tensor<?xf32>
%made = iree_codegen.ukernel.generic "tile" outs(%raw : tensor<?xf32>) (%n : index)
    fn_def_attrs {hal.import.static} strided_dims([[]]) -> tensor<?xf32>
iree_codegen.store_to_buffer %made, %out : tensor<?xf32> into memref<?xf32>"""


@pytest.mark.parametrize(
    ("loop", "words"),
    [
        ("for (long i = 0; i < n; i++) out[i] = 1;", None),
        ("for (long i = 0; i <= n; i++) out[i] = 0;", "writes past the end of %raw, which has 6 elements"),
        ("for (long i = 0; i < n; i++) out[i] += 1;", "%raw is read before it is written"),
    ],
)
def test_c_writes_a_tensor(runner, tmp_path, loop, words):
    (tmp_path / "tile.c").write_text(f"void tile(float *out, long offset, long n) {{ {loop} }}")
    text = program(UKERNEL, objects=['path = "tile.o"'])
    outcome = runner.run(RunRequest(text=text, call=FunctionCall("main", ("6xf32",)), path=tmp_path / "program.mlir"))
    if words:
        assert words in only_report(outcome, text)[0].message
    else:
        assert outcome.reports == () and arrays_of(outcome)[0].tolist() == [1] * 6


def test_the_guards_leave_no_trace_in_the_variables_of_c(run_c):
    outcome, _ = run_c("calls++; for (size_t i = begin; i < end; i++) out[i] = calls;", before=COUNTER)
    np.testing.assert_array_equal(arrays_of(outcome)[0], np.repeat([1, 2, 3], [8, 8, 3]))


def test_what_a_kernel_prints_is_kept_once_and_survives_a_crash(run_c):
    before = "int printf(const char *, ...);"
    outcome, _ = run_c('printf("tile %zu;", begin); if (begin == 16) *(volatile int *)8 = 1;', "24xf32", before=before)
    assert outcome.status == "failed" and outcome.output == "tile 0;tile 8;tile 16;"
