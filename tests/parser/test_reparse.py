from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halflow_compiler.analysis.file import Analysis
from halflow_parser.incremental.source import SourceFile
from halflow_parser.text.lines import LineIndex
from support.trees import describe_file

ROOT = Path(__file__).parents[2]
TOUR = Path(__file__).with_name("tour.mlir").read_text()
SAMPLES = [TOUR, *((ROOT / "examples" / name).read_text() for name in ("saxpy.mlir", "mistakes.mlir"))]
SAMPLES.append(f"{SAMPLES[1]}// -----\nmodule {{\n{SAMPLES[2][SAMPLES[2].index('hal.executable.source') :]}}}\n")
PIECES = [
    *'{}()[]<>"%^#@!:,= \n0x',
    "",
    "",
    "",
    "//",
    "// -----\n",
    "%a = ",
    "^bb1:\n",
    "return\n",
    "#layout",
    "scf.if %c {\n",
    "my.op ",
    "#a = 1\n",
]


def edited(old, new, text=TOUR):
    """The number of ops that one replacement made the parser read. The tree must equal a fresh one."""
    source = SourceFile(text)
    start = text.index(old)
    ops_read = source.edit(start, start + len(old), new)
    assert describe_file(source) == describe_file(SourceFile(source.text))
    return ops_read


@pytest.mark.parametrize(
    ("old", "new", "most"),
    [
        ("ordinal(0) : i32", "ordinal(12) : i32", 1),
        ("arith.shrsi", "arith.shrs", 1),
        ("  %c1 = arith.constant 1 : index\n  %one", "  %one", 2),
        ("@tensors(", "@renamed(", 3),
        ("#rows = affine_map<(i, j) -> (i)>", "#rows = affine_map<(i, j) -> (j)>", 6),
        ("scf.yield %acc : i32\n    }", "scf.yield %acc : i32\n", 4),
        ("^seven:", "^eight:", 12),
    ],
)
def test_little_is_read_again(old, new, most):
    assert edited(old, new) <= most


def test_a_missing_brace_comes_and_goes_without_a_full_parse():
    source = SourceFile(TOUR)
    brace = TOUR.index("}", TOUR.index("scf.yield %acc"))
    assert source.edit(brace, brace + 1, "") is not None
    assert source.edit(brace, brace, "}") is not None
    assert describe_file(source) == describe_file(SourceFile(TOUR))


@pytest.mark.parametrize(
    ("before", "typed"),
    [
        ("  %halved = ", "  scf.for %j = %c0 to %c1 step %c1 {\n    my.op %j\n  }"),
        ("func.func @control", "func.func @new(%a: i32) attributes {b = 1} {\n  return\n}"),
    ],
)
def test_typing_a_region_never_reads_the_rest_of_the_file(before, typed):
    source, start = SourceFile(TOUR), TOUR.index(before)
    source.edit(start, start, "\n")
    counts = [source.edit(start + n, start + n, character) for n, character in enumerate(typed)]
    assert all(count is not None and count < 8 for count in counts), counts
    assert describe_file(source) == describe_file(SourceFile(source.text))


def test_a_brace_typed_before_an_op_on_its_line_stays_local():
    assert edited("%halved = ", "scf.if %k {%halved = ") < 20


def test_a_new_alias_reaches_the_uses_inside_the_op_next_to_it():
    text = "#z = 0\nmodule {\n  func.func private @f() attributes {a = #new}\n}\n"
    assert edited("module", "#new = 1\nmodule", text) is not None


def test_other_documents_are_kept_when_a_separator_comes():
    source = SourceFile("module {}\n// -----\nmodule {}\nmodule {}\n// -----\nmodule {}")
    first, _, last = source.documents
    source.edit(29, 29, "// -----\n")
    assert (source.documents[0], source.documents[-1], len(source.documents)) == (first, last, 4)
    assert describe_file(source) == describe_file(SourceFile(source.text))


def test_a_heading_in_a_comment_splits_nothing():
    assert edited("heading", "title", f"{TOUR}// ----- heading -----\n{TOUR}") is not None


def test_the_uses_of_a_layout_get_its_new_value_without_being_read():
    analysis = Analysis(SAMPLES[1])
    assert analysis.diagnostics() == []
    start = SAMPLES[1].index("constants = ") + len("constants = ")
    assert analysis.file.edit(start, start + 1, "0") == 1
    fresh = Analysis(analysis.file.text)
    assert describe_file(analysis.file) == describe_file(fresh.file)
    assert describe_reports(analysis) == describe_reports(fresh) != []


def test_the_first_error_of_a_long_check_comes_early():
    layout = "#layout = #hal.pipeline.layout<constants = 1, bindings = []>\n"
    unit = (
        "func.func @f{}() {{\n  %a = hal.interface.constant.load layout(#layout) ordinal(0) : i32\n  return // {}\n}}\n"
    )
    analysis = Analysis(layout + "".join(unit.format(number, "-" * 5000) for number in range(50)))
    analysis.diagnostics()
    start = layout.index("1")
    analysis.edit(start, start + 1, "0")
    assert [report.code for report in analysis.first_errors()] == ["ordinal/constant-past-layout"]
    assert len(analysis.diagnostics()) == 50
    analysis.edit(start, start + 1, "1")
    assert analysis.first_errors() == []


