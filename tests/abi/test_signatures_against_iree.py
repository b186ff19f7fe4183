"""Each lowered signature against the `llvm.func`, or the struct of parameters, that IREE makes of the same text."""

import functools
import re
import subprocess

import pytest

from halflow_compiler.abi.ctype import Kind, leaves
from halflow_compiler.abi.printing import external_signatures
from halflow_compiler.iree_tools import iree_tool
from halflow_parser.incremental.source import parse
from support.c_forms import BARE, FIELDS, IMPORT, INTERFACE, STATIC, Form, executable, target
from support.marks import codes

pytestmark = pytest.mark.iree

SCALARS = ["i1", "i4", "i8", "i16", "i24", "i32", "i48", "i64", "ui8", "si32", "index", "f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2", "f8E8M0FNU", "f4E2M1FN", "f6E2M3FN"]  # fmt: skip
COMPOUNDS = ["complex<f16>", "complex<bf16>", "complex<f32>", "complex<f64>", "!llvm.ptr", "vector<4xf32>", "vector<2xf64>", "vector<8xbf16>", "vector<16xi8>", "vector<2xindex>"]  # fmt: skip
ELEMENTS = ["i1", "i2", "i4", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "f8E4M3FN", "f4E2M1FN", "f6E2M3FN", "complex<f32>", "vector<4xf32>"]  # fmt: skip
SHAPES = ["", "4x", "2x4x", "2x2x4x", "2x2x2x4x"]
OPEN = ["memref<?xf32>", "memref<?x4xi4>", "memref<?x?xbf16>", "memref<2x4xf32, strided<[4, 1], offset: ?>>", "memref<*xf32>"]  # fmt: skip
RESULTS = ["(i32, f32)", "(i64, i64, i64, i64)", "(bf16, i4)", "(vector<4xf32>, i1)", "memref<f32>", "memref<2x4xf32>", "memref<2x4xi4>", "(memref<4xf32>, i32)"]  # fmt: skip
BITCODE = f"hal.import.bitcode, {FIELDS}"

ORDINARY = [
    *(Form((type_, "i32"), how, type_) for type_ in SCALARS + COMPOUNDS for how in (STATIC, INTERFACE, IMPORT)),
    *(Form((f"memref<2x4x{element}>",), how) for element in ELEMENTS for how in (STATIC, BARE, INTERFACE, IMPORT)),
    *(Form((f"memref<{shape}{element}>", "f32"), how, "i32") for shape in SHAPES for element in ("f32", "i4") for how in (STATIC, BARE, BITCODE)),
    *(Form((type_, "index"), how) for type_ in OPEN for how in (STATIC, INTERFACE, IMPORT)),
    *(Form(("f32",), how, results) for results in RESULTS for how in (STATIC, BARE, INTERFACE, IMPORT)),
    *(Form(arguments, how, "i32") for arguments in [(), ("f32",), ("i32",), ("!llvm.ptr", "i32")] for how in (BITCODE, FIELDS, f"{STATIC}, {FIELDS}", f"{BITCODE}, llvm.bareptr")),
    Form(("memref<4xf32>",), f"{BARE}, llvm.emit_c_interface"),
    Form(("memref<4xf32>",), f"{STATIC}, llvm.bareptr = false"),
    Form(("memref<4xf32>",), f'{STATIC}, hal.import.name = "ignored"'),
    Form(("memref<4xf32>",), "hal.import.bitcode, llvm.emit_c_interface", "i32"),
    *(Form((type_,)) for type_ in ("vector<f32>", "vector<1xi32>", "vector<3xf32>", "vector<4xi8>", "vector<8xf32>", "vector<2x4xf32>")),
    *(
        Form((first, "bf16", "memref<2x4xf32>"), how, "i32", strided_dims=dims)
        for first in ("memref<2x2x4xf32>", "memref<2x4xi4>")
        for dims in ("", "strided_dims([[], []])", "strided_dims([[1, 0], [0]])")
        for how in (STATIC, BITCODE, FIELDS)
    ),
]  # fmt: skip
SAMPLE = [
    Form(("index", "bf16", "memref<?x4xf32>", "memref<2x4xi4>"), how, "index")
    for how in (STATIC, INTERFACE, BITCODE, IMPORT)
]
BATCHES = {
    "x86_64": (target(), ORDINARY),
    "arm_64": (target("arm_64", "aarch64-none-elf"), SAMPLE),
    "riscv_32": (target("riscv_32", "riscv32-none-elf", 'data_layout = "e-m:e-p:32:32-i64:64-n32-S128"'), SAMPLE),
}  # fmt: skip
REFUSED = [
    *(Form((type_,), BARE) for type_ in OPEN),
    Form(("memref<*xi4>",)),
    Form(("tf32",)),
    *(Form((type_, "memref<4xf32>"), strided_dims="") for type_ in ("vector<4xf32>", "complex<f32>")),
]


