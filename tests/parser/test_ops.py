import re
import subprocess
from pathlib import Path

import pytest

from halflow_compiler.checks.type.constraints import parse_constraints
from halflow_compiler.iree_tools import iree_tool
from halflow_parser.incremental.source import SourceFile, parse
from halflow_parser.ir.attributes import SymbolRef
from halflow_parser.ir.tree import UNDEFINED
from halflow_parser.ops.definitions import all_definitions
from halflow_parser.syntax.formats import compile_format
from halflow_parser.syntax.snippets import snippet_of

TOUR = Path(__file__).with_name("tour.mlir")
EVERY_TOUR = pytest.mark.parametrize("tour", [TOUR, TOUR.with_name("rare_ops.mlir")], ids=lambda tour: tour.stem)


def find(document, name):
    return next(op for op in document.walk() if op.name == name)


def names(values):
    return [value.name for value in values]


@pytest.mark.parametrize("definition", all_definitions(), ids=lambda definition: definition.name)
def test_every_definition_is_well_formed(definition):
    assert definition.format is None or len(compile_format(definition)) > 0
    named = f"{definition.reads} {definition.writes} {definition.views} {definition.measures}".split()
    assert all(definition.signature.find(group) if definition.format else group == "*" for group in named)
    assert definition.summary.endswith(".")
    for _, groups in parse_constraints(definition.constraints):
        assert all(definition.signature.find(name) or f"${name}" in definition.format for name in groups)
    assert re.findall(r"\$\{?(\d+)", snippet_of(definition)) == [
        str(n + 1) for n in range(snippet_of(definition).count("$"))
    ]


@EVERY_TOUR
def test_the_tour_is_understood(tour):
    ops = list(parse(tour.read_text()).walk())
    assert [op.name for op in ops if op.notes or not op.understood] == []
    assert [use for op in ops for use in op.uses if use.value is UNDEFINED] == []


def outline(op):
    regions = {region.name: [value.type for value in region.entry.arguments] for region in op.regions}
    groups = {name: [use.value.type for use in uses] for name, uses in op.groups.items()}
    words = {name: op.string(name) for name in ("predicate", "sym_name", "descriptor_flags")}
    numbers = {name: op.integer(name) for name in ("ordinal", "binding", "dimension")}
    body = None if op.name.startswith("linalg.") else regions
    return op.name, groups, [value.type for value in op.results], words, numbers, op.attributes.get("layout"), body


@pytest.mark.iree
@pytest.mark.parametrize(
    "flags", [[], ["--mlir-print-op-generic"], ["--mlir-print-debuginfo", "--mlir-print-local-scope"]]
)
@EVERY_TOUR
def test_every_printed_form_gives_the_same_ir(tour, flags):
    printed = subprocess.run([iree_tool("iree-opt"), *flags, tour], capture_output=True, text=True, check=True).stdout
    implicit = ("_end", ".end", ".yield", "builtin.module")

    def outlines(text):
        ops = (op for op in parse(text).walk() if op.name[0] != "#" and not op.name.endswith(implicit))
        return [outline(op) for op in ops if not any(holder.name.startswith("linalg.") for holder in op.ancestors())]

    assert outlines(printed) == outlines(tour.read_text())


def test_a_dispatch_has_its_groups_ties_and_spans():
    op = find(parse(TOUR.read_text()), "flow.dispatch")
    assert names(op.operands("workload")) == ["%n"]
    assert names(op.operands("arguments")) == ["%n32", "%x", "%y"]
    assert op.integers("tied_operands") == [2, -1]
    assert [str(value.type) for value in op.results] == ["tensor<?xf32>", "tensor<4xi32>"]
    assert op.attributes["entry_points"].items == (SymbolRef(("kernels", "cpu", "scale")),)
    assert op.attribute_location("entry_points").text == "@kernels::@cpu::@scale"
    assert [use.location.text for use in op.uses] == ["%n", "%n32", "%x", "%y", "%n", "%n", "%y", "%n"]


def test_mixed_lists_keep_their_order():
    offsets = find(parse(TOUR.read_text()), "memref.subview").mixed("offsets")
    assert [getattr(item, "name", item) for item in offsets] == ["%i", 1]


def test_an_unknown_op_keeps_results_uses_and_regions():
    document = parse("""
        func.func @f(%a: i32) {
          %r:2 = my.loop<%a : i32> with(%a as %inner: i32, %j = %a) (%free) {key = 1} {
            my.use %inner, %j, %free
          } -> (i32, i32)
          my.sink %r#1 {
            "my.generic"(%r) : (i32) -> ()
          }
          return
        }""")
    loop = find(document, "my.loop")
    assert names(loop.results) == ["%r#0", "%r#1"]
    assert [op.name for op in find(document, "func.func").children] == ["my.loop", "my.sink", "func.return"]
    assert all(value.op is loop for value in find(document, "my.use").operands())
    assert find(document, "my.generic").operands() == [loop.results[0]]
    assert not any(op.notes for op in document.walk())


@pytest.mark.parametrize(
    "text",
    [
        'pdl.pattern : benefit(1) { %0 = pdl.operation "tensor.dim"(%0 : !pdl.value) }',
        "vm.import private @f(%device : !vm.ref<!hal.device>) -> i32",
        "util.func private @f() -> index, index",
        "llvm.func @f() { return }",
        "hal.interface.binding.subspan layout(<bindings = [<storage_buffer>]>) binding(0) offset() : memref<4xf32>",
        "vm.func @f(%c: i32) {\n vm.cond_br %c, ^a(%c : i32), ^b\n^a(%x: i32):\n vm.br ^b\n^b:\n vm.return\n}",
        "func.func @f(%a: i32) { %b = my.fill %a : i32 -> %elsewhere as i32 return }",
        "#trait = {indexing_maps = [], iterator_types = []}\nfunc.func @f() { linalg.generic #trait { linalg.yield } return }",
        "\ufefffunc.func private @f()",
    ],
)
def test_odd_but_valid_text_is_quiet(text):
    ops = list(parse(text).walk())
    assert [note for op in ops for note in op.notes] == []
    assert [use for op in ops for use in op.uses if use.value is UNDEFINED] == []


def test_a_broken_call_defines_no_symbol():
    assert find(parse("func.func @g() {\n  func.call @f(\n  return\n}"), "func.call").symbol is None


def test_a_file_on_one_line_reads_as_on_many():
    text = re.sub(r"//.*", "", TOUR.read_text())
    assert [outline(op) for op in parse(" ".join(text.split())).walk()] == [outline(op) for op in parse(text).walk()]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("module {}\n// -----\nmodule {}", 2),
        ("module {\n  // ----------\n}", 1),
        ("// RUN: iree-opt --split-input-file\nmodule {}\n  // ----- next\nmodule {}", 2),
        (
            "// -----// IR Dump After CSE (cse) //----- //\nmodule {}\n// -----// IR Dump After X //----- //\nmodule {}",
            3,
        ),
    ],
)
def test_documents(text, count):
    assert len(SourceFile(text).documents) == count
