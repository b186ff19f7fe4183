"""One C file, written from our own header, records what arrives. halflow and IREE must pass it the same."""

import subprocess

import numpy as np
import pytest

from halflow_compiler.abi.ctype import Kind
from halflow_compiler.abi.printing import external_signatures, header_text, prototype_line
from halflow_compiler.abi.signature import Part
from halflow_compiler.backend.optimize import host_features
from halflow_compiler.iree_tools import iree_tool
from halflow_parser.incremental.source import parse
from support.c_forms import BARE, INTERFACE, STATIC, Form, executable, subspan, target
from support.running import arrays_of, run

pytestmark = pytest.mark.iree

WORDS = 20
PLAIN, OPEN, FIXED = (
    "memref<2x4xE>",
    "memref<2x4xE, strided<[4, 1], offset: ?>>",
    "memref<2x4xE, strided<[4, 1], offset: 8>>",
)


def viewed(element):
    """A subspan at byte 64 or its second row, as a descriptor, a bare pointer, a base and an offset, and to a ukernel."""
    for whole, row_offset in ((PLAIN, 4), (OPEN, "?"), (FIXED, 12)):
        whole, row = whole.replace("E", element), f"memref<1x4x{element}, strided<[4, 1], offset: {row_offset}>>"
        second_row = f"{subspan('%NAME_w', whole, offset='offset(%at)')}\n%NAME_0 = memref.subview %NAME_w[1, 0] [1, 4] [1, 1] : {whole} to {row}"
        for type_, before in ((whole, subspan("%NAME_0", whole, offset="offset(%at)")), (row, second_row)):
            yield from (Form((type_,), how, before=before) for how in (STATIC, INTERFACE, *[BARE] * ("?" not in type_)))
            yield Form((type_, "memref<i8>"), strided_dims="", before=before)
            for dialect in ("memref", "iree_codegen"):
                metadata = f"%NAME_0, %NAME_1, %NAME_rest:4 = {dialect}.extract_strided_metadata %NAME_v : {type_} -> memref<{element}>, {', '.join(['index'] * 5)}"
                yield Form(
                    (f"memref<{element}>", "index"), BARE, before=f"{before.replace('%NAME_0', '%NAME_v')}\n{metadata}"
                )


RANK_0 = subspan("%NAME_v", "memref<f32>", offset="offset(%at)") + "\n%NAME_0, %NAME_1 = {}.extract_strided_metadata %NAME_v : memref<f32> -> memref<f32>, index"  # fmt: skip
SCALARS = ["i1", "i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f8E4M3FN", "complex<f32>", "complex<f16>"]
VECTORS = ["vector<1xf32>", "vector<2xf32>", "vector<3xf32>", "vector<4xi8>", "vector<8xbf16>", "vector<8xf32>", "vector<16xi32>", "vector<2x4xf32>"]  # fmt: skip
BATCHES = {
    "generic": [
        *(Form(("f32", type_, "i32", type_)) for type_ in SCALARS + VECTORS),
        *(Form((type_, "f32")) for type_ in ("memref<?x4xf32>", "memref<?x4xi4>", "memref<3x3xi1>", "memref<i4>", "memref<2x4xf4E2M1FN>")),
        *(Form(("memref<*xf32>",), how) for how in (STATIC, INTERFACE)),
        *(Form(("memref<f32>", "index"), BARE, before=RANK_0.format(dialect)) for dialect in ("memref", "iree_codegen")),
        *viewed("f32"),
        *viewed("i4"),
    ],
    "haswell": [Form(("f32", type_, "i32")) for type_ in VECTORS],
}  # fmt: skip


