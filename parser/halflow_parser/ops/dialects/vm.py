"""vm: the bytecode that IREE makes of host code. Most of its ops come in families, one for each scalar type."""

import re

from msgspec.structs import replace

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, template
from halflow_parser.ops.dialects.func import FUNCTION, RETURN
from halflow_parser.ops.vocabulary import known_names

_IMMUTABLE = "(flag($is_immutable, immutable))?"
_GLOBAL = "global=vm.global.*"
_MESSAGE = "(`,` string($message))?"
_BUFFER_RANGE = "{0}_buffer, {0}_offset: i64"


def _listed(signature: str, types: str) -> Op:
    """An op whose operands stand in the order of its signature, with commas."""
    names = re.findall(r"(?:^|, )(\w+)", signature.partition("->")[0])
    return template(signature, f"{' `,` '.join(f'${name}' for name in names)} attr-dict `:` {types}")


# By a pattern of the name. `T` in a signature stands for the first scalar type that the name has.
_FAMILIES: dict[str, tuple[str, Op]] = {
    r"(abs|atan|ceil|cos|ctlz|erf|exp|exp2|expm1|floor|log|log10|log1p|log2|neg|not|round|rsqrt|sin|sqrt|tanh)\..*": (
        "The named function of a scalar.",
        _listed("operand: T -> result: T", "type($result)"),
    ),
    r"(add|and|atan2|div|max|min|mul|or|pow|rem|sub|xor)\..*": (
        "The named function of two scalars. `.s` is signed and `.u` unsigned.",
        _listed("lhs: T, rhs: T -> result: T", "type($result)"),
    ),
    r"fma\..*": ("a * b + c.", _listed("a: T, b: T, c: T -> result: T", "type($result)")),
    r"sh[lr]\..*": ("Shifts an integer.", _listed("operand: T, amount: i32 -> result: T", "type($operand)")),
    r"(bitcast|cast|ext|trunc)\..*|assign\.ref": (
        "Converts a value from the first type in the name to the second.",
        _listed("operand -> result", "type($operand) `->` type($result)"),
    ),
    r"cmp\.n(z|an)\..*": (
        "1 if a value is not zero, or is NaN, and else 0.",
        _listed("operand: T -> result: i32", "type($operand)"),
    ),
    r"cmp\..*": (
        "1 if the comparison holds, and else 0.",
        _listed("lhs: T, rhs: same(lhs) -> result: i32", "type($lhs)"),
    ),
    r"select\..*": (
        "Chooses between two values.",
        _listed("condition: i32, true_value: same(result), false_value: same(result) -> result: T", "type($result)"),
    ),
    r"switch\..*": (
        "One of several values, by its index.",
        template(
            "index: i32, default_value: same(result), values*: same(result) -> result: T",
            "$index `[` $values `]` `else` $default_value attr-dict `:` type($result)",
        ),
    ),
    r"const\.[if]\d+": ("A constant.", template("-> result: T", "$value attr-dict", is_constant=True)),
    r"const\.[if]\d+\.zero": ("Zero.", template("-> result: T", "attr-dict", is_constant=True)),
    r"global\.\w\d+|global\.ref": (
        "A variable of the module.",
        template("", "(visibility)? (flag($is_mutable, mutable))? symbol-name attr-dict global-type-and-value"),
    ),
    r"global\.load\.indirect\..*": (
        "The value of the global at an address.",
        template("global -> value", f"{_IMMUTABLE} $global attr-dict `:` type($global) `->` type($value)"),
    ),
    r"global\.store\.indirect\..*": (
        "Sets the global at an address.",
        _listed("value, global", "type($value) `->` type($global)"),
    ),
    r"global\.load\..*": (
        "The value of a global.",
        template("-> value: T", f"{_IMMUTABLE} symbol($global) attr-dict `:` type($value)", refers_to=_GLOBAL),
    ),
    r"global\.store\..*": (
        "Sets a global.",
        template("value: T", "$value `,` symbol($global) attr-dict `:` type($value)", refers_to=_GLOBAL),
    ),
    r"buffer\.fill\..*": (
        "Repeats a value over a range of a buffer.",
        _listed(f"{_BUFFER_RANGE.format('target')}, length: i64, value", "type($value) `->` type($target_buffer)"),
    ),
    r"buffer\.load\..*": (
        "Reads a scalar from a buffer.",
        template(
            f"{_BUFFER_RANGE.format('source')} -> result",
            "$source_buffer `[` $source_offset `]` attr-dict `:` type($source_buffer) `->` type($result)",
        ),
    ),
    r"buffer\.store\..*": (
        "Writes a scalar to a buffer.",
        template(
            f"{_BUFFER_RANGE.format('target')}, value",
            "$value `,` $target_buffer `[` $target_offset `]` attr-dict `:` type($value) `->` type($target_buffer)",
        ),
    ),
    r"buffer\.alloc": ("A new buffer.", _listed("length: i64, alignment: i32 -> result", "type($result)")),
    r"buffer\.clone": (
        "A copy of a range of a buffer.",
        _listed(
            f"{_BUFFER_RANGE.format('source')}, length: i64, alignment: i32 -> result",
            "type($source_buffer) `->` type($result)",
        ),
    ),
    r"buffer\.length": ("The bytes of a buffer.", _listed("buffer -> result: i64", "type($buffer) `->` type($result)")),
    r"buffer\.copy": (
        "Copies a range from one buffer to another.",
        _listed(
            f"{_BUFFER_RANGE.format('source')}, {_BUFFER_RANGE.format('target')}, length: i64",
            "type($source_buffer) `->` type($target_buffer)",
        ),
    ),
    r"buffer\.compare": (
        "1 if two ranges hold the same bytes, and else 0.",
        _listed(
            f"{_BUFFER_RANGE.format('lhs')}, {_BUFFER_RANGE.format('rhs')}, length: i64 -> result: i32",
            "type($lhs_buffer) `,` type($rhs_buffer)",
        ),
    ),
    r"buffer\.hash": (
        "A hash of a range of a buffer.",
        _listed(
            f"{_BUFFER_RANGE.format('source')}, length: i64 -> result: i64", "type($source_buffer) `->` type($result)"
        ),
    ),
    r"list\.alloc": ("A new list.", _listed("initial_capacity: i32 -> result", "function-type")),
    r"list\.size": ("The length of a list.", _listed("list -> result: i32", "function-type")),
    r"list\.res(erve|ize)": (
        "Sets the capacity or the length of a list.",
        _listed("list, size: i32", "`(` type($list) `,` type($size) `)`"),
    ),
    r"list\.get\..*": ("An item of a list.", _listed("list, index: i32 -> result: T", "function-type")),
    r"list\.set\..*": (
        "Sets an item of a list.",
        _listed("list, index: i32, value: T", "`(` type($list) `,` type($index) `,` type($value) `)`"),
    ),
    r"check\.nz": (
        "Fails if a value is zero.",
        template("value", f"$value {_MESSAGE} attr-dict `:` type($value)"),
    ),
    r"check\..*": (
        "Fails unless the comparison holds.",
        template("lhs, rhs: same(lhs)", f"$lhs `,` $rhs {_MESSAGE} attr-dict `:` type($lhs)"),
    ),
    r"br|break|yield": (
        "Jumps to a block: at once, after a stop in the debugger, or when the fiber resumes.",
        template("destOperands*", "successor($destOperands) attr-dict", is_terminator=True),
    ),
    r"print|trace": (
        "Logs a message and values.",
        template("operands*", "string($message) `(` $operands `)` attr-dict `:` type($operands)"),
    ),
}

