"""Which pass: logs that are written by hand, and one of IREE's."""

import json
import re
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import halflow
from halflow.cli import main
from halflow_compiler.iree_tools import iree_tool
from halflow_runner.bisect.passes import bisect_log
from halflow_runner.discovery.dumps import split_log
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.requests import FunctionCall, RunRequest

LAYOUT = (
    "layout(<constants = 0, bindings = "
    "[#hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>)"
)


def kernel(compute="arith.addf %x, %x : f32", name="k", at="%i", more=""):
    return f"""func.func @{name}() {{
  %c0 = arith.constant 0 : index
  %in = hal.interface.binding.subspan {LAYOUT} binding(0) flags(ReadOnly) : memref<8xf32>
  %out = hal.interface.binding.subspan {LAYOUT} binding(1) : memref<8xf32>
  %i = hal.interface.workgroup.id[0] : index
  %x = memref.load %in[%i] : memref<8xf32>
  {more}
  %y = {compute}
  memref.store %y, %out[{at}] : memref<8xf32>
  return
}}"""


def executable(name="k", grid=8):
    function = kernel(name=name).replace("\n", "\n      ")
    return f"""hal.executable private @exe_{name} {{
  hal.executable.variant public @cpu target(<"llvm-cpu", "embedded-elf-x86_64">) {{
    hal.executable.export public @{name} ordinal(0) {LAYOUT} count(%device: !hal.device) -> (index, index, index) {{
      %n = arith.constant {grid} : index
      %one = arith.constant 1 : index
      hal.return %n, %one, %one : index, index, index
    }}
    builtin.module {{
      {function}
    }}
  }}
}}"""


def function(body, type_="f32", result="tensor<f32>"):
    return f"func.func @main(%x: tensor<64x{type_}>) -> {result} {{\n{body}\n  return %r : {result}\n}}"


def summing(order="%i", type_="f32"):
    return function(
        f"""  %zero = arith.constant 0.0 : {type_}
  %s = affine.for %i = 0 to 64 iter_args(%sum = %zero) -> {type_} {{
    %j = affine.apply affine_map<(i) -> (63 - i)>(%i)
    %v = tensor.extract %x[{order}] : tensor<64x{type_}>
    %next = arith.addf %sum, %v : {type_}
    affine.yield %next : {type_}
  }}
  %r = tensor.from_elements %s : tensor<{type_}>""",
        type_,
        f"tensor<{type_}>",
    )


def log_of(*dumps, when="After"):
    return "".join(f"// -----// IR Dump {when} Pass{n}: pass-{n} //----- //\n{it}\n\n" for n, it in enumerate(dumps))


def found_in(log, call=None, **options):
    return bisect_log(RunRequest(text=log, call=call or FunctionCall()), **options)


def statuses(found):
    return [row.status for row in found.rows]


TWICE = kernel("arith.mulf %x, %two : f32", more="%two = arith.constant 2.0 : f32")
SQUARE = kernel("arith.mulf %x, %x : f32")
UNKNOWN = kernel('"mine.twice"(%x) : (f32) -> f32')


def test_headers_of_all_ages_are_read():
    dumps = split_log(
        "// -----// IR Dump After CSE (cse) //----- //\nfunc.func private @f() {}\nm.mlir:1:1: warning: no\n"
        "// -----// IR Dump Before a::BPass: b{x=1} ('builtin.module' operation) //----- //\r\n#a = 1\nmodule {}\n"
        "// -----// IR Dump After CPass Failed: c //----- //\nfunc.func @f() {}"
    )
    assert [(it.pass_name, it.pass_argument, it.line, it.subject, it.is_before, it.has_failed) for it in dumps] == [
        ("CSE", "cse", 1, "@f", False, False),
        ("BPass", "b{x=1}", 4, "module", True, False),
        ("CPass", "c", 7, "@f", False, True),
    ]
    assert dumps[0].body.end - dumps[0].body.start == len("func.func private @f() {}")


def test_a_function_runs_on_the_grid_of_its_executable_and_a_fault_may_go_again():
    found = found_in(log_of(executable(), TWICE, SQUARE, TWICE).replace("\n", "\r\n"))
    assert statuses(found) == ["same", "same", "differs", "same"]
    assert found.conclusions[0].startswith(f"Pass2 (line {found.rows[2].line}) breaks @k: binding[1]: element 0")
    assert found.conclusions[0].endswith("A later pass hides it again.")
    assert "+        %y = arith.mulf %x, %x : f32" in found.diff


