"""rocdl: AMD's instructions beside the llvm dialect."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.vocabulary import known_names

_REGISTER = "(`range` stripped($range, llvm.constant_range))? attr-dict `:` type($res)"
_FACTORS = "`:` `(` type($a) `,` type($b) `,` type($c)"


def _binary(first: str, second: str) -> tuple[str, str]:
    """A signature and a format."""
    types = f"`(` type(${first}) `,` type(${second}) `)` `->` type($res)"
    return f"{first}, {second} -> res", f"${first} `,` ${second} attr-dict `:` {types}"


def _family(name: str, summary: str) -> dict[str, str]:
    """IREE's ops `rocdl.NAME.*`, but for those with scales."""
    names = (each.removeprefix("rocdl.") for each in known_names("", "rocdl"))
    return {each: summary for each in names if each.startswith(f"{name}.") and ".scale" not in each}


declare_alike(
    "rocdl",
    template("-> res", _REGISTER),
    wavefrontsize="The number of lanes in a subgroup.",
    **{f"workgroup.id.{axis}": f"This workgroup's position in the grid, along {axis}." for axis in "xyz"},
)
declare_alike(
    "rocdl",
    template("-> res", _REGISTER, needs_thread=True),
    **{f"workitem.id.{axis}": f"This thread's position in its workgroup, along {axis}." for axis in "xyz"},
)
declare_alike(
    "rocdl.mbcnt",
    template(*_binary("in0", "in1"), needs_thread=True),
    lo="Adds how many of a mask's bits stand for earlier lanes, among lanes 0 to 31.",
    hi="Adds how many of a mask's bits stand for earlier lanes, among lanes 32 to 63.",
)
declare_alike(
    "rocdl",
    template(
        "a, b, c -> res",
        f"$a `,` $b `,` $c `,` bare($cbsz) `,` bare($abid) `,` bare($blgp) attr-dict {_FACTORS} `)` `->` type($res)",
        needs_thread=True,
    ),
    **_family("mfma", "A times B plus C, on matrices that the 64 lanes of a CDNA subgroup hold together."),
)
declare_alike(
    "rocdl",
    template(
        "a, b, c, index -> res",
        f"$a `,` $b `,` $c `,` $index `,` bare($cbsz) `,` bare($abid) attr-dict {_FACTORS} `,` type($index) `)` "
        "`->` type($res)",
        needs_thread=True,
    ),
    **_family("smfmac", "An MFMA whose A has two zeros in every four elements, and leaves them out."),
)
declare_alike(
    "rocdl",
    template("a, b, c -> res", f"$a `,` $b `,` $c attr-dict {_FACTORS} `)` `->` type($res)", needs_thread=True),
    **_family("wmma", "A times B plus C, on matrices that the lanes of an RDNA subgroup hold together."),
)
declare_alike(
    "rocdl",
    template("", "attr-dict", is_barrier=True),
    barrier="Waits for all threads of the workgroup, with fences around it.",
    **{"s.barrier": "Waits for all subgroups of the workgroup."},
)
declare_alike(
    "rocdl",
    template("arg -> res", "$arg type($arg) attr-dict `->` type($res)"),
    rcp="One divided by a number.",
    rsq="One divided by the square root.",
    sqrt="The square root.",
    exp2="Two to a power.",
    tanh="The hyperbolic tangent.",
)
for _float, _exponent in (("fp8", "four"), ("bf8", "five")):
    declare(
        Op(
            f"rocdl.cvt.f32.{_float}",
            f"One of four 8-bit floats with {_exponent} bits of exponent, as f32.",
            "srcA: i32 -> res",
            "attr-dict $srcA `[` bare($byteSel) `]` `:` type($res)",
        ),
        Op(
            f"rocdl.cvt.pk.f32.{_float}",
            f"Two of four 8-bit floats with {_exponent} bits of exponent, as f32.",
            "src: i32 -> res",
            "attr-dict $src `[` bare($wordSel) `]` `:` type($res)",
        ),
        Op(
            f"rocdl.cvt.pk.{_float}.f32",
            f"Rounds two f32 into one half of four 8-bit floats with {_exponent} bits of exponent.",
            "srcA: f32, srcB: f32, old: i32 -> res",
            "attr-dict $srcA `,` $srcB `->` $old `[` bare($wordSel) `]` `:` type($res)",
        ),
    )