for _name in known_names("", "vm"):
    if _family := next((row for pattern, row in _FAMILIES.items() if re.fullmatch(pattern, _name[3:])), None):
        _scalar = re.search(r"\.([if](?:32|64))\b", _name)
        _types = _family[1].types.replace(": T", f": {_scalar[1]}" if _scalar else "")
        declare(replace(_family[1], name=_name, summary=_family[0], types=_types))

declare(
    Op(
        "vm.module",
        "A module of bytecode.",
        "",
        "(visibility)? symbol-name attr-dict-with-keyword $body",
        regions="body",
        is_symbol_table=True,
        is_isolated=True,
        property_style="<>",
    ),
    Op("vm.func", "A function.", "", FUNCTION, regions="body", is_isolated=True, ends_with="vm.return"),
    Op(
        "vm.initializer",
        "Runs once when the module is loaded.",
        "",
        "attr-dict-with-keyword $body",
        regions="body",
        is_isolated=True,
        ends_with="vm.return",
    ),
    Op(
        "vm.import",
        "Declares a function of another module.",
        "",
        "(visibility)? (flag($is_optional, optional))? symbol-name import-signature attr-dict-with-keyword",
        regions="body",
    ),
    Op(
        "vm.export",
        "Offers a function to other modules.",
        "",
        "symbol($function_ref) (`as` `(` string($export_name) `)`)? attr-dict-with-keyword",
        refers_to="function_ref=vm.func",
    ),
    Op("vm.return", "Returns from a function.", "operands*", RETURN, is_terminator=True),
    Op("vm.fail", "Ends the call with a status.", "status: i32", f"$status {_MESSAGE} attr-dict", is_terminator=True),
    Op(
        "vm.call",
        "Calls a function.",
        "operands* -> results*",
        "symbol($callee) `(` $operands `)` attr-dict `:` function-type",
    ),
    Op(
        "vm.cond_br",
        "Jumps to one of two blocks.",
        "condition: i32, trueDestOperands*, falseDestOperands*",
        "$condition `,` successor($trueDestOperands) `,` successor($falseDestOperands) attr-dict",
        is_terminator=True,
    ),
    Op(
        "vm.cond_break",
        "Jumps to a block, after a stop in the debugger if a condition holds.",
        "condition: i32, destOperands*",
        "$condition `,` successor($destOperands) attr-dict",
        is_terminator=True,
    ),
    Op(
        "vm.global.address",
        "The address of a global.",
        "-> result",
        f"{_IMMUTABLE} symbol($global) attr-dict `:` type($result)",
        refers_to=_GLOBAL,
    ),
    Op("vm.const.ref.zero", "A null reference.", "-> result", "`:` type($result) attr-dict"),
    Op("vm.discard.refs", "Releases references.", "refs*", "($refs `:` type($refs))? attr-dict"),
    Op(
        "vm.rodata",
        "Constant bytes of the module.",
        "",
        "(visibility)? symbol-name attr-dict $value",
        property_style="<>",
    ),
    Op(
        "vm.const.ref.rodata",
        "The buffer of a `vm.rodata`.",
        "-> value",
        "symbol($rodata) attr-dict `:` type($value)",
        refers_to="rodata=vm.rodata",
    ),
    Op(
        "vm.rodata.inline",
        "A buffer of constant bytes.",
        "-> result",
        "(string($name))? attr-dict `:` type($result) `=` $value",
        property_style="<>",
    ),
    Op(
        "vm.rodata.table.inline",
        "Constant buffers packed into one, and a table of their offsets and lengths.",
        "-> table_result, data_result",
        "type-attribute($table_type) attr-dict `:` type($table_result) `,` type($data_result) `=` $data_array",
        property_style="<>",
    ),
    Op(
        "vm.import.resolved",
        "1 if an optional import was found, and else 0.",
        "-> result: i32",
        "symbol($import) attr-dict `:` type($result)",
    ),
    Op(
        "vm.optimization_barrier",
        "Passes values on, hiding them from the optimiser.",
        "operands* -> results*: same(operands)",
        RETURN,
    ),
)
