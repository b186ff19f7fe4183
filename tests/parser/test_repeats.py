"""A line that was read before, with other names, gives what reading it would give."""

import re
from pathlib import Path

import pytest

from halflow_parser.incremental.source import SourceFile, parse
from halflow_parser.syntax.repeats import Line
from support.trees import describe_file

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "path", [*Path(__file__).parent.glob("*.mlir"), *ROOT.glob("examples/*.mlir")], ids=lambda path: path.name
)
def test_other_names_give_the_same_tree(path, monkeypatch):
    SourceFile(text := path.read_text())
    renamed = re.sub(r"%([\w$.-]+)", lambda name: f"%{name[1]}{'x' * (len(name[1]) % 3)}", text)
    recalled = describe_file(SourceFile(renamed))
    monkeypatch.setattr(Line, "recall", lambda *_: False)
    assert recalled == describe_file(SourceFile(renamed))


def last_op(lines, aliases=""):
    return parse(f"{aliases}\nfunc.func @f() {{\n{lines}\nreturn\n}}").children[-1].children[-2]


def test_a_tie_follows_the_names():
    line = "%r = flow.dispatch @a::@b(%x, %y) : (tensor<4xf32>, tensor<4xf32>) -> %{}"
    assert [last_op(line.format(name)).integers("tied_operands") for name in "xyx"] == [[0], [1], [0]]


def test_an_alias_has_its_present_value():
    values = [last_op("%a = arith.constant {n = #n} 1 : i32", f"#n = {n}").integer("n") for n in (1, 2)]
    assert values == [1, 2]
    assert last_op("%a = arith.constant {n = #n} 1 : i32").notes


def test_the_next_line_may_continue_an_op():
    assert "n" not in last_op("scf.yield").attributes
    assert last_op("scf.yield\n  {n = 1}").integer("n") == 1


def test_a_percent_sign_in_a_string_is_no_name():
    assert [last_op(f'cf.assert %c, "%{name}"').string("msg") for name in "ab"] == ["%a", "%b"]
