"""math and complex."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.dialects.arith import ROUNDING


def _alike(operands: str, result: str) -> Op:
    """An op whose operands all have the type of its result."""
    names = operands.split()
    return template(
        f"{', '.join(f'{name}: same(result)' for name in names)} -> result: {result}",
        f"{' `,` '.join(f'${name}' for name in names)} attr-dict `:` type($result)",
        attributes="fastmath",
    )


_TRANSCENDENTAL = {
    "cos": "The cosine.",
    "exp": "e to the power of the operand.",
    "expm1": "exp(x) - 1, exact near zero.",
    "log": "The natural logarithm.",
    "log1p": "log(1 + x), exact near zero.",
    "rsqrt": "One over the square root.",
    "sin": "The sine.",
    "sqrt": "The square root.",
    "tan": "The tangent.",
    "tanh": "The hyperbolic tangent.",
}

declare_alike(
    "math",
    _alike("operand", "float-like"),
    **_TRANSCENDENTAL,
    absf="The absolute value of a float.",
    acos="The arc cosine.",
    acosh="The inverse hyperbolic cosine.",
    asin="The arc sine.",
    asinh="The inverse hyperbolic sine.",
    atan="The arc tangent.",
    atanh="The inverse hyperbolic tangent.",
    cbrt="The cube root.",
    ceil="Rounds up.",
    cosh="The hyperbolic cosine.",
    erf="The error function.",
    erfc="One minus the error function.",
    exp2="Two to the power of the operand.",
    floor="Rounds down.",
    log10="The logarithm to base 10.",
    log2="The logarithm to base 2.",
    round="Rounds to the nearest integer, halves away from zero.",
    roundeven="Rounds to the nearest integer, halves to even.",
    sinh="The hyperbolic sine.",
    trunc="Rounds toward zero.",
)
declare_alike(
    "math",
    _alike("operand", "int-like"),
    absi="The absolute value of an integer.",
    ctlz="Counts the leading zero bits.",
    cttz="Counts the trailing zero bits.",
    ctpop="Counts the one bits.",
)
declare_alike(
    "math",
    _alike("lhs rhs", "float-like"),
    atan2="The angle of the point (rhs, lhs).",
    copysign="The size of lhs with the sign of rhs.",
    powf="A float to the power of a float.",
)
declare_alike("math", _alike("lhs rhs", "int-like"), ipowi="An integer to the power of an integer.")
declare_alike(
    "math",
    template(
        "operand: float-like -> result: bool(operand)",
        "$operand attr-dict `:` type($operand)",
        attributes="fastmath",
    ),
    isfinite="Whether a float is neither infinite nor NaN.",
    isinf="Whether a float is infinite.",
    isnan="Whether a float is NaN.",
    isnormal="Whether a float is finite, and neither zero nor denormal.",
)
declare(
    Op(
        "math.fma",
        "a * b + c, rounded once.",
        "a: same(result), b: same(result), c: same(result) -> result: float-like",
        "$a `,` $b `,` $c ($roundingmode)? attr-dict `:` type($result)",
        attributes="fastmath",
        enums=ROUNDING,
    ),
    Op(
        "math.fpowi",
        "A float to the power of an integer.",
        "lhs: float-like, rhs: int-like -> result: same(lhs)",
        "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)",
        attributes="fastmath",
    ),
    Op(
        "math.clampf",
        "Limits a float to a range.",
        "value: same(result), min: same(result), max: same(result) -> result: float-like",
        "$value `to` `[` $min `,` $max `]` attr-dict `:` type($result)",
        attributes="fastmath",
    ),
    Op(
        "math.sincos",
        "The sine and the cosine.",
        "operand: float-like -> sin: same(operand), cos: same(operand)",
        "$operand attr-dict `:` type($operand)",
        attributes="fastmath",
    ),
)

declare_alike(
    "complex",
    _alike("complex", "complex"),
    **_TRANSCENDENTAL,
    conj="The complex conjugate.",
    neg="Negates a complex number.",
    sign="A complex number divided by its size.",
)
declare_alike(
    "complex",
    _alike("lhs rhs", "complex"),
    add="Adds two complex numbers.",
    sub="Subtracts two complex numbers.",
    mul="Multiplies two complex numbers.",
    div="Divides two complex numbers.",
    pow="A complex number to a complex power.",
    atan2="The two-argument arc tangent of complex numbers.",
)
declare_alike(
    "complex",
    template(
        "complex: complex -> result: part(complex)",
        "$complex attr-dict `:` type($complex)",
        attributes="fastmath",
    ),
    abs="The size of a complex number.",
    angle="The angle of a complex number.",
    re="The real part.",
    im="The imaginary part.",
)
declare_alike(
    "complex",
    template("lhs: complex, rhs: same(lhs) -> result: i1", "$lhs `,` $rhs attr-dict `:` type($lhs)"),
    eq="Whether two complex numbers are equal.",
    neq="Whether two complex numbers differ.",
)
declare(
    Op(
        "complex.constant",
        "A complex constant.",
        "-> complex: complex",
        "bare($value) attr-dict `:` type($complex)",
        is_constant=True,
    ),
    Op(
        "complex.create",
        "A complex number from its two parts.",
        "real: part(complex), imaginary: part(complex) -> complex: complex",
        "$real `,` $imaginary attr-dict `:` type($complex)",
    ),
    Op(
        "complex.bitcast",
        "The same bits as a complex number or as a scalar.",
        "operand -> result",
        "$operand attr-dict `:` type($operand) `to` type($result)",
    ),
    Op(
        "complex.powi",
        "A complex number to the power of an integer.",
        "lhs: complex, rhs: int-like -> result: same(lhs)",
        "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)",
        attributes="fastmath",
    ),
)
