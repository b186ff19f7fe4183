"""Opening a stranger's folder in VS Code runs nothing from it."""

import json

import pytest
from playwright.sync_api import expect

from support.vscode import ROOT, start_vscode

pytestmark = pytest.mark.editor

COLOURS = "spans => spans.map(span => getComputedStyle(span).color)"


def test_an_untrusted_workspace_is_checked_but_chooses_no_program(browser, tmp_path):
    folder, mark = tmp_path / "folder", tmp_path / "it-ran"
    program = folder / ".venv" / "bin" / "halflow"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\ntouch '{mark}'\n")
    program.chmod(0o755)
    (folder / ".vscode").mkdir()
    settings = {"halflow.serverPath": str(program), "halflow.cCompiler": str(program)}
    settings["halflow.ireePath"] = str(program)
    (folder / ".vscode" / "settings.json").write_text(json.dumps(settings))
    example = ROOT / "examples" / "blend"
    (folder / "blend.c").write_text((example / "blend.c").read_text())
    (folder / "blend.mlir").write_text(
        (example / "blend.mlir").read_text().replace("(%n_i32, %alpha", "(%oops, %alpha")
    )

    with start_vscode(browser, folder, tmp_path / "state", "blend.mlir", trusted=False) as window:
        expect(window.status).to_contain_text("checks only")
        expect(window.squiggles()).to_have_count(1)
        expect(window.lens("Run")).to_have_count(0)
        colours = window.line("%c0 = arith.constant").locator("span span").evaluate_all(COLOURS)
        assert len(set(colours)) >= 4
    assert not mark.exists()
