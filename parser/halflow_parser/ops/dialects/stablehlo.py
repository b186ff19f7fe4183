"""The commoner ops of stablehlo, chlo and tosa, in which models reach IREE. Only their operands' types are checked."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

_CLAUSES = {  # what stands after the operands
    "broadcast": "`,` `sizes` `=` bare($broadcast_sizes)",
    "broadcast_in_dim": "`,` `dims` `=` bare($broadcast_dimensions)",
    "fft": "`,` `type` `=` bare($fft_type) `,` `length` `=` bare($fft_length)",
    "get_dimension_size": "`,` `dim` `=` index($dimension)",
    "get_tuple_element": "`[` index($index) `]`",
    "reverse": "`,` `dims` `=` bare($dimensions)",
    "transpose": "`,` `dims` `=` bare($permutation)",
}


def _declare(dialect: str, summary: str, operands: str, names: str, types: str, clauses: str = "") -> None:
    listed = " `,` ".join(f"${name}" for name in operands.split())
    common = template(f"{', '.join(operands.split())} -> result", f"{listed} {clauses} attr-dict `:` {types}")
    declare_alike(dialect, common, **dict.fromkeys(names.split(), summary))


_BROADCASTING = """
    add and atan2 compare complex divide maximum minimum multiply next_after or polygamma power remainder shift_left
    shift_right_arithmetic shift_right_logical subtract xor zeta
"""
_UNARY = "Applies the named function to each element."
_BINARY = "Applies the named function to each pair of elements."
_declare(
    "stablehlo",
    _UNARY,
    "operand",
    "abs cbrt ceil convert cosine count_leading_zeros exponential exponential_minus_one floor imag is_finite log "
    "log_plus_one logistic negate not popcnt real round_nearest_afz round_nearest_even rsqrt sign sine sqrt tan tanh "
    "uniform_dequantize uniform_quantize",
    "one-or-function-type",
)
_declare(
    "stablehlo",
    _BINARY,
    "lhs rhs",
    "add and atan2 divide maximum minimum multiply or power remainder shift_left shift_right_arithmetic "
    "shift_right_logical subtract xor",
    "one-or-function-type",
)
_declare(
    "stablehlo", "The same elements or bits in another shape.", "operand", "reshape bitcast_convert", "function-type"
)
_declare("stablehlo", "Limits each element to a range.", "min operand max", "clamp", "one-or-function-type")
for _name, _clauses in _CLAUSES.items():
    _types = "one-or-function-type" if _name == "reverse" else "function-type"
    _declare("stablehlo", f"StableHLO's {_name.replace('_', ' ')}.", "operand", _name, _types, _clauses)
_declare(
    "chlo",
    f"{_BINARY} The operands are broadcast to one shape.",
    "lhs rhs",
    " ".join(f"broadcast_{name}" for name in _BROADCASTING.split()),
    "function-type",
)
_declare(
    "chlo",
    _UNARY,
    "operand",
    "acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc is_inf is_neg_inf is_pos_inf "
    "lgamma sinh square tan",
    "type($operand) `->` type($result)",
)
_declare(
    "tosa",
    _UNARY,
    "input1",
    "abs bitwise_not ceil clz cos erf exp floor log logical_not reciprocal rsqrt sigmoid sin tanh",
    "function-type",
)
_declare(
    "tosa",
    _BINARY,
    "input1 input2",
    "add bitwise_and bitwise_or bitwise_xor equal greater greater_equal intdiv logical_and logical_left_shift "
    "logical_or logical_right_shift logical_xor pow sub",
    "function-type",
)
declare(
    Op(
        "stablehlo.compare",
        "Compares each pair of elements.",
        "lhs, rhs -> result",
        "$comparison_direction `,` $lhs `,` $rhs (`,` $compare_type)? attr-dict `:` function-type",
        enums={"comparison_direction": "EQ NE GE GT LE LT", "compare_type": "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED"},
    ),
    Op(
        "stablehlo.custom_call",
        "Calls a function that the compiler or its runtime supplies.",
        "inputs* -> results*",
        "symbol($call_target_name) `(` $inputs `)` attr-dict `:` function-type",
    ),
    Op("stablehlo.constant", "A constant tensor.", "-> output: attribute(value)", "attr-dict $value"),
    Op(
        "stablehlo.iota",
        "A tensor of the indices along one dimension.",
        "-> output",
        "`dim` `=` index($iota_dimension) attr-dict `:` type($output)",
    ),
    Op(
        "stablehlo.return",
        "Hands values to the enclosing op.",
        "results*",
        "$results attr-dict (`:` type($results))?",
        is_terminator=True,
    ),
)
