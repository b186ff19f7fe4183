"""iree_gpu."""

from halflow_parser.ops.clauses import CLUSTER
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare

declare(
    Op(
        "iree_gpu.barrier_region",
        "Between two barriers, each thread writes its part of some tensors. The results hold the parts of all.",
        "inputs* -> results*",
        "(`ins` `(` typed($inputs) `)`)? $region attr-dict `:` type($results)",
        regions="region",
        ends_with="iree_gpu.yield",
        yields="same(results)",
        is_barrier=True,
    ),
    Op(
        "iree_gpu.value_barrier",
        "The same values, once all threads of the workgroup have them.",
        "inputs* -> results*: same(inputs)",
        "$inputs attr-dict `:` type($inputs)",
        is_barrier=True,
    ),
    Op(
        "iree_gpu.global_subgroup_barrier",
        "Waits for all subgroups, each of which may be at another such barrier.",
        "",
        "attr-dict",
        is_barrier=True,
    ),
    Op(
        "iree_gpu.yield",
        "Hands values to the enclosing op.",
        "values*",
        "attr-dict ($values `:` type($values))?",
        is_terminator=True,
    ),
    Op(
        "iree_gpu.buffer_resource_cast",
        "The same tensor, to be reached through a buffer resource.",
        "input: same(result), cache_swizzle_stride?: index -> result: tensor",
        "$input (`cacheSwizzleStride` `(` $cache_swizzle_stride `)`)? attr-dict `:` type($result)",
    ),
    Op(
        "iree_gpu.subgroup_scan",
        "Running combinations over the lanes of a subgroup, or of each cluster of lanes, and their total.",
        "value: scalar, identity?: same(value) -> result: same(value), total: same(value)",
        f"(flag($inclusive))? `(` $value (`,` `identity` `=` $identity `:` type($identity))? `)` {CLUSTER} "
        "$combiner attr-dict `:` type($value)",
        regions="combiner",
        ends_with="iree_gpu.yield",
        yields="same(value)",
        needs_thread=True,
    ),
    Op(
        "iree_gpu.coalesced_gather_dma",
        "A subgroup copies straight to workgroup memory.",
        "source: shaped, indices*, init: shaped, lane: index -> result?",
        "$source (`[` $indices `]`)? `into` $init `lane` `(` $lane `)` (`in_bounds` bare($in_bounds))? attr-dict "
        "`:` operand-types optional-result($result)",
        reads="source indices",
        writes="init",
    ),
    Op(
        "iree_gpu.async_dma",
        "Copies straight to workgroup memory, without waiting.",
        "source: shaped, source_indices*, dest: shaped, dest_indices*: index -> result?: same(dest)",
        "$source `[` $source_indices `]` `to` $dest `[` $dest_indices `]` `,` type-attribute($transfer_type) "
        "(`permutation_map` bare($permutation_map) | `in_bounds` bare($in_bounds))* attr-dict "
        "`:` type($source) (index-types($source_indices))? `,` type($dest) optional-result($result)",
        constraints="index-per-dim(source, source_indices) index-per-dim(dest, dest_indices) "
        "same-element(source, dest)",
        reads="source",
        writes="dest",
    ),
)
