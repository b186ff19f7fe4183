"""Checks, runs and the results panel in real VS Code, used as a person would use them."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from support.lsp_logs import LOG
from support.lsp_runs import REVERSE
from support.vscode import BLEND, ROOT, SAXPY, loosely

pytestmark = pytest.mark.editor

RED_COLUMNS = """canvas => {
  const {width, height, data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const isRed = (x, y) => data[4 * (y * width + x)] > data[4 * (y * width + x) + 1];
  return [...Array(width).keys()].filter(x => [...Array(height).keys()].every(y => isRed(x, y)));
}"""


@pytest.fixture
def blend(window, folder, request):
    """The example that calls C, in a folder of its own."""
    (folder / request.node.name).mkdir()
    shutil.copy(ROOT / "examples" / "blend" / "blend.c", folder / request.node.name)
    return window.create(f"{request.node.name}/blend.mlir", BLEND)


def test_mistake_layout_and_run_in_the_c_example(window, blend):
    expect(window.lens("Run with 6xf32=0 4 8")).to_be_visible()
    text = window.overtype(BLEND, "1) : i32", "2")
    expect(window.squiggles()).to_have_count(1)
    window.go_to(text, "2) : i32")
    expect(window.hover()).to_contain_text("ordinal/")
    window.page.keyboard.press("Escape")
    window.overtype(text, "2) : i32", "1")
    expect(window.squiggles()).to_have_count(0)

    window.go_to(BLEND, "layout = #hal.pipeline")
    rows = window.hover().locator("table tr")
    expect(rows.filter(has_text="%alpha_bits")).to_contain_text("f32")
    expect(rows.filter(has_text="ReadOnly")).to_have_count(2)
    window.page.screenshot(path=window.state / "layout.png")
    window.page.keyboard.press("Escape")

    window.lens("Run with 6xf32=0 4 8").click()
    expect(window.line("return %doubled")).to_contain_text(loosely("⇒ 6xf32=20 26 32 38 44 50"))
    expect(window.line("= tensor.dim")).to_contain_text(loosely("%n: 6"))
    expect(window.line("flow.dispatch")).to_contain_text(
        loosely("%mixed: 6xf32=10 13 16 19 22 25 = flow.dispatch 2×1×1")
    )
    expect(window.line("// CHECK")).to_contain_text("pass")
    window.overtype(BLEND, "25 : f32", "7")
    expect(window.line("return %doubled")).to_contain_text("(stale)")


def test_out_of_bounds_squiggle(window):
    window.create("overrun.mlir", text := SAXPY.replace("(d0 + 4, s0)", "(d0 + 4)"))
    window.lens("Run with 2.0").click()
    expect(window.notification("workgroup (1, 0, 0)")).to_be_visible()
    expect(window.squiggles()).to_have_count(1)
    window.go_to(text, "load %x[%i]")
    expect(window.hover()).to_contain_text("run/out-of-bounds")


def test_quick_fix(window):
    window.create("fix.mlir", text := SAXPY.replace("@kernels::@saxpy", "@kernels::@saxyp"))
    expect(window.squiggles()).to_have_count(1)
    window.go_to(text, "saxyp")
    window.quick_fix("@saxpy")
    expect(window.line("flow.dispatch")).to_contain_text("@kernels::@saxpy")
    expect(window.squiggles()).to_have_count(0)


def test_run_with_inputs_remembers_them_and_writes_a_comment(window):
    window.create("inputs.mlir", SAXPY)
    window.lens("Run with inputs...").click()
    window.give_input("%x = 6xf32=1 2 3", "6xf32=0 0 0 5 5 5")
    window.pick("Run")
    expect(window.line("return %result")).to_contain_text(loosely("6xf32=10 10 10 20 20 20"))
    window.lens("Run with inputs...").click()
    window.pick("keep these inputs in a run comment")
    expect(window.line("// --function=saxpy --input=2.0 --input='6xf32=0 0 0 5 5 5'")).to_be_visible()
    expect(window.lens("Run with 2.0, 6xf32=0 0 0")).to_be_visible()


def test_kept_inputs_do_not_join_a_comment_without_a_function_and_can_be_reset(window):
    window.create("unnamed.mlir", SAXPY.replace("RUN: --function=saxpy ", ""))
    window.lens("Run with inputs...").click()
    window.give_input("%alpha = 2.0", "3")
    window.pick("keep these inputs in a run comment")
    expect(window.line("return %result")).to_contain_text(loosely("6xf32=13 16 19"))
    window.lens("Run with 2.0").click()
    expect(window.line("// CHECK")).to_contain_text("pass")
    window.lens("Run with inputs...").click()
    expect(window.choice("%alpha = 3")).to_be_visible()
    window.pick("Reset the inputs")
    expect(window.choice("%alpha = 2.0")).to_be_visible()


def test_an_export_takes_a_float_constant_and_a_picked_npy_file(window, folder):
    np.save(folder / "picked.npy", np.array([1, 2, 3], np.float32))
    window.create("export.mlir", SAXPY)
    window.go_to(SAXPY, "hal.executable.export")
    window.command("halflow: Run with Inputs...")
    for label, value in (("workload 0", "3"), ("constant 0", "3"), ("constant 1", "2"), ("binding 1", "3xf32=10")):
        window.give_input(label, value)
    window.pick("binding 0")
    window.page.get_by_label("Choose a .npy file").click()
    window.choose_path(folder / "picked.npy")
    expect(window.choice("= @picked.npy")).to_be_visible()
    window.pick("Run")
    expect(window.line("hal.executable.export")).to_contain_text(loosely("3xf32=12 14 16"))


def test_a_changed_c_source_makes_the_pass_stale(window, blend):
    window.lens("Results panel").click()
    expect(window.line("// CHECK")).to_contain_text(loosely("✓ pass"))
    expect(window.panel.locator("header")).to_contain_text("passed")
    source = blend.with_suffix(".c")
    source.write_text(f"{source.read_text()}\n")
    expect(window.line("// CHECK")).to_contain_text(loosely("(stale) ✓ pass"))
    expect(window.panel.locator("header > :first-child")).to_contain_text("Stale: blend.c has changed")


def test_the_panel_is_stale_once_its_closed_file_changes(window):
    path = window.create("closed.mlir", SAXPY)
    window.lens("Results panel").click()
    expect(window.panel.locator("header")).to_contain_text("passed")
    window.page.locator(".tab", has_text="closed.mlir").get_by_role("button", name="Close").click()
    path.write_text(SAXPY.replace("math.fma %alpha", "math.fma %xi"))
    expect(window.panel.locator("header > :first-child")).to_contain_text("Stale: the file has changed")


def test_the_panel_shows_one_wrong_column_of_a_large_result(window, folder):
    expected = np.ones((2, 512, 512), np.float32)
    expected[1, :, -1] = 25
    np.save(folder / "expected.npy", expected)
    tensor = "tensor<2x512x512xf32>"
    comment = "// --function=f --input=2x512x512xf32=1 --expected_output=@expected.npy"
    window.create("wide.mlir", f"{comment}\nfunc.func @f(%x: {tensor}) -> {tensor} {{\n  return %x : {tensor}\n}}\n")
    window.lens("Results panel").click()
    expect(window.panel.locator(".legend")).to_contain_text("512 of 524,288 differ")
    assert window.panel.locator("canvas").evaluate(RED_COLUMNS) == [255]
    window.page.screenshot(path=window.state / "wrong-column.png")
    window.panel.get_by_role("button", name="[1, 0, 511]").click()
    expect(window.panel.locator(".marked")).to_have_text("-24")
    expect(window.panel.locator(".marked")).to_be_in_viewport()


def test_a_log_names_its_guilty_pass_and_shows_its_diff(window):
    window.create("passes.log", LOG)
    window.lens("Find the guilty pass").click()
    expect(window.notification("BadPass (line 13) breaks @f")).to_be_visible()
    expect(window.line("After CSEPass")).to_contain_text(loosely("✓ same"))
    expect(window.line("After BadPass")).to_contain_text(loosely("✗ differs"))
    window.page.screenshot(path=window.state / "log.png")
    window.lens("Show the change").click()
    expect(window.page.locator(".tab.active")).to_contain_text("@f: CSEPass (line 7) to BadPass")
    expect(window.page.locator(".monaco-diff-editor .char-insert").first).to_be_visible()


def test_panel(window, folder):
    window.create("panel.mlir", SAXPY.replace("20 22", "20 23"))
    window.lens("Results panel").click()
    panel, cells = window.panel, window.panel.locator(".grid td")
    expect(panel.locator("header")).to_contain_text("failed")
    expect(cells).to_have_text(["0", "0", "0", "0", "0", "-1"])
    panel.get_by_role("button", name="Values").click()
    expect(cells).to_have_text(["12", "14", "16", "18", "20", "22"])
    panel.get_by_role("button", name="Workgroups").click()
    expect(cells).to_have_text(["0", "0", "0", "0", "1", "1"])
    cells.last.click()
    expect(window.line("= affine.min")).to_contain_text(loosely("%end: 6"))
    panel.get_by_role("button", name="Heat map").click()
    expect(panel.locator("canvas")).to_be_visible()

    panel.get_by_role("button", name="Save as .npy").click()
    expect(window.page.locator(".quick-input-box input")).to_have_value(str(folder / "result0.npy"))
    window.choose_path(folder / "result0.npy")
    expect(window.page.locator(".statusbar")).to_contain_text("Saved result0.npy")
    assert np.load(folder / "result0.npy").tolist() == [12, 14, 16, 18, 20, 22]


def test_a_thread_is_picked_by_id_or_in_the_panel(window):
    window.create("threads.mlir", REVERSE)
    window.lens("Results panel").click()
    expect(window.panel.locator(".problem.of-information")).to_contain_text("ran on this CPU")
    window.panel.get_by_role("button", name="Threads").click()
    expect(window.panel.locator(".grid td")).to_have_text(list("32103210"))
    window.panel.locator(".grid td").nth(1).click()
    expect(window.line("= memref.load")).to_contain_text(loosely("%mine: 60"))
    window.line("= memref.load").click(position={"x": 5, "y": 5})
    window.command("halflow: Show Values in a Thread...")
    for unit, id_ in (("workgroup", "0"), ("thread", "3")):
        expect(window.page.locator(".quick-input-message")).to_contain_text(f"The {unit}'s id")
        window.type_in_box(id_)
        window.page.keyboard.press("Enter")
    expect(window.line("= memref.load")).to_contain_text(loosely("%mine: 30"))


def test_panel_shows_markup_as_text(window):
    body = '  %no = arith.constant false\n  cf.assert %no, "<img src=x>"\n  return\n'
    window.create("markup.mlir", f'func.func @"<b>bold</b>"() {{\n{body}}}\n')
    window.lens("Results panel").click()
    expect(window.panel.locator("h1")).to_have_text("@<b>bold</b>")
    expect(window.panel.locator(".problem")).to_contain_text("<img src=x>")
