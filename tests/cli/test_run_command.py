"""`halflow run`, `bench` and `test`."""

import contextlib
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from halflow.cli import main
from halflow_runner.process.client import Runner
from support.kernels import each_element, write_c_program

DOUBLE = each_element()
TWO_RESULTS = """func.func @pair(%x: tensor<2xbf16>, %k: i32) -> (tensor<2xbf16>, i32) {
  return %x, %k : tensor<2xbf16>, i32
}
"""


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


@pytest.fixture
def halflow(runner, tmp_path, monkeypatch, capsys):
    """Runs a command on `k.mlir`. One worker serves all, as starting one takes longer than any of them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("halflow.commands.test.Runner", lambda: contextlib.nullcontext(runner))
    for name in ("run", "bench"):
        monkeypatch.setattr(f"halflow.commands.{name}.run_once", runner.run)

    def halflow(command, text, *flags):
        Path("k.mlir").write_text(text)
        try:
            status = main([command, "k.mlir", *flags])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return halflow


def test_results_print_as_in_iree(halflow):
    found = halflow("run", TWO_RESULTS, "--function=pair", "--input=2xbf16=1 2.5", "--input=-7", "--device=local-sync")
    assert found == (0, "EXEC @pair\nresult[0]: hal.buffer_view\n2xbf16=1 2.5\nresult[1]: i32=-7\n", "")


def test_without_flags_the_run_comment_is_used(halflow):
    status, out, _ = halflow(
        "run", "// --function=main --input=2xf32=1 2\n// CHECK: 2xf32=2 4\n" + DOUBLE + TWO_RESULTS
    )
    assert status == 0 and out.endswith("2xf32=2 4\n[SUCCESS] all function outputs matched their expected values.\n")


def test_flags_replace_the_run_comment(halflow):
    status, out, _ = halflow("run", "// --input=2xf32=1 2\n// CHECK: 2xf32=2 4\n" + DOUBLE, "--input=1xf32=5")
    assert status == 0 and out.endswith("1xf32=10\n")


def test_a_failed_expectation(halflow):
    status, out, _ = halflow("run", DOUBLE, "--input=2xf32=1 2", "--expected_output=2xf32=2 5")
    assert status == 1 and "[FAILED] result[0]: element 1 is 4, expected 5" in out


def test_files_in_and_out(halflow):
    np.save("x.npy", np.float32([1, 2]))
    status, out, _ = halflow("run", TWO_RESULTS, "--input=@x.npy", "--input=3", "--output=@y.npy", "--output=@k.bin")
    assert (status, out) == (0, "EXEC @pair\n")
    assert np.load("y.npy").tolist() == [1, 2] and np.fromfile("k.bin", "i4").tolist() == [3]


def test_a_fault_goes_to_stderr_with_its_line(halflow):
    status, out, err = halflow("run", each_element(end="%full"), "--input=3xf32")
    assert (status, out) == (1, "")
    assert err.startswith("k.mlir:28:8: error[run/out-of-bounds]: reads %x[3]") and "note: k.mlir:" in err


def test_a_warning_leaves_the_status_at_0_and_fast_turns_it_off(halflow):
    status, _, err = halflow("run", each_element(begin="%c0"), "--input=9xf32=1")
    assert status == 0 and "warning[run/overlap]" in err
    assert halflow("run", each_element(begin="%c0"), "--input=9xf32=1", "--fast")[::2] == (0, "")


def test_trace_and_workgroup(halflow):
    _, _, err = halflow("run", DOUBLE, "--input=10xf32=3", "--trace", "--workgroup=1")
    for words in ("%n = 10", "%begin = 8", "%y = 6, 6\n", "@kernel: 2x1x1 workgroups", "%result = 10xf32=6 6"):
        assert words in err


def test_an_export(halflow):
    flags = "--export=kernel", "--workload=2", "--constant=2", "--binding=2xf32=3 4"
    assert halflow("run", DOUBLE, *flags) == (
        0,
        "EXEC @kernel\nresult[0]: hal.buffer_view\n2xf32=6 8\n",
        "halflow: result[0] is binding[1]\n",
    )


@pytest.mark.parametrize(("form", "words"), [("llvm", "fadd"), ("asm", "addps")])
def test_emit_needs_no_inputs(halflow, form, words):
    status, out, _ = halflow("run", DOUBLE, f"--emit={form}")
    assert status == 0 and words in out and "EXEC" not in out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--function=main"], "@main takes 1 input (%x: ?xf32); for example: --input=8xf32=1"),
        (["--input=2xi32"], "input 0 of @main (%x: ?xf32): 2xi32 is given"),
        (["--input=1000000000000xf32"], "takes 4 TB"),
        (["--input=2xf32", "--expected_output=2xf32=a"], "expected output 0: `a` is not a number"),
        (["--input=2xf32", "--output=y.npy"], "--output takes @FILE"),
        (["--input=2xf32", "--output=@gone/y.npy"], "cannot write gone/y.npy"),
        (["--input=2xf32", "--output=-", "--output=-"], "has 1 result, but --output is given 2 times"),
        (["--constant=1", "--input=1"], "--function and --input do not"),
        (["--export=kernel", "--workgroup_count=1,2,3,4"], "takes X, X,Y or X,Y,Z"),
        (["--export=kernel", "--constant=2"], "--workload=N"),
        (["--threads=0"], "a whole number above 0"),
        (["--timeout=nan"], "seconds above 0"),
    ],
)
def test_wrong_usage(halflow, flags, words):
    status, _, err = halflow("run", DOUBLE, *flags)
    assert status == 2 and words in err


def test_a_working_directory_that_is_gone(tmp_path, monkeypatch, capsys):
    (tmp_path / "k.mlir").write_text(DOUBLE)
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert main(["run", str(tmp_path / "k.mlir")]) == 2 and "working directory" in capsys.readouterr().err
    assert main(["check", str(Path(__file__).parents[2] / "examples/blend")]) == 0
    assert "blend.c" in capsys.readouterr().out


def test_several_functions_need_a_choice(halflow):
    status, _, err = halflow("run", TWO_RESULTS + TWO_RESULTS.replace("@pair", "@other"))
    assert status == 2 and "--function=pair, --function=other" in err


def test_a_function_that_cannot_be_read_shows_the_syntax_error(halflow):
    status, _, err = halflow("run", TWO_RESULTS.replace("%k: i32", "%k i32"), "--function=pair")
    assert status == 1 and "error[syntax/" in err


def test_bench(halflow):
    status, out, _ = halflow("bench", DOUBLE, "--input=1000xf32=1", "--format=json", "--threads=2")
    figures = json.loads(out)
    assert status == 0 and list(figures) == ["median_ms", "min_ms", "runs", "compile_ms"]
    assert 0 < figures["min_ms"] <= figures["median_ms"] and figures["runs"] >= 5


TESTS = """\
// --function=main --input=1xf32=1 --expected_output=1xf32=2
// --function=main --input=2xf32=1 --expected_output=2xf32=2 3
// --function=gone --expected_output=1