def test_a_dump_is_parsed_when_it_is_asked_for():
    dump = "// -----// IR Dump After CSE //----- //\nfunc.func private @f()\n"
    source = SourceFile(dump * 9)
    assert source.op_at(5 * len(dump) - 3).symbol == "f"
    source.edit(2 * len(dump) - 4, 2 * len(dump) - 3, "longer")
    assert set(source.documents.parsed) == {0, 5}
    assert describe_file(source) == describe_file(SourceFile(source.text))


def test_only_the_edited_unit_and_its_readers_are_checked_again():
    analysis = Analysis(TOUR)
    analysis.diagnostics()
    checked = []
    start = TOUR.index("ordinal(0) : i32")
    analysis.edit(start, start + 9, "ordinal(5")
    found = analysis.diagnostics(should_stop=lambda: checked.append(1))
    assert "ordinal/constant-past-layout" in [report.code for report in found]
    assert len(checked) == 2  # the executable, and the function that dispatches it


def test_a_name_that_an_unknown_op_implies_after_its_region_moves_with_an_edit_inside():
    edited("1 :", "100 :", "my.op {\n  func.func @f() {\n    %a = arith.constant 1 : i32\n    return\n  }\n} with(%n)")


def test_a_terminator_outside_any_function_is_checked_again_when_an_op_follows():
    analysis = Analysis("llvm.unreachable\nutil.global @a : i32\nutil.global @b : i32\nmy.op\n")
    assert analysis.diagnostics() == []
    analysis.edit(analysis.file.text.index("my.op"), len(analysis.file.text), "")
    assert [report.code for report in analysis.diagnostics()] == ["type/terminator"]


@pytest.mark.parametrize("count", [2, 40], ids=["remembered", "too many to remember"])
def test_all_units_that_were_edited_between_two_checks_are_checked(count):
    unit = "func.func @f{}() {{\n  %a = arith.constant 1 : i32\n  %b = arith.addi %a, %a : i32\n  return\n}}\n"
    analysis = Analysis("".join(map(unit.format, range(50))))
    assert analysis.diagnostics() == []
    for _ in range(count):
        start = analysis.file.text.index("%a, %a")
        analysis.edit(start, start + 2, "%gone")
    assert len(analysis.diagnostics()) == count


def test_a_missing_symbol_is_looked_for_again_after_any_edit():
    text = TOUR.replace("flow.dispatch @kernels", "flow.dispatch @kernel")
    analysis = Analysis(text)
    assert analysis.diagnostics()[-1].help == "did you mean @kernels::@cpu::@scale?"
    start = text.index("@cpu target")
    analysis.edit(start, start + 4, "@gpu")
    assert describe_reports(analysis) == describe_reports(Analysis(analysis.file.text))


def describe_reports(analysis):
    def place(location):
        return getattr(location, "span", location)

    return [
        (
            it.code,
            it.location.span,
            it.message,
            it.help,
            [place(note.location) for note in it.related],
            [[(edit.location.span, edit.text) for edit in fix.edits] for fix in it.fixes],
        )
        for it in analysis.diagnostics()
    ]


edits = st.tuples(
    st.integers(0, 10**6), st.sampled_from([0, 0, 1, 1, 3, 40, 400]), st.sampled_from(PIECES), st.booleans()
)


@settings(max_examples=60)
@given(st.sampled_from(SAMPLES), st.lists(edits, min_size=1, max_size=5))
def test_incremental_parsing_and_checking_equal_a_fresh_pass(text, steps):
    analysis = Analysis(text)
    analysis.diagnostics()
    for seed, length, piece, undo in steps:
        before = analysis.file.text
        start = seed * 7919 % (len(before) + 1)
        removed = before[start : start + length]
        for end, new in [(start + len(removed), piece), (start + len(piece), removed)][: 1 + undo]:
            analysis.edit(start, end, new)
            fresh = Analysis(analysis.file.text)
            assert describe_file(analysis.file) == describe_file(fresh.file)
            assert describe_reports(analysis) == describe_reports(fresh)


@settings(max_examples=150)
@given(st.sampled_from(SAMPLES), st.integers(0, 10**6), st.sampled_from([None, *PIECES]), st.integers(0, 12))
def test_no_prefix_or_mutation_raises(text, seed, piece, length):
    start = seed * 7919 % len(text)
    mutated = text[:start] if piece is None else text[:start] + piece + text[start + length :]
    for report in Analysis(mutated).diagnostics():
        assert not report.code.startswith("internal/"), report.message
        assert 0 <= report.location.span.start <= report.location.span.end <= len(mutated)


texts = st.text("a\r\n\f\u2028", max_size=12)


@given(texts, st.lists(st.tuples(st.integers(0, 20), st.integers(0, 4), texts), max_size=6))
def test_the_line_index_follows_edits(text, steps):
    lines = LineIndex(text)
    for start, length, new in steps:
        start = min(start, len(text))
        end = min(start + length, len(text))
        text = text[:start] + new + text[end:]
        lines.update(text, start, end, start + len(new))
        fresh = LineIndex(text)
        assert [lines.position(n) for n in range(len(text) + 1)] == [fresh.position(n) for n in range(len(text) + 1)]


def test_only_lf_cr_and_crlf_end_a_line():
    lines = LineIndex("a\fb\u2028c\r\nd\re\n")
    assert [lines.line_text(n) for n in range(len(lines))] == ["a\fb\u2028c", "d", "e", ""]
    assert (lines.offset(1, 99), lines.offset(99, 0), lines.position(-5)) == (8, 11, (0, 0))
