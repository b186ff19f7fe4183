"""The Testing view of real VS Code, in a window where no MLIR file has been opened."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.editor

TESTS = """\
// --function=same --input=1 --expected_output=i32=1
// --function=same --input=2 --expected_output=i32=3
func.func @same(%x: i32) -> i32 {
  return %x : i32
}
// CHECK: i32=1
func.func @one() -> i32 {
  %one = arith.constant 1 : i32
  return %one : i32
}
"""


def test_the_view_follows_the_files_and_agrees_with_the_command(shared_window, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (path := folder / "a.mlir").write_text(TESTS)
    with shared_window.other(folder) as window:
        rows = window.page.locator(".test-explorer .monaco-list-row")

        def expect_verdicts(*verdicts):
            for place, (name, verdict) in enumerate(zip(("same", "same#2", "one"), verdicts, strict=True), 1):
                expect(rows.nth(place)).to_contain_text(name)
                expect(rows.nth(place)).to_have_attribute("aria-label", re.compile(verdict))

        window.page.locator(".activitybar .codicon-test-view-icon").click()
        rows.filter(has_text="a.mlir").locator(".monaco-tl-twistie").click()
        window.command("Test: Run All Tests")
        expect_verdicts(r"\(Passed\)(?!.*outdated)", r"\(Failed\)", r"\(Passed\)")

        path.write_text("// Moved down.\n" + TESTS.replace("%x: i32)", "%x: i32"))
        expect_verdicts(r"\(Passed\).*outdated", r"\(Failed\).*outdated", r"\(Passed\).*outdated")
        expect(rows.filter(has_text="cannot run")).to_have_count(2)
        window.command("Test: Run All Tests")
        expect_verdicts(r"\(Errored\)", r"\(Errored\)", r"\(Passed\)(?!.*outdated)")
        expect(window.page.locator(".result-summary")).to_contain_text("1/3")
        expect(window.notification("")).to_have_count(0)
        window.page.screenshot(path=window.state / "testing.png")

        (folder / "b.mlir").write_text(TESTS)
        expect(rows.filter(has_text="b.mlir")).to_be_visible()
        path.unlink()
        expect(rows.filter(has_text="a.mlir")).to_have_count(0)
