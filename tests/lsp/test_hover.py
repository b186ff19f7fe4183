import re

import pytest
from lsprotocol import types
from markdown_it import MarkdownIt

from support.lsp import editor_fixture
from support.lsp_sample import KERNEL_C, open_sample, sample_fixture, table_rows

pytestmark = pytest.mark.asyncio(loop_scope="module")
editor = editor_fixture("utf-8", "utf-16")
file = sample_fixture()


def scale_table(file):
    return [
        ["Slot", "Declared", "Read as", f"Line {file.position('%r = flow').line + 1} passes"],
        ["constant 0", "i32", "%n: index", "%length_i32: i32"],
        ["constant 1", "i32", "%alpha: f32", "%bits: i32 = 1075838976"],
        ["binding 0", "storage_buffer, ReadOnly", "%in: memref<?xf32>", "%x: tensor<?xf32>"],
        ["binding 1", "storage_buffer", "%out: memref<?xf32>, written", "result %r: tensor<?xf32>"],
    ]


@pytest.mark.parametrize("needle", ["layout(#lay‸out) count", "lay‸out(#layout) count", "layout(#lay‸out) binding(1)"])
async def test_layout_at_a_use(file, needle):
    hover = await file.hover(needle)
    assert hover.startswith("**Pipeline layout**: 2 push constants, 2 bindings")
    assert table_rows(hover) == scale_table(file)


@pytest.mark.parametrize("needle", ["#lay‸out =", "constants ‸= 2"])
async def test_layout_at_its_alias_has_a_table_for_each_export(file, needle):
    hover = await file.hover(needle)
    assert table_rows(hover)[:5] == scale_table(file)
    assert "@kernels::@arm_64::@scale" in hover
    assert ["constant 0", "i32", "*unused*"] in table_rows(hover)


@pytest.mark.parametrize("needle", ["layout(<bind‸ings", "layout(#hal.pipe‸line.layout"])
async def test_stripped_and_inline_layouts(file, needle):
    assert table_rows(await file.hover(needle))[1:] == [
        ["binding 0", "storage_buffer", "%data: memref<16xf32>, passed to C", "%small: tensor<16xf32>, tied to %bumped"]
    ]


async def test_a_hover_covers_the_text_that_it_explains(file):
    hover = await file.client.text_document_hover_async(types.HoverParams(**file.at("(#lay‸out) binding(1)")))
    assert file.text_of(hover.range) == "#layout"


async def test_disagreements_show_in_the_table(file):
    file.replace("%x, %bits) : (i32, tensor<?xf32>{%length}, i32)", "%x) : (i32, tensor<?xf32>{%length})")
    file.replace("binding(1)", "binding(5)")
    rows = table_rows(await file.hover("layout(#lay‸out) count"))
    assert rows[2][::3] == ["constant 1", "**nothing**"]
    assert rows[4][:3] == ["binding 1", "storage_buffer", "*unused*"]
    assert rows[5][:2] == ["binding 5", "**not in the layout**"]


async def test_dispatches_beyond_the_third_are_listed_by_line(file):
    start, end = file.text.index("%r = flow"), file.text.index("\n", file.text.index("%r = flow"))
    line = file.position("%r = flow").line + 1
    file.edit(end, end, "".join(f"\n%r{n}" + file.text[start + 2 : end] for n in range(4)))
    hover = await file.hover("layout(#lay‸out) count")
    assert table_rows(hover)[0][3:] == [f"Line {line + n} passes" for n in range(3)]
    assert hover.endswith(f"Also dispatched on lines {line + 3} and {line + 4}.")


async def test_the_table_survives_a_half_typed_op_in_the_kernel(file):
    file.replace("%id = hal", "%half = arith.addi %n,\n%id = hal")
    assert table_rows(await file.hover("layout(#lay‸out) count"))[1:] == scale_table(file)[1:]


async def test_a_layout_that_nobody_uses(file):
    file.replace(
        "!vector =", "#spare = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<uniform_buffer>]>\n!vector ="
    )
    assert table_rows(await file.hover("#sp‸are")) == [["Slot", "Declared"], ["binding 0", "uniform_buffer"]]


@pytest.mark.parametrize(
    ("needle", "row"),
    [
        ("ordinal(‸1)", 2),
        ("%al‸pha, %element", 2),
        ("%x, %bi‸ts)", 2),
        ("bin‸ding(0) offset", 3),
        ("%scaled, %o‸ut", 4),
        ("%‸r = flow", 4),
        ("hal.interface.constant.lo‸ad", 1),
    ],
)
async def test_both_ends_of_a_slot_show_its_row(file, needle, row):
    assert table_rows(await file.hover(needle)) == [scale_table(file)[0], scale_table(file)[row]]


