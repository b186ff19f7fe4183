"""Suppressions, limits and failures, which hold for every check."""

from pathlib import Path

import pytest

from halflow_compiler.analysis import cached_checks
from halflow_compiler.analysis.cached_checks import MOST_REPORTS
from halflow_compiler.analysis.file import Analysis, Interrupted
from halflow_compiler.checks import sites
from halflow_compiler.settings import Settings
from support.marks import codes

WRONG = "%r = arith.addi %x, %x : f32"


def function(*lines):
    return "func.func @f(%x: f32) {\n" + "".join(f"  {line}\n" for line in lines) + "  return\n}\n"


@pytest.mark.parametrize(
    "lines",
    [
        [f"{WRONG} // halflow: ignore[type/operand]"],
        [f"{WRONG} // halflow: ignore[layout/unused-binding, type] because I say so"],
        ["// halflow: ignore", "// more words", WRONG],
        [WRONG, "// halflow: ignore-file[type/operand]"],
        ["%r = arith.addi // halflow: ignore[type/operand]", "    %x, %x : f32"],
        ["// expected-error @+1 {{must be integer}}", WRONG],
        ["// expected-error@below {{must be integer}}", "// CHECK: x", WRONG],
        [f"{WRONG} // expected-error {{{{must be integer}}}}"],
        [WRONG, "// expected-error @above {{must be integer}}"],
    ],
)
def test_silenced(lines):
    assert codes(function(*lines)) == []


@pytest.mark.parametrize(
    "lines",
    [
        [f"{WRONG} // halflow: ignore[ssa]"],
        ["%ok = arith.addf %x, %x : f32 // halflow: ignore", WRONG],
        ["// expected-error @+1 {{something else}}", "%ok = arith.addf %x, %x : f32", WRONG],
    ],
)
def test_not_silenced(lines):
    assert codes(function(*lines)) == ["type/operand"]


@pytest.mark.parametrize("entry", ["type/operand", "type", "type/*"])
def test_settings_silence_a_code_or_a_family(entry):
    assert codes(function(WRONG), settings=Settings(ignore=(entry,))) == []


def test_a_bug_in_one_check_is_one_report_and_the_others_still_run(monkeypatch):
    def faulty(op, context):
        raise KeyError(op.name)

    real = cached_checks.checks_for
    monkeypatch.setattr(cached_checks, "checks_for", lambda *key: (faulty, *real(*key)))
    assert codes(function(WRONG)) == ["internal/check-failed", "type/operand"]


def test_a_bug_in_a_check_of_exports_leaves_the_other_such_checks_running(monkeypatch):
    text = (Path(__file__).parents[2] / "examples/mistakes.mlir").read_text()
    before = codes(text)
    monkeypatch.setattr(sites, "_EXPORT_CHECKS", [lambda export: 1 / 0, *sites._EXPORT_CHECKS])
    assert codes(text) == ["internal/check-failed", *before]


def test_reports_are_limited():
    found = Analysis(function(*(f"my.op %gone{n}" for n in range(MOST_REPORTS + 7)))).diagnostics()
    assert [report.code for report in found] == ["ssa/undefined-value"] * MOST_REPORTS + ["internal/too-many-reports"]


def test_checking_stops_at_the_limit_and_goes_on_once_errors_are_mended():
    flood = function(*(f"my.op %gone{n}" for n in range(MOST_REPORTS + 7)))
    analysis = Analysis(flood + function(WRONG).replace("@f", "@g"))
    assert "type/operand" not in [report.code for report in analysis.diagnostics()]
    analysis.edit(flood.index("my.op"), flood.index("return"), "")
    assert [report.code for report in analysis.diagnostics()] == ["type/operand"]


def test_an_interrupted_check_goes_on_where_it_stopped():
    text = "".join(function(WRONG).replace("@f", f"@f{n}") for n in range(5))
    analysis, answers = Analysis(text), iter([False, False, False, True])
    with pytest.raises(Interrupted):
        analysis.diagnostics(should_stop=lambda: next(answers))
    assert len(analysis.diagnostics()) == 5


def test_some_units_can_be_checked_without_the_others():
    analysis = Analysis("#a = #gone\n" + function(WRONG) + function("my.op %gone").replace("@f", "@g"))
    _, _, second = analysis.file.documents[0].children
    assert [report.code for report in analysis.diagnostics_of([second])] == [
        "ssa/undefined-alias",
        "ssa/undefined-value",
    ]
    assert len(analysis.diagnostics()) == 3


def test_bytecode_in_an_editor_gets_one_report():
    assert codes("ML\ufffdR\r\x05MLIR\x00\x01%") == ["syntax/bytecode"]


@pytest.mark.parametrize(
    ("comment", "ignore"), [("", ("ssa",)), ("// halflow: ignore-file[ssa/public-declaration]\n", ())]
)
def test_silenced_errors_do_not_count_towards_the_limit(comment, ignore):
    text = comment + "".join(f"func.func @f{n}(i32)\n" for n in range(MOST_REPORTS + 100)) + function(WRONG)
    assert [report.code for report in Analysis(text, settings=Settings(ignore=ignore)).diagnostics()] == [
        "type/operand"
    ]
