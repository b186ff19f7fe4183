"""The lowered signature against the real C function."""

import pytest

from halflow_compiler.settings import Settings
from support.abi import BARE, INTERFACE, KINDS, STATIC, calling, compile_c, fixed, program, reports, verdicts

ERROR, WARNING, FEWER = ["error abi/prototype"], ["warning abi/prototype"], ["information abi/prototype"]
TILE = "%in_base %in_at %out_base %out_at %n"
VECTOR = "float *{0}_base, float *{0}, long {0}_at, long {0}_size, long {0}_stride"
UNRANKED = {"before": "%u = memref.cast %out : memref<4xf32> to memref<*xf32>", "types": {"%u": "memref<*xf32>"}}
MATRIX = {"before": "%g = memref.alloca() : memref<2x2xf32>", "types": {"%g": "memref<2x2xf32>"}}
HALVES = {"before": "%h = memref.alloca() : memref<2xbf16>", "types": {"%h": "memref<2xbf16>"}}
POINTER = {"before": "%p = llvm.mlir.zero : !llvm.ptr", "types": {"%p": "!llvm.ptr"}}
ADDRESS = {
    "before": "%q = memref.extract_aligned_pointer_as_index %out : memref<4xf32> -> index\n%p = arith.addi %q, %n : index",
    "types": {"%p": "index"},
}
COMPLEX = {"before": "%z = complex.create %x, %x : complex<f32>", "types": {"%z": "complex<f32>"}}
DOUBLE = {"before": "%d = arith.extf %x : f32 to f64", "types": {"%d": "f64"}}
FIELDS = 'attributes {{{}, hal.import.fields = ["processor_data", "processor_id"]}}'


def descriptor(members, element="float"):
    return f"struct d {{ {element} *allocated, *aligned; {members}; }}; void _mlir_ciface_f(struct d *m) {{}}"


def ukernel(clause):
    operands = "ins(%in : memref<4xf32>) outs(%out : memref<4xf32>) (%n : index)"
    return program("", f'iree_codegen.ukernel.generic "f" {operands} fn_def_attrs {{hal.import.static}} {clause}')


