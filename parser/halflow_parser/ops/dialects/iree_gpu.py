"""iree_gpu."""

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
    Op("iree_gpu.coalesced_gather_dma", "A subgroup copies straight to workgroup memory.", reads="*", writes="*"),
    Op("iree_gpu.async_dma", "Copies straight to workgroup memory, without waiting.", reads="*", writes="*"),
)
