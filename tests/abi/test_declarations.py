"""Calls against declarations, and what each calling convention forbids."""

import pytest

from support import abi
from support.abi import BARE, INTERFACE, KINDS, STATIC, calling, compile_c, fixed, program

DYNAMIC = {"before": "%d = memref.cast %out : memref<4xf32> to memref<?xf32>", "types": {"%d": "memref<?xf32>"}}
UNRANKED = {"before": "%d = memref.cast %out : memref<4xf32> to memref<*xf32>", "types": {"%d": "memref<*xf32>"}}
TENSOR = {"before": "%t = tensor.empty() : tensor<4xf32>", "types": {"%t": "tensor<4xf32>"}}
TAIL = "memref<2xf32, strided<[1], offset: 2>>"
VIEW = {"before": f"%v = memref.subview %out[2] [2] [1] : memref<4xf32> to {TAIL}", "types": {"%v": TAIL}}
DECLARATION = f"func.func private @f(f32) -> f32 {STATIC}"
UKERNEL = 'iree_codegen.ukernel.generic "f" ins(%in : memref<4xf32>) outs(%out : memref<4xf32>)'


@pytest.fixture(autouse=True)
def object_without_prototypes(tmp_path):
    compile_c("void f(void) {}", tmp_path / "kernel.o", "-fPIC")


def reports(text, folder):
    return [found for found in abi.reports(text, folder) if found.code != "abi/unchecked"]


def verdicts(text, folder):
    return [f"{found.severity} {found.code}" for found in reports(text, folder)]


CASES = {
    "argument missing": (program(DECLARATION, "%y = func.call @f() : () -> f32"), "error abi/call-signature"),
    "argument type": (program(DECLARATION, "%y = func.call @f(%i) : (i32) -> f32"), "error abi/call-signature"),
    "result missing": (program(DECLARATION, "func.call @f(%x) : (f32) -> ()"), "error abi/call-signature"),
    "result type": (program(DECLARATION, "%y = func.call @f(%x) : (f32) -> i32"), "error abi/call-signature"),
    "generic call": (program(DECLARATION, '%y = "func.call"(%i) <{callee = @f}> : (i32) -> f32'), "error abi/call-signature"),
    "host call": ("util.func private @g(%a: i32)\nutil.func @h() {\nutil.call @g() : () -> ()\nutil.return\n}", "error abi/call-signature"),
    "tensor argument": (calling("%t", **TENSOR), "error abi/tensor-in-signature"),
    "tensor result": (calling("%x", STATIC, "tensor<4xf32>"), "error abi/tensor-in-signature"),
    "bare and dynamic": (calling("%d", BARE, **DYNAMIC), "error abi/bare-pointer-shape"),
    "bare and unranked": (calling("%d", BARE, **UNRANKED), "error abi/bare-pointer-shape"),
    "bare outside an executable": (f"func.func private @f(memref<?xf32>) {BARE}", "error abi/bare-pointer-shape"),
    "bare with an offset": (calling("%v", BARE, **VIEW), "warning abi/bare-pointer-offset"),
    "bare set to false": (calling("%out", BARE.replace("true", "false")), "information abi/ignored-attribute"),
    "name on a static import": (calling("%x", 'attributes {hal.import.static, hal.import.name = "g"}'), "information abi/ignored-attribute"),
    "interface on a runtime import": (calling("%x", "attributes {llvm.emit_c_interface}", objects="[]"), "error abi/missing-import-static"),
    "too few stride lists": (program("", f"{UKERNEL} fn_def_attrs {{hal.import.static}} strided_dims([[0]])"), "error abi/strided-dims"),
    "stride past the rank": (program("", f"{UKERNEL} fn_def_attrs {{hal.import.static}} strided_dims([[0], [1]])"), "error abi/strided-dims"),
    "tensor in a host import": ("func.func private @other.module(tensor<4xf32>)", None),
    "tensor, never called": (program(f"func.func private @g(tensor<4xf32>) {STATIC}", ""), None),
    "dynamic without bareptr": (calling("%d", **DYNAMIC), None),
    "offset passed beside it": (calling("%v %n", BARE, **VIEW), None),
    "runtime import": (calling("%x", 'attributes {hal.import.name = "g", hal.import.fields = ["processor_id"]}', objects="[]"), None),
    "ukernel with a declaration": (program(f"func.func private @f({', '.join(['memref<f32>, index, index'] * 2)}) {BARE}", UKERNEL), None),
    "ukernel declared by another": (program("", f"{UKERNEL} fn_def_attrs {{hal.import.static}}\n{UKERNEL}"), None),
    "never called and in no object": (program(f"func.func private @g(f32) {STATIC}", ""), None),
}  # fmt: skip


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_declaration(text, expected, tmp_path):
    assert verdicts(text, tmp_path) == ([expected] if expected else [])


FIXABLE = {
    "no attributes": (calling("%x", ""), "abi/missing-import-static"),
    "other attributes": (calling("%out", "attributes {llvm.bareptr}"), "abi/missing-import-static"),
    "with fields": (calling("%x", 'attributes {hal.import.fields = ["processor_id"]}', "i32"), "abi/missing-import-static"),
    "ukernel": (program("", UKERNEL), "abi/missing-import-static"),
    "ukernel with strides": (program("", f"{UKERNEL} strided_dims([[], []])"), "abi/missing-import-static"),
    "misspelt field": (calling("%x", 'attributes {hal.import.bitcode, hal.import.fields = ["processor_ids"]}', "i32"), "abi/import-field"),
    "bare and dynamic": (calling("%d", BARE, **DYNAMIC), "abi/bare-pointer-shape"),
    "interface": (calling("%out", INTERFACE), "abi/symbol-missing"),
    "util.func": (calling("%x").replace("func.func private", "util.func private").replace("func.call", "util.call"), "abi/util-declaration"),
}  # fmt: skip


@pytest.mark.parametrize(("text", "code"), FIXABLE.values(), ids=FIXABLE)
def test_the_fix_leaves_a_clean_file(text, code, tmp_path):
    (found,) = reports(text, tmp_path)
    assert found.code == code
    assert verdicts(fixed(text, found), tmp_path) == []


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_executable(kind, tmp_path):
    assert verdicts(calling("%x", "", kind=kind), tmp_path) == ["error abi/missing-import-static"]
    assert verdicts(calling("%t", kind=kind, **TENSOR), tmp_path) == ["error abi/tensor-in-signature"]
