"""iree_vector_ext."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

_PLACES = "$base `[` $offsets `]` (`[` typed($index_vecs) `]`)?"

declare(
    Op(
        "iree_vector_ext.to_layout",
        "The same value, with the threads that are to hold each element.",
        "input -> output: same(input)",
        "$input `to` `layout` `(` $layout `)` attr-dict `:` type($input)",
        attributes="shared_memory_conversion",
        property_style="<>",
    ),
    Op(
        "iree_vector_ext.transfer_gather",
        "Reads a vector whose subscripts come from vectors of indices, which are the symbols of the first map.",
        "base: shaped, offsets*: index, index_vecs*, padding: element(base), mask?: bool-like -> vector: vector",
        f"{_PLACES} `,` $padding (`,` $mask)? attr-dict `:` type($base) `,` type($vector) (`,` type($mask))?",
        attributes="indexing_maps",
        property_style="<>",
        reads="base",
    ),
    Op(
        "iree_vector_ext.transfer_scatter",
        "Writes a vector whose subscripts come from vectors of indices, which are the symbols of the first map.",
        "base: shaped, vector: vector, offsets*: index, index_vecs*, mask?: bool-like -> result?: same(base)",
        f"$vector `into` {_PLACES} (`,` $mask)? attr-dict `:` type($vector) `,` type($base) (`,` type($mask))? "
        "optional-result($result)",
        attributes="indexing_maps",
        constraints="same-element(vector, base)",
        property_style="<>",
        writes="base",
    ),
    Op(
        "iree_vector_ext.arg_compare",
        "The best value along one dimension of a vector, and its index.",
        "input_value: vector, input_index?: vector, init_value: vector, init_index: vector, index_base?: index "
        "-> result_value: same(init_value), result_index: same(init_index)",
        "attr-dict `ins` `(` $input_value (`,` $input_index)? `:` type($input_value) (`,` type($input_index))? `)` "
        "`inits` `(` $init_value `,` $init_index `:` type($init_value) `,` type($init_index) `)` "
        "(`index_base` `(` typed($index_base) `)`)? $region `->` type($result_value) `,` type($result_index)",
        regions="region",
        attributes="dimension",
        ends_with="iree_vector_ext.yield",
    ),
    Op(
        "iree_vector_ext.yield",
        "Hands values to the enclosing op.",
        "values*",
        "attr-dict ($values `:` type($values))?",
        is_terminator=True,
    ),
)
declare_alike(
    "iree_vector_ext",
    template(
        "input: vector -> output: vector",
        "$input attr-dict `:` type($input) `->` type($output)",
        constraints="same-element(input, output)",
    ),
    to_simt="One thread's part of a vector, while the compiler distributes it.",
    to_simd="The whole vector of which each thread has a part, while the compiler distributes it.",
)
