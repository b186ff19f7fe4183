"""Nothing that a run or its caller does changes a later answer, and checking runs nothing from the workspace."""

import os
import subprocess
import sys

import pytest

from halflow_runner.process.client import Runner
from halflow_runner.protocol.requests import FunctionCall, RunRequest
from support.kernels import DOUBLE_IN_C, write_c_program

THIRD = """func.func @main(%x: tensor<1xf32>) -> tensor<1xi32> {
  %three = arith.constant dense<3.0> : tensor<1xf32>
  %third = arith.divf %x, %three : tensor<1xf32>
  %bits = arith.bitcast %third : tensor<1xf32> to tensor<1xi32>
  return %bits : tensor<1xi32>
}"""
NEAREST = 0x3EAAAAAB


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


def result(runner, text, value, path=None):
    outcome = runner.run(RunRequest(text=text, call=FunctionCall("main", (value,)), path=path))
    assert outcome.status == "ok", outcome.message
    return outcome.results[0].text


def test_a_rounding_mode_ends_with_its_run(runner, tmp_path):
    text, path = write_c_program(tmp_path, f"{DOUBLE_IN_C} __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x6000);")
    assert result(runner, text, "64xf32=1", path).startswith("64xf32=2 2")
    assert result(runner, THIRD, "1xf32=1") == f"1xi32={NEAREST}"


def test_the_state_of_libc_ends_with_its_run(runner, tmp_path):
    text, path = write_c_program(tmp_path, "*out = rand();", element="i32", before="int rand(void);")
    assert result(runner, text, "1xi32", path) == result(runner, text, "1xi32", path)


CALLER = f"""
import os, signal, sys, halflow
third = halflow.load("third.mlir").main
signal.signal(signal.SIGALRM, signal.default_int_handler)
for seconds in (0.05, 0.002):  # while the worker starts, and during a later call
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        while True:
            third([6.0])
    except KeyboardInterrupt:
        assert third([1.0]) == {NEAREST}
if not os.fork():
    sys.exit(int(third([3.0])[0] != 0x3F800000))
print(os.wait()[1], third([1.0]) == {NEAREST})
"""


def test_an_interrupt_and_a_fork_of_the_caller(tmp_path):
    (tmp_path / "third.mlir").write_text(THIRD)
    done = subprocess.run([sys.executable, "-c", CALLER], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("0 [ True]\n", "")


def test_checking_starts_no_program_of_the_workspace(tmp_path):
    write_c_program(tmp_path, f"{DOUBLE_IN_C} // {tmp_path}")
    for name in ("cc", "as"):
        (tmp_path / name).write_text(f"#!/bin/sh\n: > '{tmp_path}/started'\n")
        (tmp_path / name).chmod(0o755)
    (temporary := tmp_path / "temporary").mkdir()
    environment = os.environ | {"PATH": f":.:{os.environ['PATH']}", "TMPDIR": str(temporary)}
    command = [sys.executable, "-m", "halflow", "check", "program.mlir"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stderr.startswith("no problems") and "not yet built from tile.c" in done.stdout
    assert not (tmp_path / "started").exists() and not any(temporary.iterdir())
