"""memref."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

SLICE_OPERANDS = "offsets*: index, sizes*: index, strides*: index"
SLICE = "mixed($offsets) mixed($sizes) mixed($strides)"
STRIDED_METADATA = template(
    "source: memref -> base_buffer, offset: index, sizes*: index, strides*: index",
    "$source `:` type($source) `->` result-types attr-dict",
    constraints="metadata-results(source)",
    views="source",
)


def reshapes(container: str) -> list[Op]:
    """`collapse_shape` and `expand_shape`, which memref and tensor share."""
    return [
        Op(
            f"{container}.collapse_shape",
            "Merges groups of neighbouring dimensions.",
            f"src: {container} -> result: {container}",
            "$src bare($reassociation) attr-dict `:` type($src) `into` type($result)",
            constraints="same-element(src, result) reassociates(result, src)",
            views="src",
        ),
        Op(
            f"{container}.expand_shape",
            "Splits dimensions into groups.",
            f"src: {container}, output_shape*: index -> result: {container}",
            "$src bare($reassociation) (`output_shape` mixed($output_shape))? attr-dict "
            "`:` type($src) `into` type($result)",
            constraints="same-element(src, result) reassociates(src, result)",
            views="src",
        ),
    ]


declare(*reshapes("memref"))
declare_alike(
    "memref",
    STRIDED_METADATA,
    extract_strided_metadata="The base buffer, offset, sizes and strides of a memref.",
)
declare_alike(
    "memref",
    template(
        "dynamicSizes*: index, symbolOperands*: index -> memref: memref",
        "`(` $dynamicSizes `)` (`[` $symbolOperands `]`)? attr-dict `:` type($memref)",
        attributes="alignment",
        constraints="dynamic-dims(memref, dynamicSizes)",
        property_style="=",
    ),
    alloc="Allocates a buffer on the heap.",
    alloca="Allocates a buffer on the stack.",
)
declare(
    Op(
        "memref.load",
        "Reads one element.",
        "memref: memref, indices*: index -> result: element(memref)",
        "$memref `[` $indices `]` attr-dict `:` type($memref)",
        attributes="alignment nontemporal invariant",
        constraints="index-per-dim(memref, indices)",
        property_style="()",
        reads="memref",
    ),
    Op(
        "memref.store",
        "Writes one element.",
        "value: element(memref), memref: memref, indices*: index",
        "$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)",
        attributes="alignment nontemporal",
        constraints="index-per-dim(memref, indices)",
        property_style="()",
        writes="memref",
    ),
    Op(
        "memref.atomic_rmw",
        "Updates one element atomically, and gives its old value.",
        "value: element(memref), memref: memref, indices*: index -> result",
        "$kind $value `,` $memref `[` $indices `]` attr-dict `:` `(` type($value) `,` type($memref) `)` "
        "`->` type($result)",
        enums={
            "kind": "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
        },
        constraints="index-per-dim(memref, indices)",
        reads="memref",
        writes="memref",
    ),
    Op(
        "memref.generic_atomic_rmw",
        "Updates one element atomically by a region, and gives its old value.",
        "memref: memref, indices*: index -> result: element(memref)",
        "$memref `[` $indices `]` `:` type($memref) $atomic_body attr-dict",
        regions="atomic_body",
        constraints="index-per-dim(memref, indices)",
        reads="memref",
        writes="memref",
        ends_with="memref.atomic_yield",
        yields="same(result)",
    ),
    Op(
        "memref.atomic_yield",
        "The new value of a `memref.generic_atomic_rmw`.",
        "result",
        "$result attr-dict `:` type($result)",
        is_terminator=True,
        parents="memref.generic_atomic_rmw",
    ),
    Op(
        "memref.prefetch",
        "Asks the CPU to fetch an element into its cache.",
        "memref: memref, indices*: index",
        "$memref `[` $indices `]` `,` (`read` | `write`) `,` `locality` `<` index($localityHint) `>` `,` "
        "(`data` | `instr`) attr-dict `:` type($memref)",
    ),
    Op(
        "memref.distinct_objects",
        "Promises that buffers do not overlap.",
        "operands*: memref -> results*: same(operands)",
        "$operands attr-dict `:` type($operands)",
    ),
    Op("memref.dealloc", "Frees a buffer.", "memref: memref", "$memref attr-dict `:` type($memref)"),
    Op(
        "memref.realloc",
        "A buffer of another size, which starts with the same elements.",
        "source: memref, dynamicResultSize?: index -> result: memref",
        "$source (`(` $dynamicResultSize `)`)? attr-dict `:` type($source) `to` type($result)",
        attributes="alignment",
        constraints="same-element(source, result) dynamic-dims(result, dynamicResultSize)",
        reads="source",
    ),
    Op(
        "memref.copy",
        "Copies every element into a buffer of the same shape.",
        "source: memref, target: memref",
        "$source `,` $target attr-dict `:` type($source) `to` type($target)",
        constraints="same-element(source, target) compatible-shape(source, target)",
        reads="source",
        writes="target",
    ),
    Op(
        "memref.dim",
        "The size of one dimension.",
        "source: memref, index: index -> result: index",
        "attr-dict $source `,` $index `:` type($source)",
        measures="source",
    ),
    Op(
        "memref.rank",
        "The number of dimensions.",
        "memref: memref -> result: index",
        "$memref attr-dict `:` type($memref)",
        measures="memref",
    ),
    Op(
        "memref.cast",
        "The same buffer with more or less known of its shape and layout.",
        "source: memref -> dest: memref",
        "$source attr-dict `:` type($source) `to` type($dest)",
        constraints="same-element(source, dest) compatible-shape(source, dest)",
        views="source",
    ),
    Op(
        "memref.memory_space_cast",
        "The same buffer in another memory space.",
        "source: memref -> dest: memref",
        "$source attr-dict `:` type($source) `to` type($dest)",
        views="source",
        constraints="same-element(source, dest) compatible-shape(source, dest)",
    ),
    Op(
        "memref.subview",
        "A view of a strided part of a buffer.",
        f"source: memref, {SLICE_OPERANDS} -> result: memref",
        f"$source {SLICE} attr-dict `:` type($source) `to` type($result)",
        constraints="same-element(source, result) slices(source, result)",
        views="source",
    ),
    Op(
        "memref.reinterpret_cast",
        "A view of the same allocation with a new offset, sizes and strides.",
        f"source: memref, {SLICE_OPERANDS} -> result: memref",
        "$source `to` `offset` `:` mixed($offsets) `,` `sizes` `:` mixed($sizes) `,` `strides` `:` mixed($strides) "
        "attr-dict `:` type($source) `to` type($result)",
        constraints="same-element(source, result)",
        views="source",
    ),
    Op(
        "memref.view",
        "A typed view into a buffer of bytes.",
        "source: memref, byte_shift: index, sizes*: index -> result: memref",
        "$source `[` $byte_shift `]` `[` $sizes `]` attr-dict `:` type($source) `to` type($result)",
        constraints="dynamic-dims(result, sizes)",
        views="source",
    ),
    Op(
        "memref.reshape",
        "A view of a contiguous buffer with the shape that another buffer holds.",
        "source: memref, shape: memref -> result: memref",
        "$source `(` $shape `)` attr-dict `:` `(` type($source) `,` type($shape) `)` `->` type($result)",
        reads="shape",
        views="source",
        constraints="same-element(source, result)",
    ),
    Op(
        "memref.transpose",
        "A view with permuted dimensions.",
        "in: memref -> result: memref",
        "$in bare-map($permutation) attr-dict `:` type($in) `to` type($result)",
        views="in",
        constraints="same-element(in, result) same-rank(in, result)",
    ),
    Op(
        "memref.assume_alignment",
        "Promises that a buffer is aligned to a number of bytes.",
        "memref: memref -> result: same(memref)",
        "$memref `,` index($alignment) attr-dict `:` type($memref)",
        views="memref",
    ),
    Op(
        "memref.extract_aligned_pointer_as_index",
        "The address of a buffer, without its offset.",
        "source: memref -> aligned_pointer: index",
        "$source `:` type($source) `->` type($aligned_pointer) attr-dict",
        passes_address=True,
    ),
    Op(
        "memref.global",
        "A named buffer, perhaps with constant contents.",
        "",
        "(visibility)? (flag($constant))? symbol-name `:` type-attribute($type) (`=` global-contents)? attr-dict",
        attributes="alignment",
        property_style="=",
    ),
    Op(
        "memref.get_global",
        "The buffer of a `memref.global`.",
        "-> result: memref",
        "symbol($name) `:` type($result) attr-dict",
        refers_to="name=memref.global",
    ),
    Op(
        "memref.alloca_scope",
        "Frees the stack buffers of its region at the end of it.",
        "-> results*",
        "(arrow-types($results))? $bodyRegion attr-dict",
        regions="bodyRegion",
        ends_with="memref.alloca_scope.return?",
        yields="same(results)",
    ),
    Op(
        "memref.alloca_scope.return",
        "Hands values out of a `memref.alloca_scope`.",
        "results*",
        "attr-dict ($results `:` type($results))?",
        is_terminator=True,
        parents="memref.alloca_scope",
    ),
)
