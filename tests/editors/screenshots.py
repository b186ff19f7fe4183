"""Takes the manual's pictures of GPU kernels and logs: `PYTHONPATH=tests python tests/editors/screenshots.py`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from support.lsp_logs import LOG
from support.vscode import ROOT, loosely, start_vscode

SUM = (ROOT / "examples" / "reduction" / "sum.mlir").read_text()
LOOKS = {
    "editor.minimap.enabled": False,
    "editor.stickyScroll.enabled": False,
    "workbench.colorTheme": "Dark Modern",
}


def shoot(window, name, height):
    box = window.page.locator(".part.editor").bounding_box()
    window.page.screenshot(path=ROOT / "docs" / "images" / name, clip=box | {"height": min(height, box["height"])})
    window.tidy()


def race(window):
    window.create("sum.mlir", SUM)
    window.lens("Run with 8xf32").click()
    expect(window.notification("race")).to_be_visible()
    window.command("Notifications: Clear All Notifications")
    window.go_to(SUM, "%left =")
    window.page.keyboard.press("F8")
    expect(window.editor.locator(".marker-widget")).to_contain_text("run/race")
    shoot(window, "gpu-race.png", 700)


def threads(window):
    window.create("mended.mlir", SUM.replace("// gpu.barrier", "gpu.barrier"))
    window.lens("Results panel").click()
    window.panel.get_by_role("button", name="Threads").click()
    window.panel.locator(".grid td").click()
    window.line("func.func @sum(%x").click(position={"x": 5, "y": 5})
    window.go_to(SUM, "%half =")
    expect(window.line("%half =")).to_contain_text(loosely("%half: 4, 2, 1"))
    shoot(window, "gpu-threads.png", 700)


def guilty_pass(window):
    window.create("log.mlir", LOG)
    window.lens("Find the guilty pass").click()
    expect(window.line("After BadPass")).to_contain_text(loosely("✗ differs"))
    window.command("Notifications: Clear All Notifications")
    shoot(window, "guilty-pass.png", 590)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "kernels")).mkdir()
        (folder / "first.mlir").touch()
        with start_vscode(folder, Path(scratch, "state"), "first.mlir", LOOKS, size=(1500, 760)) as window:
            window.command("View: Toggle Primary Side Bar Visibility")
            window.tidy()
            for scene in (race, threads, guilty_pass):
                scene(window)


if __name__ == "__main__":
    main()
