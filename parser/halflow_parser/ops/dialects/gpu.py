"""gpu: what a kernel uses. IREE launches kernels in its own way."""

from halflow_parser.ops.clauses import CLUSTER
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

_AXES = {"dimension": "x y z"}
_REDUCTIONS = {"op": "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf"}
_BOUND = "upper_bound"
_TYPED = "attr-dict `:` functional-type($value, $result)"
_ELEMENTWISE = "addf mulf subf maxf minf divf addi muli subi divs divu negatef negates extf truncf"

declare_alike(
    "gpu",
    template("-> result: index", "$dimension attr-dict", attributes=_BOUND, enums=_AXES),
    block_id="This workgroup's position in the grid.",
    block_dim="The number of threads of a workgroup in one dimension.",
    grid_dim="The number of workgroups in one dimension.",
)
declare_alike(
    "gpu",
    template("-> result: index", "$dimension attr-dict", attributes=_BOUND, enums=_AXES, needs_thread=True),
    thread_id="This thread's position in its workgroup.",
    global_id="This thread's position among those of all workgroups.",
)
declare_alike(
    "gpu",
    template("-> result: index", "attr-dict `:` type($result)", attributes=_BOUND),
    num_subgroups="The number of subgroups in a workgroup.",
    subgroup_size="The number of lanes in a subgroup.",
)
declare(
    Op(
        "gpu.lane_id",
        "This thread's position in its subgroup.",
        "-> result: index",
        "attr-dict",
        attributes=_BOUND,
        needs_thread=True,
    ),
    Op(
        "gpu.subgroup_id",
        "The position of this thread's subgroup in its workgroup.",
        "-> result: index",
        "attr-dict `:` type($result)",
        attributes=_BOUND,
        needs_thread=True,
    ),
    Op(
        "gpu.barrier",
        "Waits for all threads of the workgroup, which then see what the others wrote.",
        "named_barrier?",
        "(`named` `(` typed($named_barrier) `)`)? (`memfence` bare($address_spaces))? "
        "(`scope` stripped($scope, gpu.barrier_scope))? attr-dict",
        is_barrier=True,
    ),
    Op(
        "gpu.shuffle",
        "The value that another lane of the subgroup has, and whether that lane lies within the width.",
        "value, offset: i32, width: i32 -> shuffleResult: same(value), valid: i1",
        "$mode $value `,` $offset `,` $width attr-dict `:` type($value)",
        enums={"mode": "xor down up idx"},
        needs_thread=True,
    ),
    Op(
        "gpu.rotate",
        "The value of the lane that is a fixed distance further on, wrapping around at the width.",
        "value -> rotateResult: same(value), valid: i1",
        "$value `,` bare($offset) `,` bare($width) attr-dict `:` type($value)",
        needs_thread=True,
    ),
    Op(
        "gpu.subgroup_broadcast",
        "The value that one lane has, for all lanes.",
        "src, lane?: i32 -> result: same(src)",
        "$src `,` $broadcast_type ($lane)? attr-dict `:` type($src)",
        enums={"broadcast_type": "first_active_lane specific_lane"},
        needs_thread=True,
    ),
    Op(
        "gpu.ballot",
        "A bit for each lane of the subgroup in which the condition holds.",
        "predicate: i1 -> result: fixed-int-like",
        "$predicate attr-dict `:` type($result)",
        needs_thread=True,
    ),
    Op(
        "gpu.subgroup_reduce",
        "Combines a value over the lanes of a subgroup, or of each cluster of lanes.",
        "value -> result: same(value)",
        f"$op $value (flag($uniform))? {CLUSTER} {_TYPED}",
        enums=_REDUCTIONS,
        needs_thread=True,
    ),
    Op(
        "gpu.all_reduce",
        "Combines a value over all threads of the workgroup.",
        "value -> result: same(value)",
        "($op)? $value (flag($uniform))? $body " + _TYPED,
        regions="body",
        enums=_REDUCTIONS,
        needs_thread=True,
    ),
    Op(
        "gpu.yield",
        "Hands values to the enclosing op.",
        "values*",
        "attr-dict ($values `:` type($values))?",
        is_terminator=True,
    ),
    Op(
        "gpu.subgroup_mma_load_matrix",
        "Reads a matrix that the lanes of a subgroup hold together.",
        "srcMemref: memref, indices*: index -> res",
        "$srcMemref `[` $indices `]` attr-dict `:` type($srcMemref) `->` type($res)",
        attributes="leadDimension transpose",
        constraints="index-per-dim(srcMemref, indices)",
        reads="srcMemref",
        needs_thread=True,
    ),
    Op(
        "gpu.subgroup_mma_store_matrix",
        "Writes a matrix that the lanes of a subgroup hold together.",
        "src, dstMemref: memref, indices*: index",
        "$src `,` $dstMemref `[` $indices `]` attr-dict `:` type($src) `,` type($dstMemref)",
        attributes="leadDimension transpose",
        constraints="index-per-dim(dstMemref, indices)",
        writes="dstMemref",
        needs_thread=True,
    ),
    Op(
        "gpu.subgroup_mma_compute",
        "A times B plus C, on matrices that the lanes of a subgroup hold together.",
        "opA, opB, opC -> res: same(opC)",
        "$opA `,` $opB `,` $opC attr-dict `:` type($opA) `,` type($opB) `->` type($opC)",
        attributes="a_transpose b_transpose",
        needs_thread=True,
    ),
    Op(
        "gpu.subgroup_mma_constant_matrix",
        "A subgroup's matrix with one value in every element.",
        "value -> res",
        "$value attr-dict `:` type($res)",
    ),
    Op(
        "gpu.subgroup_mma_elementwise",
        "Arithmetic on each element of a subgroup's matrices.",
        "args* -> res",
        "$opType $args attr-dict `:` functional-type($args, $res)",
        enums={"opType": _ELEMENTWISE},
    ),
    Op(
        "gpu.subgroup_mma_extract_thread_local",
        "One of the elements of a subgroup's matrix that this lane holds.",
        "matrix, indices*: index -> res: scalar",
        "$matrix `[` $indices `]` attr-dict `:` type($matrix) `->` type($res)",
    ),
    Op(
        "gpu.subgroup_mma_insert_thread_local",
        "A subgroup's matrix, with one of the elements that this lane holds replaced.",
        "value: scalar, matrix, indices*: index -> res: same(matrix)",
        "$value `,` $matrix `[` $indices `]` attr-dict `:` type($value) `,` type($matrix) `->` type($res)",
    ),
    Op(
        "gpu.printf",
        "Prints values from a thread, as C's `printf` does.",
        "args*: scalar",
        "string($format) attr-dict (`,` typed($args))?",
    ),
    Op(
        "gpu.dynamic_shared_memory",
        "The workgroup memory whose size the launch gives, as bytes.",
        "-> resultMemref: memref",
        "attr-dict `:` type($resultMemref)",
    ),
    Op("gpu.memset", "Sets every element of a buffer.", writes="*"),
)
