import asyncio
import re
import subprocess

import pytest
from lsprotocol import types

from halflow_compiler.iree_tools import iree_tool
from halflow_lsp.features.completion.snippets import DISPATCH_TEMPLATES
from support.lsp import CURSOR, editor_fixture
from support.lsp_sample import WIDE_OP, sample_fixture

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture("utf-8", "utf-16")
file = sample_fixture()

IN_KERNEL = "%id = hal.interface"
IN_C_KERNEL = f"{WIDE_OP}func.call @bump_tile"
IN_HOST = "return %r, %bumped"
AT_TOP = "!vector ="


def type_line(file, before, text):
    """Types a new line above another, and gives the cursor: at `‸`, else at the line's end."""
    start = file.text.index(before)
    indent = file.text[file.text.rindex("\n", 0, start) + 1 : start]
    file.edit(start, start, f"{text.replace(CURSOR, '')}\n{indent}")
    return {"text_document": file.id, "position": file.position_at(start + len(text.partition(CURSOR)[0]))}


async def complete(file, before, text):
    found = await file.client.text_document_completion_async(types.CompletionParams(**type_line(file, before, text)))
    return sorted(found.items, key=lambda item: item.sort_text or item.label)


async def labels(file, before, text):
    return [item.label for item in await complete(file, before, text)]


def expand(snippet):
    return re.sub(r"\$\{\d+:([^}]*)\}|\$\d+", r"\1", snippet)


async def test_values_in_scope_nearest_first(file):
    items = await complete(file, IN_KERNEL, f"{WIDE_OP}%new = arith.addf %al")
    assert [item.label for item in items] == ["%out", "%in", "%alpha", "%n", "%alpha_bits", "%n_i32", "%c0"]
    assert (items[2].detail, file.text_of(items[2].text_edit.range)) == ("f32", "%al")


@pytest.mark.parametrize(
    ("before", "text", "first"),
    [
        (IN_KERNEL, "%new = memref.load %in[%", ["%n", "%c0"]),
        (IN_KERNEL, "%new = arith.addi %n_i32, %a‸ : i32", ["%alpha_bits", "%n_i32"]),
        (IN_HOST, "%new = flow.dispatch @kernels::@x86_64::@scale[%", ["%length", "%c0"]),
        (IN_HOST, "%new = flow.dispatch @kernels::@x86_64::@scale[%length](%", ["%bits", "%length_i32"]),
        (IN_HOST, "%new = flow.dispatch @kernels::@x86_64::@scale[%length](%bits, %bits, %", ["%bumped", "%r"]),
        (IN_C_KERNEL, "func.call @bump_tile(%", ["%meta#0"]),
    ],
)
async def test_values_of_the_wanted_type_come_first(file, before, text, first):
    assert (await labels(file, before, text))[: len(first)] == first


@pytest.mark.parametrize(
    ("before", "text", "expected"),
    [
        (
            IN_HOST,
            "flow.dispatch @",
            ["@kernels::@arm_64::@scale", "@kernels::@x86_64::@scale", "@native::@cpu::@bump"],
        ),
        (IN_HOST, "flow.dispatch @native::", ["@native::@cpu::@bump"]),
        (IN_HOST, "flow.dispatch @kernels::@x86_64::@s", ["@kernels::@x86_64::@scale"]),
        (IN_HOST, "%new = call @", ["@branches", "@broken", "@scale"]),
        (IN_C_KERNEL, "func.call @", ["@bump", "@bump_tile"]),
        ("return %last", "cf.br ^", ["^again", "^done"]),
        (IN_KERNEL, "%new = hal.interface.binding.subspan layout(", ["#layout", "#hal.pipeline.layout"]),
        (IN_KERNEL, "%new = hal.interface.binding.subspan layout(#layout) binding(", ["0", "1"]),
        (IN_KERNEL, "%new = hal.interface.binding.subspan layout(#layout) binding(‸) : memref<f32>", ["0", "1"]),
        (IN_KERNEL, "%new = hal.interface.constant.load layout(#layout) ordinal(", ["0", "1"]),
        (IN_C_KERNEL, "%new = hal.interface.binding.subspan layout(<bindings = [<storage_buffer>]>) binding(", ["0"]),
        ("builtin.module", "hal.executable.export @next ordinal(", ["1"]),
        (IN_KERNEL, "%new = hal.interface.binding.subspan layout(#layout) binding(0) flags(", ["Indirect", "ReadOnly"]),
        (IN_KERNEL, "%new = arith.cmpi sl", ["eq", "ne", "sge", "sgt", "sle", "slt", "uge", "ugt", "ule", "ult"]),
        (IN_KERNEL, "// arith.addi %", []),
        (IN_KERNEL, '%new = arith.constant {a = "%', []),
    ],
)
async def test_candidates(file, before, text, expected):
    prefix = "" if text.startswith("//") else WIDE_OP
    assert await labels(file, before, prefix + text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#b = #hal.pipeline.binding<", ["storage_buffer", "uniform_buffer"]),
        ("#b = #hal.pipeline.binding<storage_buffer, ", ["Indirect", "ReadOnly"]),
        ("#b = #hal.pipeline.binding<storage_buffer, ReadOnly|", ["Indirect"]),
    ],
)
async def test_the_words_of_a_layout(file, text, expected):
    assert await labels(file, AT_TOP, text) == expected


