"""amdgpu."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare

_PRODUCT = "sourceA, sourceB, destC -> destD: same(destC)"
_FACTORS = "mnk $sourceA `*` $sourceB `+` $destC"
_TYPES = "attr-dict `:` type($sourceA) `,` type($sourceB) `,` type($destC)"
_PERMUTATIONS = (
    "quad_perm row_shl row_shr row_ror wave_shl wave_shr wave_ror wave_rol row_mirror row_half_mirror "
    "row_bcast_15 row_bcast_31"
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
        "sourceA, sourceB, destC, sparseIdx -> destD: same(destC)",
        f"{_FACTORS} `sparse` `(` $sparseIdx `:` type($sparseIdx) `)` {_TYPES}",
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
        "`:` type($sourceA) `to` type($res) (`into` type($existing))?",
    ),
    Op("amdgpu.raw_buffer_load", "Reads through a buffer resource.", reads="*"),
    Op("amdgpu.raw_buffer_store", "Writes through a buffer resource.", writes="*"),
)