@pytest.mark.parametrize(
    ("needle", "expected"),
    [
        ("%alpha, %ele‸ment", ["%element: f32", "Result of `memref.load`"]),
        ("%meta#1, %c‸16", ["%c16: index = 16"]),
        ("%me‸ta:4", ["%meta#0: memref<f32>", "%meta#3: index"]),
        ("%fl‸ag, ^done", ["%flag: i1", "Argument 0 of `@branches`"]),
        ("addi %‸a, :", ["%a: i32"]),
        ("arith.mu‸lf", ["```mlir\narith.mulf "]),
        ("%x: !vec‸tor", ["!vector = tensor<?xf32>"]),
        ("@bran‸ches", ["func.func @branches(%flag: i1, %start: i32) -> i32\n"]),
        ("@ker‸nels::", ["`@kernels::@arm_64::@scale`", "2 push constants, 2 bindings"]),
        ("target(#x8‸6_64) objects", ["`llvm-cpu`", "can load it", "`x86_64-none-elf`"]),
        ("target(#ar‸m_64)", ["cannot load it"]),
        ("[#dev‸ice]", ["**Device** `local`", "`embedded-elf-arm_64`"]),
    ],
)
async def test_hover(file, needle, expected):
    hover = await file.hover(needle)
    assert [text for text in expected if text not in hover] == []


async def test_nothing_to_say(file):
    assert await file.hover("// Na‸ïve") is None


async def test_an_export_shows_its_grid_size_and_callers(file):
    file.replace(
        "index, index, index\n      }",
        "index, index, index\n      } <workgroup_size = [4 : index, 1 : index, 1 : index]>",
    )
    file.replace("tensor.dim %x, %c0 : !vector", "arith.constant 20 : index")
    hover = await file.hover("::@sc‸ale[")
    assert "Grid: `(%size ceildiv 8, 1, 1)` for the workload `[%size]`" in hover
    assert "runs 3 × 1 × 1 workgroups" in hover
    assert "Workgroup size: 4 × 1 × 1" in hover
    assert table_rows(hover)[0] == scale_table(file)[0]


