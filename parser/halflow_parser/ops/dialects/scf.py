"""scf and cf."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare

declare(
    Op(
        "scf.for",
        "A loop from a lower bound to an upper bound, excluded, which may carry values.",
        "lowerBound: int-like, upperBound: same(lowerBound), step: same(lowerBound), initArgs*: same(results) "
        "-> results*",
        "(flag($unsignedCmp, unsigned))? induction-variable `=` $lowerBound `to` $upperBound `step` $step "
        "(`iter_args` bindings($initArgs) arrow-types($results))? for-body attr-dict",
        regions="region",
        ends_with="scf.yield?",
        yields="same(results)",
    ),
    Op(
        "scf.if",
        "Runs one of two regions.",
        "condition: i1 -> results*",
        "$condition (arrow-types($results))? $thenRegion (`else` $elseRegion)? attr-dict",
        regions="thenRegion elseRegion",
        ends_with="scf.yield?",
        yields="same(results)",
    ),
    Op(
        "scf.while",
        "A loop whose first region decides whether the second runs.",
        "inits* -> results*",
        "(bindings($inits))? `:` functional-type($inits, $results) bound-region($before, $inits) `do` $after attr-dict",
        regions="before after",
        ends_with="scf.condition scf.yield",
        yields="same(results) same(inits)",
    ),
    Op(
        "scf.forall",
        "A nest of loops whose iterations are independent.",
        "dynamicLowerBound*: index, dynamicUpperBound*: index, dynamicStep*: index, outputs*: same(results) "
        "-> results*",
        "forall-bounds (`shared_outs` bindings($outputs) arrow-types($results))? "
        "bound-region($region, $outputs) attr-dict",
        regions="region",
        ends_with="scf.forall.in_parallel?",
    ),
    Op(
        "scf.forall.in_parallel",
        "The writes of one iteration of `scf.forall` into its shared outputs.",
        "",
        "$region attr-dict",
        regions="region",
        is_terminator=True,
        parents="scf.forall",
    ),
    Op(
        "scf.parallel",
        "A nest of independent loops with reductions.",
        "lowerBound*: index, upperBound*: index, step*: index, initVals*: same(results) -> results*",
        "(flag($unsignedCmp, unsigned))? induction-variables `=` `(` $lowerBound `)` `to` `(` $upperBound `)` "
        "`step` `(` $step `)` (`init` `(` $initVals `)`)? (arrow-types($results))? $region attr-dict",
        regions="region",
        ends_with="scf.reduce?",
    ),
    Op(
        "scf.reduce",
        "Combines the values of the iterations of `scf.parallel`.",
        "operands*",
        "(`(` $operands `:` type($operands) `)` $reductions (`,` $reductions)*)? attr-dict",
        regions="reductions",
        is_terminator=True,
        parents="scf.parallel",
        ends_with="scf.reduce.return",
    ),
    Op(
        "scf.reduce.return",
        "The combined value of a reduction.",
        "result",
        "$result attr-dict `:` type($result)",
        is_terminator=True,
        parents="scf.reduce",
    ),
    Op(
        "scf.execute_region",
        "Runs a region once; it may have several blocks.",
        "-> results*",
        "(arrow-types($results))? (flag($no_inline))? $region attr-dict",
        regions="region",
        ends_with="scf.yield",
        yields="same(results)",
    ),
    Op(
        "scf.index_switch",
        "Runs the region of the matching case.",
        "arg: index -> results*",
        "$arg attr-dict (arrow-types($results))? switch-regions `default` $defaultRegion",
        regions="defaultRegion caseRegions",
        ends_with="scf.yield?",
        yields="same(results)",
    ),
    Op(
        "scf.yield",
        "Hands values to the enclosing op.",
        "results*",
        "attr-dict ($results `:` type($results))?",
        is_terminator=True,
        parents="scf.execute_region scf.for scf.if scf.index_switch scf.while",
    ),
    Op(
        "scf.condition",
        "Continues or leaves an `scf.while`.",
        "condition: i1, args*",
        "`(` $condition `)` attr-dict ($args `:` type($args))?",
        is_terminator=True,
        parents="scf.while",
    ),
    Op("cf.br", "Jumps to a block.", "destOperands*", "successor($destOperands) attr-dict", is_terminator=True),
    Op(
        "cf.cond_br",
        "Jumps to one of two blocks.",
        "condition: i1, trueDestOperands*, falseDestOperands*",
        "$condition (`weights` `(` bare($branch_weights) `)`)? `,` successor($trueDestOperands) `,` "
        "successor($falseDestOperands) attr-dict",
        is_terminator=True,
    ),
    Op(
        "cf.switch",
        "Jumps to the block of the matching case. The first successor is the default.",
        "flag: int-like, defaultOperands*, caseOperands*",
        "$flag `:` type($flag) `,` `[` `default` `:` successor($defaultOperands) switch-successors `]` attr-dict",
        is_terminator=True,
    ),
    Op("cf.assert", "Stops the program if a condition is false.", "arg: i1", "$arg `,` bare($msg) attr-dict"),
)