CASES = {
    "exact": (calling(TILE, BARE), "void f(const float *a, size_t i, float *b, size_t j, size_t n) {}", []),
    "long for size_t": (calling(TILE, BARE), "void f(const float *a, long i, float *restrict b, long j, long n) {}", []),
    "void and char pointers": (calling(TILE, BARE), "void f(const void *a, long i, char *b, long j, long n) {}", []),
    "typedefs and arrays": (calling(TILE, BARE), "typedef float real; void f(const real a[][4], long i, real *b) {}", FEWER),
    "ignored result": (calling("%x"), "int f(float x) { return 1; }", []),
    "trailing arguments omitted": (calling(TILE, BARE), "void f(const float *a, long i, float *b) {}", FEWER),
    "enum for i32": (calling("%i"), "enum mode { A }; void f(enum mode m) {}", []),
    "no prototype": (calling("%x"), "void f(x) double x; {}", ERROR),
    "variadic": (calling("%i %n"), "void f(int n, ...) {}", WARNING),
    "bf16 as bits": (calling("%h", BARE, **HALVES), "void f(uint16_t *h) {}", []),
    "any pointer for llvm.ptr": (calling("%p", **POINTER), "void f(double *p) {}", []),
    "address as index": (calling("%p", **ADDRESS), "void f(float *p) {}", []),
    "complex as two floats": (calling("%z", **COMPLEX), "void f(float re, float im) {}", []),
    "expanded": (calling("%out %x"), f"void f({VECTOR.format('o')}, float x) {{}}", []),
    "expanded, strides omitted": (calling("%g", **MATRIX), "void f(float *a, float *g, long at, long rows, long cols) {}", FEWER),
    "unranked": (calling("%u", **UNRANKED), "void f(int64_t rank, void *d) {}", []),
    "interface": (calling("%out", INTERFACE), descriptor("long offset, size, stride"), []),
    "interface, one array": (calling("%g", INTERFACE, **MATRIX), descriptor("long offset, sizes_and_strides[8]"), []),
    "interface, results": (calling("%x", INTERFACE, "(f32, f32)"), "struct r { float a, b; }; void _mlir_ciface_f(struct r *r, float x) {}", []),
    "two results in registers": (calling("%x", STATIC, "(i64, f32)"), "struct r { long a; float b; } f(float x) {}", []),
    "fields": (calling("%x", FIELDS.format("hal.import.bitcode"), "i32"), "int f(float x, const uint64_t *d, uint32_t id) { return 0; }", []),
    "ukernel": (ukernel(""), "void f(const float *a, long i, long s, float *b, long j, long t, long n) {}", []),
    "ukernel, no strides": (ukernel("strided_dims([[], []])"), "void f(const float *a, long i, float *b, long j, long n) {}", []),
    "double buffers": (calling(TILE, BARE), "void f(const double *a, long i, double *b, long j, long n) {}", ERROR),
    "int buffer": (calling("%out", BARE), "void f(int32_t *b) {}", ERROR),
    "int8_t buffer": (calling("%out", BARE), "void f(int8_t *b) {}", ERROR),
    "offsets missing": (calling(TILE, BARE), "void f(const float *a, float *b, size_t n) {}", ERROR),
    "int for index": (calling("%n"), "void f(int n) {}", WARNING),
    "size_t for i32": (calling("%i"), "void f(size_t n) {}", ERROR),
    "double for f32": (calling("%x"), "void f(double x) {}", ERROR),
    "int for f32": (calling("%x"), "void f(int x) {}", ERROR),
    "pointer for index": (calling("%n"), "void f(float *p) {}", ERROR),
    "one parameter more": (calling("%x"), "void f(float x, int n) {}", ERROR),
    "void for a result": (calling("%x", STATIC, "f32"), "void f(float x) {}", ERROR),
    "int for a float result": (calling("%x", STATIC, "f32"), "int f(float x) { return 0; }", ERROR),
    "large struct returned": (calling("%n"), "struct r { long a[3]; } f(long n) {}", ERROR),
    "float _Complex": (calling("%z", **COMPLEX), "void f(float _Complex z) {}", ERROR),
    "pointers for descriptors": (calling("%in %out %x"), "void f(const float *a, float *b, float x) {}", ERROR),
    "only pointers for descriptors": (calling("%in %out"), "void f(const float *a, float *b) {}", WARNING),
    "descriptors for pointers": (calling("%out", BARE), f"void f({VECTOR.format('o')}) {{}}", ERROR),
    "descriptor pointer for a pointer": (calling("%out", BARE), "struct d { float *a, *b; }; void f(struct d *m) {}", ERROR),
    "descriptor by value": (calling("%out"), "struct d { float *a, *b; long c[3]; }; void f(struct d m) {}", ERROR),
    "expanded, rank too low": (calling("%g", **MATRIX), f"void f({VECTOR.format('g')}) {{}}", WARNING),
    "unranked without its rank": (calling("%u", **UNRANKED), "void f(void *d) {}", ERROR),
    "unranked as data": (calling("%u", **UNRANKED), "void f(long rank, float *data) {}", ERROR),
    "interface, rank too low": (calling("%g", INTERFACE, **MATRIX), descriptor("long offset, size, stride"), ERROR),
    "interface, rank too high": (calling("%out", INTERFACE), descriptor("long offset, sizes[2], strides[2]"), ERROR),
    "interface, int members": (calling("%out", INTERFACE), descriptor("int offset, size, stride"), ERROR),
    "interface, wrong element": (calling("%out", INTERFACE), descriptor("long offset", "double"), ERROR),
    "interface as data": (calling("%out", INTERFACE), "void _mlir_ciface_f(float *data) {}", ERROR),
    "fields exchanged": (calling("%x", FIELDS.format("hal.import.bitcode"), "i32"), "int f(float x, uint32_t id, const uint64_t *d) { return 0; }", ERROR),
    "fields on a static import": (calling("%x", FIELDS.format("hal.import.static")), "void f(float x, const uint64_t *d) {}", [*ERROR, "information abi/ignored-attribute"]),
    "field taken for an argument": (calling("%i", 'attributes {hal.import.bitcode, hal.import.fields = ["processor_id"]}'), "void f(int i, uint32_t id) {}", [*ERROR, "information abi/ignored-attribute"]),
    "ukernel, strides unexpected": (ukernel(""), "void f(const float *a, long i, float *b, long j, long n) {}", ERROR),
    "ukernel, last stride unexpected": (ukernel("strided_dims([[], [0]])"), "void f(const float *a, long i, float *b, long j, long n) {}", WARNING),
    "results share a register": (calling("%x", STATIC, "(f32, f32)"), "struct r { float a, b; } f(float x) {}", ["error abi/result-in-registers"]),
    "f64 and double": (calling("%d", **DOUBLE), "void f(double d) {}", ["warning abi/f64-demoted"]),
    "f64 and float": (calling("%d", **DOUBLE), "void f(float d) {}", ["information abi/f64-demoted"]),
    "never called": (program(f"func.func private @f(f32) {STATIC}", ""), "void f(int x) {}", ["information abi/prototype"]),
}  # fmt: skip