func.func @checks() {
  %true = util.unfoldable_constant 1 : i32
  check.expect_true(%true) : i32
  return
}
func.func @unsupported() {
  %x = "mine.op"() : () -> i32
  check.expect_true(%x) : i32
  return
}
func.func @no_test() { return }
// -----
"""


def test_tests(halflow):
    status, out, _ = halflow("test", TESTS + DOUBLE, "--format=json")
    verdicts = {each["name"]: each for each in json.loads(out)}
    assert status == 1 and {name: each["status"] for name, each in verdicts.items()} == {
        "gone": "error",
        "checks": "pass",
        "unsupported": "error",
        "main": "pass",
        "main#2": "fail",
    }
    assert verdicts["main#2"]["message"] == "line 2: result[0]: element 1 is 2, expected 3"
    assert "mine.op" in verdicts["unsupported"]["message"] and verdicts["main"]["file"] == "k.mlir"


def test_a_test_that_cannot_be_read_does_not_pass(halflow):
    status, out, _ = halflow("test", "func.func @t( {\n  check.expect_true(%x) : i32\n  return\n}")
    assert status == 1 and out.endswith("1 could not run\n")


def test_no_tests(halflow):
    assert halflow("test", DOUBLE)[:2] == (0, "no tests found\n")


def test_a_long_run_shows_progress_on_a_terminal(tmp_path):
    _, path = write_c_program(tmp_path, 'for (;;) __asm__ volatile("nop");')
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "halflow", "run", path, "--input=1xf32", "--timeout=1.5"]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):
            while part := os.read(ours, 4096):
                screen += part
    os.close(ours)
    assert process.returncode == 1 and b" running" in screen.partition(b"run/timeout")[0]
