"""A log is checked one dump at a time, and gives what checking it whole gives."""

import json
import subprocess
import sys

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.logs import LogCheck
from halflow_compiler.diagnostics import span_of


def log_of(*operands, padding=0):
    dump = (
        "// -----// IR Dump After Pass{0} //----- //\nfunc.func @f(%a: i32) -> i32 {{\n  return {1} : i32 //{2}\n}}\n\n"
    )
    return "".join(dump.format(number, operand, " " * padding) for number, operand in enumerate(operands))


def checked(text):
    check, seen = LogCheck(Analysis(text)), []
    list(check.steps(lambda function, texts: (seen.append(each) or function(each) for each in texts)))
    return check, seen


def test_each_different_dump_is_checked_once_and_reported_wherever_it_stands():
    text = log_of("%a", "%gone", "%a", "%gone", "%lost")
    check, seen = checked(text)
    assert len(seen) == 4  # with the empty text before the first
    assert check.reports() == [report.with_spans(span_of) for report in Analysis(text).diagnostics()]
    assert [text[slice(*report.location)] for report in check.reports()] == ["%gone", "%gone", "%lost"]
    assert check.unchecked == 0


def test_a_comment_at_the_top_silences_all_dumps():
    assert checked("// halflow: ignore-file[ssa/undefined-value]\n" + log_of("%a", "%gone", "%lost"))[0].reports() == []


def test_the_command_checks_a_large_log_on_several_cores(tmp_path):
    path = tmp_path / "passes.log"
    path.write_text(log_of("%a", "%gone", "%lost", "%a", padding=300_000))
    done = subprocess.run([sys.executable, "-m", "halflow", "check", path, "--format=json"], capture_output=True)
    assert (done.returncode, [report["line"] for report in json.loads(done.stdout)]) == (1, [8, 13])
