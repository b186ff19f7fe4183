"""What the user's own IREE adds to our reports, and takes from them."""

import pytest

from halflow.checking import all_diagnostics
from halflow_compiler.analysis import verifier
from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.second_opinion import SecondOpinion
from halflow_compiler.settings import Settings

pytestmark = pytest.mark.iree

WRONG = "%r = arith.addi %x, %x : f32"
ONLY_IREE_KNOWS = "%s = stablehlo.abs %x : f32"


def function(*lines):
    return "func.func @f(%x: f32) {\n" + "".join(f"  {line}\n" for line in lines) + "  return\n}\n"


def said(text, **settings):
    analysis, opinion = Analysis(text, settings=Settings(**settings)), SecondOpinion()
    found = all_diagnostics(analysis, opinion)
    return [(it.code, analysis.file.lines.line_of(it.location.span.start)) for it in found], opinion.status


def mock_iree(folder, script):
    (folder / "iree-opt").write_text(f"#!/bin/sh\ncat >/dev/null\n{script}\n")
    (folder / "iree-opt").chmod(0o755)
    return folder


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_it_adds_only_what_we_lack(line_end):
    text = f"{function(WRONG)}// -----\n// ----- é -----\n{function(ONLY_IREE_KNOWS)}".replace("\n", line_end)
    found, status = said(text)
    assert found == [("type/operand", 1), ("syntax/iree", 7)]
    assert status.startswith("asked IREE 3.")


def test_it_can_be_turned_off():
    assert said(function(ONLY_IREE_KNOWS), iree_verifier=False) == ([], "IREE was not asked: `iree-verifier` is off")


def test_a_silenced_report_does_not_come_back():
    assert said(function(f"{WRONG} // halflow: ignore[type/operand]"))[0] == []
    assert said(function(WRONG), ignore=("type",))[0] == []


def test_a_dialect_that_it_does_not_know_is_no_error():
    assert said(function('%s = "ours.twice"(%x) {k = #ours.kind<a>} : (f32) -> f32'))[0] == []
    assert said(function("%s = ours.twice %x : f32"))[0] == [("internal/no-verifier", 1)]


def test_an_error_that_a_location_hides_is_still_reported():
    found, _ = said(function('%s = "stablehlo.abs"(%x, %x) : (f32, f32) -> f32 loc("model.py":3:1)'))
    assert [code for code, _ in found] == ["syntax/iree"]


def test_an_older_spelling_that_it_refuses_is_a_warning():
    text = "func.func @f(%t: !flow.dispatch.tensor<readonly:tensor<f32>>) {\n  return\n}\n"
    for asks, severity in ((None, "warning"), (False, "information")):
        (report,) = all_diagnostics(Analysis(text, settings=Settings(iree_verifier=asks)), SecondOpinion())
        assert (report.code.partition("/")[0], report.severity) == ("legacy", severity)


def test_a_newer_iree_wins_on_a_name(tmp_path):
    text = function("%r = arith.halvef %x : f32")
    assert said(text)[0] == [("syntax/unknown-op", 1)]
    assert said(text, iree_path=mock_iree(tmp_path, "")) == ([], f"asked {tmp_path}/iree-opt")


def test_an_untrusted_workspace_names_no_program(tmp_path):
    folder = mock_iree(tmp_path, f"touch {tmp_path}/ran")
    assert said(function(), iree_path=folder, is_trusted=False)[1].startswith("asked IREE 3.")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("script", "code"), [("kill -SEGV $$", "syntax/iree"), ("echo no such flag >&2; exit 1", "internal/no-verifier")]
)
def test_a_verifier_that_gives_no_verdict_is_not_taken_for_a_pass(tmp_path, script, code):
    assert said(function(), iree_path=mock_iree(tmp_path, script))[0] == [(code, 0)]


def test_without_iree_only_the_summary_says_so_unless_it_was_asked_for(monkeypatch):
    monkeypatch.setattr(verifier, "iree_tool", lambda name: None)
    monkeypatch.setattr(verifier, "find_program", lambda name: None)
    assert said("") == ([], "IREE was not asked: none was found")
    assert said("", iree_verifier=True)[0] == [("internal/no-verifier", 0)]