def test_a_grid_that_is_too_small_leaves_noise_behind():
    assert statuses(found_in(log_of(executable(), executable(grid=7)))) == ["same", "differs"]


def test_a_pass_on_a_function_may_have_changed_the_export_that_its_dump_does_not_show():
    turned = kernel().replace("id[0]", "id[1]")
    later = executable().replace("%n, %one, %one :", "%one, %n, %one :").replace("id[0]", "id[1]")
    assert statuses(found_in(log_of(executable(), turned, later))) == ["same", "same", "same"]
    assert statuses(found_in(log_of(executable(), turned))) == ["same", "fault"]


def test_a_kernel_whose_count_region_has_moved_to_the_host_keeps_its_grid():
    linked = re.sub(r" count\(.*?\}", "", executable(), flags=re.S)
    assert statuses(found_in(log_of(executable(), linked, SQUARE))) == ["same", "same", "differs"]


def test_a_guard_convicts_and_names_the_line_in_the_log():
    log = log_of(executable(), kernel(at="%j", more="%j = arith.addi %i, %i : index"))
    row = found_in(log).rows[1]
    line = log[: log.index("%out[%j]")].count("\n") + 1
    assert row.status == "fault" and row.message.startswith(f"line {line}: run/out-of-bounds")


def test_skipped_dumps_before_the_bad_one_make_a_range():
    found = found_in(log_of(executable(), UNKNOWN, SQUARE))
    assert statuses(found) == ["same", "skipped", "differs"] and "mine.twice" in found.rows[1].message
    assert found.conclusions[0].startswith("One of the passes from Pass1 ")


def test_a_dump_before_a_pass_blames_the_pass_before():
    assert found_in(log_of(executable(), TWICE, SQUARE, when="Before")).conclusions[0].startswith("Pass1 ")


def test_interleaved_dispatches_are_followed_apart():
    log = log_of(executable("a_0"), executable("a_1"), SQUARE.replace("@k", "@a_1"), TWICE.replace("@k", "@a_0"))
    found = found_in(log)
    assert [(row.subject, row.status) for row in found.rows[2:]] == [("a_1", "differs"), ("a_0", "same")]
    assert statuses(found_in(log, dispatch="a_0")) == ["same", "same"]
    with pytest.raises(RunRefusal, match="the log has no dispatch @b"):
        found_in(log, dispatch="b")


def test_inputs_are_generated_anew_until_they_suit_the_kernel():
    roots = [executable().replace("arith.addf %x, %x", it) for it in ("math.log %x", "math.log2 %x")]
    message = found_in(log_of(*roots)).rows[1].message
    assert "differ" in message and "NAN" not in message


@pytest.mark.parametrize("type_", ["f32", "f16"])
def test_a_sum_in_another_order_is_the_same_even_where_it_cancels(type_):
    numbers = np.random.default_rng(0).normal(size=32) * 100
    values = f"64x{type_}={' '.join(map(str, [*numbers, *-np.sort(numbers)]))}"
    found = found_in(log_of(summing(type_=type_), summing("%j", type_)), FunctionCall(None, (values,)))
    assert statuses(found) == ["same", "same"] and found.rows[1].error > 0


def test_a_long_sum_that_drifts_puts_only_the_pass_that_reorders_it_in_doubt():
    def total(terms, factor=1.0):
        """The 4096 terms are added in f16, or else in f32 as a stand-in for a better order."""
        return f"""func.func @main(%x: tensor<4096xf16>) -> f16 {{
  %wide = {"arith.extf" if terms == "f32" else "tensor.cast"} %x : tensor<4096xf16> to tensor<4096x{terms}>
  %zero = arith.constant dense<0.0> : tensor<{terms}>
  %sum = linalg.reduce {{ arith.addf }} ins(%wide : tensor<4096x{terms}>) outs(%zero : tensor<{terms}>) dimensions = [0]
  %factor = arith.constant {factor} : {terms}
  %one = tensor.extract %sum[] : tensor<{terms}>
  %scaled = arith.mulf %one, %factor : {terms}
  %r = {"arith.truncf" if terms == "f32" else "arith.bitcast"} %scaled : {terms} to f16
  return %r : f16
}}"""

    log = log_of(total("f16"), total("f32"), total("f32", 1.0001), total("f32", -1.0))
    found = found_in(log, FunctionCall(None, ("4096xf16=0.75",)))
    assert statuses(found) == ["same", "skipped", "same", "differs"]
    assert "it is 3072, expected 2048, but a sum of 4,096 f16 terms" in found.rows[1].message


