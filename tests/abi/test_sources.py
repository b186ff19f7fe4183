"""Which source an object comes from, when it is stale, and the forms of debug information that describe it."""

import os
import subprocess

import pytest

from support.abi import calling, reports, verdicts

RIGHT, WRONG = "void f(float x) {}\n", "void f(int x) {}\n"
HINT, MISMATCH = "hint abi/object-not-built", "error abi/prototype"


def compile_in(folder, command):
    subprocess.run([*command.split(), "-fPIC", "-c", "-o", "kernel.o"], cwd=folder, check=True)


def test_a_source_beside_the_file_wins_over_one_above(tmp_path):
    (folder := tmp_path / "inner").mkdir()
    (tmp_path / "kernel.c").write_text(WRONG)
    assert str(tmp_path / "kernel.c") in next(each for each in reports(calling("%x"), folder) if each.severity == "hint").message  # fmt: skip
    (folder / "kernel.cpp").write_text(f'extern "C" {RIGHT}')
    assert verdicts(calling("%x"), folder) == [HINT]
    compile_in(tmp_path, "cc -g kernel.c")
    assert verdicts(calling("%x"), folder) == [HINT]


def test_a_newer_header_makes_an_object_stale(tmp_path):
    (tmp_path / "kernel.c").write_text('#include "outer.h"\nvoid f(T x) {}\n')
    (tmp_path / "outer.h").write_text('#include "inner.h"\n')
    (header := tmp_path / "inner.h").write_text("typedef float T;\n")
    compile_in(tmp_path, "cc -g kernel.c")
    assert verdicts(calling("%x"), tmp_path) == []
    header.write_text("typedef int T;\n")
    os.utime(header, (header.stat().st_mtime + 5,) * 2)
    stale, mismatch = reports(calling("%x"), tmp_path)
    assert (stale.message, mismatch.code) == (
        "kernel.o is older than inner.h, which kernel.c includes",
        "abi/prototype",
    )


@pytest.mark.parametrize(
    "command",
    [
        "cc -x c -gdwarf-2",
        "cc -x c -g -gsplit-dwarf",
        "cc -x c -gdwarf-4 -gsplit-dwarf",
        "cc -x c -g -gdwarf64",
        "cc -x c -g -gz",
        "c++ -x c++ -g -fdebug-types-section",
        "clang -x c++ -O2 -g",
        "clang -x c -g -gsplit-dwarf",
    ],
)
def test_each_form_of_dwarf_gives_the_prototype(command, tmp_path):
    source = "struct s { int i; }; void f(struct s x) {}"
    (tmp_path / "elsewhere").write_text(f'namespace n {{ extern "C" {{ {source} }} }}' if "++" in command else source)
    compile_in(tmp_path, f"{command} elsewhere")
    assert verdicts(calling("%x"), tmp_path) == [MISMATCH]
    assert verdicts(calling("%i"), tmp_path) == []


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("float *in, size_t in_at, float *out, size_t out_at, size_t n", []),
        ("float *in, size_t in_offset, float *out, size_t n", ["warning abi/prototype"]),
        ("float *in, size_t in_offset, float *out, size_t out_offset", ["information abi/prototype"]),
    ],
)
def test_names_show_a_parameter_that_is_lost_from_the_middle(parameters, expected, tmp_path):
    (tmp_path / "kernel.c").write_text(f"#include <stddef.h>\nvoid f({parameters}) {{}}")
    text = calling("%in_base %in_at %out_base %out_at %n", "attributes {hal.import.static, llvm.bareptr}")
    assert verdicts(text, tmp_path) == [HINT, *expected]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('#include "inner.h"', "inner.h has it only as a static function"),
        ("int f;", "`f` in kernel.c is a variable"),
        ("void f(float x, ...) {}", "what `...` takes cannot be compared"),
        ("#include <immintrin.h>\nvoid f(float *p) { _mm256_storeu_ps(p, _mm256_set1_ps(1)); }", "`cpu_features`"),
    ],
)
def test_a_source_that_cannot_serve_the_call_says_why(source, words, tmp_path):
    (tmp_path / "inner.h").write_text("static inline void f(float x, float y) {}")
    (tmp_path / "kernel.c").write_text(source)
    (found,) = (each for each in reports(calling("%x %x"), tmp_path) if each.severity in ("error", "warning"))
    assert words in f"{found.message} {found.help}"
