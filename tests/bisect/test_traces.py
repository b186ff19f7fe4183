"""Which dispatch: traces that are written as a device prints them, and comparisons with IREE."""

from pathlib import Path

import numpy as np
import pytest

import halflow
from halflow.cli import main
from support import model_programs

TENSOR = "!iree_tensor_ext.dispatch.tensor"
VIEW = "offsets = [0], sizes = [%n], strides = [1]"


def executable(name, compute):
    return f"""flow.executable private @{name} {{
  flow.executable.export public @{name}_kernel
  builtin.module {{
    func.func @{name}_kernel(%in: {TENSOR}<readonly:tensor<?xf32>>, %n: index, %out: {TENSOR}<writeonly:tensor<?xf32>>) {{
      %a = flow.dispatch.tie_shape %in : {TENSOR}<readonly:tensor<?xf32>>{{%n}}
      %b = flow.dispatch.tie_shape %out : {TENSOR}<writeonly:tensor<?xf32>>{{%n}}
      %x = iree_tensor_ext.dispatch.tensor.load %a, {VIEW} : {TENSOR}<readonly:tensor<?xf32>>{{%n}} -> tensor<?xf32>
      %y = {compute} : tensor<?xf32>
      iree_tensor_ext.dispatch.tensor.store %y, %b, {VIEW} : tensor<?xf32> -> {TENSOR}<writeonly:tensor<?xf32>>{{%n}}
      return
    }}
  }}
}}
"""


TYPE = "(tensor<?xf32>{%n}, index) -> tensor<?xf32>{%n}"
MODEL = f"""{executable("square", "arith.mulf %x, %x")}{executable("sine", "math.sin %x")}
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %0 = flow.dispatch @square::@square_kernel(%x, %n) : {TYPE}
  %1 = flow.dispatch @sine::@sine_kernel(%0, %n) : {TYPE}
  %2 = flow.dispatch @square::@square_kernel(%1, %n) : {TYPE}
  return %2 : tensor<?xf32>
}}
"""
STEPS = [("square", np.square), ("sine", np.sin), ("square", np.square)]


def trace_of(steps):
    """The sine of a large number needs more digits than are printed."""
    value, blocks = np.float32([31.4159, -27.1828, 1.23456, 40.0001, 0.5]), ["EXEC @main\n"]
    for name, compute in steps:
        for side, tensor in (("inputs", value), ("outputs", value := compute(value))):
            blocks.append(f"=== {name}::{name}_kernel {side} ===\n5xf32={' '.join(f'{it:G}' for it in tensor)}\n\n")
    return "".join(blocks)


def write(trace):
    Path("model.mlir").write_text(MODEL)
    Path("trace.txt").write_text(trace)


def test_the_printed_digits_are_allowed_for():
    write(trace_of(STEPS))
    rows = halflow.bisect("model.mlir", against="trace.txt")
    assert [row.status for row in rows] == ["same"] * 3 and rows[1].error > 1e-3
    assert [MODEL.splitlines()[row.line - 1].split()[0] for row in rows] == ["%0", "%1", "%2"]


def test_only_the_guilty_dispatch_differs_and_its_reproducer_runs(capsys, monkeypatch):
    write(trace_of([STEPS[0], ("sine", np.cos), STEPS[2]]))
    assert [row.status for row in halflow.bisect("model.mlir", against="trace.txt")] == ["same", "differs", "same"]
    assert main(["bisect", "model.mlir", "--against=trace.txt", "--save=bug"]) == 1
    assert "sine::sine_kernel is wrong on the device" in capsys.readouterr().out
    monkeypatch.chdir("bug")
    assert main(["run", "dispatch.mlir", "--flagfile=run.flags"]) == 0


@pytest.mark.parametrize(
    ("trace", "words"),
    [
        (trace_of(STEPS)[:-6], "The trace is cut off in square::square_kernel"),
        (trace_of(STEPS[:2]), "The trace is cut off: it lacks 1 dispatch"),
        (trace_of([("cosine", np.cos)]), "the trace is of another model"),
        (trace_of(STEPS).replace("5xf32", "1x5xf32"), "does not take and give 1x5xf32, 1x5xf32 here"),
        ("EXEC @main\n", "Compile with --iree-flow-trace-dispatch-tensors"),
    ],
    ids=range(5),
)
def test_a_trace_that_does_not_fit_is_no_acquittal(capsys, trace, words):
    write(trace)
    assert main(["bisect", "model.mlir", "--against=trace.txt"]) == 2
    assert words in "".join(capsys.readouterr())


@pytest.mark.iree
@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("hal", ["--workload=2", "--binding=2xf32=1 2", "--binding=4xi32=1"]),
        ("bare", ["--workgroup_count=2", "--binding=2xf32=1 2", "--binding=4xi32=1"]),
        ("stream", ["--workload=2", "--binding=2xf32=2 4"]),
        ("flow", ["--workload=2", "--binding=2xf32=2 4"]),
    ],
)
def test_one_export_is_compared_with_iree(capsys, kind, flags):
    Path("k.mlir").write_text(model_programs.PROGRAMS[kind])
    alpha = "2.0" if len(flags) == 3 else "1.0"
    status = main(["run", "k.mlir", "--export=blend", "--constant=2", f"--constant={alpha}", *flags, "--compare-iree"])
    assert (status, "]: 2xf32=3 5\nresult" in (printed := "".join(capsys.readouterr()))) == (0, True), printed


@pytest.mark.iree
def test_a_comparison_takes_compiler_flags(capsys):
    Path("k.mlir").write_text(
        """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
          %big = arith.constant dense<1.0e6> : tensor<2xf32>
          %r = arith.mulf %x, %big : tensor<2xf32>
          return %r : tensor<2xf32>
        }"""
    )
    assert main(["run", "k.mlir", "--input=2xf32=1", "--compare-iree", "--", "--iree-no-such-flag"]) == 1
    assert "--iree-no-such-flag" in capsys.readouterr().err
