"""iree_linalg_ext. Every op with `ins` and `outs` has the operand groups `inputs` and `outputs`."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.dialects.linalg import FROM_INS_TO_OUTS, INS_OUTS, WITH_ARROW

_PADS = ("input_pad_low", "input_pad_high", "output_pad_low", "output_pad_high")

declare(
    Op(
        "iree_linalg_ext.im2col",
        "Lays out the windows of a convolution's input as the rows of a matrix.",
        "input: shaped, output: shaped, kernel_size*: index, offsets*: index, output_sizes*: index, "
        f"{', '.join(f'{pad}*: index' for pad in _PADS)}, pad_value? -> results*",
        "attr-dict `kernel_size` `=` mixed($kernel_size) `offsets` `=` mixed($offsets) "
        "`output_sizes` `=` nested-mixed($output_sizes) attr-dict "
        f"({' | '.join(f'`{pad}` `=` mixed(${pad})' for pad in _PADS)})* "
        f"(`pad_value` `(` typed($pad_value) `)`)? "
        "`ins` `(` typed($input) `)` `outs` `(` typed($output) `)` (arrow-types($results))?",
        attributes="strides dilations batch_pos m_pos k_pos input_k_perm output_perm",
        reads="input",
        writes="output",
    ),
    Op(
        "iree_linalg_ext.yield",
        "Hands values to the enclosing op.",
        "operands*",
        "attr-dict ($operands `:` type($operands))?",
        is_terminator=True,
        parents="iree_linalg_ext.*",
    ),
    Op(
        "iree_linalg_ext.index",
        "The current value of one loop of the enclosing op.",
        "-> result: index",
        "index($dim) attr-dict `:` type($result)",
        is_loop_index=True,
        parents="iree_linalg_ext.custom_op iree_linalg_ext.attention iree_linalg_ext.online_attention",
    ),
    Op(
        "iree_linalg_ext.fft",
        "One stage of a fast Fourier transform, in place.",
        WITH_ARROW,
        f"attr-dict {INS_OUTS} (`:` type($results))?",
        **FROM_INS_TO_OUTS,
    ),
    Op(
        "iree_linalg_ext.arg_compare",
        "The best value along one dimension, and its index.",
        "inputs*, outputs*, index_base? -> results*",
        f"attr-dict {INS_OUTS} (`index_base` `(` typed($index_base) `)`)? $region (arrow-types($results))?",
        regions="region",
        ends_with="iree_linalg_ext.yield",
        attributes="dimension",
        **FROM_INS_TO_OUTS,
    ),
)
declare_alike(
    "iree_linalg_ext",
    template(
        "input, output -> results*",
        "attr-dict $input `into` $output $region `:` type($input) `into` type($output) (arrow-types($results))?",
        regions="region",
        ends_with="iree_linalg_ext.yield",
        reads="input",
        writes="output",
    ),
    map_load="Reads each element of the output from the indices that a region gives, or takes its padding.",
    map_store="Writes each element of the input to the indices that a region gives, unless it masks them.",
)
declare_alike(
    "iree_linalg_ext",
    template(
        WITH_ARROW,
        f"attr-dict {INS_OUTS} ($region)? (arrow-types($results))?",
        regions="region",
        ends_with="iree_linalg_ext.yield?",
        attributes="dimension dimension_map inclusive unique_indices is_stable is_sorted",
        **FROM_INS_TO_OUTS,
    ),
    sort="Sorts the outputs together along one dimension, in the order that the region gives.",
    scan="Running combinations along one dimension.",
    scatter="Combines updates into the output at the given indices.",
    gather="Reads slices of the source at the given indices.",
    topk="The best values along one dimension, and their indices.",
    topk_v2="The best values along one dimension, and perhaps their indices.",
    exp_reduction="A reduction of exponentials that keeps a running maximum, so that they cannot overflow.",
    custom_op="Runs its region on tiles of the operands, which the compiler keeps together.",
)
declare_alike(
    "iree_linalg_ext",
    template(
        WITH_ARROW,
        f"attr-dict {INS_OUTS} ($region)? (arrow-types($results))?",
        regions="region",
        ends_with="iree_linalg_ext.yield",
        attributes="indexing_maps decomposition_config",
        property_style="<>",
        **FROM_INS_TO_OUTS,
    ),
    attention="softmax(query * key * scale + mask) * value.",
    online_attention="Attention over some of the keys, which updates a running result, maximum and sum.",
)
declare_alike(
    "iree_linalg_ext",
    template(WITH_ARROW, f"attr-dict {INS_OUTS} attr-dict (arrow-types($results))?", **FROM_INS_TO_OUTS),
    quantize_affine="Divides by a scale, rounds, adds a zero point, and limits the result to a range of integers.",
    dequantize_affine="Subtracts a zero point from integers, and multiplies by a scale.",
    group_matmul="A matrix product in which each range of rows has weights of its own.",
    group_mmt4d="A product of tiled matrices in which each range of rows has weights of its own.",
)
declare_alike(
    "iree_linalg_ext.winograd",
    template(
        WITH_ARROW,
        f"attr-dict {INS_OUTS} (arrow-types($results))?",
        attributes="output_tile_size kernel_size image_dimensions kernel_dimensions",
        **FROM_INS_TO_OUTS,
    ),
    input_transform="The tiles of an image, transformed for a Winograd convolution.",
    filter_transform="A filter, transformed for a Winograd convolution.",
    output_transform="The image that the products of a Winograd convolution give.",
)
