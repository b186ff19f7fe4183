"""`halflow build` puts objects where real IREE finds them, and replaces only its own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from halflow.cli import main
from halflow_compiler.abi.binary import read_binary
from support.abi import ARM, BARE, calling, compile_c

SOURCE = "void f(const float *in, float *out) { for (int i = 0; i < 4; i++) out[i] = 2 * in[i]; }\n"
PROGRAM = calling("%in %out", BARE)


@pytest.fixture
def build(tmp_path, monkeypatch, capsys):
    """Writes a program and its source into a folder, and gives the exit status, the commands and the messages."""
    monkeypatch.chdir(tmp_path)

    def build(*flags, text=PROGRAM, source=SOURCE, name="kernel.c", folder="."):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "program.mlir").write_text(text)
        if source:
            Path(folder, name).write_text(source)
        return main(["build", f"{folder}/program.mlir", *flags]), *capsys.readouterr()

    return build


@pytest.mark.iree
@pytest.mark.parametrize(("folder", "flags"), [("my kernels (2)", []), ("src", ["--output-dir=out"])])
def test_the_printed_commands_run_cxx_in_iree(build, folder, flags):
    text = PROGRAM.replace("func.func @main", "// --function=main --input=@x.npy\nfunc.func @main")
    source = f'template <int N> constexpr int factor = N;\nextern "C" {SOURCE.replace("2 *", "factor<2> *")}'
    status, commands, _ = build(*flags, text=text, source=source, name="kernel.cpp", folder=folder)
    np.save(f"{folder}/x.npy", np.float32([1, 2, 3, 4]))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["sh", "-ec", commands], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert status == 0 and "4xf32=2 4 6 8" in done.stdout, done.stderr[:2000]


def test_its_own_object_is_replaced(build):
    build()
    assert build(source=SOURCE + "void g(void) {}")[0] == 0
    assert read_binary(Path("kernel.o").read_bytes()).definer("g")


def test_an_object_that_it_did_not_make_is_never_replaced(build):
    build()
    content = compile_c(SOURCE, Path("kernel.o")).read_bytes()
    status, _, said = build(source=None)
    assert (status, said.splitlines()[0]) == (0, "kept kernel.o")
    os.utime("kernel.o", (0, 0))
    status, commands, said = build(source=None)
    assert (status, commands) == (1, "") and "halflow did not make it" in said
    assert Path("kernel.o").read_bytes() == content


def test_an_object_that_iree_would_find_first_is_named(build):
    compile_c(SOURCE, "kernel.o")
    status, commands, said = build("--output-dir=out")
    assert (status, commands) == (1, "") and "IREE would link kernel.o" in said


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (None, "neither it nor a source for it can be found"),
        (SOURCE.replace(";", "", 1), "kernel.c does not compile: kernel.c:1"),
        (SOURCE.replace("float *out", "double *out"), "error[abi/prototype]"),
    ],
)
def test_what_would_not_work_gets_no_commands(build, source, words):
    status, commands, said = build(source=source)
    assert (status, commands) == (1, "") and words in said


def test_an_object_is_built_for_its_target(build):
    assert build(text=calling("%in %out", BARE, target=ARM))[0] == 0
    assert read_binary(Path("kernel.o").read_bytes()).files[0].architecture == "arm_64"


def test_a_double_in_c_keeps_iree_from_demoting(build):
    text = calling("%out %d", BARE, before="%d = arith.constant 2.0 : f64", types={"%d": "f64"})
    assert "--iree-input-demote-f64-to-f32=false" in build(text=text, source="void f(float *out, double d) {}")[1]
