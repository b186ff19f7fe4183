"""tensor, bufferization and iree_encoding."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.dialects.memref import SLICE, SLICE_OPERANDS, reshapes

_INSERT_SLICE = f"$source `into` $dest {SLICE} attr-dict `:` type($source) `into` type($dest)"

declare(
    *reshapes("tensor"),
    Op(
        "tensor.empty",
        "A tensor whose contents are not defined.",
        "dynamicSizes*: index -> result: tensor",
        "`(` $dynamicSizes `)` attr-dict `:` type($result)",
        constraints="dynamic-dims(result, dynamicSizes)",
    ),
    Op(
        "tensor.dim",
        "The size of one dimension.",
        "source: tensor, index: index -> result: index",
        "attr-dict $source `,` $index `:` type($source)",
    ),
    Op(
        "tensor.rank",
        "The number of dimensions.",
        "tensor: tensor -> result: index",
        "$tensor attr-dict `:` type($tensor)",
    ),
    Op(
        "tensor.cast",
        "The same tensor with more or less known of its shape.",
        "source: tensor -> dest: tensor",
        "$source attr-dict `:` type($source) `to` type($dest)",
        constraints="same-element(source, dest) compatible-shape(source, dest)",
    ),
    Op(
        "tensor.bitcast",
        "The same bits with another element type of the same width.",
        "source: tensor -> dest: tensor",
        "$source attr-dict `:` type($source) `to` type($dest)",
        constraints="same-width(source, dest) compatible-shape(source, dest)",
    ),
    Op(
        "tensor.extract",
        "One element.",
        "tensor: tensor, indices*: index -> result: element(tensor)",
        "$tensor `[` $indices `]` attr-dict `:` type($tensor)",
        constraints="index-per-dim(tensor, indices)",
    ),
    Op(
        "tensor.insert",
        "A copy with one element replaced.",
        "scalar: element(dest), dest: tensor, indices*: index -> result: same(dest)",
        "$scalar `into` $dest `[` $indices `]` attr-dict `:` type($dest)",
        constraints="index-per-dim(dest, indices)",
    ),
    Op(
        "tensor.extract_slice",
        "A strided part of a tensor.",
        f"source: tensor, {SLICE_OPERANDS} -> result: tensor",
        f"$source {SLICE} attr-dict `:` type($source) `to` type($result)",
        constraints="same-element(source, result) slices(source, result)",
    ),
    Op(
        "tensor.insert_slice",
        "A copy with a strided part replaced.",
        f"source: tensor, dest: tensor, {SLICE_OPERANDS} -> result: same(dest)",
        _INSERT_SLICE,
        constraints="same-element(source, dest) slices(dest, source)",
    ),
    Op(
        "tensor.parallel_insert_slice",
        "Writes one iteration's part into a shared output of `scf.forall`.",
        f"source: tensor, dest: tensor, {SLICE_OPERANDS}",
        _INSERT_SLICE,
        constraints="same-element(source, dest) slices(dest, source)",
        parents="scf.forall.in_parallel",
    ),
    Op(
        "tensor.concat",
        "Joins tensors along one dimension.",
        "inputs*: tensor -> result: tensor",
        "`dim` `(` index($dim) `)` $inputs attr-dict `:` functional-type($inputs, $result)",
    ),
    Op(
        "tensor.from_elements",
        "A tensor from its elements, in row-major order.",
        "elements*: element(result) -> result: tensor",
        "$elements attr-dict `:` type($result)",
        constraints="one-per-element(result, elements)",
    ),
    Op(
        "tensor.splat",
        "A tensor with one value everywhere.",
        "input: element(aggregate), dynamicSizes*: index -> aggregate: tensor",
        "$input (`[` $dynamicSizes `]`)? attr-dict `:` type($aggregate)",
        constraints="dynamic-dims(aggregate, dynamicSizes)",
    ),
    Op(
        "tensor.generate",
        "A tensor whose elements a region computes from their indices.",
        "dynamicExtents*: index -> result: tensor",
        "$dynamicExtents $body attr-dict `:` type($result)",
        regions="body",
        constraints="dynamic-dims(result, dynamicExtents)",
        ends_with="tensor.yield",
        yields="element(result)",
    ),
    Op(
        "tensor.pad",
        "A tensor with a border whose elements a region gives.",
        "source: tensor, low*: index, high*: index -> result: tensor",
        "$source (flag($nofold))? `low` mixed($low) `high` mixed($high) $region attr-dict "
        "`:` type($source) `to` type($result)",
        regions="region",
        constraints="same-element(source, result)",
        ends_with="tensor.yield",
        yields="element(result)",
    ),
    Op(
        "tensor.reshape",
        "The same elements in the shape that another tensor holds.",
        "source: tensor, shape: tensor -> result: tensor",
        "$source `(` $shape `)` attr-dict `:` `(` type($source) `,` type($shape) `)` `->` type($result)",
        constraints="same-element(source, result)",
    ),
    Op(
        "tensor.yield",
        "The value of one element.",
        "value",
        "$value attr-dict `:` type($value)",
        is_terminator=True,
        parents="tensor.generate tensor.pad",
    ),
    Op(
        "bufferization.alloc_tensor",
        "A tensor in a buffer of its own.",
        "dynamic_sizes*: index, copy?: same(result), size_hint?: index -> result: tensor",
        "`(` $dynamic_sizes `)` (`copy` `(` $copy `)`)? (`size_hint` `=` $size_hint)? attr-dict `:` type($result)",
        attributes="memory_space",
        property_style="<{}>",
    ),
    Op(
        "bufferization.to_tensor",
        "The contents of a buffer as a tensor.",
        "buffer -> result",
        "$buffer attr-dict `:` type($buffer) `to` type($result)",
        attributes="restrict writable",
        is_drifting=True,
        constraints="same-element(buffer, result) compatible-shape(buffer, result)",
    ),
    Op(
        "bufferization.to_buffer",
        "The buffer that holds a tensor.",
        "tensor -> buffer",
        "$tensor attr-dict `:` type($tensor) `to` type($buffer)",
        attributes="read_only",
        constraints="same-element(tensor, buffer) compatible-shape(tensor, buffer)",
    ),
    Op(
        "bufferization.materialize_in_destination",
        "Copies a tensor into a given tensor or buffer.",
        "source, dest -> result?",
        "$source `in` (flag($restrict))? (flag($writable))? $dest attr-dict "
        "`:` `(` type($source) `,` type($dest) `)` arrow-types($result)",
        reads="source",
        writes="dest",
    ),
)
declare_alike(
    "iree_encoding",
    template(
        "source: tensor, result_dims*: index, encoding_dims*: index -> result: tensor",
        "$source (`encoding_dims` `{` $encoding_dims `}`)? attr-dict `:` type($source) `->` type($result) "
        "(`{` $result_dims `}`)?",
    ),
    set_encoding="The same tensor, in a layout that the compiler will choose.",
    unset_encoding="The same tensor, back in row-major order.",
)
