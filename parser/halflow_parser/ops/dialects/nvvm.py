"""nvvm: NVIDIA's instructions beside the llvm dialect."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

_REGISTER = "(`range` stripped($range, llvm.constant_range))? attr-dict `:` type($res)"
_SREG = "nvvm.read.ptx.sreg"

for _axis in "xyz":
    declare_alike(
        _SREG,
        template("-> res", _REGISTER),
        **{
            f"ctaid.{_axis}": f"This workgroup's position in the grid, along {_axis}.",
            f"nctaid.{_axis}": f"The number of workgroups along {_axis}.",
            f"ntid.{_axis}": f"The number of threads of a workgroup along {_axis}.",
        },
    )
declare_alike(
    _SREG,
    template("-> res", _REGISTER, needs_thread=True),
    laneid="This thread's position in its warp.",
    **{f"tid.{axis}": f"This thread's position in its workgroup, along {axis}." for axis in "xyz"},
)
declare(
    Op(f"{_SREG}.warpsize", "The number of lanes in a warp.", "-> res", _REGISTER),
    Op(
        "nvvm.barrier",
        "Waits for all threads of the workgroup, or for some at a numbered barrier.",
        "barrierId?: i32, numberOfThreads?: i32",
        "(`id` `=` $barrierId)? (`number_of_threads` `=` $numberOfThreads)? attr-dict",
        attributes="aligned",
        is_barrier=True,
    ),
    Op(
        "nvvm.bar.warp.sync",
        "Waits for the lanes of a mask, which then see what the others wrote.",
        "mask",
        "$mask attr-dict `:` type($mask)",
        needs_thread=True,
    ),
    Op(
        "nvvm.shfl.sync",
        "The value that another lane of the warp has.",
        "thread_mask: i32, val, offset: i32, mask_and_clamp: i32 -> res",
        "$kind $thread_mask `,` $val `,` $offset `,` $mask_and_clamp attr-dict `:` type($val) `->` type($res)",
        attributes="return_value_and_is_valid",
        enums={"kind": "bfly up down idx"},
        needs_thread=True,
    ),
    Op(
        "nvvm.redux.sync",
        "Combines a value over the lanes of a mask.",
        "val, mask_and_clamp: i32 -> res",
        "$kind $val `,` $mask_and_clamp attr-dict `:` type($val) `->` type($res)",
        attributes="abs nan",
        enums={"kind": "add and max min or umax umin xor fmin fmax"},
        needs_thread=True,
    ),
    Op("nvvm.rcp.approx.ftz.f", "One divided by a number.", "arg: f32 -> res", "$arg attr-dict `:` type($res)"),
    Op(
        "nvvm.vote.sync",
        "Whether a condition holds in any or all lanes of a mask, or a bit for each.",
        "mask: i32, pred: i1 -> res",
        "$kind $mask `,` $pred attr-dict `->` type($res)",
        enums={"kind": "any all ballot uni"},
        needs_thread=True,
    ),
    Op(
        "nvvm.mma.sync",
        "A times B plus C, on matrices that the 32 lanes of a warp hold together.",
        "operandA*, operandB*, operandC* -> res",
        "`A` `[` $operandA `]` `B` `[` $operandB `]` `C` `[` $operandC `]` attr-dict "
        "`:` `(` one-type($operandA) `,` one-type($operandB) `,` one-type($operandC) `)` `->` type($res)",
        attributes="shape layoutA=layout_a layoutB=layout_b b1Op=b1_op intOverflowBehavior=int_overflow "
        "multiplicandAPtxType=multiplicand_a_ptx_type multiplicandBPtxType=multiplicand_b_ptx_type",
        needs_thread=True,
    ),
)