def text_of(forms, cpu):
    declarations, calls = zip(*(form.text(f"f{n}") for n, form in enumerate(forms)), strict=True)
    return executable(declarations, ["\n".join(calls)], cpu)


def translate(text, *flags):
    pipeline = "--pass-pipeline=builtin.module(hal.executable(iree-hal-configure-executables,iree-hal-translate-all-executables))"
    return subprocess.run([iree_tool("iree-opt"), pipeline, *flags], input=text, capture_output=True, text=True)


@functools.cache
def both_sides(batch):
    """Our signatures by name, and what IREE prints."""
    cpu, forms = BATCHES[batch]
    text = text_of(forms, cpu)
    done = translate(text)
    return {signature.name: signature for signature in external_signatures(parse(text))}, done


def their_leaves(text):
    """LLVM types as a list of scalars, pointers and vectors."""
    while array := re.search(r"array<(\d+) x (\w+|vector<\w+>)>", text):
        text = text.replace(array[0], " ".join([array[2]] * int(array[1])))

    def scalar(name):
        return f"i{max(8, 1 << (int(name[1:]) - 1).bit_length())}" if name[0] == "i" else name

    found = re.findall(r"vector<(\d+)x(\w+)>|\b(ptr|i\d+|b?f\d+)\b", text)
    return [(scalar(name), 1) if name else (scalar(element), int(lanes)) for lanes, element, name in found]


def our_leaves(types):
    def scalar(type_):
        if type_.kind is Kind.POINTER:
            return "ptr"
        if type_.base == "__bf16":
            return "i16" if type_.spelling == "uint16_t" else "bf16"
        return f"{'f' if type_.kind is Kind.FLOAT else 'i'}{8 * type_.size}"

    members = (leaf.type for type_ in types if type_.kind is not Kind.VOID for leaf in leaves(type_))
    return [
        (scalar(each.target), each.size // each.target.size) if each.kind is Kind.VECTOR else (scalar(each), 1)
        for each in members
    ]


def in_sse_registers(found):
    """What LLVM's backend does after the `llvm.func`; the runs in `test_calls_against_iree` prove it."""
    for element, lanes in found:
        size = 8 if element == "ptr" else int(element.lstrip("bif")) // 8
        padded = 1 << (lanes - 1).bit_length()
        if lanes == 1 or padded * size == 8:
            yield element, padded
        else:
            yield from [(element, 16 // size)] * max(1, padded * size // 16)


@functools.cache
def packed_structs(batch):
    """By name, the struct that is stored before each runtime import's call. These are the only indirect calls."""
    signatures, done = both_sides(batch)
    steps = done.stdout.partition("llvm.func @k0")[2].split("llvm.call %")[:-1]
    stored = (
        "".join(re.findall(r"llvm\.store \S+ \S+ : (!llvm\.struct<.*>), !llvm\.ptr", step)[-1:]) for step in steps
    )
    names = sorted(
        (name for name, signature in signatures.items() if signature.is_packed), key=lambda name: int(name[1:])
    )
    return dict(zip(names, stored, strict=True))


CASES = [
    pytest.param(batch, n, id=f"{batch} {form}")
    for batch, (_, forms) in BATCHES.items()
    for n, form in enumerate(forms)
]


@pytest.mark.parametrize(("batch", "number"), CASES)
def test_the_signature_is_irees(batch, number):
    signatures, done = both_sides(batch)
    assert done.returncode == 0, done.stderr[:2000]
    signature, output = signatures[f"f{number}"], done.stdout
    assert signature.is_complete
    if signature.is_packed:
        assert our_leaves([signature.packed_struct]) == their_leaves(packed_structs(batch)[signature.name])
        assert f"@__import_ordinal_{signature.symbol} " in output
        return
    parameters, result = re.search(
        rf"llvm\.func @{signature.symbol}\((.*?)\)(?: -> (.*?))?(?: attributes|$)", output, re.MULTILINE
    ).groups("")
    assert our_leaves(each.type for each in signature.c_parameters) == list(in_sse_registers(their_leaves(parameters)))
    assert our_leaves([signature.returned]) == their_leaves(result)


def test_what_iree_cannot_lower_has_no_signature():
    texts = [text_of([form], target()) for form in REFUSED]
    assert [external_signatures(parse(text))[0].is_complete for text in texts] == [False] * len(texts)
    done = translate("\n// -----\n".join(texts), "--split-input-file")
    assert (done.stdout.count("// -----"), "llvm.func" in done.stdout) == (len(texts) - 1, False)


@pytest.mark.parametrize(
    "form",
    [
        Form(("f32",), BITCODE),
        Form(("memref<4xf32>",), f"{BITCODE}, llvm.emit_c_interface", "i32"),
        Form(("memref<4xf32>", "memref<4xf32>"), BITCODE, strided_dims=""),
    ],
    ids=str,
)
def test_fields_that_iree_cannot_append_are_reported(form):
    text = text_of([form], target())
    assert "abi/import-field" in codes(text)
    assert "error: 'llvm." in translate(text).stderr
