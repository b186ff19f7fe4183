"""llvm.intr: the intrinsics of LLVM that kernels use. Those without a format have only the generic form."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare
from halflow_parser.ops.dialects.llvm import FAST_MATH


def _declare(names: str, summary: str, types: str, format_: str | None = None, **traits: str) -> None:
    """`{}` in the summary stands for the name."""
    declare(
        *(
            Op(
                f"llvm.intr.{name}",
                summary.format(name),
                types,
                format_,
                attributes=f"{FAST_MATH} alignment nontemporal",
                reads=traits.get("reads", ""),
                writes=traits.get("writes", ""),
            )
            for name in names.split()
        )
    )


def _each(prefix: str, names: str) -> str:
    return " ".join(f"{prefix}.{name}" for name in names.split())


def _call(*groups: str) -> str:
    return f"`(` {' `,` '.join(f'${group}' for group in groups)} `)` attr-dict `:` call-type"


def _masked(operands: str, types: str) -> str:
    """Older releases leave the parentheses out."""
    return f"(`(`)? {operands} (`)`)? (`,`)? attr-dict `:` {types}"


_FLOAT, _INTEGER = "LLVM's `{}` of floats.", "LLVM's `{}` of integers."
_UNARY_FLOAT = (
    "acos asin atan ceil cos cosh exp exp2 exp10 fabs floor log log2 log10 nearbyint rint round roundeven sin sinh "
    "sqrt tan tanh trunc"
)
_BINARY_FLOAT = "atan2 copysign maximum maximumnum maxnum minimum minimumnum minnum pow"
_TWO, _THREE = "a: same(res), b: same(res)", "a: same(res), b: same(res), c: same(res)"

_declare(_UNARY_FLOAT, _FLOAT, "in: same(res) -> res: float-like", _call("in"))
_declare(_BINARY_FLOAT, _FLOAT, f"{_TWO} -> res: float-like", _call("a", "b"))
_declare("fma fmuladd", "a * b + c.", f"{_THREE} -> res: float-like", _call("a", "b", "c"))
_declare("powi", "A float to an integer power.", "val: same(res), power -> res: float-like", _call("val", "power"))
_declare("ldexp", "A float times a power of two.", "val: same(res), power -> res: float-like", _call("val", "power"))
_declare("is.fpclass", "Whether a float is in one of some classes.", "in: float-like -> res: bool(in)")
_declare("bitreverse bswap ctpop", _INTEGER, "in: same(res) -> res: fixed-int-like", _call("in"))
_declare("abs ctlz cttz", _INTEGER, "in: same(res) -> res: fixed-int-like")
_declare(
    "smax smin umax umin sadd.sat ssub.sat uadd.sat usub.sat",
    _INTEGER,
    f"{_TWO} -> res: fixed-int-like",
    _call("a", "b"),
)
_declare("fshl fshr", "Shifts two joined integers.", f"{_THREE} -> res: fixed-int-like", _call("a", "b", "c"))
_declare(
    " ".join(f"{sign}{name}.with.overflow" for sign in "su" for name in ("add", "sub", "mul")),
    "A result, and whether it overflowed.",
    "a: fixed-int-like, b: same(a) -> res",
)

_REDUCE = "Combines the lanes of a vector."
_INTEGER_KINDS, _EXTREMES = "add mul and or xor smax smin umax umin", "fmax fmin fmaximum fminimum"
_declare(_each("vector.reduce", _INTEGER_KINDS), _REDUCE, "in: vector -> res: element(in)")
_declare(_each("vector.reduce", _EXTREMES), _REDUCE, "in: vector -> res: element(in)", _call("in"))
_declare(
    _each("vp.reduce", f"{_INTEGER_KINDS} {_EXTREMES} fadd fmul"),
    "Combines a start value and those of the first lanes whose mask bit is set.",
    "start_value: same(res), val: vector, mask: bool-like, evl: i32 -> res: element(val)",
)
_declare(
    "vector.reduce.fadd vector.reduce.fmul",
    "Combines a start value and the lanes of a vector.",
    "start_value: same(res), input: vector -> res: element(input)",
    _call("start_value", "input"),
)
_declare("stepvector", "The vector 0, 1, 2, ...", "-> res: vector", "attr-dict `:` type($res)")
_declare("vector.interleave2", "Alternates the lanes of two vectors.", "vec1: vector, vec2: same(vec1) -> res: vector")
_declare("vector.deinterleave2", "The even and the odd lanes.", "vec: vector -> res")
_declare(
    "get.active.lane.mask",
    "The lanes i for which base + i < n.",
    "base, n: same(base) -> res: vector",
    "$base `,` $n attr-dict `:` type($base) `,` type($n) `to` type($res)",
)

_declare(
    "masked.load",
    "Reads the lanes whose mask bit is set.",
    "data, mask: bool-like, pass_thru?: same(res) -> res: vector",
    _masked("$data `,` $mask (`,` $pass_thru)?", "call-type"),
    reads="data",
)
_declare(
    "masked.gather",
    "Reads through the pointers whose mask bit is set.",
    "ptrs: vector, mask: bool-like, pass_thru?: same(res) -> res: vector",
    _masked("$ptrs `,` $mask (`,` $pass_thru)?", "call-type"),
    reads="ptrs",
)
_declare(
    "masked.store",
    "Writes the lanes whose mask bit is set.",
    "value: vector, data, mask: bool-like",
    _masked("$value `,` $data `,` $mask", "type($value) `,` type($mask) `into` type($data)"),
    writes="data",
)
_declare(
    "masked.scatter",
    "Writes through the pointers whose mask bit is set.",
    "value: vector, ptrs: vector, mask: bool-like",
    _masked("$value `,` $ptrs `,` $mask", "type($value) `,` type($mask) `into` type($ptrs)"),
    writes="ptrs",
)
_declare("memcpy memmove", "Copies bytes.", "dst, src, len: fixed-int-like")
_declare("memset", "Sets bytes.", "dst, val: fixed-int-like, len: fixed-int-like", writes="*")
_declare("prefetch", "Asks for memory to be brought into the cache.", "addr")
_declare("lifetime.start lifetime.end", "Marks when a stack slot is in use.", "ptr", "$ptr attr-dict `:` type($ptr)")
_declare("stacksave", "The top of the stack.", "-> res", "attr-dict `:` type($res)")
_declare("stackrestore", "Frees the stack down to a saved top.", "ptr", "$ptr attr-dict `:` type($ptr)")
_declare("trap", "Stops the program.", "", "attr-dict")
_declare(
    "expect",
    "The first value, which is likely to equal the second.",
    "val, expected: same(val) -> res: same(val)",
    "$val `,` $expected attr-dict `:` type($val)",
)
declare(
    Op(
        "llvm.intr.assume",
        "Promises that a condition holds, or that a pointer is aligned.",
        "cond: i1, op_bundle_operands*",
        "$cond (operand-bundles)? `:` type($cond) attr-dict",
        measures="op_bundle_operands",
    )
)