def words_of(parameter, lanes):
    """C expressions for all that is defined about an argument. Pointers count bytes from the start of the binding."""
    name, type_ = parameter.name, parameter.type
    if parameter.part is Part.UNRANKED_DESCRIPTOR:
        return [f"{name}->rank", f"AT({name}->descriptor->aligned)", f"{name}->descriptor->sizes_and_strides[2]"]
    if parameter.part is Part.DESCRIPTOR:
        return [f"AT({name}->aligned)", *(f"((intptr_t *){name})[{n}]" for n in range(2, type_.target.size // 8))]
    if type_.kind is Kind.POINTER:
        return [f"AT({name})"]
    size = min(type_.size, lanes * type_.target.size) if type_.kind is Kind.VECTOR else type_.size
    return [f"bits(&{name}, {size})"]


def write_files(forms, cpu, folder):
    names = [f"f{n}" for n in range(len(forms))]
    declarations, calls = zip(*(form.text(name) for form, name in zip(forms, names, strict=True)), strict=True)
    rows = f"memref<{len(forms)}x{WORDS}xi64>"
    start = f"{subspan('%in', 'memref<i8>')}\n{subspan('%out', rows, 1)}\nfunc.call @start(%in, %out) : (memref<i8>, {rows}) -> ()"
    declarations += (f"func.func private @start(memref<i8>, {rows}) attributes {{{BARE}}}",)
    cpu, result = target(more=f'cpu = "{cpu}"'), rows.replace("memref", "tensor")
    text = f"""module attributes {{hal.device.targets = [#hal.device.target<"local", [{cpu}]> : !hal.device]}} {{
{executable(declarations, [chr(10).join([start, *calls])], cpu, 'objects([#hal.executable.object<{path = "record.o"}>])')}
func.func @main(%in: tensor<256xi8>) -> {result} {{
  %at = arith.constant 64 : i32
  %one = arith.constant 1 : i32
  %out = flow.dispatch @e::@v::@k0(%at, %one, %in) : (i32, i32, tensor<256xi8>) -> {result}
  return %out : {result}
}}
}}"""
    signatures = {signature.name: signature for signature in external_signatures(parse(text))}
    source = [
        header_text(signatures.values(), "record"),
        "static const char *in; static int64_t *out;",
        "#define AT(p) ((p) ? (const char *)(p) - in : -1)",
        "static int64_t bits(const void *p, int size) { uint64_t x = 0; while (size--) x = x * 257 + ((const uint8_t *)p)[size]; return x; }",
        f"void start(int8_t *i, int64_t *o) {{ in = (const char *)i, out = o; for (int n = 0; n < {len(forms) * WORDS}; n++) o[n] = -9; }}",
    ]
    for row, name in enumerate(names):
        signature = signatures[name]
        lanes = [getattr(signature.operand_types[each.operand], "element_count", 0) for each in signature.c_parameters]
        words = [word for pair in zip(signature.c_parameters, lanes, strict=True) for word in words_of(*pair)]
        source.append(
            f"{prototype_line(signature)} {{ {' '.join(f'out[{row * WORDS + n}] = {word};' for n, word in enumerate(words))} }}"
        )
    (folder / "record.c").write_text("\n".join(source))
    (folder / "record.mlir").write_text(text)
    return text


@pytest.mark.parametrize("cpu", BATCHES)
def test_c_gets_what_iree_passes(cpu, tmp_path):
    if cpu != "generic" and "avx2" not in host_features():
        pytest.skip("this machine has no AVX2")
    forms = BATCHES[cpu]
    text = write_files(forms, cpu, tmp_path)
    for command in (
        ["cc", "-g", "-fPIC", "-fno-stack-protector", f"-march={cpu.replace('generic', 'x86-64')}", "-c", "record.c"],
        [iree_tool("iree-compile"), "record.mlir", "-o", "record.vmfb"],
        [
            iree_tool("iree-run-module"),
            "--module=record.vmfb",
            "--function=main",
            "--input=256xi8=0",
            "--output=@out.npy",
        ],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    outcome = run(text, "main", "256xi8=0", path=tmp_path / "record.mlir", guards=False, max_result_bytes=None)
    assert outcome.status == "ok", outcome.message
    ours, theirs = (
        {str(form): row[row != -9].tolist() for form, row in zip(forms, rows, strict=True)}
        for rows in (*arrays_of(outcome), np.load(tmp_path / "out.npy"))
    )
    assert len(ours) == len(forms)
    assert ours == theirs
    if cpu == "generic":  # the allocated and aligned pointers, the offset, size and stride in bytes, and 2.0
        assert theirs[f"(memref<?x4xi4>, f32) -> () {STATIC}"] == [64, 64, 0, 4, 1, 64 * 257**3]
