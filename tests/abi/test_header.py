"""Generated headers and stubs."""

import subprocess

import pytest

from halflow.cli import main
from halflow_compiler.abi.printing import declaration_text, external_signatures, stub_text
from halflow_parser.incremental.source import parse
from support.abi import BARE, INTERFACE, STATIC, calling, compile_c, program, verdicts

DECLARATIONS = [
    f"@scalars(i1, i8, i16, i32, i64, index, f32, ui32, complex<f32>, vector<4xf32>, !llvm.ptr) -> i8 {STATIC}",
    f"@expanded(%a: memref<?x?xf32>, %a_offset: memref<*xi32>, %int: memref<i8>) {STATIC}",
    f"@bare(%0: memref<4xf32>, %x.y: index, %x_y: memref<4xi4>) -> memref<f32> {BARE}",
    f"@wrapped(memref<?x?xf32>, memref<*xf32>, memref<?x?xf32>) -> memref<?xf32> {INTERFACE}",
    f"@pair() -> (i64, f32) {STATIC}",
    f'@"dotted.name"(f32) {STATIC}',
    '@fields(f32) attributes {hal.import.bitcode, hal.import.fields = ["processor_id", "processor_data"]}',
    '@imported(memref<?xf32>) -> i32 attributes {hal.import.name = "plugin_function"}',
    "@imported_nothing()",
]
UKERNEL = 'iree_codegen.ukernel.generic "micro" ins(%in : memref<4xf32>) outs(%out : memref<4xf32>) (%n : index) fn_def_attrs {hal.import.static}'
PROGRAM = program("\n".join(f"func.func private {declaration}" for declaration in DECLARATIONS), UKERNEL)


def header(text, folder, capsys, *flags):
    (folder / "program.mlir").write_text(text)
    status = main(["header", str(folder / "program.mlir"), *flags])
    return status, *capsys.readouterr()


def test_stubs_compile_and_pass_the_check(tmp_path, capsys):
    status, stubs, _ = header(PROGRAM, tmp_path, capsys, "--stubs")
    assert status == 0
    compile_c(stubs, tmp_path / "kernel.o")
    assert verdicts(PROGRAM, tmp_path) == []
    assert verdicts(PROGRAM.replace("@pair()", "@pair(f32, f32)").replace("(i64, f32)", "f32"), tmp_path) != []


def test_the_header_declares_what_the_stubs_define(tmp_path, capsys):
    _, text, _ = header(PROGRAM, tmp_path, capsys)
    definitions = stub_text(external_signatures(parse(PROGRAM)), existing=text)
    flags = ["-Wall", "-Wno-unused", "-Werror=missing-prototypes", "-Werror", "-fsyntax-only"]
    subprocess.run(["cc", *flags, "-x", "c", "-"], input=(text + text + definitions).encode(), check=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (calling("%in_base %in_at %out_base", BARE), "void f(const float *in_base, size_t in_at, float *out_base);"),
        (
            calling("%out", INTERFACE),
            "typedef struct {\n  float *allocated;\n  float *aligned;\n  intptr_t offset;\n  intptr_t sizes[1];\n"
            "  intptr_t strides[1];\n} memref_1d_f32_t;\n\nvoid _mlir_ciface_f(memref_1d_f32_t *out);",
        ),
        (
            calling("%x", 'attributes {hal.import.fields = ["processor_id"]}', "i8"),
            "typedef struct {\n  int8_t result;\n  float x;\n  uint32_t processor_id;\n} f_params_t;\n\n"
            "int f(void *params, void *context, void *reserved);",
        ),
    ],
)
def test_declaration_text(text, expected):
    (signature,) = external_signatures(parse(text))
    assert declaration_text(signature) == expected


def test_a_name_stays_text(tmp_path, capsys):
    _, stubs, _ = header(
        program(f'func.func private @"a\\0A#error\\22\\5C"() {STATIC}', ""), tmp_path, capsys, "--stubs"
    )
    assert compile_c(stubs, tmp_path / "kernel.o").exists()


def test_what_has_no_c_form_is_named(tmp_path, capsys):
    status, text, errors = header(calling("%x", STATIC, "tensor<4xf32>"), tmp_path, capsys)
    assert (status, "void f(" in text) == (1, False)
    assert "f is left out: `tensor<4xf32>` has no C form" in errors


def test_a_missing_file_is_wrong_usage(tmp_path, capsys):
    assert main(["header", str(tmp_path / "none.mlir")]) == 2
    assert "none.mlir" in capsys.readouterr().err
