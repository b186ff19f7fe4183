"""What IREE does to a file before halflow runs it."""

import subprocess

import pytest

from halflow_compiler.analysis import conversion
from halflow_compiler.analysis.conversion import bytecode_as_text
from halflow_compiler.diagnostics import Severity
from halflow_compiler.iree_tools import iree_tool
from halflow_compiler.settings import Settings
from halflow_parser.text.reading import UnreadableError
from halflow_runner.discovery.front_ends import translate
from support.running import printed, run

PLAIN = """
// --function=main --input=4xf32=3 --expected_output=4xf32=6
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = arith.addf %x, %x : tensor<4xf32>
  return %r : tensor<4xf32>
}"""
STABLEHLO = PLAIN.replace("arith.addf", "stablehlo.add")
RUN_LINE = "// RUN: iree-compile %s --iree-preprocessing-transform-spec-filename=%p/spec.mlir\n"
PDL_LINE = '// RUN: iree-opt --pass-pipeline="builtin.module(iree-preprocessing-apply-pdl-patterns{patterns-file=a})"\n'
SPEC = """
module attributes {transform.with_named_sequence} {
  util.func private @custom(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
    %r = arith.mulf %a, %b : tensor<4xf32>
    util.return %r : tensor<4xf32>
  }
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %add = transform.structured.match ops{["arith.addf"]} in %module : (!transform.any_op) -> !transform.any_op
    %ins = transform.get_operand %add[all] : (!transform.any_op) -> !transform.any_value
    %out = transform.get_result %add[all] : (!transform.any_op) -> !transform.any_value
    %f = transform.util.import_symbol @custom into %module if undefined : (!transform.any_op) -> !transform.any_op
    transform.util.cast_and_call %f(%ins) -> %out after %add {
    } : (!transform.any_op, !transform.any_value, !transform.any_value, !transform.any_op) -> !transform.any_op
    transform.yield
  }
}"""


@pytest.mark.parametrize(
    "extra", ["", "// CHECK: %0 = stablehlo.add", '#name = "torch.add"', RUN_LINE.replace("RUN:", "")]
)
def test_other_files_are_left_alone(tmp_path, extra):
    assert translate(tmp_path / "a.mlir", f"{extra}\n{PLAIN}", Settings()) is None


@pytest.mark.parametrize(("text", "words"), [(STABLEHLO, "running StableHLO"), (RUN_LINE + PLAIN, "spec spec.mlir")])
def test_without_iree_the_message_says_what_to_install(tmp_path, monkeypatch, text, words):
    monkeypatch.setattr(conversion, "find_verifier", lambda _settings: None)
    (tmp_path / "spec.mlir").write_text(SPEC)
    with pytest.raises(UnreadableError, match=rf"{words}.*halflow\[iree\]"):
        translate(tmp_path / "a.mlir", text, Settings())


def test_a_spec_that_is_missing_is_not_skipped(tmp_path):
    with pytest.raises(UnreadableError, match=r"%p/spec\.mlir, which is not there"):
        translate(tmp_path / "a.mlir", RUN_LINE + PLAIN, Settings())


@pytest.mark.parametrize("line", [RUN_LINE, PDL_LINE])
def test_a_run_of_the_text_itself_warns_that_it_is_without_the_spec(line):
    """That is how the editor runs a file."""
    (report,) = run(line + PLAIN, from_comments=True).reports
    assert report.severity is Severity.WARNING and "this run is without it" in report.message


@pytest.mark.iree
def test_a_front_end_keeps_its_run_comments(tmp_path):
    outcome = run(translate(tmp_path / "a.mlir", STABLEHLO, Settings()).text, from_comments=True)
    assert [verdict.passed for verdict in outcome.expectations] == [True]


@pytest.mark.iree
def test_what_iree_refuses_has_its_line(tmp_path):
    with pytest.raises(UnreadableError, match=r"a\.mlir:4:\d+: iree-compile refuses it"):
        translate(tmp_path / "a.mlir", STABLEHLO.replace("%x, %x", "%x, %y"), Settings())


@pytest.mark.iree
def test_the_spec_of_a_run_line_is_applied(tmp_path):
    (tmp_path / "spec.mlir").write_text(SPEC)
    translation = translate(tmp_path / "a.mlir", RUN_LINE + PLAIN, Settings())
    assert printed(translation.text, "main", "4xf32=3") == ["4xf32=9 9 9 9"] and "spec.mlir" in translation.reason
    assert [report.code for report in run(translation.text, from_comments=True).reports] == ["run/expectation"]


@pytest.mark.iree
def test_bytecode(tmp_path):
    (text := tmp_path / "a.mlir").write_text(PLAIN)
    subprocess.run([iree_tool("iree-opt"), text, "--emit-bytecode", "-o", tmp_path / "a.mlirbc"], check=True)
    assert bytecode_as_text(text, Settings()) is None
    assert printed(bytecode_as_text(tmp_path / "a.mlirbc", Settings()), "main", "4xf32=3") == ["4xf32=6 6 6 6"]