@pytest.mark.parametrize(("text", "source", "expected"), CASES.values(), ids=CASES)
def test_signature_against_c(text, source, expected, tmp_path):
    compile_c(source, tmp_path / "kernel.o")
    assert sorted(verdicts(text, tmp_path)) == sorted(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_executable(kind, tmp_path):
    compile_c("void f(float x) {}", tmp_path / "kernel.o")
    assert verdicts(calling("%x", kind=kind), tmp_path) == []
    assert verdicts(calling("%n", kind=kind), tmp_path) == ERROR


@pytest.mark.parametrize("version", [2, 4, 5])
def test_the_report_names_both_ends(version, tmp_path):
    source = tmp_path / "code" / "blend.c"
    source.parent.mkdir()
    source.write_text("void f(float *out,\n       int n) {}\n")
    compile_c(f'#include "{source}"', tmp_path / "kernel.o", f"-gdwarf-{version} -fPIC")
    (found,) = reports(calling("%out %n", BARE), tmp_path)
    assert found.location.text == "@f"
    assert found.message == "@f passes argument 1 (`index`) where C takes `int n`: only 32 of its 64 bits arrive"
    assert (found.related[0].location.path, found.related[0].location.line) == (source, 2)
    assert "void f(float *out, size_t n)" in found.help


def test_an_alias_has_the_prototype_of_its_target(tmp_path):
    compile_c('void g(int x) {} void f(int) __attribute__((alias("g")));', tmp_path / "kernel.o")
    assert verdicts(calling("%x"), tmp_path) == ERROR


@pytest.mark.parametrize("flags", ["-fPIC", "-fPIC -g1"])
def test_without_debug_information_the_source_gives_the_prototype(flags, tmp_path):
    (tmp_path / "kernel.c").write_text("void f(int x) {}")
    compile_c("void f(int x) {}", tmp_path / "kernel.o", flags)
    assert verdicts(calling("%x"), tmp_path) == ERROR
    assert verdicts(calling("%x"), tmp_path, Settings(is_trusted=False)) == ["warning abi/unchecked"]
    assert verdicts(calling("%x"), tmp_path, Settings(c_compiler="no-such-cc")) == ["warning abi/unchecked"]


@pytest.mark.parametrize(
    ("text", "source"),
    [
        (calling("%in %out %x"), "void f(const float *a, float *b, float x) {}"),
        (calling("%out", BARE), f"void f({VECTOR.format('o')}) {{}}"),
    ],
)
def test_the_fix_switches_to_the_convention_that_c_uses(text, source, tmp_path):
    compile_c(source, tmp_path / "kernel.o")
    (found,) = reports(text, tmp_path)
    assert verdicts(fixed(text, found), tmp_path) == []


READ_ONLY = {
    "exchanged": ("%out %in", "void f(const float *a, float *b) {}", True),
    "exchanged, told by names": ("%out %in", "void f(float *src, float *dst) {}", True),
    "in place": ("%in", "void f(float *data) {}", True),
    "in order": ("%in %out", "void f(const float *a, float *b) {}", False),
    "no const anywhere": ("%in %out", "void f(float *a, float *b) {}", False),
    "const on one input only": ("%in %in %out", "void f(const float *a, float *b, float *c) {}", False),
}


@pytest.mark.parametrize(("arguments", "source", "is_reported"), READ_ONLY.values(), ids=READ_ONLY)
def test_read_only_binding_against_c_pointers(arguments, source, is_reported, tmp_path):
    compile_c(source, tmp_path / "kernel.o")
    assert verdicts(calling(arguments, BARE), tmp_path) == ["warning abi/readonly-argument"] * is_reported


def test_a_function_that_returns_a_value_may_only_read(tmp_path):
    compile_c("float f(float *data) { return data[0]; }", tmp_path / "kernel.o")
    body = "%y = func.call @f(%in) : (memref<4xf32>) -> f32\nmemref.store %y, %out_base[] : memref<f32>"
    assert verdicts(program(f"func.func private @f(memref<4xf32>) -> f32 {BARE}", body), tmp_path) == []


def test_a_ukernel_input_that_c_writes(tmp_path):
    compile_c("void f(float *a, long i, long s, const float *b, long j, long t, long n) {}", tmp_path / "kernel.o")
    assert verdicts(ukernel(""), tmp_path) == ["warning abi/readonly-argument"]
