"""Typing in real VS Code, with its default settings."""

import re

import pytest
from playwright.sync_api import expect

from support.vscode import SAXPY, loosely

pytestmark = pytest.mark.editor


@pytest.fixture
def small(window):
    """Drawing the window after each key is most of the cost of typing."""
    size = window.page.viewport_size
    window.page.set_viewport_size({"width": 800, "height": 400})
    yield
    window.page.set_viewport_size(size)


def test_a_whole_example_typed_key_by_key_is_what_was_typed(window, small):
    path, keyboard = window.create("typed.mlir", ""), window.page.keyboard
    lines = [line.strip() for line in SAXPY.splitlines()]
    for line in lines:
        if re.fullmatch(r"[^/]*\w", line):
            window.type_for_suggestions(line)
        else:
            keyboard.type(line)
        keyboard.press("Enter")
    saved = [line.strip() for line in window.saved_text(path).splitlines()]
    assert saved[: len(lines)] == lines
    assert set(saved[len(lines) :]) <= {"", "}", "]"}  # which the editor has put after an opening bracket
    keyboard.press("Control+Shift+End")
    keyboard.press("Delete")
    expect(window.squiggles()).to_have_count(0)
    assert "Traceback" not in window.log()


def test_format_document_reindents(window):
    path = window.create("flat.mlir", re.sub(r"(?m)^ +", "", SAXPY))
    window.command("Format Document")
    expect(window.page.locator(".tab.active.dirty")).to_be_visible()
    assert window.saved_text(path) == SAXPY


def test_tab_or_a_choice_accepts_a_suggestion(window):
    path, keyboard = window.create("accepted.mlir", ""), window.page.keyboard
    window.type_for_suggestions("func.func private @f(ind")
    expect(window.suggestions.first).to_contain_text("index")
    keyboard.press("Tab")
    window.type_for_suggestions(") attributes {hal.import.st")
    expect(window.suggestions.first).to_contain_text("hal.import.static")
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    assert window.saved_text(path) == "func.func private @f(index) attributes {hal.import.static}"


def test_fast_typing_finds_the_snippet_for_a_dispatch(window):
    window.create("snippet.mlir", "")
    window.page.keyboard.type("dispatch")
    expect(window.suggestions.first).to_contain_text("A whole dispatch: layout")
    window.page.keyboard.press("Tab")
    expect(window.lens("Run with generated")).to_be_visible()


def test_signature_help_marks_the_slot(window):
    window.create("signature.mlir", SAXPY)
    window.go_to(SAXPY, "\n  return %result")
    window.page.keyboard.type("\n%r = flow.dispatch @kernels::@saxpy[%n](")
    active = window.page.locator(".parameter-hints-widget .parameter.active")
    expect(active).to_contain_text("constant 0")
    window.page.keyboard.type("%n_i32, %alpha_bits,")
    expect(active).to_contain_text("binding 0")


@pytest.mark.parametrize(("above", "typed"), [("#layout =", "#t = "), ("%n_i32 = arith", "%")])
def test_half_a_line_is_blamed_alone(window, above, typed):
    window.create(f"half{len(typed)}.mlir", SAXPY)
    window.go_to(SAXPY, above)
    window.page.keyboard.press("Control+Shift+Enter")
    window.page.keyboard.type(typed)
    line = SAXPY[: SAXPY.index(above)].count("\n") + 1
    expect(window.problems()).to_have_text([re.compile(rf"Ln {line},")])


def test_a_changed_layout_is_marked_where_it_changed(window):
    path = window.create("mismatch.mlir", SAXPY)
    window.overtype(SAXPY, "2, bindings", "3")
    expect(window.squiggles()).to_have_count(1)
    expect(window.squiggles("info").first).to_be_visible()
    expect(window.hover()).to_contain_text("@saxpy takes 3 push constants")
    window.page.keyboard.press("Escape")
    window.quick_fix("Change the layout to `constants = 2`")
    expect(window.squiggles()).to_have_count(0)
    assert window.saved_text(path) == SAXPY


def test_a_renamed_function_keeps_its_run_comment(window):
    window.create("renamed.mlir", SAXPY)
    window.go_to(SAXPY, "saxpy(%alpha")
    window.page.keyboard.press("F2")
    window.page.locator(".rename-box input").fill("axpy")
    window.page.keyboard.press("Enter")
    expect(window.line("// RUN")).to_contain_text(loosely("--function=axpy "))
    window.page.locator(".editor-actions").get_by_role("button", name="Run", exact=True).click()
    expect(window.line("// CHECK")).to_contain_text("pass")
