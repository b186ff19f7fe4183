"""Reproducers written for `iree-run-module`, inputs that do not fit, and files that cannot be written."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from halflow.cli import main
from halflow_parser.files import append, write_atomically
from halflow_runner.process.session import Session

ADD = """
func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %sum = arith.addf %a, %b : tensor<2xf32>
  return %sum : tensor<2xf32>
}
"""
SAME = "func.func @main(%a: tensor<4xT>) -> tensor<4xT> {\n  return %a : tensor<4xT>\n}\n"
SCALE = """
#layout = #hal.pipeline.layout<constants = 2, bindings = [#hal.pipeline.binding<storage_buffer>]>
func.func @scale() {
  %bits = hal.interface.constant.load layout(#layout) ordinal(0) : i32
  %alpha = arith.bitcast %bits : i32 to f32
  %i = hal.interface.constant.load layout(#layout) ordinal(1) : index
  %data = hal.interface.binding.subspan layout(#layout) binding(0) : memref<2x3xf32>
  %x = memref.load %data[%i, %i] : memref<2x3xf32>
  %y = arith.mulf %x, %alpha : f32
  memref.store %y, %data[%i, %i] : memref<2x3xf32>
  return
}
"""
ONES = "--input=2xf32=1", "--input=2xf32=1"


class InProcess(Session):
    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def start(self):
        pass

    def run(self, request, _on_progress=None):
        return super().run(request)


@pytest.fixture
def halflow(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("halflow.commands.run.run_once", InProcess().run)
    monkeypatch.setattr("halflow.commands.test.Runner", InProcess)

    def halflow(command, text, *flags):
        Path("k.mlir").write_text(text)
        return main([command, "k.mlir", *flags]), "".join(capsys.readouterr())

    return halflow


@pytest.mark.parametrize(
    ("expected", "flags", "status"),
    [
        ("2.01", [], 1),
        ("2.01", ["--expected_f32_threshold=0.1"], 0),
        ("2.01", ["--expected_f16_threshold=0.1"], 1),
        ("2.01", ["--expected_rtol=0.01"], 0),
        ("2.00001", [], 0),
        ("2.00001", ["--equality_mode=exact"], 1),
        ("2", ["--expected_rtol=-1"], 2),
    ],
)
def test_tolerances_hold_in_flags_and_in_comments(halflow, expected, flags, status):
    flags = [*ONES, f"--expected_output=2xf32={expected}", *flags]
    assert halflow("run", ADD, *flags)[0] == status
    assert halflow("run", f"// RUN: (iree-run-module {' '.join(flags)}){ADD}")[0] == status


def test_a_flag_file_and_flags_for_other_devices(halflow):
    Path("flags").write_text(
        '# a report\r\n--module=m.vmfb\n--device=hip://0\n\n--input="2xf32=1 2"\n--hip_tracing=2\n'
    )
    status, printed = halflow("run", ADD, "--flagfile=flags", "--input=2xf32=10")
    assert status == 0 and "2xf32=11 12" in printed
    Path("flags").write_text("--flagfile=flags")
    assert halflow("run", ADD, "--flagfile=flags") == (2, "halflow: flags: the flag files include each other\n")


@pytest.mark.parametrize(
    ("comment", "status", "words"),
    [
        ("--function=main --expected-output=2xf32=7", 1, "did you mean --expected_output?"),
        (
            "iree-run-mlir --Xcompiler,iree-input-demote-f32-to-f16 --function=main --expected_output=2xf32=2",
            0,
            "--iree-input-demote-f32-to-f16 may change",
        ),
        ("iree-run-module --flagfile=%S/flags", 1, "--flagfile is read only on the command line"),
        (
            "iree-compile --flagfile=x --iree-input-demote-f32-to-f16 | --expected_output=2xf32=2",
            0,
            "may change IREE's",
        ),
    ],
)
def test_a_flag_that_a_comment_cannot_honour_is_reported(halflow, comment, status, words):
    found, printed = halflow("test", f"// RUN: {comment} {' '.join(ONES)}{ADD}")
    assert found == status and words in printed


def test_lits_name_for_the_folder_of_the_file(halflow):
    np.save("x.npy", np.float32([1, 2]))
    assert "2xf32=2 4" in halflow("run", f"// RUN: iree-run-module --input=@%S/x.npy --input=@x.npy{ADD}")[1]


@pytest.mark.parametrize("inputs", [["2xf32=@x.bin", "2xf32=+x.bin"], ["*xy.npy"], ["@xy.npy", "*xy.npy"]])
def test_files_that_hold_several_values(halflow, inputs):
    np.float32([1, 2, 10, 20]).tofile("x.bin")
    with Path("xy.npy").open("wb") as file:
        np.save(file, np.float32([1, 2]))
        np.save(file, np.float32([10, 20]))
    assert "2xf32=11 22" in halflow("run", ADD, *(f"--input={value}" for value in inputs))[1]


@pytest.mark.parametrize(("element", "raw"), [("f8E4M3FN", "38404448"), ("i4", "2143"), ("bf16", "803f004040408040")])
def test_raw_output_has_the_width_of_its_type(halflow, element, raw):
    assert halflow("run", SAME.replace("T", element), f"--input=4x{element}=1 2 3 4", "--output=@y.bin")[0] == 0
    assert Path("y.bin").read_bytes().hex() == raw


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--constant=2.0", "--constant=1", "--binding=2x3xf32=1"], "2x3xf32=[1 1 1][1 2 1]"),
        (["--constant=0x40000000", "--binding=6xf32=1"], "6xf32=2 1 1 1 1 1"),
        (["--binding=@doubles.npy"], "binding 0: 2x3xf64 is given, but the kernel sees 2x3xf32"),
        (
            ["--binding=2x3xf32=[1 2][3 4][5 6]"],
            "warning[run/note]: brackets hold 2 elements, but a row of 2x3xf32 has 3",
        ),
        (["--binding=3x2xf32=1"], "whose rows have another length"),
        (["--constant=2"], "constant 0: the kernel reads the bits of 2 as the f32 %alpha; write 2.0"),
        (["--constant=2.0", "--constant=1.0"], "constant 1: 1.0 is a float, but the kernel reads %i as an index"),
        (["--constant=2.0", "--constant=4294967296"], "`4294967296` does not fit in i32"),
        (["--constant=1e39"], "does not fit in f32"),
    ],
)
def test_what_a_kernel_is_given_must_fit(halflow, flags, words):
    np.save("doubles.npy", np.ones((2, 3)))
    assert words in halflow("run", SCALE, *flags)[1]


def test_expect_eq_tells_the_zeros_apart(halflow):
    text = """func.func @zero() {
      %z = util.unfoldable_constant dense<-0.0> : tensor<2xf32>
      check.expect_eq_const(%z, dense<0.0> : tensor<2xf32>) : tensor<2xf32>
      return
    }"""
    status, printed = halflow("test", text)
    assert status == 1 and "element 0 is -0, expected 0" in printed


def test_standard_input_and_a_full_disk():
    command = [sys.executable, "-m", "halflow", "run", "-", *ONES]
    assert "2xf32=2 2" in subprocess.run(command, input=ADD, capture_output=True, text=True, check=True).stdout
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, input=ADD, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (2, "halflow: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("write", [write_atomically, append])
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_failed_write_keeps_the_old_file(tmp_path, write, is_linked):
    (path := tmp_path / "old").write_bytes(b"kept")
    if is_linked:
        os.link(path, tmp_path / "twin")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 22, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write(path, bytes(1 << 23))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == b"kept" and len(list(tmp_path.iterdir())) == 1 + is_linked


def test_writing_respects_links_and_write_protection(tmp_path, monkeypatch):
    (path := tmp_path / "old").write_bytes(b"a longer text")
    os.link(path, tmp_path / "twin")
    write_atomically(path, b"short")
    assert (tmp_path / "twin").read_bytes() == b"short"
    monkeypatch.setattr(os, "access", lambda file, _mode: file != path)  # root may write any file
    with pytest.raises(PermissionError, match="write-protected"):
        write_atomically(path, b"no")
