"""flow, and iree_tensor_ext, which took over some of its ops."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, declare_old_name, template
from halflow_parser.ops.dialects.func import RETURN
from halflow_parser.ops.dialects.memref import SLICE_OPERANDS

DISPATCH_TYPES = "workload*: index, arguments*, argument_dims*: index, result_dims*: index -> results*"
DISPATCH_DIMS = "dynamic-dims(arguments, argument_dims) dynamic-dims(results, result_dims)"
DISPATCH_SIGNATURE = "tied-function-type($arguments, $results, $argument_dims, $result_dims)"
WORKLOAD = "(`[` $workload `]`)?"
COUNT_REGION = "arguments (signature-results($workgroup_count))? $workgroup_count"

_SLICE = "(`,` `offsets` `=` mixed($offsets) `,` `sizes` `=` mixed($sizes) `,` `strides` `=` mixed($strides))?"
_RESHAPE = template(
    "source: tensor, source_dims*: index, result_dims*: index -> result: tensor",
    "$source `:` type($source, $source_dims) `->` type($result, $result_dims) attr-dict",
    constraints="dynamic-dims(source, source_dims) dynamic-dims(result, result_dims)",
)


def executable_ops(dialect: str, arguments: str) -> list[Op]:
    """The ops that flow and stream executables have alike."""
    return [
        Op(
            f"{dialect}.executable",
            f"Device code for any target. Its entry functions take {arguments} and scalars as arguments.",
            "",
            "(visibility)? symbol-name attr-dict-with-keyword $body",
            regions="body",
            is_symbol_table=True,
            is_isolated=True,
        ),
        Op(
            f"{dialect}.executable.export",
            "Offers a function to dispatches. Its region turns the workload into a grid of workgroups.",
            "",
            f"(visibility)? export-name (`workgroups` {COUNT_REGION})? attr-dict-with-keyword",
            regions="workgroup_count",
            ends_with=f"{dialect}.return",
            is_isolated=True,
        ),
        Op(f"{dialect}.return", "Hands values to the enclosing op.", "operands*", RETURN, is_terminator=True),
    ]


def declare_workgroup_queries(prefix: str) -> None:
    declare_alike(
        prefix,
        template(
            "-> result: index",
            "`[` index($dimension) `]` attr-dict `:` type($result)",
            attributes="upper_bound",
            is_low_level=True,
        ),
        id="This workgroup's position in one dimension of the grid: 0 is x, 1 is y, 2 is z.",
        count="The number of workgroups in one dimension of the grid.",
        size="The number of invocations of a workgroup in one dimension.",
    )


declare_workgroup_queries("flow.dispatch.workgroup")
declare_alike(
    "flow.tensor",
    _RESHAPE,
    reshape="The same elements in another shape.",
    bitcast="The same bits in another shape and element type.",
    encode="The same tensor with another encoding.",
)
declare_alike("iree_tensor_ext", _RESHAPE, bitcast="The same bits in another shape and element type.")
declare_alike(
    "flow",
    template(
        "operand, dynamic_dims*: index -> result: same(operand)",
        "$operand attr-dict `:` type($operand, $dynamic_dims) attr-dict",
        constraints="dynamic-dims(operand, dynamic_dims)",
        views="operand",
    ),
    **{
        "tensor.tie_shape": "Gives the dynamic sizes of a tensor.",
        "dispatch.tie_shape": "Gives the dynamic sizes of a dispatch tensor.",
    },
)
declare_alike(
    "flow.tensor",
    template(
        "result_dims*: index -> result: tensor",
        "`:` type($result, $result_dims) attr-dict",
        constraints="dynamic-dims(result, result_dims)",
    ),
    empty="A tensor whose contents are not defined.",
    alloca="A new tensor whose contents are not defined, which is never merged with another.",
)
declare_alike(
    "iree_tensor_ext.compute_barrier",
    template(
        "value: tensor, value_dims*: index -> result: same(value)",
        "$value `:` type($value, $value_dims) `->` type($result) attr-dict",
        constraints="dynamic-dims(value, value_dims)",
    ),
    start="Passes a tensor on; reshapes do not move across it.",
    end="Passes a tensor on; reshapes do not move across it.",
)
declare(
    *executable_ops("flow", "dispatch tensors"),
    Op(
        "flow.dispatch",
        "Runs an export on a grid of workgroups. Scalars become push constants, in order; "
        "tensors and then untied results become bindings, in order.",
        DISPATCH_TYPES,
        f"entry-points {WORKLOAD} `(` $arguments `)` attr-dict `:` {DISPATCH_SIGNATURE}",
        constraints=DISPATCH_DIMS,
    ),
    Op(
        "flow.dispatch.workgroups",
        "A dispatch whose code stands in its region, which runs once for each workgroup.",
        DISPATCH_TYPES,
        f"{WORKLOAD} `(` $arguments `)` `:` {DISPATCH_SIGNATURE} attr-dict-with-keyword "
        f"`=` arguments $workgroup_body (`count` {COUNT_REGION})?",
        regions="workgroup_body workgroup_count",
        constraints=DISPATCH_DIMS,
        is_isolated=True,
        ends_with="flow.return? flow.return",
    ),
    Op(
        "flow.dispatch.region",
        "Tensor ops that become one dispatch.",
        "result_dims*: index, workload*: index -> results*: tensor",
        f"{WORKLOAD} (`->` tied-results($results, $result_dims))? attr-dict-with-keyword "
        f"$body (`count` {COUNT_REGION})?",
        regions="body workgroup_count",
        constraints="dynamic-dims(results, result_dims)",
        ends_with="flow.return",
        yields="same(results) any",
    ),
    Op("flow.tensor.constant", "A constant tensor.", "-> result: attribute(value)", "attr-dict $value"),
    Op(
        "flow.tensor.dynamic_constant",
        "A constant tensor whose shape the optimiser does not see.",
        "-> result: tensor",
        "attr-dict $value `->` type($result)",
    ),
    Op(
        "flow.tensor.splat",
        "A tensor with one value everywhere.",
        "value: element(result), result_dims*: index -> result: tensor",
        "$value `:` type($result, $result_dims) attr-dict",
        constraints="dynamic-dims(result, result_dims)",
    ),
    *(
        Op(
            f"flow.tensor.{name}",
            summary,
            "operand: tensor, operand_dims*: index -> result: same(operand)",
            f"$operand `:` type($operand, $operand_dims) {target} attr-dict",
            constraints="dynamic-dims(operand, operand_dims)",
        )
        for name, summary, target in (
            ("clone", "A copy of a tensor.", ""),
            ("barrier", "Passes a tensor on once it is ready on a device.", "`on` $target"),
            ("transfer", "A copy of a tensor on another device.", "`to` $target"),
        )
    ),
    Op(
        "flow.tensor.load",
        "One element, read on the host.",
        "source: tensor, source_dims*: index, indices*: index -> result: element(source)",
        "$source (`[` $indices `]`)? `:` type($source, $source_dims) attr-dict",
        constraints="dynamic-dims(source, source_dims)",
    ),
    Op(
        "flow.tensor.store",
        "A copy with one element replaced.",
        "value: element(target), target: tensor, target_dims*: index, indices*: index -> result: same(target)",
        "$value `,` $target (`[` $indices `]`)? `:` type($target, $target_dims) attr-dict",
        constraints="dynamic-dims(target, target_dims)",
    ),
    Op(
        "flow.tensor.slice",
        "A contiguous part of a tensor.",
        "source: tensor, source_dims*: index, start_indices*: index, lengths*: index, result_dims*: index "
        "-> result: tensor",
        "$source `[` $start_indices `for` $lengths `]` `:` type($source, $source_dims) "
        "`->` type($result, $result_dims) attr-dict",
        constraints="dynamic-dims(source, source_dims) dynamic-dims(result, result_dims) "
        "same-element(source, result) same-rank(source, result)",
    ),
    Op(
        "flow.tensor.update",
        "The target with a contiguous part replaced.",
        "target: same(result), target_dims*: index, start_indices*: index, update: tensor, update_dims*: index "
        "-> result: tensor",
        "$update `,` $target `[` $start_indices `]` `:` type($update, $update_dims) "
        "`->` (tied-to `as`)? type($result, $target_dims) attr-dict",
        constraints="dynamic-dims(update, update_dims) dynamic-dims(target, target_dims) "
        "same-element(update, target) same-rank(update, target)",
    ),
    Op(
        "flow.tensor.trace",
        "Prints tensors under a key.",
        "values*: tensor, value_dims*: index",
        "bare($key) `=` `[` each-typed($values, $value_dims) `]` attr-dict",
        constraints="dynamic-dims(values, value_dims)",
    ),
    Op(
        "iree_tensor_ext.dispatch.tensor.load",
        "Reads a strided part of a binding as a tensor.",
        f"source: dispatch-tensor, source_dims*: index, {SLICE_OPERANDS} -> result: tensor",
        f"$source {_SLICE} attr-dict `:` type($source, $source_dims) `->` type($result)",
        constraints="dynamic-dims(source, source_dims) as-many-bounds() same-element(source, result)",
        reads="source",
    ),
    Op(
        "iree_tensor_ext.dispatch.tensor.store",
        "Writes a tensor to a strided part of a binding.",
        f"value: tensor, target: dispatch-tensor, target_dims*: index, {SLICE_OPERANDS}",
        f"$value `,` $target {_SLICE} attr-dict `:` type($value) `->` type($target, $target_dims)",
        constraints="dynamic-dims(target, target_dims) as-many-bounds() same-element(value, target)",
        writes="target",
    ),
    Op(
        "iree_tensor_ext.dispatch.workload.ordinal",
        "Marks a value as equal to one value of the dispatch's workload.",
        "operand: index -> result: index",
        "$operand `,` index($ordinal) attr-dict `:` type($operand)",
    ),
    Op(
        "iree_tensor_ext.dispatch.workgroup_count_split_reduction_modifier",
        "Scales the grid by the split of a reduction.",
        "workgroups*: index, workload*: index -> x: index, y: index, z: index",
        "(`workgroups`)? `(` $workgroups `)` (`,`)? (`workload` `(` $workload `)` | $workload)? attr-dict",
    ),
)
declare_alike(
    "iree_tensor_ext.dispatch",
    template("operands*: index -> x: index, y: index, z: index", "count-operands attr-dict"),
    workgroup_count_from_slice="Leaves the grid to the compiler, which derives it from the dispatch's code.",
    workgroup_count_from_dag_root="Leaves the grid to the compiler, which derives it from the dispatch's root op.",
)
for _name in (
    "tensor.load",
    "tensor.store",
    "workload.ordinal",
    "workgroup_count_from_slice",
    "workgroup_count_from_dag_root",
):
    declare_old_name(f"flow.dispatch.{_name}", f"iree_tensor_ext.dispatch.{_name}")
