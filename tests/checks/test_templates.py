"""A template gets one note, and the reports that hold however it is filled in."""

import pytest

from halflow_compiler.analysis.file import Analysis
from support import running

NOTE = "syntax/template"
TEMPLATE = """\
{# A kernel for each element type. #}
!elem = {{ elem }}
!row = tensor<{{rows}}x!elem>
func.func @twice_{{elem}}(%a: !row, %n: index) -> !row {
  %e = tensor.empty() : !row
  %k = arith.constant {{k * 2}} : index
  %m = arith.addi %n, %n : index
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%a : tensor<{{rows}}x{{elem}}>) outs(%e : !row) {
  ^bb0(%v: !elem, %o: !elem):
{% if floating %}
    %s = arith.addf %v, %v : !elem
{%- else %}
    %s = arith.addi %v, %v : !elem
{% endif %}
    linalg.yield %s : !elem
  } -> !row
  return %r : !row
}
"""


def codes(text):
    return [report.code for report in Analysis(text).diagnostics()]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", []),
        ("addf %v, %v", "addf %v, %w", ["ssa/undefined-value"]),
        ("addi %n, %n : index", "addf %n, %n : index", ["type/operand"]),
        (
            "  return %r",
            "{% for i in range(n) %}\n  %x{{i}} = arith.addi %m, %m : index\n{% endfor %}\n  return %r",
            [],
        ),
        ("  %e = tensor.empty() : !row", "  {{ make_the_output }}", []),
    ],
)
def test_a_template(old, new, expected):
    assert codes(TEMPLATE.replace(old, new)) == [NOTE, *expected]


def test_braces_in_comments_strings_and_sizes_make_no_template():
    text = """// CHECK: %{{.*}} {{x}} {% if %}
func.func @f(%t: tensor<?xf32>, %d: index) attributes {note = "{{x}}"} {
  %u = flow.tensor.clone %t : tensor<?xf32>{%d}
  return
}"""
    assert codes(text) == []


def test_a_template_is_not_run():
    outcome = running.run("func.func @main() -> i32 {\n  %c = arith.constant {{n}} : i32\n  return %c : i32\n}", "main")
    assert outcome.status == "failed" and "template" in outcome.message
