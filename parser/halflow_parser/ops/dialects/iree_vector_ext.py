"""iree_vector_ext."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare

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
        "iree_vector_ext.yield",
        "Hands values to the enclosing op.",
        "values*",
        "attr-dict ($values `:` type($values))?",
        is_terminator=True,
    ),
)
