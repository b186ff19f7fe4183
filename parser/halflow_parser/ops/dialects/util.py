"""util and check."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.dialects.func import FUNCTION, RETURN

_ON_DEVICE = "(`<` $device `>`)?"
_TOLERANCES = "(`,` tolerance)*"

declare(
    Op(
        "util.func",
        "A host function, whose results may be tied to its arguments.",
        "",
        FUNCTION,
        regions="body",
        ends_with="util.return",
        yields="returns",
        is_isolated=True,
    ),
    Op(
        "util.return",
        "Returns from a function or initializer.",
        "operands*",
        RETURN,
        is_terminator=True,
        parents="util.func util.initializer util.hoistable_conversion",
    ),
    Op(
        "util.call",
        "Calls a host function.",
        "operands* -> results*",
        "symbol($callee) `(` $operands `)` attr-dict `:` tied-function-type($operands, $results)",
        refers_to="callee=util.func",
    ),
    Op(
        "util.initializer",
        "Runs once when the program is loaded, to set globals.",
        "",
        "attr-dict-with-keyword $body",
        regions="body",
        ends_with="util.return",
        is_isolated=True,
    ),
    Op(
        "util.global",
        "A variable of the whole program.",
        "",
        "(visibility)? (flag($is_mutable, mutable))? symbol-name attr-dict global-type-and-value",
        property_style="<>",
    ),
    Op(
        "util.global.load",
        "The value of a global.",
        "-> result",
        "(flag($is_immutable, immutable))? symbol($global) attr-dict `:` type($result)",
        refers_to="global=util.global",
    ),
    Op(
        "util.global.store",
        "Sets a global.",
        "value",
        "$value `,` symbol($global) attr-dict `:` type($value)",
        refers_to="global=util.global",
    ),
    Op(
        "util.global.address",
        "A pointer to a global.",
        "-> result",
        "(flag($is_immutable, immutable))? symbol($global) attr-dict `:` type($result)",
        refers_to="global=util.global",
    ),
    Op(
        "util.global.load.indirect",
        "The value of the global that a pointer names.",
        "global -> result",
        "(flag($is_immutable, immutable))? $global attr-dict `:` type($global) `->` type($result)",
    ),
    Op(
        "util.global.store.indirect",
        "Sets the global that a pointer names.",
        "value, global",
        "$value `,` $global attr-dict `:` type($value) `->` type($global)",
    ),
    Op(
        "util.optimization_barrier",
        "Passes values on, hiding them from the optimiser.",
        "operands* -> results*: same(operands)",
        "attr-dict ($operands `:` type($operands))?",
        views="operands",
    ),
    Op(
        "util.unfoldable_constant",
        "A constant that the optimiser does not see through.",
        "-> result: attribute(value)",
        "attr-dict $value (`->` type($result) | `:` type($result))?",
    ),
    Op(
        "util.assume.int",
        "Passes integers on, with promises about their range and divisors.",
        "operands*: int-like -> results*: same(operands)",
        "assumptions `:` type($operands) attr-dict",
    ),
    Op(
        "util.align",
        "Rounds up to a multiple of a power of two.",
        "value: same(result), alignment: same(result) -> result: int-like",
        "$value `,` $alignment attr-dict `:` type($result)",
    ),
    Op("util.sizeof", "The size of a type in bytes.", "-> size: index", "type-attribute($sizedType) attr-dict"),
    Op("util.null", "A null reference.", "-> result", "attr-dict `:` type($result)"),
    Op(
        "util.status.check_ok",
        "Stops the program if a status is not zero.",
        "status: i32",
        "$status (`,` bare($message))? attr-dict",
    ),
    Op(
        "util.switch",
        "One of several values, by its index.",
        "index: index, default_value: same(result), values*: same(result) -> result: scalar",
        "type($default_value) `from` `[` $values `]` `at` $index `else` $default_value attr-dict `:` type($result)",
    ),
    Op(
        "check.expect_eq",
        "Fails the test unless two tensors are equal.",
        "device?, lhs, rhs: same(lhs)",
        f"{_ON_DEVICE} `(` $lhs `,` $rhs `)` attr-dict `:` type($lhs)",
    ),
    Op(
        "check.expect_almost_eq",
        "Fails the test unless two tensors are equal within `atol + rtol * |rhs|`.",
        "device?, lhs, rhs: same(lhs)",
        f"{_ON_DEVICE} `(` $lhs `,` $rhs {_TOLERANCES} `)` attr-dict `:` type($lhs)",
    ),
    Op(
        "check.expect_eq_const",
        "Fails the test unless a tensor equals a constant.",
        "device?, lhs",
        f"{_ON_DEVICE} `(` $lhs `,` $value `)` attr-dict `:` type($lhs)",
    ),
    Op(
        "check.expect_almost_eq_const",
        "Fails the test unless a tensor equals a constant within `atol + rtol * |constant|`.",
        "device?, lhs",
        f"{_ON_DEVICE} `(` $lhs `,` $value {_TOLERANCES} `)` attr-dict `:` type($lhs)",
    ),
)
declare_alike(
    "check",
    template("device?, operand", f"{_ON_DEVICE} `(` $operand `)` attr-dict `:` type($operand)"),
    expect_true="Fails the test if an integer is zero.",
    expect_false="Fails the test unless an integer is zero.",
    expect_all_true="Fails the test if any element is zero.",
)
declare_alike(
    "util.range",
    template("operands*: same(result) -> result", "$operands attr-dict `:` type($result)"),
    min="The smallest of several unsigned integers.",
    max="The largest of several unsigned integers.",
)
