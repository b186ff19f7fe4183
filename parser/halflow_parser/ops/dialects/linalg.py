"""linalg. Every op with `ins` and `outs` has the operand groups `inputs` and `outputs`."""

from typing import Any

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

INS_OUTS = "(`ins` `(` typed($inputs) `)`)? (`outs` `(` typed($outputs) `)`)?"
WITH_ARROW = "inputs*, outputs* -> results*"
_WITHOUT_ARROW = "inputs*, outputs* -> results*: tensors(outputs)"
FROM_INS_TO_OUTS: dict[str, Any] = {"reads": "inputs", "writes": "outputs"}
_NAMED = template(
    WITH_ARROW,
    f"attr-dict {INS_OUTS} attr-dict (arrow-types($results))?",
    regions="region",
    attributes="indexing_maps cast strides dilations",
    **FROM_INS_TO_OUTS,
)

declare_alike(
    "linalg",
    _NAMED,
    fill="Sets every element to a scalar.",
    fill_rng_2d="Fills a matrix with pseudo-random numbers.",
    copy="Copies every element, converting its type.",
    dot="The dot product of two vectors, added to the output.",
    matvec="A matrix times a vector, added to the output.",
    vecmat="A vector times a matrix, added to the output.",
    matmul="A matrix product, added to the output.",
    matmul_transpose_a="A matrix product with the first operand transposed.",
    matmul_transpose_b="A matrix product with the second operand transposed.",
    batch_matvec="A batch of matrices times vectors.",
    batch_vecmat="A batch of vectors times matrices.",
    batch_matmul="A batch of matrix products.",
    batch_matmul_transpose_a="A batch of matrix products with the first operand transposed.",
    batch_matmul_transpose_b="A batch of matrix products with the second operand transposed.",
    batch_reduce_matmul="The sum of a batch of matrix products.",
    quantized_matmul="A matrix product of integers with zero points.",
    quantized_batch_matmul="A batch of matrix products of integers with zero points.",
    mmt4d="A matrix product of tiled operands, the second transposed.",
    batch_mmt4d="A batch of matrix products of tiled operands.",
    contract="A sum of products, described by indexing maps.",
    scaled_contract="A sum of products of scaled elements, described by indexing maps.",
)

_CONVOLUTIONS = """
    conv_1d conv_1d_ncw_fcw conv_1d_nwc_wcf conv_2d conv_2d_nchw_fchw conv_2d_nchw_fchw_q conv_2d_ngchw_fgchw
    conv_2d_ngchw_gfchw conv_2d_ngchw_gfchw_q conv_2d_nhwc_fhwc conv_2d_nhwc_fhwc_q conv_2d_nhwc_hwcf
    conv_2d_nhwc_hwcf_q conv_2d_nhwgc_gfhwc conv_2d_nhwgc_gfhwc_q conv_3d conv_3d_ncdhw_fcdhw conv_3d_ndhwc_dhwcf
    conv_3d_ndhwc_dhwcf_q depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm
    depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwc_q depthwise_conv_2d_nhwc_hwcm
    depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ncdhw_cdhw depthwise_conv_3d_ndhwc_dhwc
    depthwise_conv_3d_ndhwc_dhwcm
"""
_POOLINGS = """
    nchw_max nchw_sum ncw_max ncw_sum ndhwc_max ndhwc_min ndhwc_sum nhwc_max nhwc_max_unsigned nhwc_min
    nhwc_min_unsigned nhwc_sum nwc_max nwc_max_unsigned nwc_min nwc_min_unsigned nwc_sum
"""
_ELEMENTWISE = (
    "abs add ceil div div_unsigned erf exp floor log max min mul negf powf reciprocal round rsqrt select sqrt"
)
declare_alike(
    "linalg",
    _NAMED,
    **dict.fromkeys(_CONVOLUTIONS.split(), "A convolution; the name gives the layouts of the input and the filter."),
    **{f"pooling_{name}": "Combines the elements of a sliding window." for name in _POOLINGS.split()},
    **dict.fromkeys(
        [*_ELEMENTWISE.split(), "square", "sub", "tanh"],
        "Applies the named function to each element. Recent releases have only `linalg.elementwise`.",
    ),
)

