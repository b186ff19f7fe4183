"""Takes the manual's pictures of GPU kernels and logs: `PYTHONPATH=tests python tests/editors/screenshots.py`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from halflow_compiler.iree_tools import iree_tool
from support.vscode import ROOT, loosely, start_browser, start_vscode

SUM = (ROOT / "examples" / "reduction" / "sum.mlir").read_text()
REVERSE = """\
func.func @main(%a: tensor<6xi32>) -> tensor<6xi32> {
  %backwards = tensor.extract_slice %a[5] [6] [-1] : tensor<6xi32> to tensor<6xi32>
  return %backwards : tensor<6xi32>
}
"""
LOG_FLAGS = (
    "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=x86-64 "
    "--compile-to=executable-configurations --mlir-print-ir-after-all --mlir-print-ir-after-change "
    "--mlir-disable-threading"
)
LOOKS = {
    "breadcrumbs.enabled": False,
    "editor.minimap.enabled": False,
    "editor.stickyScroll.enabled": False,
    "workbench.colorTheme": "Dark Modern",
}


def gpu_race(window):
    window.create("sum.mlir", SUM)
    window.lens("Run with 8xf32").click()
    expect(window.notification("no barrier")).to_be_visible()
    window.command("Notifications: Clear All Notifications")
    window.go_to(SUM, "store %both")
    window.page.keyboard.press("F8")
    expect(window.editor.locator(".marker-widget")).to_contain_text("run/race")


def gpu_threads(window):
    window.create("mended.mlir", SUM.replace("// gpu.barrier", "gpu.barrier"))
    window.lens("Results panel").click()
    window.panel.get_by_role("button", name="Threads").click()
    window.panel.locator(".grid td").click()
    window.line("func.func @sum(%x").click(position={"x": 5, "y": 5})
    window.go_to(SUM, "scf.for %round")
    expect(window.line("%half =")).to_contain_text(loosely("%half: 4, 2, 1"))


def guilty_pass(window):
    command = [iree_tool("iree-compile"), "-", *LOG_FLAGS.split()]
    window.create("passes.log", subprocess.run(command, input=REVERSE, capture_output=True, text=True).stderr)
    window.lens("Find the guilty pass").click()
    expect(window.line("After IREEComprehensiveBufferize")).to_contain_text(loosely("✗ differs"), timeout=300_000)
    expect(window.lens("Show the change")).to_be_visible()


def main(names):
    with tempfile.TemporaryDirectory() as scratch, start_browser() as browser:
        (folder := Path(scratch, "kernels")).mkdir()
        (folder / "first.mlir").touch()
        with start_vscode(browser, folder, Path(scratch, "state"), "first.mlir", LOOKS, size=(1400, 720)) as window:
            window.command("View: Toggle Primary Side Bar Visibility")
            for scene in (gpu_race, gpu_threads, guilty_pass):
                if (name := scene.__name__.replace("_", "-")) in (names or [name]):
                    window.tidy()
                    scene(window)
                    window.page.locator(".part.editor").screenshot(path=ROOT / "docs" / "images" / f"{name}.png")


if __name__ == "__main__":
    main(sys.argv[1:])
