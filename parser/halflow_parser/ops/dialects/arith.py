"""arith, index and ub."""

from msgspec.structs import replace

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.vocabulary import known_op

_FLAGS = ("fastmath", "overflowFlags=overflow", "isExact=exact", "nonNeg=nneg")
ROUNDING = {"roundingmode": "to_nearest_even downward upward toward_zero to_nearest_away"}
_INTEGER_PREDICATES = {"predicate": "eq ne slt sle sgt sge ult ule ugt uge"}
_FLOAT_PREDICATES = {"predicate": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"}

_INTEGER_BINARY = {
    "ceildivsi": "Signed division, rounded up.",
    "ceildivui": "Unsigned division, rounded up.",
    "divsi": "Signed division, rounded toward zero.",
    "divui": "Unsigned division.",
    "floordivsi": "Signed division, rounded down.",
    "remsi": "Signed remainder, with the sign of the dividend.",
    "remui": "Unsigned remainder.",
    "addi": "Adds two integers, wrapping around.",
    "subi": "Subtracts two integers, wrapping around.",
    "muli": "Multiplies two integers, wrapping around.",
    "andi": "Bitwise and.",
    "ori": "Bitwise or.",
    "xori": "Bitwise exclusive or.",
    "shli": "Shifts left.",
    "shrsi": "Shifts right, keeping the sign.",
    "shrui": "Shifts right, filling with zeros.",
    "maxsi": "The larger of two signed integers.",
    "maxui": "The larger of two unsigned integers.",
    "minsi": "The smaller of two signed integers.",
    "minui": "The smaller of two unsigned integers.",
}


def _flags_of(name: str) -> str:
    known = known_op(f"arith.{name}")
    return " ".join(flag for flag in _FLAGS if known and flag.partition("=")[0] in known.attributes.split())


_ON_INTEGERS = template(
    "lhs: same(result), rhs: same(result) -> result: int-like",
    "$lhs `,` $rhs attr-dict `:` type($result)",
)
for _name, _summary in _INTEGER_BINARY.items():
    _own = replace(_ON_INTEGERS, attributes=_flags_of(_name), passes_address=_name == "addi")
    declare_alike("arith", _own, **{_name: _summary})
declare_alike(
    "arith",
    template(
        "lhs: same(result), rhs: same(result) -> result: float-like",
        "$lhs `,` $rhs ($roundingmode)? attr-dict `:` type($result)",
        attributes="fastmath",
        enums=ROUNDING,
    ),
    addf="Adds two floats.",
    subf="Subtracts two floats.",
    mulf="Multiplies two floats.",
    divf="Divides two floats.",
    remf="The remainder of a float division, with the sign of the dividend.",
    maximumf="The larger of two floats; NaN if either is NaN.",
    minimumf="The smaller of two floats; NaN if either is NaN.",
    maxnumf="The larger of two floats, ignoring a NaN.",
    minnumf="The smaller of two floats, ignoring a NaN.",
    maximumnumf="The larger of two floats, ignoring a NaN, with -0 below +0.",
    minimumnumf="The smaller of two floats, ignoring a NaN, with -0 below +0.",
)
declare_alike(
    "arith",
    template(
        "operand: same(result) -> result: float-like",
        "$operand attr-dict `:` type($result)",
        attributes="fastmath",
    ),
    negf="Negates a float.",
    flush_denormals="Turns a denormal float into zero.",
)
declare_alike(
    "arith",
    template(
        "lhs: int-like, rhs: same(lhs) -> low: same(lhs), high: same(lhs)",
        "$lhs `,` $rhs attr-dict `:` type($lhs)",
    ),
    mulsi_extended="The low and high halves of a signed product.",
    mului_extended="The low and high halves of an unsigned product.",
)
declare_alike(
    "arith",
    template(
        "lhs: same(sum), rhs: same(sum) -> sum: int-like, overflow: bool(sum)",
        "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)",
    ),
    addui_extended="An unsigned sum and its carry.",
    subui_extended="An unsigned difference and its borrow.",
)
declare_alike(
    "arith",
    template(
        "in: float-like, scale: float-like -> out: float-like",
        "$in `,` $scale ($roundingmode)? attr-dict `:` type($in) `,` type($scale) `to` type($out)",
        attributes="fastmath",
        enums=ROUNDING,
    ),
    scaling_extf="Widens a float and multiplies it by a power-of-two scale.",
    scaling_truncf="Divides a float by a power-of-two scale and narrows it.",
)


def _cast(name: str, summary: str, source: str, target: str, constraint: str = "") -> Op:
    return Op(
        f"arith.{name}",
        summary,
        f"in: {source} -> out: {target}",
        "$in ($roundingmode)? attr-dict `:` type($in) `to` type($out)",
        attributes=_flags_of(name),
        enums=ROUNDING,
        constraints=f"compatible-shape(in, out) {constraint}",
        passes_address=name.startswith("index_cast"),
    )


declare(
    _cast("extsi", "Widens an integer, keeping its sign.", "fixed-int-like", "fixed-int-like", "widens(in, out)"),
    _cast("extui", "Widens an integer, filling with zeros.", "fixed-int-like", "fixed-int-like", "widens(in, out)"),
    _cast("trunci", "Keeps the low bits of an integer.", "fixed-int-like", "fixed-int-like", "narrows(in, out)"),
    _cast("extf", "Widens a float.", "float-like", "float-like", "widens(in, out)"),
    _cast("truncf", "Rounds a float to a narrower type.", "float-like", "float-like", "narrows(in, out)"),
    _cast("convertf", "Converts between float types of one width.", "float-like", "float-like"),
    _cast("sitofp", "Converts a signed integer to a float.", "fixed-int-like", "float-like"),
    _cast("uitofp", "Converts an unsigned integer to a float.", "fixed-int-like", "float-like"),
    _cast("fptosi", "Converts a float to a signed integer, toward zero.", "float-like", "fixed-int-like"),
    _cast("fptoui", "Converts a float to an unsigned integer, toward zero.", "float-like", "fixed-int-like"),
    _cast("bitcast", "The same bits as another type of the same width.", "any", "any", "same-width(in, out)"),
    _cast("index_cast", "Converts between index and a signed integer.", "any", "any", "one-is-index(in, out)"),
    _cast("index_castui", "Converts between index and an unsigned integer.", "any", "any", "one-is-index(in, out)"),
    Op(
        "arith.constant",
        "An integer, float, vector or tensor constant.",
        "-> result: attribute(value)",
        "attr-dict $value",
        is_constant=True,
    ),
    Op(
        "arith.cmpi",
        "Compares two integers.",
        "lhs: int-like, rhs: same(lhs) -> result: bool(lhs)",
        "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)",
        enums=_INTEGER_PREDICATES,
    ),
    Op(
        "arith.cmpf",
        "Compares two floats. With a NaN, the `o` predicates are false and the `u` predicates true.",
        "lhs: float-like, rhs: same(lhs) -> result: bool(lhs)",
        "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)",
        attributes="fastmath",
        enums=_FLOAT_PREDICATES,
    ),
    Op(
        "arith.select",
        "Chooses between two values, as a whole or for each element.",
        "condition: bool-like, true_value: same(result), false_value: same(result) -> result",
        "$condition `,` $true_value `,` $false_value attr-dict `:` select-types",
        views="true_value false_value",
    ),
    Op(
        "ub.poison",
        "A value that must not be relied on.",
        "-> result",
        "attr-dict `:` type($result)",
    ),
    Op("index.constant", "An index constant.", "-> result: index", "attr-dict index($value)", is_constant=True),
    Op("index.bool.constant", "An i1 constant.", "-> result: i1", "attr-dict bare($value)"),
    Op("index.sizeof", "The width of index in bits.", "-> result: index", "attr-dict"),
    Op(
        "index.cmp",
        "Compares two indices.",
        "lhs: index, rhs: index -> result: i1",
        "$pred `(` $lhs `,` $rhs `)` attr-dict",
        enums={"pred": _INTEGER_PREDICATES["predicate"]},
    ),
)
declare_alike(
    "index",
    template("lhs: index, rhs: index -> result: index", "$lhs `,` $rhs attr-dict"),
    **{name.removesuffix("i"): summary for name, summary in _INTEGER_BINARY.items()},
)
declare_alike(
    "index",
    template("input -> output", "$input attr-dict `:` type($input) `to` type($output)"),
    casts="Converts between index and a signed integer.",
    castu="Converts between index and an unsigned integer.",
)
