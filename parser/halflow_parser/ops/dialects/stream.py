"""stream: its executables, and the ops that dispatch them."""

from halflow_parser.ops.clauses import AFFINITY
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare
from halflow_parser.ops.dialects.flow import WORKLOAD, declare_workgroup_queries, executable_ops

declare_workgroup_queries("stream.dispatch.workgroup")
declare(
    *executable_ops("stream", "`!stream.binding`s"),
    Op(
        "stream.binding.subspan",
        "A typed view of a binding, from a byte offset.",
        "binding: !stream.binding, byte_offset: index, dynamic_dims*: index -> result",
        "$binding `[` $byte_offset `]` attr-dict `:` type($binding) `->` type($result, $dynamic_dims) attr-dict",
        views="binding",
    ),
    Op(
        "stream.tensor.dispatch",
        "Runs an export on tensors that are held in resources.",
        "workload*: index, mixed_operands*, operand_sizes*: index, operand_encoding_dims*: index, "
        "result_sizes*: index, result_encoding_dims*: index -> results*: device-resource",
        f"{AFFINITY} entry-points {WORKLOAD} `(` $mixed_operands `)` attr-dict `:` encoded-function-type",
    ),
    Op(
        "stream.async.dispatch",
        "Runs an export on ranges of resources.",
        "workload*: index, resource_operands*, resource_operand_sizes*: index, resource_operand_offsets*: index, "
        "resource_operand_ends*: index, resource_operand_lengths*: index, result_sizes*: index "
        "-> results*: device-resource",
        f"{AFFINITY} entry-points {WORKLOAD} resource-ranges attr-dict "
        "`:` tied-function-type($resource_operands, $results, $resource_operand_sizes, $result_sizes)",
    ),
    Op(
        "stream.cmd.dispatch",
        "Records a dispatch of an export, with its scalars and the ranges of its resources.",
        "workload*: index, uniform_operands*: scalar, resources*: device-resource, resource_sizes*: index, "
        "resource_offsets*: index, resource_lengths*: index",
        f"entry-points {WORKLOAD} (`(` typed($uniform_operands) `)`)? resource-accesses attr-dict",
    ),
    Op(
        "stream.test.timeline_op",
        "Stands for any op on the timeline, in the compiler's own tests.",
        "resource_operands*: resource, resource_operand_sizes*: index, result_sizes*: index, "
        "await_operands*: !stream.timepoint -> results*: resource, timepoint: !stream.timepoint",
        "(`await_limit` `(` $await_limit `)`)? (`await` `(` $await_operands `)` `=>`)? "
        "`with` `(` $resource_operands `)` attr-dict "
        "`:` tied-function-type($resource_operands, $results, $resource_operand_sizes, $result_sizes) "
        "`=>` type($timepoint)",
    ),
    Op(
        "stream.test.timeline_aware",
        "Stands for any op that takes fences, in the compiler's own tests.",
        "args*, wait_fence_likes*: !stream.test.fence, signal_fence_like: !stream.test.fence -> results*",
        "`(` $args `)` `waits` `(` $wait_fence_likes `)` `signals` `(` $signal_fence_like `)` attr-dict "
        "`:` functional-type($args, $results)",
    ),
)
