"""affine."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

declare_alike(
    "affine",
    template(
        "operands*: index -> result: index",
        "bare($map) map-operands($map, $operands) attr-dict",
        constraints="map-operands(map, operands)",
    ),
    min="The smallest result of an affine map.",
    max="The largest result of an affine map.",
)
declare(
    Op(
        "affine.apply",
        "Evaluates an affine map with one result.",
        "mapOperands*: index -> result: index",
        "bare($map) map-operands($map, $mapOperands) attr-dict",
        constraints="map-operands(map, mapOperands) one-map-result(map)",
    ),
    Op(
        "affine.delinearize_index",
        "Splits a linear index into one index for each element of a basis.",
        "linear_index, dynamic_basis*: index -> multi_index*",
        "$linear_index `into` mixed($dynamic_basis, static_basis, parentheses) attr-dict `:` type($multi_index)",
    ),
    Op(
        "affine.linearize_index",
        "Joins indices into one linear index.",
        "multi_index*: same(linear_index), dynamic_basis*: index -> linear_index",
        "(flag($disjoint))? `[` $multi_index `]` `by` mixed($dynamic_basis, static_basis, parentheses) attr-dict "
        "`:` type($linear_index)",
    ),
    Op(
        "affine.for",
        "A loop whose bounds are affine maps.",
        "lowerBoundOperands*: index, upperBoundOperands*: index, inits*: same(results) -> results*",
        "induction-variable `=` affine-bound($lowerBoundMap, $lowerBoundOperands) "
        "`to` affine-bound($upperBoundMap, $upperBoundOperands) (`step` index($step))? "
        "(`iter_args` bindings($inits) arrow-types($results))? bound-region($region, $inits) attr-dict",
        regions="region",
        is_low_level=True,
        ends_with="affine.yield?",
        yields="same(results)",
    ),
    Op(
        "affine.if",
        "Runs one of two regions, depending on an affine set.",
        "operands*: index -> results*",
        "bare($condition) map-operands($condition, $operands) (arrow-types($results))? "
        "$thenRegion (`else` $elseRegion)? attr-dict",
        regions="thenRegion elseRegion",
        ends_with="affine.yield?",
        yields="same(results)",
    ),
    Op(
        "affine.load",
        "Reads one element at affine subscripts.",
        "memref: memref, indices*: index -> result: element(memref)",
        "$memref affine-subscripts attr-dict `:` type($memref)",
        attributes="alignment",
        reads="memref",
        constraints="subscript-per-dim(memref)",
    ),
    Op(
        "affine.store",
        "Writes one element at affine subscripts.",
        "value: element(memref), memref: memref, indices*: index",
        "$value `,` $memref affine-subscripts attr-dict `:` type($memref)",
        attributes="alignment",
        writes="memref",
        constraints="subscript-per-dim(memref)",
    ),
    Op(
        "affine.vector_load",
        "Reads a vector at affine subscripts.",
        "memref: memref, indices*: index -> result: vector",
        "$memref affine-subscripts attr-dict `:` type($memref) `,` type($result)",
        attributes="alignment",
        reads="memref",
        constraints="same-element(memref, result)",
    ),
    Op(
        "affine.vector_store",
        "Writes a vector at affine subscripts.",
        "value: vector, memref: memref, indices*: index",
        "$value `,` $memref affine-subscripts attr-dict `:` type($memref) `,` type($value)",
        attributes="alignment",
        writes="memref",
        constraints="same-element(memref, value)",
    ),
    Op(
        "affine.yield",
        "Hands values to the enclosing op.",
        "operands*",
        "attr-dict ($operands `:` type($operands))?",
        is_terminator=True,
        parents="affine.for affine.if affine.parallel",
    ),
)
