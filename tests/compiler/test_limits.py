"""What cannot be run is named, and what is merely long runs."""

import pytest

from halflow_compiler.backend.native import LoweringError, Options
from halflow_compiler.lower.entries.program import compile_program
from halflow_parser.incremental.source import parse
from support.compiling import FLOATS, INTEGERS, failure_of, kernel_program
from support.running import call


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("%t = vector.vscale", "`vector.vscale`"),
        ('%t = "acme.frobnicate"(%c1) : (index) -> index', "`acme.frobnicate`"),
        (
            "%t = vector.broadcast %c1 : index to vector<[4]xindex>",
            "`vector.broadcast` on values of type vector<[4]xindex>",
        ),
        ("%t = vector.load %f[%c0, %c0] : memref<8x8xf32>, vector<999x999xf32>", "`vector.load` on vectors this long"),
        (
            "%v = arith.constant 1.0 : f32 %t = arith.addf %v, %v upward : f32",
            "`arith.addf` with the rounding mode `upward`",
        ),
        ("%t = arith.constant 1.0 : f80", "`arith.constant` on values of type f80"),
    ],
)
def test_an_op_that_cannot_be_run_is_named_at_its_line(op, expected):
    _, line, message = failure_of(kernel_program(op), FLOATS, INTEGERS)
    assert line == op
    assert f"cannot run {expected}" in message


def test_a_long_chain_of_ops():
    chain = "\n".join(f"%v{n + 1} = arith.addi %v{n}, %v0 : i64" for n in range(3000))
    assert call(f"func.func @main(%v0: i64) -> i64 {{ {chain}\n return %v3000 : i64 }}", "main", "2") == 6002


def test_a_long_chain_of_calls():
    def function(n):
        return (
            f"func.func private @f{n}(%x: i32) -> i32 {{ %y = call @f{n + 1}(%x) : (i32) -> i32\n return %y : i32 }}\n"
        )

    last = "func.func private @f1200(%x: i32) -> i32 { return %x : i32 }"
    assert call("".join(map(function, range(1200))) + last, "f0", "7") == 7


def test_a_long_chain_of_blocks():
    blocks = "\n".join(f"^b{n}(%x{n}: i32): cf.br ^b{n + 1}(%x{n} : i32)" for n in range(1500))
    text = f"func.func @main(%x: i32) -> i32 {{ cf.br ^b0(%x : i32)\n{blocks}\n^b1500(%y: i32): return %y : i32 }}"
    assert call(text, "main", "7") == 7


def test_recursion():
    text = """func.func @main(%n: i32) -> i32 {
      %c1 = arith.constant 1 : i32
      %is_last = arith.cmpi sle, %n, %c1 : i32
      cf.cond_br %is_last, ^done(%c1 : i32), ^more
    ^done(%result: i32):
      return %result : i32
    ^more:
      %less = arith.subi %n, %c1 : i32
      %rest = call @main(%less) : (i32) -> i32
      %product = arith.muli %n, %rest : i32
      cf.br ^done(%product : i32)
    }"""
    assert call(text, "main", "10") == 3628800


def test_the_result_of_an_unknown_op_is_blamed_on_that_op():
    text = "func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {\n%r = acme.twist %a : tensor<4xf32>\nreturn %r : tensor<4xf32> }"
    assert "cannot run `acme.twist`" in failure_of(text, "4xf32=1")[2]


def test_a_call_that_differs_from_its_declaration_is_refused():
    helpers = "func.func private @c(index, index) attributes {hal.import.static}"
    text = kernel_program("func.call @c(%c1) : (index) -> ()", helpers=helpers)
    function = next(op for op in parse(text).children if op.symbol == "main")
    with pytest.raises(LoweringError, match=r"this call has the type \(index\)"):
        compile_program(function, Options())