_TILING = "(`outer_dims_perm` `=` bare($outer_dims_perm))? `inner_dims_pos` `=` bare($inner_dims_pos) "
_TILING += "`inner_tiles` `=` mixed($inner_tiles) `into` $dest attr-dict `:` type($source) `->` type($dest)"

declare(
    Op(
        "linalg.generic",
        "A loop nest described by indexing maps, with a region for one element.",
        WITH_ARROW,
        f"attr-dict {INS_OUTS} (`attrs` `=` attr-dict)? $region (arrow-types($results))?",
        regions="region",
        ends_with="linalg.yield",
        yields="element(outputs)",
        **FROM_INS_TO_OUTS,
    ),
    Op(
        "linalg.elementwise",
        "Applies one named function to each element.",
        WITH_ARROW,
        f"(stripped($kind, linalg.elementwise_kind))? {_NAMED.format}",
        regions="region",
        attributes="kind indexing_maps",
        **FROM_INS_TO_OUTS,
    ),
    Op(
        "linalg.map",
        "Applies a region to each element. In the short form, the attribute `payload` names its one op.",
        _WITHOUT_ARROW,
        f"(payload)? {INS_OUTS} attr-dict (arguments $region)?",
        regions="region",
        ends_with="linalg.yield",
        yields="element(outputs)",
        **FROM_INS_TO_OUTS,
    ),
    Op(
        "linalg.reduce",
        "Combines elements along some dimensions. In the short form, the attribute `payload` names its one op.",
        _WITHOUT_ARROW,
        f"(payload)? {INS_OUTS} attr-dict (arguments $region)?",
        regions="region",
        attributes="dimensions",
        ends_with="linalg.yield",
        yields="element(outputs)",
        **FROM_INS_TO_OUTS,
    ),
    Op(
        "linalg.broadcast",
        "Repeats the input along new dimensions.",
        _WITHOUT_ARROW,
        f"{INS_OUTS} attr-dict",
        regions="region",
        attributes="dimensions",
        **FROM_INS_TO_OUTS,
    ),
    Op(
        "linalg.transpose",
        "Permutes the dimensions.",
        _WITHOUT_ARROW,
        f"{INS_OUTS} attr-dict",
        regions="region",
        attributes="permutation",
        **FROM_INS_TO_OUTS,
    ),
    Op(
        "linalg.softmax",
        "Exponentials along one dimension, divided by their sum.",
        WITH_ARROW,
        _NAMED.format,
        attributes="dimension",
        **FROM_INS_TO_OUTS,
    ),
    Op(
        "linalg.pack",
        "Cuts dimensions into tiles, which become the innermost dimensions.",
        "source: shaped, dest: shaped, padding_value?, inner_tiles*: index -> result*: tensors(dest)",
        f"$source (`padding_value` `(` typed($padding_value) `)`)? {_TILING}",
        constraints="same-element(source, dest)",
        reads="source",
        writes="dest",
    ),
    Op(
        "linalg.unpack",
        "Undoes `linalg.pack`.",
        "source: shaped, dest: shaped, inner_tiles*: index -> result*: tensors(dest)",
        f"$source {_TILING}",
        constraints="same-element(source, dest)",
        reads="source",
        writes="dest",
    ),
    Op(
        "linalg.index",
        "The current value of one loop of the enclosing linalg op.",
        "-> result: index",
        "index($dim) attr-dict `:` type($result)",
        is_loop_index=True,
        parents="linalg.*",
    ),
    Op(
        "linalg.yield",
        "The values of one element of each output.",
        "values*",
        "$values attr-dict (`:` type($values))?",
        is_terminator=True,
        parents="linalg.*",
    ),
)
