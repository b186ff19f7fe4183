"""A slip that neither a check nor a guarded run reports gives the same numbers in real IREE."""

import itertools
import random
import re
from pathlib import Path

import pytest

from halflow_compiler.analysis.file import Analysis
from support.kernels import each_element
from support.running import run

pytestmark = pytest.mark.iree

NINETEEN = " ".join(str(n * 7 % 19) for n in range(19))
THROUGH_SCRATCH = """%scratch = memref.alloca() : memref<2xi32>
memref.store %v, %scratch[%c0] : memref<2xi32>
memref.store %word, %scratch[%c1] : memref<2xi32>
%a = memref.load %scratch[%c0] : memref<2xi32>
%b = memref.load %scratch[%c1] : memref<2xi32>
%y = arith.muli %a, %b : i32"""
ROW_SUMS = """func.func @main(%x: tensor<2x3xf32>) -> tensor<2xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<2x3xf32>) outs(%zeros : tensor<2xf32>) dimensions = [1]
  %twice = arith.addf %sums, %sums : tensor<2xf32>
  return %twice : tensor<2xf32>
}"""
SAXPY = re.sub("//.*", "", (Path(__file__).parents[2] / "examples/saxpy.mlir").read_text())
PROGRAMS = [
    (SAXPY, "saxpy", "2.0", f"19xf32={NINETEEN}", "19xf32=10"),
    (each_element(in_place=True), "main", f"19xf32={NINETEEN}"),
    (each_element(THROUGH_SCRATCH, element="i32"), "main", f"19xi32={NINETEEN}"),
    (ROW_SUMS, "main", "2x3xf32=1 2 3 4 5 6"),
]


def slip(text, chance):
    """Takes another value of those before, changes a number by one, or drops a store."""
    while True:
        word = chance.choice(list(re.finditer(r"(?<=[ (\[])%\w+\b(?! =|:)|(?<= )\d+(?=[ ,)])|memref\.store.*", text)))
        if word[0].startswith("%"):
            typed = chance.choice(re.findall(r"(%\w+) =", text[: word.start()])[-6:] or [word[0]])
        else:
            typed = str(abs(int(word[0]) + chance.choice((-1, 1)))) if word[0].isdigit() else ""
        if typed != word[0]:
            return text[: word.start()] + typed + text[word.end() :]


def is_reported(text, *call):
    if any(report.severity in ("error", "warning") for report in Analysis(text).diagnostics()):
        return True
    outcome = run(text, *call)
    return outcome.status != "ok" or any(report.severity != "information" for report in outcome.reports)


@pytest.mark.parametrize("number", range(len(PROGRAMS)))
def test_a_clean_slip_agrees_with_iree(number):
    (text, *call), chance = PROGRAMS[number], random.Random(number)
    assert not is_reported(text, *call)
    slips = (slip(text, chance) for _ in range(60))
    clean = list(itertools.islice((each for each in slips if not is_reported(each, *call)), 2))
    assert clean
    for each in clean:
        outcome = run(each, *call, compare_iree=True)
        assert outcome.comparisons and outcome.status == "ok", [outcome.message, each]