async def test_a_binding_says_what_it_is(file):
    items = await complete(file, IN_KERNEL, "%new = hal.interface.binding.subspan layout(#layout) binding(")
    assert items[0].detail == "storage_buffer, ReadOnly"
    assert "%x: tensor<?xf32>" in items[0].documentation.value


async def test_aliases_by_sigil(file):
    assert (await labels(file, IN_HOST, "%new = tensor.empty() : !v"))[:2] == ["!vector", "!hal.device"]


async def test_ops_come_with_snippets(file):
    items = {item.label: item for item in await complete(file, IN_KERNEL, f"{WIDE_OP}%new = hal.interface.b")}
    subspan = items["hal.interface.binding.subspan"]
    assert file.text_of(subspan.text_edit.range) == "hal.interface.b"
    assert subspan.insert_text_format == types.InsertTextFormat.Snippet
    assert re.search(r"layout\(.*\) binding\(\$\{\d", subspan.text_edit.new_text)
    assert "memref.store" not in items  # it has no result to name
    assert "dispatch" not in items


@pytest.mark.parametrize(
    ("before", "text", "offered", "withheld"),
    [
        (IN_HOST, "ret", "return func.return cf.br", "hal.return util.return scf.yield flow.return gpu.return"),
        ("hal.return %groups", "ret", "hal.return", "return func.return cf.br"),
        (IN_KERNEL, "scf.if %c {\n  y‸\n}", "scf.yield", "return hal.return linalg.yield"),
        (IN_KERNEL, "%new = gpu.", "gpu.thread_id gpu.shuffle", "gpu.return return"),
        (IN_KERNEL, "%new = arith.index_cast %n_i32 : i32 to ind", "index", "arith.index_cast"),
        (IN_KERNEL, "%new = arith.addf %alpha, %alpha : f", "f32 vector", "func.call"),
        (IN_KERNEL, "%new = memref.alloca() : memref<4x?xb", "bf16", "builtin.module"),
        (IN_HOST, "%new = call @branches(%a, %b) : (i1, i", "i32", "index.add"),
        (IN_HOST, "return %a, %b : i32, t", "tensor", "to"),
        (IN_KERNEL, "%new = arith.index_cast %n_i32 : i32 t", "to", "tensor"),
        (IN_KERNEL, "scf.for %i = %c0 to %n s", "step iter_args", "to index"),
        (IN_KERNEL, "%new = hal.interface.binding.subspan layout(#layout) binding(0) a", "alignment offset", "layout"),
        (IN_KERNEL, "%new = hal.interface.binding.subspan layout(#layout)\n              b", "binding", "layout"),
        ("func.func @bump(", "func.func private @g(memref<f32>, ind‸)", "index", "index.add"),
        ("func.func @bump(", "func.func private @g() attributes {hal.im‸}", "hal.import.static", "hal.return"),
        (
            "func.func @bump(",
            "func.func private @g() attributes {\n  no_inline,\n  ll‸\n}",
            "llvm.bareptr",
            "llvm.call",
        ),
        (AT_TOP, "#a = #iree_gpu.mma_layout<MF‸>", "MFMA_F32_16x16x16_F16", "index"),
        (AT_TOP, '#a = #iree_gpu.target<arch = "gfx942", wgp = <co‸>>', "compute mma", "arch"),
        (AT_TOP, "#a = #hal.pipeline.layout<con", "constants bindings", "complex"),
        (AT_TOP, "#a = #iree_gpu.lowering_config<{workgroup = [1], red‸}>", "reduction mma_kind", "distribution"),
        (AT_TOP, "#a = #iree_cpu.lowering_config<dis‸>", "distribution", "workgroup"),
        (AT_TOP, '#a = #hal.executable.target<"llvm-cpu", "x", {tar‸}>', "target_triple cpu_features", "path"),
        (IN_KERNEL, "%new = arith.addf %alpha, %alpha fastmath<f", "fast nnan", "f32"),
        (IN_KERNEL, "%new = arith.addi %n, %n overflow<n", "nsw nuw", "fast"),
        (IN_KERNEL, "%new = vector.reduction <a", "add maxnumf", "arith.addi"),
        (IN_KERNEL, "%new = linalg.generic {i‸}", "indexing_maps iterator_types lowering_config", "index"),
        (IN_KERNEL, "%new = add", "arith.addi spirv", "spirv.IAdd llvm.add"),
        (IN_KERNEL, "%new = spirv.", "spirv.IAdd", "arith.addi"),
        (AT_TOP, "#a = #iree_co", "#iree_codegen.translation_info", "!hal.device"),
    ],
)
async def test_a_word_gets_only_what_may_stand_there(file, before, text, offered, withheld):
    found = set(await labels(file, before, text))
    assert found >= set(offered.split())
    assert not found & set(withheld.split())