def test_a_sum_that_drops_a_term_differs():
    assert statuses(found_in(log_of(summing(), summing().replace("0 to 64", "1 to 64")))) == ["same", "differs"]


def test_another_binding_layout_starts_a_new_comparison():
    def fused(text):
        text = text.replace("#hal.pipeline.binding<storage_buffer, ReadOnly>, ", "").replace(" flags(ReadOnly)", "")
        return text.replace("binding(1)", "binding(0) offset(%far)").replace(
            "%in =", "%far = arith.constant 64 : index\n%in ="
        )

    found = found_in(log_of(executable(), fused(executable()), fused(TWICE), fused(SQUARE)))
    assert statuses(found) == ["same", "skipped", "same", "differs"]
    assert "binding[0] from byte 64" in found.conclusions[0]


def test_identical_dumps_run_once_and_one_dump_can_be_judged_alone():
    log, steps = log_of(executable(), kernel(), TWICE, TWICE, SQUARE), []
    rows = found_in(log, on_progress=steps.append).rows
    assert len(rows) == 5 and sum(step.stage == "running" for step in steps) == 3
    assert found_in(log, only_line=rows[4].line).rows == rows[4:]


def test_cancelling():
    cancel = threading.Event()
    with pytest.raises(RunRefusal, match="cancelled"):
        found_in(log_of(executable(), TWICE), on_progress=lambda _: cancel.set(), cancel=cancel)


def test_the_reproducer_passes_before_and_fails_after(capsys, monkeypatch):
    Path("passes.log").write_text(log_of(executable(), TWICE, SQUARE))
    assert main(["bisect", "passes.log", "--save=bug", "--format=json"]) == 1
    rows = json.loads(capsys.readouterr().out)
    assert [(row["name"], row["status"]) for row in rows][2] == ("After Pass2: pass-2", "differs")
    assert [row.line for row in halflow.bisect("passes.log")] == [row["line"] for row in rows]
    monkeypatch.chdir("bug")
    assert [main(["run", f"{side}.mlir", "--flagfile=run.flags"]) for side in ("before", "after")] == [0, 1]
    assert "func.func(pass-2)" in Path("commands.sh").read_text()


@pytest.mark.parametrize(
    ("text", "flags", "status", "words"),
    [
        (log_of(executable(), TWICE), [], 0, "No pass changes the results in the 2 dumps"),
        (log_of(executable(), SQUARE), ["--binding=8xf32=2"], 0, "No pass changes"),
        (log_of(executable(), SQUARE), ["--binding=8xf32=3"], 1, "element 0 is 9, expected 6"),
        (log_of(executable(), SQUARE), ["--expected_f32_threshold=10"], 0, "No pass changes"),
        (log_of(executable()), ["--binding=8xf32=3", "--expected_output=8xf32=7"], 1, "wrong in the earliest dump"),
        (log_of(executable(), UNKNOWN), [], 2, "No two dumps could be compared"),
        (log_of(executable(), TWICE)[:-40], [], 2, "No two dumps could be compared"),
        (executable(), [], 2, "no line starts with `// -----// IR Dump`"),
    ],
    ids=range(8),
)
def test_the_exit_status(capsys, text, flags, status, words):
    Path("passes.log").write_text(text)
    assert main(["bisect", "passes.log", *flags]) == status
    assert words in "".join(capsys.readouterr())


def test_run_says_which_dump_it_ran_and_saves_a_named_value(capsys):
    Path("passes.log").write_text(log_of(summing(), summing("%j")))
    assert main(["run", "passes.log", "--function=main", "--input=64xf32=2", "--output-value=%s=@s.npy"]) == 0
    assert "`After Pass0: pass-0`" in capsys.readouterr().err and np.load("s.npy") == 128


@pytest.mark.iree
def test_a_fault_planted_in_a_log_of_irees_with_dynamic_sizes():
    model = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {\n%r = arith.addf %x, %x : tensor<?xf32>\nreturn %r : tensor<?xf32>\n}"
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    flags += ["--iree-llvmcpu-target-cpu=x86-64", "--compile-to=executable-targets", "--mlir-disable-threading"]
    passes = "iree-hal-materialize-interfaces,iree-codegen-create-dispatch-config,iree-codegen-generic-vectorization"
    command = [iree_tool("iree-compile"), "-", *flags, f"--mlir-print-ir-after={passes}"]
    log = subprocess.run(command, input=model, capture_output=True, text=True, check=True).stderr
    last = split_log(log)[-1]
    assert not found_in(log).first_bad
    assert found_in(log[: last.body.start] + log[last.body.start :].replace("addf", "subf")).first_bad.line == last.line
