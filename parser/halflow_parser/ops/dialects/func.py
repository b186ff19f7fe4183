"""builtin and func."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare

FUNCTION = "(visibility)? symbol-name function-signature attr-dict-with-keyword ($body)?"
RETURN = "attr-dict ($operands `:` type($operands))?"

declare(
    Op(
        "builtin.module",
        "A scope for symbols: the whole program, or the code of one executable.",
        "",
        "(symbol-name)? attr-dict-with-keyword $body",
        regions="body",
        is_symbol_table=True,
        is_isolated=True,
    ),
    Op(
        "builtin.unrealized_conversion_cast",
        "A placeholder conversion between types, which a later pass must remove.",
        "inputs* -> outputs*",
        "($inputs `:` type($inputs))? `to` type($outputs) attr-dict",
        views="inputs",
    ),
    Op(
        "func.func",
        "A function. Without a body it declares one that is defined elsewhere, for example in C.",
        "",
        FUNCTION,
        regions="body",
        is_isolated=True,
        ends_with="func.return",
        yields="returns",
    ),
    Op("func.return", "Returns from a function.", "operands*", RETURN, is_terminator=True, parents="func.func"),
    Op(
        "func.call",
        "Calls a function.",
        "operands* -> results*",
        "symbol($callee) `(` $operands `)` attr-dict `:` functional-type($operands, $results)",
        attributes="no_inline",
        is_low_level=True,
        refers_to="callee=func.func",
        property_style="<>",
    ),
)
