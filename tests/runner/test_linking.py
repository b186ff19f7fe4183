"""Every kind of object, and executable plugins."""

import subprocess

import pytest
from llvmlite import binding

from halflow_compiler.settings import Settings
from support.kernels import DOUBLE_IN_C, c_source, calling_c, compile_c, write_c_program
from support.running import printed, run

DOUBLE = c_source(DOUBLE_IN_C)
X, DOUBLED = "3xf32=1 2 3", ["3xf32=2 4 6"]


def with_objects(*names):
    return calling_c(objects=[f'path = "{name}"' for name in names])


def doubled(folder, text, **fields):
    return printed(text, "main", X, path=folder / "program.mlir", **fields)


def test_an_object_without_debug_information(tmp_path):
    compile_c(DOUBLE, tmp_path / "k.o", "-c", "-g0", "-fvisibility=hidden")
    assert doubled(tmp_path, with_objects("k.o")) == DOUBLED


def test_an_archive_gives_only_the_members_that_are_needed(tmp_path):
    caller = c_source("for (size_t i = begin; i < end; i++) out[i] = twice(x[i]);", before="float twice(float);")
    sources = {
        "a.o": "float twice(float v) { return 2 * v; }",
        "b.o": caller,
        "c.o": "void gone(); void f() { gone(); }",
    }
    members = [compile_c(source, tmp_path / name) for name, source in sources.items()]
    subprocess.run(["ar", "rcs", tmp_path / "k.a", *members], check=True)
    assert doubled(tmp_path, with_objects("k.a")) == DOUBLED


def test_a_shared_library(tmp_path):
    compile_c(DOUBLE, tmp_path / "k.so", "-shared")
    assert doubled(tmp_path, with_objects("k.so")) == DOUBLED


def test_embedded_data(tmp_path):
    content = compile_c(DOUBLE, tmp_path / "k.o").read_bytes()
    data = f'path = "gone.o", data = dense<"0x{content.hex()}"> : vector<{len(content)}xi8>'
    assert printed(calling_c(objects=[data]), "main", X) == DOUBLED


def test_bitcode(tmp_path):
    module = binding.parse_assembly("""
    define void @tile(ptr %x, ptr %out, i64 %begin, i64 %end) {
      %v = load <3 x float>, ptr %x, align 4
      %y = fadd <3 x float> %v, %v
      store <3 x float> %y, ptr %out, align 4
      ret void
    }""")
    (tmp_path / "k.bc").write_bytes(module.as_bitcode())
    assert doubled(tmp_path, with_objects("k.bc")) == DOUBLED


def test_of_two_definitions_the_first_wins(tmp_path):
    compile_c(DOUBLE, tmp_path / "first.o")
    compile_c(DOUBLE.replace("2 *", "3 *"), tmp_path / "second.o")
    assert doubled(tmp_path, with_objects("first.o", "second.o")) == DOUBLED


def test_tables_and_globals(tmp_path):
    before = "static const float table[] = {2, 4, 6}; float last;"
    text, path = write_c_program(
        tmp_path, "for (size_t i = begin; i < end; i++) last = out[i] = table[(int)x[i] - 1];", before=before
    )
    assert printed(text, "main", X, path=path) == DOUBLED


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "is empty"), (b"\x7fELF" + b"\0" * 30, "damaged"), (b"\xcf\xfa\xed\xfe", "not an ELF file")],
)
def test_a_bad_object_is_refused_even_when_the_checks_are_silenced(tmp_path, content, words):
    (tmp_path / "k.o").write_bytes(content)
    outcome = run(with_objects("k.o"), "main", X, path=tmp_path / "p.mlir", settings=Settings(ignore=("abi",)))
    assert outcome.reports[0].code == "run/link" and words in outcome.message


def test_a_missing_symbol_is_refused_even_when_the_checks_are_silenced(tmp_path):
    compile_c("void other(void) {}", tmp_path / "k.o")
    outcome = run(with_objects("k.o"), "main", X, path=tmp_path / "p.mlir", settings=Settings(ignore=("abi",)))
    assert outcome.message == "this calls `tile`, which no linked object defines"


def test_without_a_c_compiler(tmp_path):
    text, path = write_c_program(tmp_path, DOUBLE_IN_C)
    outcome = run(text, "main", X, path=path, settings=Settings(c_compiler="no-such-cc"))
    assert outcome.status == "failed" and "no C compiler `no-such-cc`" in outcome.message


PLUGIN = """
#include <stddef.h>
#include <stdint.h>
#include <string.h>
typedef struct { const char *data; size_t size; } text;
typedef struct { void *self; void *(*control)(void *, int, const size_t *, void **); } allocator;
typedef struct { size_t count; const char *const *names; void **functions; void **contexts; } request;
typedef struct { float *x, *out; size_t begin, end; } parameters;

static int tile(parameters *p, float *factor, void *reserved) {
  for (size_t i = p->begin; i < p->end; i++) p->out[i + SHIFT] = *factor * p->x[i];
  return STATUS;
}
static void *load(const allocator *host, size_t count, const text *pairs, void **self) {
  size_t size = sizeof(float);
  void *status = host->control(host->self, 1, &size, self);
  *(float *)*self = count ? pairs[1].data[0] - '0' : 2;
  return status;
}
static void *resolve(void *self, const request *r, uint32_t *resolution) {
  if (strcmp(r->names[0], "tile")) return (void *)5;
  r->functions[0] = tile, r->contexts[0] = self;
  return 0;
}
static const struct { uint32_t version; const char *name, *description; uint32_t features, sanitizer; uint64_t reserved[8]; }
    header = {1, "scale", ""};
static const void *const table[] = {&header, load, 0, resolve};
const void *iree_hal_executable_plugin_query(uint32_t version, void *reserved) { return table; }
"""
IMPORTING = calling_c(objects=(), attributes="llvm.bareptr")


def build_plugin(folder, shift=0, status=0):
    compile_c(PLUGIN, folder / "plugin.so", "-shared", f"-DSHIFT={shift}", f"-DSTATUS={status}")


def test_a_plugin_with_parameters(tmp_path):
    build_plugin(tmp_path)
    assert doubled(tmp_path, IMPORTING, plugins=("plugin.so",)) == DOUBLED
    assert doubled(tmp_path, IMPORTING, plugins=("plugin.so?factor=3",)) == ["3xf32=3 6 9"]


def test_an_overrun_in_a_plugin(tmp_path):
    build_plugin(tmp_path, shift=1)
    outcome = run(IMPORTING, "main", X, plugins=("plugin.so",), directory=tmp_path)
    assert outcome.message.startswith("`tile` (<stdin>:11) writes element 3")


def test_an_import_that_fails(tmp_path):
    build_plugin(tmp_path, status=3)
    assert run(IMPORTING, "main", X, plugins=("plugin.so",), directory=tmp_path).status == "failed"


@pytest.mark.parametrize(("plugins", "words"), [((), "no plugin is loaded"), (("gone.so",), "cannot be loaded")])
def test_a_missing_plugin(tmp_path, plugins, words):
    outcome = run(IMPORTING, "main", X, plugins=plugins, directory=tmp_path)
    assert outcome.status == "failed" and words in outcome.message


@pytest.mark.iree
def test_iree_takes_the_same_plugin(tmp_path):
    build_plugin(tmp_path)
    outcome = run(IMPORTING, "main", X, plugins=("plugin.so",), directory=tmp_path, compare_iree=True)
    assert outcome.comparisons[0].theirs.text == DOUBLED[0], outcome.message
