import pytest

from halflow_compiler.model.folding import fold, unknowns_of
from halflow_parser.incremental.source import SourceFile, parse


def last_value(body):
    """With %a = -7 and %b = 2 as i8, %five as index, and the arguments %n and %t."""
    (function,) = parse(f"""func.func @f(%n: index, %t: tensor<3x?xf32>) {{
      %a = arith.constant -7 : i8
      %b = arith.constant 2 : i8
      %five = arith.constant 5 : index
      {body}
      return
    }}""").children
    return function.children[-2].result


@pytest.mark.parametrize(
    ("body", "number"),
    [
        ("%r = arith.divsi %a, %b : i8", -3),
        ("%r = arith.floordivsi %a, %b : i8", -4),
        ("%r = arith.remsi %a, %b : i8", -1),
        ("%r = arith.divui %a, %b : i8", 124),
        ("%r = arith.index_cast %a : i8 to index", -7),
        ("%r = arith.index_castui %a : i8 to index", 249),
        ("%s = arith.muli %a, %a : i8\n%r = arith.muli %s, %a : i8", -87),
        ("%r = affine.apply affine_map<(d)[s] -> (d ceildiv 2 + s mod 3)>(%five)[%five]", 5),
        ("%r = affine.min affine_map<(d) -> (d - 1, 9)>(%five)", 4),
        ("%z = arith.constant 0 : index\n%r = tensor.dim %t, %z : tensor<3x?xf32>", 3),
        ("%z = arith.constant 0 : index\n%r = arith.divui %five, %z : index", None),
        ("%r = arith.addi %five, %n : index", None),
        ("%r = arith.addi %five, %undefined : index", None),
        ("%r = arith.addi %five, %r : index", None),
        ("%r = arith.constant 0x7FC00000 : f32", None),
    ],
)
def test_folds(body, number):
    assert fold(last_value(body)) == number


def test_unknown_values_can_be_given():
    value = last_value(
        "%one = arith.constant 1 : index\n%d = tensor.dim %t, %one : tensor<3x?xf32>\n%r = arith.muli %d, %n : index"
    )
    unknowns = unknowns_of(value)
    assert [unknown.name for unknown in unknowns] == ["%d", "%n"]
    assert fold(value, dict.fromkeys(unknowns, 6)) == 36


def test_a_long_chain_of_shared_values_needs_no_recursion():
    steps = "\n".join(f"%v{n + 1} = arith.maxsi %v{n}, %v{n} : index" for n in range(3000))
    assert fold(last_value(f"%v0 = arith.addi %five, %five : index\n{steps}")) == 10


def test_what_was_folded_is_forgotten_when_the_start_of_its_chain_is_edited():
    text = """func.func @f() {
  %a = arith.constant 3 : index
  scf.execute_region {
    %b = arith.addi %a, %a : index
    %c = arith.muli %b, %a : index
    scf.yield
  }
  return
}"""
    file = SourceFile(text)
    assert fold(file.op_at(text.index("arith.muli")).result) == 18
    file.edit(text.index("3"), text.index("3") + 1, "5")
    assert fold(file.op_at(text.index("arith.muli")).result) == 50
