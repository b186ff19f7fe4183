from pathlib import Path

import pytest

from halflow_compiler.analysis.file import Analysis
from halflow_parser import limits
from halflow_parser.incremental.source import parse
from support.marks import assert_reports, codes

TOUR = Path(__file__).with_name("tour.mlir").read_text()


def test_several_errors_and_the_ops_between_them():
    assert_reports("""
        func.func @f(%a: f32, %m: memref<4xf32>) {
          %b = arith.addf %a %a : f32
        //                   ^^ syntax/invalid
          %c = arith.mulf %b, %b : flaot
        //                         ^^^^^ syntax/invalid
          %d = arith.subf %c, %missing : f32
        //                    ^^^^^^^^ ssa/undefined-value
          %e = my.op(%d, [%d
        //               ^ syntax/invalid
          nonsense
          return
        }
    """)


def test_a_missing_operand_does_not_take_the_next_ops_result():
    (report,) = assert_reports("""
        func.func @f(%a: f32) {
          %b = arith.addf %a,
        //                  ^ syntax/invalid
          %c = arith.mulf %b, %b : f32
          return
        }
    """)
    assert report.message == "this arith.addf is not complete"


def test_a_missing_brace_is_reported_where_it_opens():
    assert_reports("""
        func.func @f(%c: i1) {
          scf.if %c {
        //          ^ syntax/invalid
            %a = arith.constant 1 : i32
          return
        }
        func.func @g() {
          return
        }
    """)


def test_an_op_whose_syntax_drifts_is_excused_for_a_clause_but_not_for_a_type():
    text = "util.func @f(%v: memref<4xf32>) {\n %t = bufferization.to_tensor %v : memref<4xf32> to tensor<4xf32>\n util.return\n}"
    assert codes(text.replace("%v :", "%v novel(1) :")) == []
    assert codes(text.replace("tensor<4xf32", "tensor<4f32")) == ["syntax/invalid"]


def test_odd_indentation_alone_is_no_error():
    assert (
        codes(
            "func.func @f(%c: i1) {\n    scf.if %c {\n      %a = arith.constant 1 : i32\n%b = arith.addi %a, %a : i32\n }\n return\n     }"
        )
        == []
    )


def test_deleting_any_closer_gives_a_syntax_error_and_nearly_always_only_that():
    code_start = TOUR.index("\n")
    closers = [n for n, character in enumerate(TOUR) if character in ")]}>" and n > code_start and TOUR[n - 1] != "-"]
    found = [codes(TOUR[:n] + TOUR[n + 1 :]) for n in closers[::3]]
    assert all("syntax/invalid" in reported for reported in found)
    assert sum(len(reported) == 1 for reported in found) >= 0.95 * len(found)


DEEP = 50_000


@pytest.mark.parametrize(
    "text",
    [
        "module {" * DEEP + "}" * DEEP,
        "#a = " + "[" * DEEP + "]" * DEEP,
        "!a = " + "tensor<" * DEEP + "f32" + ">" * DEEP,
        "my.op " + "(" * DEEP + ")" * DEEP,
        "#a = affine_map<(i) -> (i" + " + i" * DEEP + ")>",
        "#a0 = [1]\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(40)),
        "#a0 = [1]\n" + "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(limits.ATTRIBUTE_DEPTH + 5)),
        "%a:99999999999 = my.op",
        "#a = " + "9" * DEEP,
    ],
    ids=["regions", "lists", "types", "unknown op", "affine", "doubling", "chain", "results", "digits"],
)
def test_past_a_limit_there_is_one_clear_refusal(text):
    assert set(codes(text)) == {"syntax/limit"}


def test_an_alias_cycle_is_an_undefined_alias():
    assert codes("#a = [#b]\n#b = [#a]\n#c = [#c]") == ["ssa/undefined-alias"] * 2


def test_a_deep_dense_literal_is_only_text():
    constant = parse("arith.constant dense<" + "[" * DEEP + "1" + "]" * DEEP + "> : tensor<1xi8>").children[0]
    assert constant.understood


def test_a_long_chain_of_ops():
    body = "".join(f"%v{n + 1} = arith.addi %v{n}, %v{n} : i32\n" for n in range(3000))
    assert codes(f"func.func @f(%v0: i32) {{\n{body}return\n}}") == []


HALF_TYPED = """#map = affine_map<(d0) -> (d0)>
#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
// The kernel.
func.func @f() {
  %id = hal.interface.workgroup.id[0] : index
  %out = hal.interface.binding.subspan layout(#layout) binding(0) : memref<2xf32>
  scf.for %i = %id to %id step %id {
    scf.yield
  }
  %one = arith.constant 1.0 : f32
  memref.store %one, %out[%id] : memref<2xf32>
  return
}
""".splitlines()


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        *((typed, line) for typed in ("#", "#t", "#t = ", "!t = ", "#t = [", "#t = 1 :") for line in (0, 1, 2)),
        *((typed, line) for typed in ("  %", "  %x", "  %x = ") for line in (4, 5, 6, 9, 10, 11)),
        ("    %", 8),
        ("  %", 12),
    ],
)
def test_a_half_typed_line_alone_is_blamed(typed, line):
    analysis = Analysis("\n".join([*HALF_TYPED[:line], typed, *HALF_TYPED[line:]]))
    errors = [report for report in analysis.diagnostics() if report.severity == "error"]
    assert [analysis.file.lines.line_of(report.location.span.start) for report in errors] == [line]


def test_a_missing_brace_before_the_resources():
    text = 'func.func @f() {\n  return\n\n{-#\n  dialect_resources: { builtin: { b: "0x0100000001" } }\n#-}\n'
    (report,) = Analysis(text).diagnostics()
    assert (report.location.span.start, report.message) == (text.index("{"), "this `{` has no closing `}`")
