"""amdgpu."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

_PRODUCT = "sourceA, sourceB, destC -> destD: same(destC)"
_FACTORS = "mnk $sourceA `*` $sourceB `+` $destC"
_TYPES = "attr-dict `:` type($sourceA) `,` type($sourceB) `,` type($destC)"
_SPARSE_PRODUCT = "sourceA, sourceB, destC, sparseIdx -> destD: same(destC)"
_SPARSE_FACTORS = f"{_FACTORS} `sparse` `(` $sparseIdx `:` type($sparseIdx) `)` {_TYPES}"
_PACKED_TYPES = "`to` type($res) (`into` type($existing))?"
_RAW_PLACE = "memref: memref, indices*: i32, sgprOffset?: i32"
_RAW_SUBSCRIPTS = "$memref `[` $indices `]` attr-dict (`sgprOffset` (`(` $sgprOffset `)` | $sgprOffset))? attr-dict"
_RAW_TYPES = "type($memref) (`,` type($indices))?"
_RAW_CLAUSES = "boundsCheck indexOffset"
_PERMUTATIONS = (
    "quad_perm row_shl row_shr row_ror wave_shl wave_shr wave_ror wave_rol row_mirror row_half_mirror "
    "row_bcast_15 row_bcast_31"
)


def _raw_write(name: str, summary: str, values: str, result: str) -> Op:
    first, *others = values.split()
    operands = ", ".join([first, *(f"{other}: same({first})" for other in others)])
    listed = " `,` ".join(f"${value}" for value in values.split())
    return Op(
        f"amdgpu.raw_buffer_{name}",
        summary,
        f"{operands}, {_RAW_PLACE} -> {result and f'{result}: same({first})'}",
        f"attr-dict {listed} `->` {_RAW_SUBSCRIPTS} `:` type(${first}) `->` {_RAW_TYPES}",
        attributes=_RAW_CLAUSES,
        constraints="index-per-dim(memref, indices)",
        writes="memref",
    )


declare(
    Op(
        "amdgpu.fat_raw_buffer_cast",
        "The same buffer, reached through a buffer resource: past its end, a load gives zero and a store is dropped.",
        "source: memref, validBytes?, cacheSwizzleStride? -> result: memref",
        "$source (`validBytes` `(` $validBytes `)` | `cacheSwizzleStride` `(` $cacheSwizzleStride `)` "
        "| `boundsCheck` `(` $boundsCheck `)` | flag($resetOffset))* attr-dict `:` type($source) `to` type($result)",
        constraints="same-element(source, result) compatible-shape(source, result)",
        views="source",
    ),
    Op(
        "amdgpu.mfma",
        "A times B plus C, on matrices that the 64 lanes of a CDNA subgroup hold together.",
        _PRODUCT,
        f"(`blocks` `(` $blocks `)`)? {_FACTORS} {_TYPES}",
        attributes="cbsz abid blgp reducePrecision negateA negateB negateC",
        is_drifting=True,
        needs_thread=True,
    ),
    Op(
        "amdgpu.sparse_mfma",
        "An MFMA whose A has two zeros in every four elements, and leaves them out.",
        _SPARSE_PRODUCT,
        _SPARSE_FACTORS,
        attributes="cbsz abid",
        needs_thread=True,
    ),
    Op(
        "amdgpu.wmma",
        "A times B plus C, on matrices that the lanes of an RDNA subgroup hold together.",
        _PRODUCT,
        f"{_FACTORS} {_TYPES}",
        attributes="subwordOffset unsignedA unsignedB clamp",
        is_drifting=True,
        needs_thread=True,
    ),
    Op(
        "amdgpu.dpp",
        "The value of another lane, by a fixed pattern. A lane that the masks leave out keeps the old value.",
        "old: same(result), src: same(result) -> result",
        "$old $src $kind (`(` $permArgument `)`)? attr-dict `:` type($result)",
        attributes="row_mask bank_mask bound_ctrl",
        enums={"kind": _PERMUTATIONS},
        needs_thread=True,
    ),
    Op(
        "amdgpu.swizzle_bitmode",
        "The value of the lane, among 32, whose number is this one's after an and, an or and an xor.",
        "src: same(result) -> result",
        "$src bare($and_mask) bare($or_mask) bare($xor_mask) attr-dict `:` type($result)",
        needs_thread=True,
    ),
    Op(
        "amdgpu.permlane_swap",
        "The value of the same lane in the neighbouring row of 16 or 32.",
        "src: same(result) -> result",
        "$src bare($row_length) attr-dict `:` type($result)",
        attributes="fetch_inactive bound_ctrl",
        needs_thread=True,
    ),
    Op("amdgpu.lds_barrier", "A barrier that waits only for workgroup memory.", "", "attr-dict", is_barrier=True),
    Op(
        "amdgpu.sched_barrier",
        "Keeps the compiler from moving instructions across it. Threads do not wait.",
        "",
        "`allow` `=` bare($opts) attr-dict",
    ),
    Op(
        "amdgpu.memory_counter_wait",
        "Waits until at most so many of this subgroup's accesses are in flight.",
        "",
        "attr-dict",
        attributes="load store ds exp tensor",
    ),
    Op(
        "amdgpu.gather_to_lds",
        "Each lane copies a few bytes straight to workgroup memory, where they land side by side.",
        "src: memref, srcIndices*: index, dst: memref, dstIndices*: index",
        "(flag($async))? $src `[` $srcIndices `]` `,` $dst `[` $dstIndices `]` attr-dict "
        "`:` type-attribute($transferType) `,` type($src) `,` type($dst)",
        constraints="index-per-dim(src, srcIndices) index-per-dim(dst, dstIndices)",
        reads="src",
        writes="dst",
        needs_thread=True,
    ),
    Op(
        "amdgpu.ext_packed_fp8",
        "One or two of four 8-bit floats, as f32.",
        "source -> res",
        "attr-dict $source `[` bare($index) `]` `:` type($source) `to` type($res)",
    ),
    Op(
        "amdgpu.packed_trunc_2xfp8",
        "Rounds two f32 into one half of four 8-bit floats.",
        "sourceA: f32, sourceB?: f32, existing? -> res",
        "attr-dict $sourceA `,` ($sourceB | `undef`) `into` ($existing | `undef`) `[` `word` bare($wordIndex) `]` "
        f"`:` type($sourceA) {_PACKED_TYPES}",
    ),
    Op(
        "amdgpu.packed_stoch_round_fp8",
        "Rounds an f32 into one of four 8-bit floats, up or down as a random number says.",
        "source: f32, stochiasticParam: i32, existing?: same(res) -> res: vector",
        "attr-dict $source `+` $stochiasticParam `into` ($existing | `undef`) `[` bare($storeIndex) `]` "
        f"`:` type($source) {_PACKED_TYPES}",
    ),
    Op(
        "amdgpu.packed_scaled_trunc",
        "Divides one or two floats by a scale, and rounds them into a pair of a vector of small floats.",
        "source: vector, scale: f32, existing?: same(res) -> res: vector",
        "attr-dict $source `into` ($existing | `undef`) `[` bare($index) `]` `,` $scale "
        f"`:` type($source) {_PACKED_TYPES}",
    ),
    Op(
        "amdgpu.scaled_ext_packed",
        "A pair of a vector of small floats, widened and multiplied by a scale.",
        "source: vector, scale: f32 -> res: vector",
        "attr-dict $source `[` bare($index) `]` `,` $scale `:` type($source) `to` type($res)",
    ),
    Op(
        "amdgpu.scaled_ext_packed_matrix",
        "Small floats, widened and multiplied by scales that the lanes of a subgroup hold together.",
        "source: vector, scale: vector -> res: vector",
        "$source `scale` `(` $scale `)` attr-dict `:` type($source) `,` type($scale) `->` type($res)",
        attributes="blockSize firstScaleLane firstScaleByte",
        needs_thread=True,
    ),
    Op(
        "amdgpu.scaled_mfma",
        "An MFMA on small floats, each block of which has a scale.",
        "sourceA, sourceB, destC, scalesA, scalesB -> destD: same(destC)",
        "mnk `(` $scalesA `[` bare($scalesIdxA) `]` `*` $sourceA `)` `*` "
        "`(` $scalesB `[` bare($scalesIdxB) `]` `*` $sourceB `)` `+` $destC attr-dict `:` operand-types",
        needs_thread=True,
    ),
    Op(
        "amdgpu.scaled_wmma",
        "A WMMA on small floats, each block of which has a scale.",
        "sourceA, sourceB, destC, scaleA: vector, scaleB: vector -> destD: same(destC)",
        "mnk `(` $scaleA `*` $sourceA `)` `*` `(` $scaleB `*` $sourceB `)` `+` $destC attr-dict `:` operand-types",
        attributes="a_first_scale_lane b_first_scale_lane",
        needs_thread=True,
    ),
    Op(
        "amdgpu.sparse_wmma",
        "A WMMA whose A has two zeros in every four elements, and leaves them out.",
        _SPARSE_PRODUCT,
        _SPARSE_FACTORS,
        attributes="unsignedA unsignedB reuseA reuseB clamp wave64",
        needs_thread=True,
    ),
    Op(
        "amdgpu.dot",
        "The dot product of two short vectors, added to a scalar.",
        _PRODUCT,
        f"$sourceA `*` $sourceB `+` $destC {_TYPES}",
        attributes="unsignedA unsignedB clamp",
    ),
    Op(
        "amdgpu.permlane_var",
        "The value of the lane, in this row of 16 or the other, that a selector names.",
        "src: same(result), selector: i32 -> result",
        "$src `,` $selector attr-dict `:` type($result)",
        attributes="cross fetch_inactive bound_ctrl",
        needs_thread=True,
    ),
    Op(
        "amdgpu.raw_buffer_load",
        "Reads through a buffer resource.",
        f"{_RAW_PLACE} -> value",
        f"attr-dict {_RAW_SUBSCRIPTS} `:` {_RAW_TYPES} `->` type($value)",
        attributes=_RAW_CLAUSES,
        constraints="index-per-dim(memref, indices)",
        reads="memref",
    ),
    _raw_write("store", "Writes through a buffer resource.", "value", ""),
    _raw_write("atomic_cmpswap", "Replaces an element if it equals a given value, in one step.", "src cmp", "value"),
    *(
        _raw_write(f"atomic_{name}", f"Replaces an element by {what}, in one step.", "value", "oldValue")
        for name, what in (
            ("fadd", "its sum with a float"),
            ("fmax", "a float that is larger"),
            ("smax", "a signed integer that is larger"),
            ("umin", "an unsigned integer that is smaller"),
        )
    ),
)
declare_alike(
    "amdgpu",
    template(
        "src: memref, srcIndices*: index -> result: vector",
        "$src `[` $srcIndices `]` attr-dict `:` type($src) `->` type($result)",
        constraints="index-per-dim(src, srcIndices)",
        reads="src",
        needs_thread=True,
    ),
    transpose_load="The lanes of a subgroup read rows of workgroup memory, and each gets a column.",
    global_transpose_load="The lanes of a subgroup read rows of a buffer, and each gets a column.",
)
