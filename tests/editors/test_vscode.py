"""Real VS Code, used as a person would use it. The tests share one window, and each opens a file of its own."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from support.vscode import ROOT, SETTINGS, loosely, start_vscode

pytestmark = pytest.mark.editor

BLEND = (ROOT / "examples" / "blend" / "blend.mlir").read_text()
SAXPY = (ROOT / "examples" / "saxpy.mlir").read_text()
FILES = {
    "blend.mlir": BLEND,
    "overrun.mlir": SAXPY.replace("(d0 + 4, s0)", "(d0 + 4)"),
    "fix.mlir": SAXPY.replace("@kernels::@saxpy", "@kernels::@saxyp"),
    "panel.mlir": SAXPY.replace("20 22", "20 23"),
    "inputs.mlir": SAXPY,
    "tests.mlir": SAXPY.replace("func.func @saxpy(%alpha", "func.func @tested(%alpha").replace("=saxpy", "=tested"),
    "markup.mlir": 'func.func @"<b>bold</b>"() {\n  %no = arith.constant false\n  cf.assert %no, "<img src=x>"\n  return\n}\n',
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my kernels é")
    shutil.copy(ROOT / "examples" / "blend" / "blend.c", folder)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def shared_window(folder, tmp_path_factory):
    with start_vscode(folder, tmp_path_factory.mktemp("vscode"), "blend.mlir", size=(1800, 1400)) as window:
        yield window


@pytest.fixture
def window(shared_window):
    yield shared_window
    shared_window.page.keyboard.press("Escape")


def test_mistake_layout_and_run_in_the_c_example(window):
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
    window.open("overrun.mlir")
    window.lens("Run with 2.0").click()
    expect(window.notification("workgroup (1, 0, 0)")).to_be_visible()
    expect(window.squiggles()).to_have_count(1)
    window.go_to(FILES["overrun.mlir"], "load %x[%i]")
    expect(window.hover()).to_contain_text("run/out-of-bounds")


def test_quick_fix(window):
    window.open("fix.mlir")
    expect(window.squiggles()).to_have_count(1)
    window.go_to(FILES["fix.mlir"], "saxyp")
    window.page.keyboard.press("Control+.")
    expect(window.page.locator(".action-widget .monaco-list-row.focused")).to_contain_text("@saxpy")
    window.page.keyboard.press("Enter")
    expect(window.line("flow.dispatch")).to_contain_text("@kernels::@saxpy")
    expect(window.squiggles()).to_have_count(0)


def test_run_with_inputs_remembers_them_and_writes_a_comment(window):
    window.open("inputs.mlir")
    window.lens("Run with inputs...").click()
    window.pick("%x = 6xf32=1 2 3")
    expect(window.page.locator(".quick-input-title")).to_contain_text("%x: tensor<?xf32>")
    window.type_in_box("6xf32=0 0 0 5 5 5")
    window.page.keyboard.press("Enter")
    window.pick("Run")
    expect(window.line("return %result")).to_contain_text(loosely("6xf32=10 10 10 20 20 20"))
    window.lens("Run with inputs...").click()
    window.pick("keep these inputs in a run comment")
    expect(window.line("// --function=saxpy --input=2.0 --input='6xf32=0 0 0 5 5 5'")).to_be_visible()
    expect(window.lens("Run with 2.0, 6xf32=0 0 0")).to_be_visible()


def test_test_explorer(window):
    window.open("tests.mlir")
    window.command("Testing: Focus on Test Explorer View")
    rows = window.page.locator(".test-explorer .monaco-list-row")
    rows.filter(has_text="tests.mlir").hover()
    rows.filter(has_text="tests.mlir").locator(".codicon-testing-run-icon").click()
    expect(rows.filter(has_text="tests.mlir").locator(".codicon-testing-passed-icon")).to_be_visible()
    expect(window.line("return %result")).to_contain_text(loosely("6xf32=12 14 16 18 20 22"))


def test_panel(window, folder):
    window.open("panel.mlir")
    window.lens("Results panel").click()
    panel, cells = window.panel, window.panel.locator(".grid td")
    expect(panel.locator("header")).to_contain_text("failed")
    expect(cells).to_have_text(["12", "14", "16", "18", "20", "22"])
    panel.get_by_role("button", name="Difference").click()
    expect(cells).to_have_text(["0", "0", "0", "0", "0", "-1"])
    panel.get_by_role("button", name="Workgroups").click()
    expect(cells).to_have_text(["0", "0", "0", "0", "1", "1"])
    cells.last.click()
    expect(window.line("= affine.min")).to_contain_text(loosely("%end: 6"))
    panel.get_by_role("button", name="Heat map").click()
    expect(panel.locator("canvas")).to_be_visible()

    panel.get_by_role("button", name="Save as .npy").click()
    expect(window.page.locator(".quick-input-box input")).to_have_value(str(folder / "result0.npy"))
    window.choose_path("Save As", folder / "result0.npy")
    expect(window.page.locator(".statusbar")).to_contain_text("Saved result0.npy")
    assert np.load(folder / "result0.npy").tolist() == [12, 14, 16, 18, 20, 22]


def test_panel_shows_markup_as_text(window):
    window.command("View: Focus First Editor Group")
    window.open("markup.mlir")
    window.lens("Results panel").click()
    expect(window.panel.locator("h1")).to_have_text("@<b>bold</b>")
    expect(window.panel.locator(".problem")).to_contain_text("<img src=x>")


def test_a_missing_server_has_a_way_forward(window):
    window.command("View: Focus First Editor Group")
    window.configure({"halflow.serverPath": "/nowhere/halflow"})
    expect(window.notification("/nowhere/halflow")).to_contain_text("Install or Locate")
    expect(window.status).to_contain_text("no server")
    window.status.click()
    window.pick("Locate the halflow Program")
    window.choose_path("Use This Server", SETTINGS["halflow.serverPath"])
    expect(window.status.locator(".codicon-check")).to_be_visible()