async def test_a_request_is_answered_before_the_edit_that_follows_it(editor, tmp_path):
    file = await editor.open(tmp_path / "new.mlir", "")
    for _ in range(20):
        file.edit(0, len(file.text), "d")
        answer = file.client.protocol.send_request("textDocument/completion", types.CompletionParams(**file.at("d‸")))
        file.edit(1, 1, "i")
        assert "dispatch" in [item.label for item in (await asyncio.wrap_future(answer)).items]


async def test_changing_the_name_of_a_written_op_keeps_the_rest(file):
    items = await complete(file, IN_KERNEL, "%new = arith.mul‸ %n, %n : index")
    assert next(item for item in items if item.label == "arith.muli").text_edit.new_text == "arith.muli"


async def dispatch_snippet(editor, path, label):
    file = await editor.open(path, "disp")
    found = await file.client.text_document_completion_async(types.CompletionParams(**file.at("disp‸")))
    file.replace("disp", expand(next(item for item in found.items if item.label == label).text_edit.new_text))
    return file


async def test_the_snippet_for_a_whole_dispatch_is_correct_and_runs(editor, tmp_path):
    file = await dispatch_snippet(editor, tmp_path / "new.mlir", "dispatch")
    assert await file.diagnostics() == []
    answer = await editor.command(
        "halflow.runDispatch", {"uri": file.uri, "function": "scale", "inputs": ["3xf32=1 2 3"]}
    )
    assert answer["results"] == ["3xf32=2 4 6"]


@pytest.mark.iree
async def test_iree_compiles_the_snippet_for_a_whole_dispatch():
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    text = expand(DISPATCH_TEMPLATES["dispatch"][1])
    done = subprocess.run([iree_tool("iree-compile"), *flags, "-"], input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr


async def test_the_snippet_for_a_c_dispatch_lacks_only_its_stub(editor, tmp_path):
    file = await dispatch_snippet(editor, tmp_path / "new.mlir", "dispatch-c")
    assert [text for _, text in await file.problems()] == ["scale.o"]
    stub = next(action for action in await file.code_actions("@scale_tile") if "stub" in action.title)
    (tmp_path / "scale.c").write_text(stub.edit.document_changes[1].edits[0].new_text)
    await file.diagnostics(until=lambda found: all(each.severity > types.DiagnosticSeverity.Warning for each in found))


@pytest.mark.parametrize(
    ("before", "text", "active"),
    [
        (IN_HOST, "%new = flow.dispatch @kernels::@x86_64::@scale[", "%size: index"),
        (IN_HOST, "%new = flow.dispatch @kernels::@x86_64::@scale[%length](", "constant 0 %n: i32"),
        (IN_HOST, "%new = flow.dispatch @kernels::@x86_64::@scale[%length](%bits, %x, ", "constant 1 %alpha: i32"),
        (
            IN_HOST,
            "flow.dispatch @kernels::@x86_64::@scale[%c0](%bits,\n %x‸)",
            "binding 0 %in: tensor<?xf32> ReadOnly",
        ),
        (IN_HOST, "flow.dispatch {@kernels::@x86_64::@scale, @kernels::@arm_64::@scale}(", "constant 0 %n: i32"),
        (IN_HOST, "%new = call @branches(%flag, ", "%start: i32"),
        (IN_C_KERNEL, "func.call @bump_tile(", "memref<f32>"),
    ],
)
async def test_signature_help(file, before, text, active):
    params = types.SignatureHelpParams(**type_line(file, before, WIDE_OP + text))
    found = await file.client.text_document_signature_help_async(params)
    signature = found.signatures[0]
    assert signature.label[slice(*signature.parameters[signature.active_parameter].label)] == active


async def test_signature_help_ends_with_the_operands(file):
    params = types.SignatureHelpParams(**file.at("%x, %bits) : (i32,‸"))
    assert await file.client.text_document_signature_help_async(params) is None
