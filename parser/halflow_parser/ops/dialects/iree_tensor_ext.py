"""The ragged shapes of iree_tensor_ext. The ops that it took over from flow are declared there."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare

declare(
    Op(
        "iree_tensor_ext.cast_to_ragged_shape",
        "Splits a dimension into rows of different lengths.",
        "source: shaped, columnLengths: shaped, numRaggedRows?: index, sourceDynamicDims*: index -> result: shaped",
        "$source `ragged_dim` `(` index($raggedDim) `)` `column_lengths` `(` $columnLengths `)` "
        "(`num_ragged_rows` `(` $numRaggedRows `)`)? attr-dict "
        "`:` `(` type($source, $sourceDynamicDims) `,` type($columnLengths) `)` `->` type($result)",
        reads="columnLengths",
        views="source",
        constraints="dynamic-dims(source, sourceDynamicDims)",
    ),
    Op(
        "iree_tensor_ext.linearize_ragged_dims",
        "Joins ragged rows into one dimension.",
        "source: shaped, resultDynamicDims*: index -> result: shaped",
        "$source attr-dict `:` type($source) `->` type($result, $resultDynamicDims)",
        views="source",
        constraints="dynamic-dims(result, resultDynamicDims)",
    ),
)
