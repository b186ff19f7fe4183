"""vector."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

_KIND = "stripped($kind, vector.kind)"
_MASKED_READ = (
    "base: memref, indices*: index, mask: bool-like, pass_thru: same(result) -> result: vector",
    "$base `[` $indices `]` `,` $mask `,` $pass_thru attr-dict "
    "`:` type($base) `,` type($mask) `,` type($pass_thru) `into` type($result)",
)
_MASKED_WRITE = (
    "base: memref, indices*: index, mask: bool-like, valueToStore: vector",
    "$base `[` $indices `]` `,` $mask `,` $valueToStore attr-dict "
    "`:` type($base) `,` type($mask) `,` type($valueToStore)",
)

declare_alike(
    "vector",
    template(
        *_MASKED_READ,
        reads="base",
        attributes="alignment",
        constraints="index-per-dim(base, indices) same-element(base, result) compatible-shape(mask, result)",
        property_style="=",
    ),
    maskedload="Reads the elements whose mask bit is set; the others come from the last operand.",
    expandload="Reads consecutive elements into the lanes whose mask bit is set.",
)
declare_alike(
    "vector",
    template(
        *_MASKED_WRITE,
        writes="base",
        attributes="alignment",
        constraints="index-per-dim(base, indices) same-element(base, valueToStore) "
        "compatible-shape(mask, valueToStore)",
        property_style="=",
    ),
    maskedstore="Writes the elements whose mask bit is set.",
    compressstore="Writes the lanes whose mask bit is set to consecutive elements.",
)
declare(
    Op(
        "vector.type_cast",
        "A buffer of scalars as a buffer of one vector.",
        "memref: memref -> result: memref",
        "$memref attr-dict `:` type($memref) `to` type($result)",
        views="memref",
    ),
    Op("vector.vscale", "The factor by which scalable vectors are longer.", "-> res: index", "attr-dict"),
    Op(
        "vector.scalable.extract",
        "A part of a scalable vector.",
        "source: vector -> result: vector",
        "$source `[` index($pos) `]` attr-dict `:` type($result) `from` type($source)",
    ),
    Op(
        "vector.scalable.insert",
        "A scalable vector with a part replaced.",
        "valueToStore: vector, dest: vector -> result: same(dest)",
        "$valueToStore `,` $dest `[` index($pos) `]` attr-dict `:` type($valueToStore) `into` type($dest)",
    ),
    Op(
        "vector.load",
        "Reads consecutive elements.",
        "base: memref, indices*: index -> result: vector",
        "$base `[` $indices `]` attr-dict `:` type($base) `,` type($result)",
        attributes="alignment nontemporal",
        constraints="index-per-dim(base, indices) same-element(base, result)",
        property_style="=",
        reads="base",
    ),
    Op(
        "vector.store",
        "Writes consecutive elements.",
        "valueToStore: vector, base: memref, indices*: index",
        "$valueToStore `,` $base `[` $indices `]` attr-dict `:` type($base) `,` type($valueToStore)",
        attributes="alignment nontemporal",
        constraints="index-per-dim(base, indices) same-element(base, valueToStore)",
        property_style="=",
        writes="base",
    ),
    Op(
        "vector.transfer_read",
        "Reads a vector from a buffer or tensor, padding what lies outside.",
        "base: shaped, indices*: index, padding: element(base), mask?: bool-like -> result: vector",
        "$base `[` $indices `]` `,` $padding (`,` $mask)? attr-dict `:` type($base) `,` type($result)",
        attributes="in_bounds permutation_map",
        constraints="index-per-dim(base, indices)",
        reads="base",
    ),
    Op(
        "vector.transfer_write",
        "Writes a vector to a buffer or tensor, dropping what lies outside.",
        "valueToStore: vector, base: shaped, indices*: index, mask?: bool-like -> result*: tensors(base)",
        "$valueToStore `,` $base `[` $indices `]` (`,` $mask)? attr-dict `:` type($valueToStore) `,` type($base)",
        attributes="in_bounds permutation_map",
        constraints="index-per-dim(base, indices)",
        writes="base",
    ),
    Op(
        "vector.gather",
        "Reads the elements at a vector of offsets.",
        "base: shaped, offsets*: index, indices: vector, mask: bool-like, pass_thru: same(result) -> result: vector",
        "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict "
        "`:` type($base) `,` type($indices) `,` type($mask) `,` type($pass_thru) `into` type($result)",
        attributes="alignment",
        constraints="index-per-dim(base, offsets)",
        reads="base",
    ),
    Op(
        "vector.scatter",
        "Writes the elements at a vector of offsets.",
        "base: shaped, offsets*: index, indices: vector, mask: bool-like, valueToStore: vector -> result?",
        "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $valueToStore attr-dict "
        "`:` type($base) `,` type($indices) `,` type($mask) `,` type($valueToStore) (arrow-types($result))?",
        attributes="alignment",
        constraints="index-per-dim(base, offsets)",
        writes="base",
    ),
    Op(
        "vector.broadcast",
        "Repeats a scalar or a smaller vector.",
        "source -> result: vector",
        "$source attr-dict `:` type($source) `to` type($result)",
        constraints="same-element(source, result)",
    ),
    Op(
        "vector.splat",
        "Repeats a scalar. Recent releases have only `vector.broadcast`.",
        "input: element(aggregate) -> aggregate: vector",
        "$input attr-dict `:` type($aggregate)",
    ),
    Op(
        "vector.shape_cast",
        "The same elements in another shape.",
        "source: vector -> result: vector",
        "$source attr-dict `:` type($source) `to` type($result)",
        constraints="same-element(source, result) same-count(source, result)",
    ),
    Op(
        "vector.bitcast",
        "The same bits with another element type.",
        "source: vector -> result: vector",
        "$source attr-dict `:` type($source) `to` type($result)",
    ),
    Op(
        "vector.extract",
        "An element or a sub-vector.",
        "source: vector, dynamic_position*: index -> result",
        "$source mixed($dynamic_position, static_position) attr-dict `:` type($result) `from` type($source)",
        constraints="same-element(source, result)",
    ),
    Op(
        "vector.insert",
        "A copy with an element or a sub-vector replaced.",
        "valueToStore, dest: vector, dynamic_position*: index -> result: same(dest)",
        "$valueToStore `,` $dest mixed($dynamic_position, static_position) attr-dict "
        "`:` type($valueToStore) `into` type($dest)",
        constraints="same-element(valueToStore, dest)",
    ),
    Op(
        "vector.extractelement",
        "One element. Recent releases have only `vector.extract`.",
        "vector: vector, position? -> result: element(vector)",
        "$vector `[` ($position `:` type($position))? `]` attr-dict `:` type($vector)",
    ),
    Op(
        "vector.insertelement",
        "A copy with one element replaced. Recent releases have only `vector.insert`.",
        "source: element(result), vector: same(result), position? -> result: vector",
        "$source `,` $vector `[` ($position `:` type($position))? `]` attr-dict `:` type($result)",
    ),
    Op(
        "vector.extract_strided_slice",
        "A rectangular part of a vector.",
        "source: vector -> result: vector",
        "$source attr-dict `:` type($source) `to` type($result)",
        attributes="offsets sizes strides",
        property_style="=,",
    ),
    Op(
        "vector.insert_strided_slice",
        "A copy with a rectangular part replaced.",
        "valueToStore: vector, dest: vector -> result: same(dest)",
        "$valueToStore `,` $dest attr-dict `:` type($valueToStore) `into` type($dest)",
        attributes="offsets strides",
        property_style="=,",
    ),
    Op(
        "vector.from_elements",
        "A vector from its elements.",
        "elements*: element(result) -> result: vector",
        "$elements attr-dict `:` type($result)",
        constraints="one-per-element(result, elements)",
    ),
    Op(
        "vector.to_elements",
        "Every element of a vector.",
        "source: vector -> elements*: elements(source)",
        "$source attr-dict `:` type($source)",
    ),
    Op(
        "vector.fma",
        "lhs * rhs + acc, rounded once.",
        "lhs: float-like, rhs: same(lhs), acc: same(lhs) -> result: same(lhs)",
        "$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)",
    ),
    Op(
        "vector.reduction",
        "Combines the elements of a one-dimensional vector.",
        "vector: vector, acc?: same(result) -> result: element(vector)",
        f"{_KIND} `,` $vector (`,` ($acc (`,`)?)?)? attr-dict `:` type($vector) `into` type($result)",
        attributes="fastmath",
    ),
    Op(
        "vector.multi_reduction",
        "Combines the elements along some dimensions.",
        "source: vector, acc: same(result) -> result",
        f"{_KIND} `,` $source `,` $acc attr-dict bare($reduction_dims) attr-dict `:` type($source) `to` type($result)",
        attributes="fastmath",
    ),
    Op(
        "vector.scan",
        "Running combinations along one dimension.",
        "source: vector, initial_value: vector -> result: same(source), accumulated_value: same(initial_value)",
        f"{_KIND} `,` $source `,` $initial_value attr-dict `:` type($source) `,` type($initial_value)",
        attributes="reduction_dim inclusive",
        property_style="=,",
    ),
    Op(
        "vector.contract",
        "A sum of products, described by indexing maps.",
        "lhs: vector, rhs: vector, acc: same(result) -> result",
        "attr-dict $lhs `,` $rhs `,` $acc attr-dict `:` type($lhs) `,` type($rhs) (`,` type($acc))? "
        "`into` type($result)",
        attributes="fastmath",
    ),
    Op(
        "vector.outerproduct",
        "Every product of an element of one vector with an element of another.",
        "lhs: vector, rhs, acc?: same(result) -> result: outer-product(lhs, rhs)",
        "$lhs `,` $rhs (`,` $acc)? attr-dict `:` type($lhs) `,` type($rhs)",
        attributes="kind",
    ),
    Op(
        "vector.transpose",
        "Permutes the dimensions.",
        "vector: vector -> result: vector",
        "$vector `,` bare($permutation) attr-dict `:` type($vector) `to` type($result)",
    ),
    Op(
        "vector.shuffle",
        "Picks rows from two vectors.",
        "v1: vector, v2: vector -> result: shuffled(v1)",
        "$v1 `,` $v2 bare($mask) attr-dict `:` type($v1) `,` type($v2)",
    ),
    Op(
        "vector.interleave",
        "Alternates the elements of two vectors.",
        "lhs: vector, rhs: same(lhs) -> result: vector",
        "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)",
    ),
    Op(
        "vector.deinterleave",
        "The even and the odd elements.",
        "source: vector -> resultEven: vector, resultOdd: same(resultEven)",
        "$source attr-dict `:` type($source) `->` type($resultEven)",
    ),
    Op(
        "vector.create_mask",
        "A mask whose first elements in each dimension are set.",
        "mask_dim_sizes*: index -> result: bool-like",
        "$mask_dim_sizes attr-dict `:` type($result)",
    ),
    Op(
        "vector.constant_mask",
        "A constant mask whose first elements in each dimension are set.",
        "-> result: bool-like",
        "bare($mask_dim_sizes) attr-dict `:` type($result)",
    ),
    Op(
        "vector.mask",
        "Applies a mask to the op in its region.",
        "mask: bool-like, passthru? -> results*",
        "$mask (`,` $passthru)? $maskRegion attr-dict `:` type($mask) (arrow-types($results))?",
        regions="maskRegion",
        ends_with="vector.yield?",
    ),
    Op(
        "vector.yield",
        "Hands values out of a `vector.mask`.",
        "operands*",
        "attr-dict ($operands `:` type($operands))?",
        is_terminator=True,
        parents="vector.mask",
    ),
    Op("vector.step", "The vector 0, 1, 2, ...", "-> result: vector", "attr-dict `:` type($result)"),
    Op(
        "vector.print",
        "Prints a value or a string.",
        "source?",
        "($source `:` type($source))? (`str` bare($stringLiteral) | `punctuation` bare($punctuation))* attr-dict",
    ),
)
