"""What leads from an MLIR file to another, in real VS Code."""

import pytest
from playwright.sync_api import expect

from support.vscode import BLEND, ROOT, SAXPY

pytestmark = pytest.mark.editor


def expect_cursor(window, name, line):
    expect(window.page.locator(".tab.active")).to_contain_text(name)
    expect(window.page.locator(".statusbar")).to_contain_text(f"Ln {line},")


def test_a_code_opens_its_own_entry_in_the_manual(window):
    window.create("code.mlir", text := SAXPY.replace("ordinal(1)", "ordinal(2)"))
    expect(window.squiggles()).to_have_count(1)
    window.go_to(text, "2) : i32")
    window.hover().get_by_text("ordinal/constant-past-layout").click()
    manual = (ROOT / "docs" / "diagnostics.md").read_text().splitlines()
    expect_cursor(window, "diagnostics.md", manual.index("### ordinal/constant-past-layout") + 1)


def test_a_location_opens_its_source(window, folder):
    (folder / "model.txt").write_text("first\nsecond\nthird\n")
    window.create("located.mlir", 'func.func @f() {\n  return loc("model.txt":3:2)\n}\n')
    window.editor.locator(".detected-link", has_text="model.txt").click(modifiers=["Control"])
    expect_cursor(window, "model.txt", 3)


def test_a_missing_object_gets_a_stub_and_is_then_built(window, folder):
    window.create("stub.mlir", text := BLEND.replace('"blend.o"', '"stub.o"'))
    expect(window.squiggles()).to_have_count(1)
    window.go_to(text, "stub.o")
    window.quick_fix("Write a C stub for blend_tile in stub.c")
    expect(window.page.locator(".tab.active")).to_contain_text("stub.c")
    assert "void blend_tile(" in window.saved_text(folder / "stub.c")

    window.page.locator(".tab", has_text="stub.mlir").click()
    expect(window.squiggles("hint").first).to_be_visible()
    window.go_to(text, "blend_tile(")
    expect(window.hover()).to_contain_text("Matches the C function at stub.c")
    window.page.screenshot(path=window.state / "prototype.png")
    window.page.keyboard.press("Escape")
    window.go_to(text, "stub.o")
    window.quick_fix("Build the objects for iree-compile")
    expect(window.notification("Built stub.o from stub.c")).to_contain_text("iree-compile stub.mlir")
    assert (folder / "stub.o").is_file()
