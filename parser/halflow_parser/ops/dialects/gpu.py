"""gpu."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

declare_alike(
    "gpu",
    template(
        "-> result: index",
        "$dimension attr-dict",
        attributes="upper_bound",
        enums={"dimension": "x y z"},
        is_drifting=True,
    ),
    thread_id="This invocation's position in its workgroup.",
    block_id="This workgroup's position in the grid.",
    block_dim="The number of invocations of a workgroup in one dimension.",
    grid_dim="The number of workgroups in one dimension.",
)
declare(
    Op("gpu.memset", "Sets every element of a buffer.", writes="*"),
    Op("gpu.subgroup_mma_store_matrix", "Writes a matrix that a subgroup holds.", writes="*"),
)