async def test_a_stream_export_takes_its_slots_from_its_arguments(editor, tmp_path):
    text = """
    stream.executable @e {
      stream.executable.export @fill
      builtin.module {
        func.func @fill(%buffer: !stream.binding, %k: f32) {
          %c0 = arith.constant 0 : index
          %view = stream.binding.subspan %buffer[%c0] : !stream.binding -> memref<4xf32>
          memref.store %k, %view[%c0] : memref<4xf32>
          return
        }
      }
    }
    func.func @main(%v: f32) -> tensor<4xf32> {
      %r = flow.dispatch @e::@fill(%v) : (f32) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    file = await editor.open(tmp_path / "stream.mlir", text)
    assert table_rows(await file.hover("::@fi‸ll"))[1:] == [
        ["constant 0", "%k: f32", "%v: f32"],
        ["binding 0", "%view: memref<4xf32>, written", "result %r: tensor<4xf32>"],
    ]


async def test_an_external_function_leads_with_the_verdict(file):
    hover = await file.hover("call @bump_‸tile")
    assert hover.startswith("**Matches** the C function at `kernel.c:4`")
    assert "```c\nvoid bump_tile(float *data, size_t offset, size_t count);" in hover


async def test_a_prototype_that_differs_and_the_descriptor_struct(editor, tmp_path):
    file = await open_sample(editor, tmp_path)
    (tmp_path / "kernel.c").write_text(KERNEL_C.replace("size_t count", "int count"))
    assert (await file.hover("private @bump_‸tile")).startswith("**May differ from** the C function")
    file.replace("llvm.bareptr = true", "llvm.emit_c_interface")
    hover = await file.hover("private @bump_‸tile")
    assert "typedef struct {" in hover
    assert "no object that can be read defines `_mlir_ciface_bump_tile`" in hover


async def test_the_users_text_stays_text(file):
    nasty = "`|[x](command:run)<img src=x>``` *a*"
    file.replace('note = "é😀"', f'note = "{nasty}"')
    file.replace("!vector =", f'#text = "{nasty}"\n!vector =')
    for needle in ("#x8‸6_64 =", "#te‸xt ="):
        html = MarkdownIt("commonmark").enable("table").render(await file.hover(needle))
        assert nasty.replace("<", "&lt;").replace(">", "&gt;") in html
        assert not any(tag in html for tag in ("<a ", "<img", "<em>"))


TILED = """\
#config = #iree_cpu.lowering_config<distribution = [8, 48, 0], vector_reduction = [0, 0, [4]]>
#info = #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<TileAndFuse> workgroup_size = [64, 4, 1] subgroup_size = 64>
func.func @f(%a: tensor<?x16xf32>, %b: tensor<16x96xf32>, %c: tensor<?x96xf32>) attributes {translation_info = #info} {
  %0 = linalg.matmul {lowering_config = #config} ins(%a, %b : tensor<?x16xf32>, tensor<16x96xf32>) outs(%c : tensor<?x96xf32>) -> tensor<?x96xf32>
  %1 = linalg.matmul {lowering_config = #iree_gpu.lowering_config<{promote_operands = [0, 1], workgroup = [64, 32, 0], mma_kind = #iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>}>}
      ins(%a, %b : tensor<?x16xf32>, tensor<16x96xf32>) outs(%c : tensor<?x96xf32>) -> tensor<?x96xf32>
  return
}
"""


@pytest.mark.parametrize("needle", ["#con‸fig =", "#iree_cpu.lowe‸ring", "[8, 4‸8", "= #con‸fig}", "{lowe‸ring_config"])
async def test_a_lowering_config_shows_its_tiles_beside_the_loops(editor, tmp_path, needle):
    hover = await (await editor.open(tmp_path / "a.mlir", TILED)).hover(needle)
    assert [row[:4] for row in table_rows(hover)[1:]] == [
        ["*whole loop*", "?", "96", "16 (reduced)"],
        ["distribution", "8", "48", "0"],
        ["vector_reduction", "0", "0", r"\[4\]"],
    ]


@pytest.mark.parametrize("needle", ["mma_la‸yout", "MFMA_F32‸_16"])
async def test_a_matrix_instruction_shows_which_lane_holds_which_element(editor, tmp_path, needle):
    hover = await (await editor.open(tmp_path / "a.mlir", TILED)).hover(needle)
    a, _, c = ([line.split() for line in block.splitlines()] for block in re.findall(r"(?s)```text\n(.*?)\n```", hover))
    assert (a[0], a[2]) == (["0-3", "4-7", "8-11", "12-15"], ["1:", "1", "17", "33", "49"])
    assert c[2] == ["4-7:", *map(str, range(16, 32))]


async def test_the_layout_shows_the_ranges_of_a_command_buffer(editor, tmp_path):
    text = """
    hal.executable private @e {
      hal.executable.variant public @v target(<"llvm-cpu", "embedded-elf-x86_64">) {
        hal.executable.export public @k ordinal(0) layout(<constants = 1, bindings = [<storage_buffer>, <storage_buffer>]>)
      }
    }
    util.func @f(%cmd: !hal.command_buffer, %exe: !hal.executable, %buffer: !hal.buffer, %size: index, %word: i32) {
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %k = hal.executable.export.ordinal target(@e::@v::@k) : index
      hal.command_buffer.dispatch<%cmd : !hal.command_buffer> target(%exe : !hal.executable)[%k]
          workgroups([%c64, %c1, %c1]) constants([%word])
          bindings([(%buffer : !hal.buffer)[%c64, %size], (%c1 : index)[%c1, %c64]]) flags("None")
      util.return
    }"""
    hover = await (await editor.open(tmp_path / "a.mlir", text)).hover("public @‸k")
    passed = ["%word: i32", "%buffer, %size bytes from byte 64", "table slot 1, 64 bytes from byte 1"]
    assert [row[-1] for row in table_rows(hover)[1:]] == passed
    assert "runs 64 × 1 × 1 workgroups" in hover


async def test_translation_info_and_a_gpu_config_are_explained(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", TILED)
    for needle in ("= #in‸fo}", "TileAnd‸Fuse"):
        hover = await file.hover(needle)
        assert "Pipeline `TileAndFuse`: tiles level by level" in hover
        assert "64 × 4 × 1 threads, which is 4 subgroups of 64 lanes" in hover
    hover = await file.hover("promote_op‸erands")
    assert ["workgroup", "64", "32", "0", "one workgroup"] in table_rows(hover)
    assert "copied to workgroup memory" in hover
