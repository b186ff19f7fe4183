"""iree_codegen, and the few gpu and llvm ops that hand-written kernels use."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike
from halflow_parser.ops.dialects.func import RETURN
from halflow_parser.ops.dialects.memref import STRIDED_METADATA

declare_alike(
    "iree_codegen",
    STRIDED_METADATA,
    extract_strided_metadata="The base buffer, offset, sizes and strides of a memref. "
    "Pass the first two to C under `llvm.bareptr`.",
)
declare_alike(
    "gpu",
    Op(
        "",
        "",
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
declare_alike(
    "llvm",
    Op("", "", "arg -> res", "$arg attr-dict `:` type($arg) `to` type($res)", is_drifting=True),
    inttoptr="An integer as a pointer.",
    ptrtoint="A pointer as an integer.",
)
declare_alike(
    "llvm.mlir",
    Op("", "", "-> res", "attr-dict `:` type($res)", is_drifting=True),
    zero="A null pointer or a zero.",
    poison="A value that must not be relied on.",
    undef="A value whose bits are not defined.",
)
declare(
    Op(
        "iree_codegen.ukernel.generic",
        "Calls a C function. Each shaped operand becomes a base pointer, an offset and its strides.",
        "inputs*, outputs*, other_operands* -> results*",
        "attr-dict bare($u_kernel_fn_name) (`ins` `(` typed($inputs) `)`)? (`outs` `(` typed($outputs) `)`)? "
        "(`(` typed($other_operands) `)`)? (`fn_def_attrs` bare($fn_def_attrs))? "
        "(`strided_dims` `(` $strided_dims `)` | old(strided-outer-dims, `strided_outer_dims`) "
        "`(` $strided_outer_dims `)`)? (arrow-types($results))?",
    ),
    Op(
        "iree_codegen.load_from_buffer",
        "The contents of a buffer as a tensor.",
        "buffer: memref -> tensor: tensor",
        "$buffer attr-dict `:` type($buffer) `->` type($tensor)",
        constraints="same-element(buffer, tensor) compatible-shape(buffer, tensor)",
    ),
    Op(
        "iree_codegen.store_to_buffer",
        "Writes a tensor to a buffer.",
        "tensor: tensor, buffer: memref",
        "$tensor `,` $buffer attr-dict `:` type($tensor) `into` type($buffer)",
        constraints="same-element(tensor, buffer) compatible-shape(tensor, buffer)",
    ),
    Op("iree_codegen.null_pointer", "A null pointer, for a microkernel's operand.", "-> result", "attr-dict"),
    Op(
        "iree_codegen.dispatch_config",
        "The workgroup size and grid of a function, while it is being compiled.",
        "",
        "symbol($function_ref) attr-dict-with-keyword $body attr-dict",
        regions="body",
        attributes="workgroup_size subgroup_size workgroup_local_memory",
        is_isolated=True,
        is_drifting=True,
    ),
    Op("iree_codegen.yield", "Hands values to the enclosing op.", "operands*", RETURN, is_terminator=True),
    Op("llvm.mlir.constant", "A constant.", "-> res", "`(` $value `)` attr-dict `:` type($res)", is_drifting=True),
    Op(
        "llvm.alloca",
        "A pointer to new elements on the stack.",
        "arraySize -> res",
        "$arraySize `x` type-attribute($elem_type) attr-dict `:` `(` type($arraySize) `)` `->` type($res)",
        is_drifting=True,
    ),
    Op(
        "llvm.load",
        "Reads through a pointer.",
        "addr -> res",
        "$addr attr-dict `:` type($addr) `->` type($res)",
        is_drifting=True,
    ),
    Op(
        "llvm.store",
        "Writes through a pointer.",
        "value, addr",
        "$value `,` $addr attr-dict `:` type($value) `,` type($addr)",
        is_drifting=True,
    ),
    Op(
        "llvm.getelementptr",
        "A pointer moved by a number of elements.",
        "base, dynamicIndices* -> res",
        "(`inbounds` | `nuw` | `nusw` | `|`)* $base mixed($dynamicIndices, static_dynamicIndices) attr-dict "
        "`:` `(` type($base) (`,` type($dynamicIndices))? `)` `->` type($res) `,` type-attribute($elem_type)",
        is_drifting=True,
    ),
)