declare(
    Op(
        "rocdl.make.buffer.rsrc",
        "A pointer with a size: past it, a load gives zero and a store is dropped.",
        "base, stride: i16, numRecords, flags: i32 -> res",
        "$base `,` $stride `,` $numRecords `,` $flags attr-dict "
        "`:` pointer-type($base) (`,` type($numRecords))? `to` pointer-type($res)",
        passes_address=True,
    ),
    Op(
        "rocdl.fmed3",
        "The median of three floats.",
        "src0: same(res), src1: same(res), src2: same(res) -> res",
        "$src0 `,` $src1 `,` $src2 attr-dict `:` type($res)",
    ),
    Op(
        "rocdl.wave.id",
        "The position of this thread's subgroup in its workgroup.",
        "-> res",
        _REGISTER,
        needs_thread=True,
    ),
    Op("rocdl.wave.barrier", "Keeps the accesses of a subgroup's lanes in order.", "", "attr-dict", needs_thread=True),
    Op("rocdl.readlane", "The value that one lane has.", *_binary("src0", "src1"), needs_thread=True),
    Op(
        "rocdl.readfirstlane",
        "The value that the first active lane has.",
        "src: same(res) -> res",
        "$src attr-dict `:` type($res)",
        needs_thread=True,
    ),
    Op(
        "rocdl.ballot",
        "A bit for each lane in which the condition holds.",
        "pred: i1 -> res",
        "$pred attr-dict `:` type($res)",
        needs_thread=True,
    ),
    Op(
        "rocdl.ds_bpermute",
        "The value of the lane whose number is a quarter of the index.",
        *_binary("index", "src"),
        needs_thread=True,
    ),
    Op(
        "rocdl.ds_swizzle",
        "The value of another lane among 32, by a pattern that the offset encodes.",
        *_binary("src", "offset"),
        needs_thread=True,
    ),
    Op(
        "rocdl.update.dpp",
        "The value of another lane, by a fixed pattern. A lane that the masks leave out keeps the old value.",
        "old: same(src), src -> res: same(src)",
        "attr-dict $old `,` $src `with` bare($dppCtrl) `,` bare($rowMask) `,` bare($bankMask) `,` bare($boundCtrl) "
        "`:` type($src)",
        needs_thread=True,
    ),
    Op(
        "rocdl.permlanex16",
        "The value of a chosen lane in the other row of 16.",
        "old: same(src0), src0, src1, src2: same(src1) -> res: same(src0)",
        "attr-dict $old `,` $src0 `,` $src1 `,` $src2 `,` bare($fi) `,` bare($boundControl) "
        "`:` type($src0) `,` type($src1)",
        needs_thread=True,
    ),
    Op("rocdl.s.barrier.signal", "Arrives at a barrier without waiting.", "", "`id` `=` bare($id) attr-dict"),
    Op(
        "rocdl.s.barrier.wait",
        "Waits for all subgroups to have arrived at a barrier.",
        "",
        "`id` `=` bare($id) attr-dict",
        is_barrier=True,
    ),
    Op(
        "rocdl.sched.barrier",
        "Keeps the compiler from moving instructions across it. Threads do not wait.",
        "",
        "bare($mask) attr-dict",
    ),
    Op(
        "rocdl.sched.group.barrier",
        "Asks the compiler to schedule some instructions together.",
        "",
        "bare($mask) `,` bare($size) `,` bare($groupId) attr-dict",
    ),
    Op("rocdl.s.setprio", "Sets the priority of this subgroup.", "", "bare($priority) attr-dict"),
    Op("rocdl.s.waitcnt", "Waits for this subgroup's accesses to finish.", "", "bare($bitfield) attr-dict"),
)
