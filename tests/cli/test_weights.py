"""A model's weights, in each place where they can stand."""

import re

import numpy as np
import pytest

from halflow.running import print_outcome_reports
from halflow_parser.text.reading import read_source
from support import running

COUNT = 40_000
TYPE = f"tensor<{COUNT}xi32>"
WEIGHTS = [np.arange(COUNT, dtype="i4") * factor for factor in (1, 3, 7)]
DIGITS = [array.tobytes().hex() for array in WEIGHTS]
MODEL = f"""// Gewichte: groß 😀
util.global private @w {{inlining_policy = #util.inline.never}} = dense<"0x{DIGITS[0]}"> : {TYPE}
func.func @main() -> ({TYPE}, {TYPE}, {TYPE}) {{
  %a = util.global.load @w : {TYPE}
  %b = arith.constant dense<"0x{DIGITS[1]}"> : {TYPE} // é
  %c = arith.constant dense_resource<blob> : {TYPE}
  return %a, %b, %c : {TYPE}, {TYPE}, {TYPE}
}}
{{-#
  dialect_resources: {{
    builtin: {{
      short: "0x0400000001",
      blob: "0x04000000{DIGITS[2]}"
    }}
  }}
#-}}"""


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "model.mlir"
        path.write_bytes(text.encode(encoding, errors="replace"))
        return path

    return save


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_weights_come_from_the_file(save, line_end):
    text = read_source(save(MODEL.replace("\n", line_end))).text
    np.testing.assert_array_equal(running.call(text, "main"), WEIGHTS)


def test_a_report_behind_weights_has_its_column_in_the_file(save, capsys):
    path = save(MODEL.replace(" // é", " %d = arith.addi %b, %gone : " + TYPE))
    text = read_source(path).text
    print_outcome_reports(running.run(text, "main"), "model.mlir", text)
    assert re.match(r"model.mlir:5:3200\d\d: error\[ssa/undefined-value\]", capsys.readouterr().err)


def test_a_mapped_file_reads_like_any_other(save, monkeypatch):
    monkeypatch.setattr("halflow_parser.text.reading._LEAST_MAPPED", 1000)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "latin-1"):
        path = save(MODEL, encoding)
        assert read_source(path, may_map=True) == read_source(path)
