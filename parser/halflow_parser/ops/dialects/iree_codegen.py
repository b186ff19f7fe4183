"""iree_codegen."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike
from halflow_parser.ops.dialects.func import RETURN
from halflow_parser.ops.dialects.memref import STRIDED_METADATA

_CONSTRAINTS = "iree_codegen.smt.constraints"

declare_alike(
    "iree_codegen",
    STRIDED_METADATA,
    extract_strided_metadata="The base buffer, offset, sizes and strides of a memref. "
    "Pass the first two to C under `llvm.bareptr`.",
)
declare(
    Op(
        "iree_codegen.ukernel.generic",
        "Calls a C function. Each shaped operand becomes a base pointer, an offset and its strides.",
        "inputs*, outputs*: shaped, other_operands* -> results*",
        "attr-dict bare($u_kernel_fn_name) (`ins` `(` typed($inputs) `)`)? (`outs` `(` typed($outputs) `)`)? "
        "(`(` typed($other_operands) `)`)? (`fn_def_attrs` bare($fn_def_attrs))? "
        "(`strided_dims` `(` $strided_dims `)` | old(strided-outer-dims, `strided_outer_dims`) "
        "`(` $strided_outer_dims `)`)? (arrow-types($results))?",
        reads="inputs other_operands",
        writes="outputs",
    ),
    Op(
        "iree_codegen.load_from_buffer",
        "The contents of a buffer as a tensor.",
        "buffer: memref -> tensor: tensor",
        "$buffer attr-dict `:` type($buffer) `->` type($tensor)",
        constraints="same-element(buffer, tensor) compatible-shape(buffer, tensor)",
        reads="buffer",
    ),
    Op(
        "iree_codegen.store_to_buffer",
        "Writes a tensor to a buffer.",
        "tensor: tensor, buffer: memref",
        "$tensor `,` $buffer attr-dict `:` type($tensor) `into` type($buffer)",
        constraints="same-element(tensor, buffer) compatible-shape(tensor, buffer)",
        writes="buffer",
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
        ends_with="iree_codegen.yield",
    ),
    Op("iree_codegen.yield", "Hands values to the enclosing op.", "operands*", RETURN, is_terminator=True),
    Op(
        "iree_codegen.workgroup_count_hint",
        "How many workgroups the function needs in x, y and z. A later pass moves this to the count region.",
        "sizes*: index",
        "(`sizes`)? mixed($sizes, static_sizes, parentheses) attr-dict",
    ),
    Op(
        "iree_codegen.swizzle_hint",
        "The same buffer, whose accesses the compiler will swizzle.",
        "operand: same(result) -> result: shaped",
        "$operand `[` $swizzle attr-dict `]` `:` type($result)",
        views="operand",
    ),
    Op(
        "iree_codegen.index_hint",
        "The same index, with a note on how it differs between lanes.",
        "input: index -> result: index",
        "$input `(` $hint `)` attr-dict `:` type($input)",
    ),
    Op(
        "iree_codegen.fusion_barrier",
        "The same tensor. The compiler fuses nothing across it.",
        "source: same(result) -> result: tensor",
        "attr-dict $source `:` type($result)",
    ),
    Op(
        "iree_codegen.inner_tiled",
        "A loop nest over tiles, each of which one instruction such as a matrix product deals with.",
        "inputs*, outputs* -> results*: same(outputs)",
        "`ins` `(` $inputs `)` `outs` `(` $outputs `)` attr-dict `:` type($inputs) `into` type($outputs)",
        attributes="indexing_maps iterator_types kind semantics permutations",
        property_style="<>",
    ),
    Op(
        "iree_codegen.query_tile_sizes",
        "The tile sizes that the device chooses for a tensor type.",
        "-> results*: index",
        "attr-dict type-attribute($tensor_type) `->` type($results)",
    ),
    Op(
        _CONSTRAINTS,
        "The conditions under which a tuner may choose the knobs of a root op's configuration.",
        "problem_dims*: index",
        "`target` `=` stripped($target, iree_codegen.root_op) `,` `pipeline` `=` bare($pipeline) `,` "
        "`knobs` `=` bare($knobs) `dims` `(` $problem_dims `)` attr-dict-with-keyword $body",
        regions="body",
        is_isolated=True,
    ),
    Op(
        "iree_codegen.smt.knob",
        "The value that the tuner chooses for a knob.",
        "-> result: !smt.int",
        "string($name) attr-dict `:` type($result)",
        parents=_CONSTRAINTS,
    ),
    Op(
        "iree_codegen.smt.lookup",
        "The value that a table has for a key.",
        "index: !smt.int -> result: !smt.int",
        "$index bare($keys) `->` bare($values) attr-dict `:` type($result)",
        parents=_CONSTRAINTS,
    ),
    Op(
        "iree_codegen.smt.assert",
        "A condition on the knobs, with the message for a choice that breaks it.",
        "condition: !smt.bool, printArgs*: !smt.int",
        "$condition `,` string($msg) (`,` $printArgs)? `:` operand-types attr-dict",
        parents=_CONSTRAINTS,
    ),
)
